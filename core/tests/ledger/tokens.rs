//! How long links and cookies last, and what a worker can do to a job.

use std::time::Duration;

use taskbell_core::token::{TokenForm, TokenScope};
use taskbell_core::{Error, Registry};

use crate::jobs::{backup, expecting};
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

#[tokio::test]
async fn any_workers_run_counts_but_only_the_jobs_maker_changes_its_schedule_and_chat() {
    let world = World::new();
    let worker = async |name: &str| {
        let (tokens, scope) = (world.tokens(), TokenScope::Worker);
        let token = tokens.create(name.parse().unwrap(), scope, Vec::new(), name.into());
        world.held_to(&token.await.unwrap())
    };
    let (maker, other) = (worker("maker").await, worker("other").await);
    let run = async |worker: &Registry, schedule, chat: &str| {
        let mut run = backup();
        (run.expectation, run.requester_origin) =
            (Some(expecting(schedule)), Some(chat.parse().unwrap()));
        worker.tasks().create(run).await
    };
    run(&maker, "1d", DM).await.unwrap();
    run(&other, "1d", OTHER_DM).await.unwrap();
    let refused = run(&other, "300d", OTHER_DM).await;
    assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    let job = world.jobs().get("backup").await.unwrap();
    assert_eq!(
        (job.runs.len(), job.expectation.expect.as_deref()),
        (2, Some("1d"))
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
}
