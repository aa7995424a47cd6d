//! The file itself.

use std::os::unix::fs::PermissionsExt;

use taskbell_core::RuntimeKind::Cli;
use taskbell_core::task::Filter;
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn reading_creates_nothing_and_the_first_write_makes_a_private_folder() {
    let world = World::new();
    assert_none(world.tasks().list(Filter::default()).await.unwrap().tasks);
    world.health().overview().await.unwrap();
    world
        .sweeper()
        .maintain(registry::Mode::Preview)
        .await
        .unwrap();
    assert_eq!(world.dir.path().read_dir().unwrap().count(), 0);
    world.add(task(Cli, "a")).await;
    only(world.tasks().list(Filter::default()).await.unwrap().tasks);
    assert_eq!(
        world
            .dir
            .path()
            .join("tasks")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
}

#[tokio::test]
async fn a_foreign_or_newer_file_is_refused_untouched() {
    for (change, cause) in [
        ("PRAGMA application_id = 0", "not a taskbell ledger"),
        ("PRAGMA user_version = 99", "newer"),
    ] {
        let world = World::new();
        world.file().prepare().await.unwrap();
        world.close().await.unwrap();
        world.sql().execute_batch(change).unwrap();
        let bytes = || std::fs::read(world.dir.path().join("tasks/runs.sqlite")).unwrap();
        let before = bytes();
        assert_has(
            &world
                .tasks()
                .create(task(Cli, "a"))
                .await
                .unwrap_err()
                .to_string(),
            cause,
        );
        assert_has(
            &world
                .tasks()
                .list(Filter::default())
                .await
                .unwrap_err()
                .to_string(),
            cause,
        );
        assert!(bytes() == before);
    }
}

#[tokio::test]
async fn a_refused_write_leaves_no_trace_and_spoils_none_that_share_its_commit() {
    let world = World::new();
    let lost = world
        .tasks()
        .record(task(Cli, "lost"), Finish::new(Ending::Lost))
        .await
        .unwrap()
        .task_id;
    let running = world.add(task(Cli, "running")).await;
    let half_valid = outbox::Selection::These(vec![(&lost).into(), (&running).into()]);
    let (before, refused, after) = tokio::join!(
        world.tasks().create(task(Cli, "a")),
        world.outbox().dismiss(half_valid),
        world.tasks().create(task(Cli, "b"))
    );
    assert!(before.is_ok() && refused.is_err() && after.is_ok());
    assert_eq!(
        (
            world.health().overview().await.unwrap().tasks.total,
            world.findings().await
        ),
        (4, vec![audit::Code::Lost])
    );
}

#[tokio::test]
async fn a_transition_whose_notice_cannot_be_written_does_not_happen() {
    let mut world = World::new();
    let id = world.add(job("a", DM)).await;
    let fault = "CREATE TRIGGER fault BEFORE INSERT ON deliveries BEGIN SELECT RAISE(ROLLBACK, 'disk'); END";
    world.sql().execute_batch(fault).unwrap();
    assert!(matches!(
        world.tasks().finish(&id, Finish::succeeded("ok")).await,
        Err(Error::Unavailable(_))
    ));
    assert_eq!(world.task(&id).await.status(), Status::Running);
    world.sql().execute_batch("DROP TRIGGER fault").unwrap();
    world.succeed(&id, "ok").await;
    only(world.send().await);
}

#[tokio::test]
async fn one_process_sends_at_a_time() {
    let world = World::new();
    let locks = world.residency().become_resident().await.unwrap();
    assert!(
        world.residency().has_resident().await.unwrap()
            && world
                .residency()
                .try_become_sender()
                .await
                .unwrap()
                .is_none()
    );
    drop(locks);
    assert!(
        !world.residency().has_resident().await.unwrap()
            && world
                .residency()
                .try_become_sender()
                .await
                .unwrap()
                .is_some()
    );
}

#[tokio::test]
async fn a_process_that_is_not_resident_follows_the_path_to_a_new_ledger() {
    let world = World::new();
    world.add(task(Cli, "old")).await;
    world.tasks().list(Filter::default()).await.unwrap();
    std::fs::remove_dir_all(world.dir.path().join("tasks")).unwrap();
    assert_has(
        &world
            .tasks()
            .create(task(Cli, "refused"))
            .await
            .unwrap_err()
            .to_string(),
        "deleted or replaced",
    );
    world.add(task(Cli, "new")).await;
    assert_eq!(
        only(world.tasks().list(Filter::default()).await.unwrap().tasks).title(),
        "new"
    );
}

#[tokio::test]
async fn a_resident_whose_sender_shows_no_progress_is_stalled() {
    let world = World::new();
    world.file().prepare().await.unwrap();
    let _locks = world.residency().become_resident().await.unwrap();
    for (wait, fault) in [(10, None), (1, Some(resident::DaemonFault::Stalled))] {
        world.clock.advance(secs(wait));
        assert_eq!(world.health().overview().await.unwrap().daemon_fault, fault);
    }
}
