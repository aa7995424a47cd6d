//! How long links and cookies last, and what a worker can do to a job.

use std::time::Duration;

use taskbell_core::job::JobState;
use taskbell_core::reach::{TokenForm, TokenScope};
use taskbell_core::{Error, Finish, NotifyPolicy, Registry};

use crate::jobs::{HOUR, Watched, backup, expecting};
use crate::world::*;

#[tokio::test]
async fn a_link_works_once_within_ten_minutes_and_its_cookie_for_thirty_days() {
    let world = World::new();
    let tokens = world.tokens();
    let sign_in =
        async |link: &str, cookie: &str| tokens.sign_in(link.into(), cookie.into()).await.unwrap();
    let is_good = async |form, digest: &str| {
        tokens
            .with_digest(form, digest.into())
            .await
            .unwrap()
            .is_some()
    };
    for link in ["prompt", "tardy"] {
        tokens.create_link(link.into()).await.unwrap();
    }
    world.clock.advance(mins(10) - secs(1));
    assert!(
        !is_good(TokenForm::Bearer, "prompt").await && !is_good(TokenForm::Browser, "prompt").await
    );
    assert!(sign_in("prompt", "cookie").await && !sign_in("prompt", "second").await);
    world.clock.advance(secs(1));
    assert!(!sign_in("tardy", "third").await);

    assert!(
        is_good(TokenForm::Browser, "cookie").await && !is_good(TokenForm::Bearer, "cookie").await
    );
    world.clock.advance(Duration::from_hours(30 * 24));
    assert!(!is_good(TokenForm::Browser, "cookie").await);
    assert_none(tokens.list().await.unwrap());
}

async fn worker(world: &World, name: &str) -> Registry {
    let (tokens, scope) = (world.tokens(), TokenScope::Worker);
    let token = tokens.create(name.parse().unwrap(), scope, Vec::new(), name.into());
    world.held_to(&token.await.unwrap())
}

#[tokio::test]
async fn a_worker_neither_mends_nor_stands_in_for_a_job_that_does_not_name_it() {
    let mut hourly = expecting("1h");
    hourly.workers = Some(vec!["named".parse().unwrap()]);
    let mut world = Watched::new(Some(hourly)).await;
    let (named, stranger) = (worker(&world, "named").await, worker(&world, "gpu").await);
    let run = || backup().notifying(NotifyPolicy::FailuresOnly);
    let succeed = async |worker: &Registry, run| {
        let tasks = worker.tasks();
        tasks.record(run, Finish::succeeded("fine")).await
    };
    world.fail(&world.add(run()).await, "no space").await;
    assert_has(&only(world.live(mins(50)).await), "no space");

    let refusal = succeed(&stranger, run()).await.unwrap_err().to_string();
    assert_has(&refusal, "takes no runs from the token gpu");
    // With its run id for a source, a task is of no job, and so ends no job's failures.
    let disguised = run().with(|new| new.run_id = Some("backup".into()));
    succeed(&stranger, disguised).await.unwrap();
    assert_eq!(world.state().await, JobState::Failing);
    assert_has(&only(world.live(HOUR).await), "backup is late");

    succeed(&named, run()).await.unwrap();
    assert_eq!(world.state().await, JobState::Up);
}

#[tokio::test]
async fn a_job_in_the_config_is_not_made_by_the_worker_that_names_it_first() {
    let world = World::with(|settings| {
        settings.jobs = Some([("backup".into(), expecting("1d"))].into());
        settings.set_site(None, ["deploy".into()]);
    });
    let worker = worker(&world, "gpu").await;
    for job in ["backup", "deploy"] {
        let refused = worker.tasks().create(backup().of_job(job)).await;
        assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    }
}

#[tokio::test]
async fn only_a_jobs_maker_changes_its_schedule_and_chat_and_its_runs_always_count() {
    let world = World::new();
    let (maker, other) = (worker(&world, "maker").await, worker(&world, "other").await);
    let run = async |worker: &Registry, schedule, chat: &str| {
        let mut run = backup();
        (run.expectation, run.requester_origin) =
            (Some(expecting(schedule)), Some(chat.parse().unwrap()));
        worker.tasks().create(run).await
    };
    run(&maker, "1d", DM).await.unwrap();
    let refused = run(&other, "1d", OTHER_DM).await;
    assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    let mut shared = expecting("1d");
    shared.workers = Some(vec!["other".parse().unwrap()]);
    let sharing = backup().with(|new| new.expectation = Some(shared));
    maker.tasks().create(sharing).await.unwrap();
    run(&other, "1d", OTHER_DM).await.unwrap();
    let refused = run(&other, "300d", OTHER_DM).await;
    assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    let job = world.jobs().get("backup").await.unwrap();
    assert_eq!(
        (job.runs.len(), job.expectation.expect.as_deref()),
        (3, Some("1d"))
    );
    assert_eq!(job.route.unwrap().target().unwrap().to_string(), DM);

    run(&maker, "2d", DM).await.unwrap();
    world
        .jobs()
        .declare("backup", expecting("1h"))
        .await
        .unwrap();
    let refused = run(&maker, "2d", DM).await;
    assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    maker.tasks().create(backup()).await.unwrap();
    assert_eq!(world.jobs().get("backup").await.unwrap().runs.len(), 5);
}
