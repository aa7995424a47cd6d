//! Creating, ending, finding and listing tasks.

use taskbell_core::RuntimeKind::{Acp, Cli, Cron, Subagent};
use taskbell_core::task::{Filter, StatusFilter};
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn the_same_run_runtime_and_owner_is_the_same_task() {
    let world = World::new();
    let run = |runtime, chat| {
        task(runtime, "a")
            .to(chat)
            .with(|new| new.run_id = Some("run-1".into()))
    };
    let first = world.add(run(Cli, DM)).await;
    let again = world.tasks().create(run(Cli, DM)).await.unwrap();
    assert_eq!((again.task.task_id, again.is_new), (first.clone(), false));
    assert_ne!(world.add(run(Acp, DM)).await, first);
    assert_ne!(world.add(run(Cli, OTHER_DM)).await, first);
    assert!(
        matches!(world.tasks().get("run-1").await, Err(Error::Ambiguous(ids)) if ids.len() == 3)
    );
}

#[tokio::test]
async fn default_policies_follow_the_runtime_and_the_source_of_the_route() {
    use NotifyPolicy::{DoneOnly, FailuresOnly, Silent};
    let mut world = World::new();
    let policy =
        async |world: &World, new| world.tasks().create(new).await.unwrap().task.notify_policy;
    let parent = world.add(job("parent", DM)).await;
    assert_eq!(policy(&world, task(Subagent, "a")).await, DoneOnly);
    assert_eq!(policy(&world, task(Cron, "a")).await, Silent);
    assert_eq!(policy(&world, task(Cron, "a").to(DM)).await, DoneOnly);
    world.restart_with(|settings| settings.default_to = DM.parse().ok(), None);
    assert_eq!(policy(&world, task(Cli, "a")).await, DoneOnly);
    assert_eq!(policy(&world, task(Cron, "a")).await, FailuresOnly);
    assert_eq!(policy(&world, task(Cli, "a").under(&parent)).await, Silent);
}

#[tokio::test]
async fn a_success_is_corrected_once_with_one_notice() {
    let mut world = World::new();
    let id = world.done(job("deploy", DM)).await;
    assert_has(&only(world.send().await).text, "succeeded");
    world.fail(&id, "the health check failed").await;
    world.fail(&id, "a different story").await;
    let correction = only(world.send_for(3).await).text;
    assert_has(&correction, "Correction: it did not succeed");
    assert_has(&correction, "the health check failed");
    assert_eq!(world.task(&id).await.terminal_summary(), None);
}

#[tokio::test]
async fn a_success_corrected_before_it_was_announced_is_announced_as_the_failure() {
    let mut world = World::new();
    let id = world.done(job("deploy", DM)).await;
    world.fail(&id, "no").await;
    assert_has(&only(world.send_for(3).await).text, "❌ deploy\nno\nfailed");
}

#[tokio::test]
async fn a_result_after_lost_is_stored_and_announced_once() {
    let mut world = World::new();
    let id = world.add(job("crawl", DM)).await;
    world
        .tasks()
        .finish(&id, Finish::new(Ending::Lost))
        .await
        .unwrap();
    only(world.send().await);
    world.succeed(&id, "found 12 pages").await;
    world.succeed(&id, "found 13 pages").await;
    let late = only(world.send_for(3).await).text;
    assert_has(&late, "Late result: succeeded");
    assert_has(&late, "found 12 pages");
    assert_eq!(world.task(&id).await.status(), Status::Lost);
}

#[tokio::test]
async fn a_clock_that_steps_back_makes_no_negative_duration_and_delays_no_notice() {
    let mut world = World::new();
    for _ in 0..3 {
        world.done(job("before", DM)).await;
    }
    world.send().await;
    let id = world.add(job("across", DM)).await;
    world.clock.jump_to(START - mins(120));
    world.succeed(&id, "ok").await;
    assert_eq!(world.task(&id).await.ended_at(), Some(START));
    assert_has(&only(world.send().await).text, "across");
    assert_none(world.findings().await);
}

#[tokio::test]
async fn a_session_key_finds_its_newest_task_but_cancels_its_active_one() {
    let world = World::new();
    let active = world.add(job("old", GROUP)).await;
    world.clock.advance(secs(1));
    let newest = world.done(job("new", GROUP)).await;
    assert_eq!(
        world
            .tasks()
            .get(GROUP_KEY.to_uppercase().as_str())
            .await
            .unwrap()
            .task
            .task_id,
        newest
    );
    assert_eq!(
        world
            .tasks()
            .get(active.short())
            .await
            .unwrap()
            .task
            .task_id,
        active
    );
    let second = world.add(job("second", GROUP)).await;
    assert!(
        matches!(world.tasks().cancel(GROUP_KEY).await, Err(Error::Ambiguous(ids)) if ids.len() == 2)
    );
    world.succeed(&second, "ok").await;
    assert_eq!(
        world.tasks().cancel(GROUP_KEY).await.unwrap().task.task_id,
        active
    );
    assert!(matches!(
        world.tasks().cancel(&active).await,
        Err(Error::Refused(_))
    ));
    assert!(matches!(
        world.tasks().get("").await,
        Err(Error::NotFound(_))
    ));
}

#[tokio::test]
async fn cancel_reaches_descendants_past_an_ended_child_and_says_that_nothing_stopped() {
    let world = World::new();
    let root = world.add(job("root", DM)).await;
    let child = world.done(task(Cli, "child").under(&root)).await;
    let session = "agent:main:subagent:1".parse().ok();
    let grandchild = world
        .add(
            task(Subagent, "leaf")
                .under(&child)
                .with(|new| new.child_session_key = session.clone()),
        )
        .await;
    let cancelled = world.tasks().cancel(&root).await.unwrap();
    assert_eq!(
        cancelled
            .stops
            .iter()
            .map(|stop| &stop.task_id)
            .collect::<Vec<_>>(),
        [&root, &grandchild]
    );
    assert!(cancelled.stops.iter().all(|stop| !stop.stop.stopped));
    assert_eq!(world.task(&child).await.status(), Status::Succeeded);
    assert_eq!(world.task(&grandchild).await.status(), Status::Cancelled);
    assert!(
        world
            .sessions()
            .get(session.unwrap())
            .await
            .unwrap()
            .unwrap()
            .closed
    );
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_changes_nothing() {
    let world = World::new();
    let mut deepest = world.add(task(Cli, &"x".repeat(limits::NAME))).await;
    for _ in 1..limits::DEPTH {
        deepest = world.add(task(Cli, "a").under(&deepest)).await;
    }
    let too_long = "x".repeat(limits::TEXT + 1);
    let refusals = [
        world
            .tasks()
            .create(task(Cli, "a").under(&deepest))
            .await
            .unwrap_err(),
        world
            .tasks()
            .create(task(Cli, &"x".repeat(limits::NAME + 1)))
            .await
            .unwrap_err(),
        world
            .tasks()
            .create(NewTask::new(Cli, &too_long))
            .await
            .unwrap_err(),
        world
            .tasks()
            .progress(&deepest, &too_long)
            .await
            .unwrap_err(),
        world
            .tasks()
            .finish(&deepest, Finish::succeeded(&too_long))
            .await
            .unwrap_err(),
        world
            .tasks()
            .finish(&deepest, Finish::with_error(Ending::Failed, &too_long))
            .await
            .unwrap_err(),
        world
            .inbox()
            .acknowledge(EventId::random(), Some(too_long))
            .await
            .unwrap_err(),
    ];
    assert!(
        refusals
            .iter()
            .all(|error| matches!(error, Error::TooLarge(_))),
        "{refusals:?}"
    );
    assert_eq!(world.health().overview().await.unwrap().tasks.active, 32);
}

#[tokio::test]
async fn secrets_are_redacted_before_they_are_stored() {
    let world = World::with(|settings| settings.redactor.add("our-own-token"));
    let id = world.add(NewTask::new(Cli, "curl -H our-own-token")).await;
    world
        .tasks()
        .progress(&id, "using our-own-token")
        .await
        .unwrap();
    world.fail(&id, "our-own-token was refused").await;
    let stored = serde_json::to_string(&world.task(&id).await).unwrap();
    assert_eq!(
        (
            stored.matches("[redacted]").count(),
            stored.contains("our-own")
        ),
        (3, false)
    );
}

#[tokio::test]
async fn a_title_never_shows_a_programs_arguments() {
    let world = World::new();
    let command = || {
        NewTask::new(Cli, "pg_dump --host secret.internal")
            .with(|new| new.program = Some("pg_dump".into()))
    };
    assert_eq!(
        world.tasks().create(command()).await.unwrap().task.title(),
        "pg_dump"
    );
    assert_eq!(
        world
            .tasks()
            .create(command().of_job("backup"))
            .await
            .unwrap()
            .task
            .title(),
        "backup"
    );
}

#[tokio::test]
async fn pages_are_newest_first_and_miss_nothing_created_in_one_millisecond() {
    let world = World::new();
    let mut created = Vec::new();
    for _ in 0..7 {
        created.insert(0, world.add(task(Cron, "a").of_job("nightly")).await);
        world.done(task(Cli, "other")).await;
    }
    let filters: [fn(&mut Filter); 3] = [
        |filter| filter.job = Some("nightly".into()),
        |filter| filter.runtime = Some(Cron),
        |filter| filter.status = Some(StatusFilter::Is(Status::Running)),
    ];
    for narrow in filters {
        let (mut filter, mut listed) = (Filter::default(), Vec::new());
        narrow(&mut filter);
        filter.limit = Some(3);
        loop {
            let page = world.tasks().list(filter.clone()).await.unwrap();
            listed.extend(page.tasks.into_iter().map(|task| task.task_id));
            let Some(next) = page.next_cursor else { break };
            filter.cursor = Some(next);
        }
        assert_eq!(listed, created);
    }
}

#[tokio::test]
async fn a_long_list_has_each_task_once_though_long_texts_end_a_page_early() {
    let world = World::new();
    world.add(task(Cli, "first")).await;
    let copies = "WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers LIMIT 5499)
        INSERT INTO task_runs (task_id, runtime, scope_kind, status, delivery_status, notify_policy, created_at, task)
        SELECT n, 'cli', 'system', 'running', 'not_applicable', 'silent', created_at + n / 7,
            iif(n BETWEEN 3000 AND 3020, hex(zeroblob(100000)), 'short') FROM numbers, task_runs WHERE seq = 1";
    world.sql().execute_batch(copies).unwrap();
    let (mut filter, mut pages) = (Filter::default(), Vec::new());
    filter.limit = Some(usize::MAX);
    loop {
        let number = |task: Task| Ok(task.task_id.as_str().parse().unwrap_or(1));
        let page = world.tasks().list_as(filter.clone(), number).await;
        let (numbers, next) = page.unwrap();
        pages.push(numbers);
        filter.cursor = next;
        if next.is_none() {
            break;
        }
    }
    assert!(pages[0].len() == 2000 && pages[1].len() < 1000);
    assert_eq!(pages.concat(), Vec::from_iter((1..=5500).rev()));
}
