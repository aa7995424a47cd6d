//! A job that does not run: exactly the notices that a person would want.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use taskbell_core::audit::Code;
use taskbell_core::job::{JobState, Watcher};
use taskbell_core::registry::Mode;
use taskbell_core::schedule::Expectation;
use taskbell_core::task::Window;
use taskbell_core::*;

use crate::world::*;

pub const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
/// [`START`] is at 08:00 UTC, so this is due in an hour.
const NINE: &str = "0 9 * * *";

/// A world with a daemon that watches its jobs.
pub struct Watched {
    world: World,
    watcher: Watcher,
}

impl Deref for Watched {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Watched {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

pub fn expecting(line: &str) -> Expectation {
    let mut expectation = Expectation::default();
    (expectation.expect, expectation.timezone) = (Some(line.into()), Some("UTC".into()));
    expectation
}

fn configured(backup: Option<Expectation>) -> impl FnOnce(&mut Settings) {
    |settings| {
        settings.default_to = Some(DM.parse().unwrap());
        settings.jobs = Some(backup.map(|it| ("backup".into(), it)).into_iter().collect());
    }
}

pub fn backup() -> NewTask {
    let mut new = NewTask::new(RuntimeKind::Cron, "restic backup");
    new.source_id = Some("backup".into());
    new
}

impl Watched {
    pub async fn new(backup: Option<Expectation>) -> Self {
        let world = World::with(configured(backup));
        let mut watched = Self {
            watcher: world.jobs().watcher(),
            world,
        };
        assert_none(watched.look().await);
        watched
    }

    async fn restart(&mut self, backup: Option<Expectation>) -> Vec<String> {
        self.world.restart_with(configured(backup), None);
        self.watcher = self.world.jobs().watcher();
        self.look().await
    }

    pub async fn look(&mut self) -> Vec<String> {
        self.watcher.look().await.unwrap();
        self.world
            .send()
            .await
            .into_iter()
            .map(|call| call.text)
            .collect()
    }

    /// Lets time pass with the daemon up, and returns what it says.
    pub async fn live(&mut self, time: Duration) -> Vec<String> {
        let (end, mut said) = (self.now() + time, self.look().await);
        while self.now() < end {
            let next = self
                .watcher
                .look()
                .await
                .unwrap()
                .map_or(end, |at| at.min(end));
            self.clock.advance(next.since(self.now()));
            said.extend(self.look().await);
        }
        said
    }

    pub async fn state(&self) -> JobState {
        self.jobs().get("backup").await.unwrap().state
    }
}

#[tokio::test]
async fn a_job_that_never_ran_is_late_once_and_told_of_again_when_it_runs() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    assert_none(world.live(HOUR + mins(5) - secs(1)).await);
    assert_eq!(world.state().await, JobState::New);
    assert_eq!(
        only(world.live(secs(1)).await),
        "⌛ backup is late\nNo run has begun since it was due at 2027-01-15 09:00.\nIt has never run.\nExpected: 0 9 * * * (UTC)"
    );
    assert_none(world.live(3 * DAY).await);
    assert_eq!(world.findings().await, [Code::Late]);
    assert_eq!(world.health().overview().await.unwrap().jobs.late, 1);
    assert_has(&world.board_in(DM).await, "⌛ backup\nlate · due 3d ago");
    assert_lacks(&world.board_in(OTHER_DM).await, "backup");

    world.done(backup()).await;
    assert_eq!(
        only(world.look().await),
        "▶️ backup has run again\nIt began 3d after it was due."
    );
    assert_eq!(
        (world.state().await, world.findings().await),
        (JobState::Up, vec![])
    );
    assert_has(
        &only(world.live(DAY).await),
        "Last run: 2027-01-18 09:05, succeeded",
    );
}

#[tokio::test]
async fn a_run_counts_if_it_is_a_little_early_within_its_grace_or_on_another_host() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    for (number, wait) in [HOUR - secs(8), DAY + mins(4), DAY - mins(3)]
        .into_iter()
        .enumerate()
    {
        assert_none(world.live(wait).await);
        let mut run = backup();
        run.host = Some(format!("container-{number}"));
        world.done(run).await;
    }
    assert_none(world.live(23 * HOUR).await);
}

#[tokio::test]
async fn a_daemon_that_was_down_over_the_deadline_starts_the_grace_again() {
    for has_run_meanwhile in [false, true] {
        let mut world = Watched::new(Some(expecting(NINE))).await;
        world.clock.advance(5 * HOUR);
        assert_none(world.restart(Some(expecting(NINE))).await);
        assert_none(world.live(mins(4)).await);
        if has_run_meanwhile {
            let mut from_a_receipt = backup();
            from_a_receipt.created_at = Some(START + HOUR);
            world.done(from_a_receipt).await;
        }
        assert_eq!(
            world.live(HOUR).await.len(),
            usize::from(!has_run_meanwhile)
        );
    }
}

#[tokio::test]
async fn a_daemon_that_keeps_restarting_still_tells() {
    let (mut world, mut said) = (Watched::new(Some(expecting(NINE))).await, Vec::new());
    world.clock.advance(HOUR);
    for _ in 0..10 {
        said.extend(world.restart(Some(expecting(NINE))).await);
        said.extend(world.live(mins(3)).await);
    }
    assert_has(&only(said), "backup is late");
}

#[tokio::test]
async fn a_week_asleep_is_one_notice_after_a_fresh_grace_or_none_if_the_job_catches_up() {
    for catches_up in [false, true] {
        let mut world = Watched::new(Some(expecting("1h"))).await;
        world.clock.jump_to(world.now() + 7 * DAY);
        assert_none(world.live(mins(4)).await);
        if catches_up {
            world.done(backup()).await;
        }
        assert_eq!(world.live(mins(50)).await.len(), usize::from(!catches_up));
    }
}

#[tokio::test]
async fn a_restart_while_late_says_nothing_new() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    only(world.live(2 * HOUR).await);
    assert_none(world.restart(Some(expecting(NINE))).await);
    assert_none(world.live(2 * DAY).await);
    world.done(backup()).await;
    assert_has(&only(world.look().await), "has run again");
}

#[tokio::test]
async fn a_changed_schedule_counts_from_the_change_and_a_removed_one_not_at_all() {
    let mut world = Watched::new(Some(expecting("0 20 * * *"))).await;
    assert_none(world.live(4 * HOUR).await);
    assert_none(world.restart(Some(expecting(NINE))).await);
    assert_none(world.live(21 * HOUR).await);
    assert_has(&only(world.live(mins(5)).await), "due at 2027-01-16 09:00");

    assert_none(world.restart(Some(expecting("0 20 * * *"))).await);
    assert_eq!(world.state().await, JobState::New);
    assert_none(world.restart(None).await);
    assert_none(world.live(7 * DAY).await);
}

#[tokio::test]
async fn a_run_declares_its_schedule_and_zone_unless_the_config_does() {
    for (config, due) in [
        (None, "2027-01-16 03:00"),
        (Some(expecting(NINE)), "2027-01-15 09:00"),
    ] {
        let (mut world, mut run) = (Watched::new(config).await, backup());
        let mut own = expecting("0 3 * * *");
        own.timezone = Some("Asia/Tokyo".into());
        (run.expectation, run.requester_origin) = (Some(own), Some(OTHER_DM.parse().unwrap()));
        world.done(run).await;
        world.send().await;
        world.clock.advance(DAY);
        assert_eq!(
            world
                .sweeper()
                .sweep(Mode::Preview)
                .await
                .unwrap()
                .late_jobs,
            1
        );
        assert_none(world.send().await);
        world.sweeper().sweep(Mode::Apply).await.unwrap();
        let late = only(world.send().await);
        assert!(late.to == OTHER_DM && late.text.contains(due), "{late:?}");
        assert_eq!(late.buttons[0], ("Pause".into(), "pause backup".into()));
        assert_eq!(late.buttons[1].0, "Seen");
    }
}

#[tokio::test]
async fn runs_that_keep_two_hours_off_get_a_hint_about_the_zone() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    world.live(3 * HOUR).await;
    let mut said = Vec::new();
    for _ in 0..2 {
        world.done(backup()).await;
        said = world.live(DAY).await;
    }
    assert_has(&said[1], "keep starting 2h later than that");
}

#[tokio::test]
async fn reminders_come_at_their_interval_and_are_not_made_up_for() {
    let mut daily = expecting(NINE);
    daily.remind_ms = Some(86_400_000);
    let mut world = Watched::new(Some(daily.clone())).await;
    let said = world.live(2 * DAY + 2 * HOUR).await;
    assert!(
        said.len() == 3 && said[2].contains("backup is still late"),
        "{said:?}"
    );
    world.clock.advance(7 * DAY);
    only(world.restart(Some(daily)).await);
    assert_none(world.live(23 * HOUR).await);
}

#[tokio::test]
async fn seen_stops_reminders_and_leaves_the_first_view_until_the_next_trouble() {
    let reminded = Expectation {
        remind_ms: Some(86_400_000),
        ..Expectation::default()
    };
    let mut world = Watched::new(Some(reminded)).await;
    let registry = world.registry.clone();
    let listed = async || {
        let attention = registry
            .health()
            .attention(Window {
                after: None,
                limit: 20,
            })
            .await
            .unwrap();
        attention.jobs.len() + attention.failures.len()
    };
    let (run, other) = (
        world.add(backup()).await,
        world.add(job("build", "telegram:1")).await,
    );
    let tasks = registry.tasks();
    assert!(tasks.acknowledge(&run, None).await.is_err());
    world.fail(&run, "disk full").await;
    world.fail(&other, "no").await;
    world.live(HOUR).await;
    assert_eq!(listed().await, 2);

    tasks.acknowledge(&other, None).await.unwrap();
    tasks.acknowledge(&run, Some("Ada")).await.unwrap();
    let again = tasks.acknowledge(&run, Some("Bob")).await.unwrap();
    assert_eq!(again.seen.unwrap().by.as_deref(), Some("Ada"));
    assert_eq!(listed().await, 0);
    assert_none(world.live(3 * DAY).await);

    world.done(backup()).await;
    world.live(HOUR).await;
    world.fail(&world.add(backup()).await, "disk full").await;
    assert_eq!(listed().await, 1);
    assert_has(&world.live(DAY + HOUR).await.concat(), "still failing");
}

#[tokio::test]
async fn a_pause_is_silent_and_at_its_end_only_later_runs_are_due() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    only(world.live(2 * HOUR).await);
    world.jobs().pause("backup", Some(3 * DAY)).await.unwrap();
    world.fail(&world.add(backup()).await, "disk full").await;
    assert_none(world.live(3 * DAY + 22 * HOUR).await);
    assert_none(world.findings().await);
    assert_has(&only(world.live(2 * HOUR).await), "due at 2027-01-19 09:00");

    world.jobs().pause("backup", None).await.unwrap();
    assert_none(world.live(400 * DAY).await);
    world.jobs().resume("backup").await.unwrap();
    only(world.live(DAY).await);
}

#[tokio::test]
async fn a_monthly_job_keeps_its_state_when_its_tasks_are_pruned() {
    let mut world = Watched::new(Some(expecting("0 8 15 * *"))).await;
    let id = world.done(backup()).await;
    world.sweep_after(20 * DAY).await;
    assert!(world.tasks().get(&id).await.is_err());
    assert_eq!(
        world
            .jobs()
            .get("backup")
            .await
            .unwrap()
            .last_run
            .unwrap()
            .task_id,
        id
    );
    assert_has(
        &only(world.live(12 * DAY).await),
        "Last run: 2027-01-15 08:00, succeeded",
    );
}

#[tokio::test]
async fn a_notice_that_cannot_be_written_leaves_the_job_not_yet_late() {
    let mut world = Watched::new(Some(expecting(NINE))).await;
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON deliveries BEGIN SELECT raise(ABORT, 'no'); END";
    world.sql().execute_batch(refuse).unwrap();
    world.clock.advance(2 * HOUR);
    assert!(world.watcher.look().await.is_err() && world.state().await == JobState::New);
    world.sql().execute_batch("DROP TRIGGER refuse").unwrap();
    only(world.look().await);
}

impl Watched {
    /// A run that brings `expectation`, and what is then said.
    async fn run_with(&mut self, expectation: Expectation) -> Vec<String> {
        self.done(backup().with(|new| new.expectation = Some(expectation)))
            .await;
        self.live(mins(1)).await
    }
}

#[tokio::test]
async fn a_schedule_that_flips_is_told_once_with_flags_that_notice_a_dead_line() {
    const EVENING: &str = "0 21 * * *";
    let mut world = Watched::new(None).await;
    assert_none(world.run_with(expecting(NINE)).await);
    assert_none(world.run_with(expecting(EVENING)).await);
    let told = only(world.run_with(expecting(NINE)).await);
    assert_has(&told, "backup keeps changing its schedule");
    assert!(
        told.ends_with(r#"--expect "0 21 * * *" --expect "0 9 * * *""#),
        "{told}"
    );
    for line in [EVENING, NINE, EVENING] {
        assert_none(world.run_with(expecting(line)).await);
    }

    let both = expecting(&schedule::Schedule::joined([NINE.into(), EVENING.into()]));
    assert_none(world.run_with(both.clone()).await);
    assert_none(world.live(mins(53)).await);
    assert_none(world.run_with(both).await);
    assert_has(
        &only(world.live(13 * HOUR).await),
        "due at 2027-01-15 21:00",
    );
}

#[tokio::test]
async fn three_schedules_or_two_zones_flip_too() {
    let mut world = Watched::new(None).await;
    for line in ["1h", "2h", "3h"] {
        assert_none(world.run_with(expecting(line)).await);
    }
    let told = only(world.run_with(expecting("1h")).await);
    assert_has(&told, r#"--expect "1h" --expect "2h" --expect "3h""#);

    let mut world = Watched::new(None).await;
    let mut abroad = expecting(NINE);
    abroad.timezone = Some("Asia/Tokyo".into());
    assert_none(world.run_with(expecting(NINE)).await);
    assert_none(world.run_with(abroad).await);
    let told = only(world.run_with(expecting(NINE)).await);
    assert_has(&told, r#"--expect "0 9 * * *" --timezone Asia/Tokyo"#);
}

#[tokio::test]
async fn a_schedule_that_is_overruled_or_long_gone_is_no_flip() {
    let mut world = Watched::new(Some(expecting("30d"))).await;
    for line in ["1h", "2h", "1h"] {
        assert_none(world.run_with(expecting(line)).await);
    }

    let mut world = Watched::new(None).await;
    assert_none(world.run_with(expecting(NINE)).await);
    assert_none(world.run_with(expecting("30d")).await);
    assert_none(world.live(3 * DAY).await);
    assert_none(world.run_with(expecting(NINE)).await);
}

#[tokio::test]
async fn of_many_jobs_with_nowhere_to_report_a_few_are_named_and_all_are_counted() {
    let world = World::with(|settings| {
        let job = |number| (format!("job-{number:02}"), expecting("1h"));
        settings.jobs = Some((0..25).map(job).collect());
    });
    let only_configured = world.jobs().warnings().await.unwrap();
    world.jobs().adopt_config().await.unwrap();
    let stored = world.jobs().warnings().await.unwrap();

    for warnings in [only_configured, stored] {
        assert_eq!((warnings.len(), warnings.others()), (20, Some(5)));
        assert_eq!(warnings[0].0, "job-00");
    }
}
