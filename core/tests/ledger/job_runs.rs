//! What a job's runs say of it: how long they take, how often they fail, and what pings report.

use taskbell_core::job::JobState;
use taskbell_core::ping::{Ping, Signal};
use taskbell_core::schedule::Expectation;
use taskbell_core::*;

use crate::jobs::{HOUR, Watched, backup, expecting};
use crate::world::*;

/// Runs the job once for each letter, `s` or `f`, and returns what was said after each.
async fn play(world: &mut Watched, outcomes: &str) -> Vec<String> {
    let mut said = Vec::new();
    for outcome in outcomes.chars() {
        let id = world.add(backup()).await;
        world.clock.advance(mins(12));
        match outcome {
            's' => world.succeed(&id, "saved").await,
            _ => world.fail(&id, "disk full").await,
        }
        said.push(world.live(HOUR).await.concat());
    }
    said
}

/// A mark for each run that was told of.
fn told(said: &[String]) -> String {
    said.iter()
        .map(|text| if text.is_empty() { '.' } else { '!' })
        .collect()
}

async fn ping(world: &Watched, signal: Signal, rid: Option<&str>) -> Task {
    let mut ping = Ping::new(signal);
    (ping.rid, ping.creates) = (rid.map(Into::into), true);
    world
        .task(
            &world
                .jobs()
                .ping("backup", ping)
                .await
                .unwrap()
                .task
                .unwrap(),
        )
        .await
}

#[tokio::test]
async fn a_notice_says_the_usual_time_and_a_far_longer_run_gets_one_warning() {
    let mut world = Watched::new(None).await;
    assert_has(
        &play(&mut world, "sssf").await[3],
        "failed after 12m · usually 12m",
    );
    let id = world.add(backup()).await;
    assert_none(world.live(mins(35)).await);
    assert_eq!(
        only(world.live(5 * HOUR).await),
        "🐌 backup is slow\nIt has been running for 36m, and usually takes 12m."
    );
    assert_eq!(world.tasks().get("backup").await.unwrap().task.task_id, id);
}

#[tokio::test]
async fn a_job_that_flaps_is_reported_once_and_again_when_it_settles_either_way() {
    for (settling, last_word) in [("sss", "Recovered."), ("sfff", "disk full")] {
        let mut world = Watched::new(None).await;
        let said = play(&mut world, "fsfsfsfsffsf").await;
        assert_eq!(told(&said), "!!!!!.......");
        assert_has(&said[4], "keeps failing and recovering");
        assert!(world.jobs().get("backup").await.unwrap().flapping);
        let said = play(&mut world, settling).await;
        assert!(
            told(&said).ends_with("..!") && said.concat().contains(last_word),
            "{said:?}"
        );
        assert!(!world.jobs().get("backup").await.unwrap().flapping);
    }
}

#[tokio::test]
async fn failures_far_apart_are_no_flapping() {
    let said = play(&mut Watched::new(None).await, "fsssfsssfsssf").await;
    assert_eq!(told(&said), "!!..!!..!!..!");
    assert_lacks(&said.concat(), "keeps failing");
}

#[tokio::test]
async fn alert_after_waits_for_that_many_failures_in_a_row_and_remind_repeats() {
    let mut patient = Expectation::default();
    (patient.alert_after, patient.remind_ms) = (Some(3), Some(86_400_000));
    let mut world = Watched::new(Some(patient)).await;
    let said = play(&mut world, "ffsffff").await;
    assert_eq!(told(&said), ".....!.");
    assert_has(&said[5], "It has failed 3 times in a row.");
    assert_eq!(
        only(world.live(24 * HOUR).await),
        "❌ backup is still failing\nIts last 4 runs failed."
    );
    assert_has(
        &play(&mut world, "s").await[0],
        "Recovered after 4 failures",
    );
    assert_none(world.live(48 * HOUR).await);
}

#[tokio::test]
async fn someone_who_started_a_paused_job_still_hears_that_it_failed() {
    let mut world = Watched::new(Some(Expectation::default())).await;
    world.jobs().pause("backup", None).await.unwrap();
    let mut asked = backup();
    (asked.requester_origin, asked.requester_user_id) =
        (Some(DM.parse().unwrap()), Some(UserId::new(700)));
    world.fail(&world.add(asked).await, "disk full").await;
    only(world.look().await);
}

#[tokio::test]
async fn the_last_hundred_runs_are_kept_and_a_longer_streak_is_still_counted() {
    let world = Watched::new(None).await;
    for _ in 0..105 {
        world
            .tasks()
            .record(backup(), Finish::new(Ending::Failed))
            .await
            .unwrap();
    }
    let job = world.jobs().get("backup").await.unwrap();
    assert_eq!(
        (job.runs.len(), job.failures, job.state),
        (100, 105, JobState::Failing)
    );
}

#[tokio::test]
async fn a_rid_pairs_each_start_with_its_own_end() {
    let world = Watched::new(None).await;
    let first = ping(&world, Signal::Start, Some("a")).await.task_id;
    assert_eq!(ping(&world, Signal::Start, Some("a")).await.task_id, first);
    world.clock.advance(mins(1));
    let second = ping(&world, Signal::Start, Some("b")).await.task_id;
    let failed = ping(&world, Signal::Exit(3), Some("a")).await;
    assert_eq!((failed.exit_code(), failed.task_id), (Some(3), first));
    assert_eq!(world.state().await, JobState::Running);
    assert_eq!(
        ping(&world, Signal::Exit(0), Some("b")).await.task_id,
        second
    );
}

#[tokio::test]
async fn a_start_with_no_end_is_lost_and_an_end_after_that_is_its_late_result() {
    let mut world = Watched::new(None).await;
    let id = ping(&world, Signal::Start, None).await.task_id;
    world.sweep_after(mins(61)).await;
    world.sweep_after(mins(5)).await;
    assert_has(
        &only(world.look().await),
        "It sent a start ping, and no end.",
    );
    assert_eq!(world.state().await, JobState::Failing);
    assert_eq!(ping(&world, Signal::Exit(0), None).await.task_id, id);
    assert_has(&only(world.look().await), "Late result: succeeded");
    assert_eq!(world.state().await, JobState::Up);
    ping(&world, Signal::Exit(0), None).await;
    assert_none(world.look().await);
}

#[tokio::test]
async fn pings_make_ten_thousand_jobs_and_no_more() {
    let world = Watched::new(None).await;
    ping(&world, Signal::Exit(0), None).await;
    let fill = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO jobs (name, made_by_ping, graces, late, runs, failures, successes, room) SELECT i, 1, 0, 0, 0, 0, 0, '' FROM n";
    world.sql().execute_batch(fill).unwrap();
    let mut creating = Ping::new(Signal::Exit(0));
    creating.creates = true;
    assert!(matches!(
        world.jobs().ping("one-more", creating).await,
        Err(Error::Refused(_))
    ));
    assert_eq!(
        ping(&world, Signal::Exit(0), None).await.status(),
        Status::Succeeded
    );
}

#[tokio::test]
async fn a_second_start_gives_the_first_up_at_once_and_an_end_needs_no_rid() {
    let mut world = Watched::new(None).await;
    ping(&world, Signal::Start, None).await;
    world.clock.advance(mins(1));
    ping(&world, Signal::Start, None).await;
    assert_has(
        &only(world.look().await),
        "It sent a start ping, and no end.",
    );
    ping(&world, Signal::Exit(0), Some("only-here")).await;
    assert_has(&only(world.look().await), "Recovered");
    assert_eq!(world.state().await, JobState::Up);
}

#[tokio::test]
async fn a_scheduled_job_recovers_on_any_host() {
    let (mut world, mut said) = (Watched::new(Some(expecting("1d"))).await, Vec::new());
    for (host, ending) in [
        ("a", Ending::Failed),
        ("b", Ending::Failed),
        ("c", Ending::Succeeded),
    ] {
        let mut run = backup();
        run.host = Some(host.into());
        world
            .tasks()
            .record(run, Finish::new(ending))
            .await
            .unwrap();
        said.push(world.live(HOUR).await.concat());
    }
    assert_eq!(told(&said), "!.!");
}

#[tokio::test]
async fn a_run_by_hand_is_hushed_by_a_pause_and_leaves_the_alerts_where_they_were() {
    let mut world = Watched::new(Some(expecting("1h"))).await;
    let run = |runtime, chat: &str| {
        let mut run = backup();
        (run.runtime, run.requester_origin) = (runtime, Some(chat.parse().unwrap()));
        run
    };
    world.done(run(RuntimeKind::Cron, OTHER_DM)).await;
    world.look().await;
    world.jobs().pause("backup", None).await.unwrap();
    world
        .fail(&world.add(run(RuntimeKind::Cli, DM)).await, "disk full")
        .await;
    assert_none(world.look().await);
    let route = world.jobs().get("backup").await.unwrap().route.unwrap();
    assert_eq!(route.target().unwrap().to_string(), OTHER_DM);
}

#[tokio::test]
async fn a_missed_run_is_still_missed_when_a_short_pause_ends_unless_it_has_run() {
    for has_run in [false, true] {
        let mut world = Watched::new(Some(expecting("1d"))).await;
        only(world.live(25 * HOUR).await);
        world.jobs().pause("backup", Some(2 * HOUR)).await.unwrap();
        assert_none(world.live(HOUR).await);
        if has_run {
            world.done(backup()).await;
        }
        assert_eq!(world.live(2 * HOUR).await.len(), usize::from(!has_run));
        assert_eq!(world.state().await == JobState::Late, !has_run);
    }
}

#[tokio::test]
async fn another_code_or_host_is_a_new_cause_but_another_time_count_or_id_is_not() {
    let mut world = Watched::new(None).await;
    for (output, is_told) in [
        ("03:00:07 error: 503", true),
        ("04:00:01 error: 503", false),
        ("05:00:02 error: 401", true),
        ("cannot reach db1 after 3 tries, req 9f3a01bc", true),
        ("cannot reach db1 after 12 tries, req 77e0d2aa", false),
        ("cannot reach s3 after 3 tries, req 9f3a01bc", true),
    ] {
        let mut failure = Finish::with_error(Ending::Failed, "exit code 1");
        failure.log_tail = Some(output.into());
        world.tasks().record(backup(), failure).await.unwrap();
        assert_eq!(
            world.live(mins(1)).await.len(),
            usize::from(is_told),
            "{output}"
        );
    }
}
