//! A cron task's notice waits for its descendants, and speaks for them.

use taskbell_core::RuntimeKind::{Cron, Subagent};
use taskbell_core::*;

use crate::world::*;

/// A cron task that has ended with interim words while two children run.
async fn waiting(world: &mut World, policy: NotifyPolicy) -> [TaskId; 3] {
    let cron = world
        .add(task(Cron, "digest").to(DM).notifying(policy))
        .await;
    let news = world.add(task(Subagent, "news").under(&cron)).await;
    let weather = world.add(task(Subagent, "weather").under(&cron)).await;
    world.succeed(&cron, "still waiting").await;
    assert_none(world.send_after(secs(5)).await);
    [cron, news, weather]
}

#[tokio::test]
async fn one_final_message_follows_the_children_and_the_record_agrees() {
    let mut world = World::new();
    let [cron, news, weather] = waiting(&mut world, NotifyPolicy::DoneOnly).await;
    world.succeed(&news, "three stories").await;
    assert_none(world.send().await);
    world.succeed(&weather, "rain").await;
    let (sent, summary) = (
        only(world.send_for(3).await).text,
        world.task(&cron).await.terminal_summary().cloned().unwrap(),
    );
    assert_eq!(summary, "✅ news: three stories\n✅ weather: rain");
    assert_has(&sent, &summary);
    assert_lacks(&sent, "still waiting");
}

#[tokio::test]
async fn at_the_deadline_the_notice_goes_and_a_straggler_speaks_for_itself() {
    let mut world = World::new();
    let [_, news, weather] = waiting(&mut world, NotifyPolicy::DoneOnly).await;
    world.succeed(&news, "three stories").await;
    let sent = only(world.send_after(mins(10)).await).text;
    assert_has(&sent, "weather: still running");
    assert_lacks(&sent, "still waiting");
    world.succeed(&weather, "rain").await;
    assert_has(&only(world.send().await).text, "rain");
}

#[tokio::test]
async fn under_failures_only_a_notice_goes_if_a_child_wants_one() {
    for (child_policy, notices) in [(NotifyPolicy::DoneOnly, 1), (NotifyPolicy::FailuresOnly, 0)] {
        let mut world = World::new();
        let cron = world
            .add(
                task(Cron, "report")
                    .to(DM)
                    .notifying(NotifyPolicy::FailuresOnly),
            )
            .await;
        world
            .done(
                job("daily figures", DM)
                    .under(&cron)
                    .notifying(child_policy),
            )
            .await;
        world.succeed(&cron, "ok").await;
        let sent = world.send_for(3).await;
        assert!(
            sent.len() == notices
                && sent
                    .iter()
                    .all(|call| call.text.contains("daily figures: the result")),
            "{sent:?}"
        );
    }
}

#[tokio::test]
async fn a_childs_failure_shows_even_in_a_notice_with_no_details() {
    let mut world = World::with(|settings| settings.accounts[0].detail = Detail::Status);
    let [_, news, weather] = waiting(&mut world, NotifyPolicy::FailuresOnly).await;
    world.succeed(&news, "three stories").await;
    world.fail(&weather, "no data").await;
    assert_has(&only(world.send_for(3).await).text, "needs follow-up");
}

#[tokio::test]
async fn a_cron_task_made_silent_gives_its_childrens_results_back() {
    let mut world = World::new();
    let cron = world.add(task(Cron, "report").to(DM)).await;
    world.done(job("daily figures", DM).under(&cron)).await;
    assert_none(world.send().await);
    world
        .tasks()
        .set_policy(&cron, NotifyPolicy::Silent)
        .await
        .unwrap();
    world.succeed(&cron, "ok").await;
    assert_has(&only(world.send_for(3).await).text, "daily figures");
}

#[tokio::test]
async fn a_child_that_reports_through_another_bot_speaks_for_itself() {
    let mut world = World::with(|settings| settings.accounts.push(account("telegram.safe")));
    let cron = world.add(task(Cron, "report").to(DM)).await;
    let through_safe =
        |new: &mut NewTask| new.requester_origin.as_mut().unwrap().account_id = "safe".parse().ok();
    world
        .done(job("payroll", DM).under(&cron).with(through_safe))
        .await;
    world.succeed(&cron, "ok").await;
    let sent = world.send().await;
    assert!(
        sent.len() == 2
            && sent
                .iter()
                .all(|call| call.text.contains("payroll") == (call.account == "telegram.safe"))
    );
}

#[tokio::test]
async fn a_silent_cron_task_does_not_silence_its_children() {
    let mut world = World::new();
    let [_, news, _] = waiting(&mut world, NotifyPolicy::Silent).await;
    world.succeed(&news, "three stories").await;
    assert_has(&only(world.send().await).text, "three stories");
}

/// A run of the job `backup`, in which this step fails. Returns what the chat is told.
async fn run_with_failing_step(world: &mut World, step: &str, ending: Ending) -> Vec<Call> {
    let new = task(RuntimeKind::Cron, "backup").to(DM).of_job("backup");
    let run = world.add(new.notifying(NotifyPolicy::FailuresOnly)).await;
    let step = world.add(task(RuntimeKind::Cli, step).under(&run)).await;
    world.fail(&step, "no space").await;
    world
        .tasks()
        .finish(&run, Finish::new(ending))
        .await
        .unwrap();
    world.send_after(mins(20)).await
}

#[tokio::test]
async fn a_step_that_keeps_failing_is_told_once_and_counts_against_its_job() {
    for ending in [Ending::Failed, Ending::Succeeded] {
        let mut world = World::new();
        let mut run = async |step| run_with_failing_step(&mut world, step, ending).await;
        assert_has(&only(run("upload").await).text, "❌ upload");
        assert_none(run("upload").await);
        assert_has(&only(run("dump").await).text, "❌ dump");
        let job = world.jobs().get("backup").await.unwrap();
        assert_eq!((job.failures, job.last_success_at), (3, None));

        world.jobs().pause("backup", None).await.unwrap();
        assert_none(run_with_failing_step(&mut world, "prune", ending).await);
    }
}
