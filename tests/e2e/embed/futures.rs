//! However a host's future ends, its task does not stay running.

use std::future::pending;
use std::time::Duration;

use taskbell::{Error, Finish, Mode, Settings, Status, TaskBuilder, TaskId, Taskbell};
use tokio::sync::oneshot;

use super::{PATIENCE, Rig, ended, task};

/// Spawns work that never ends. What it returns completes when that future is dropped.
async fn endless(task: TaskBuilder) -> (TaskId, impl Future<Output = ()>) {
    let (alive, dropped) = oneshot::channel::<()>();
    let spawned = task.spawn(async move |_| {
        let _alive = alive;
        pending().await
    });
    (spawned.await.unwrap(), async {
        drop(
            tokio::time::timeout(PATIENCE, dropped)
                .await
                .expect("it is still running"),
        )
    })
}

fn quick_to_lose() -> Settings {
    let mut settings = Settings::default();
    (settings.lost_grace, settings.sweep_interval) =
        (Duration::from_millis(1), Duration::from_millis(50));
    settings
}

#[tokio::test]
async fn progress_and_the_result_reach_the_chat_without_the_token() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let handle = task(&bell, &rig.dm).start().await.unwrap();
    handle.progress().report("3/10 pages").await.unwrap();
    rig.ask(&bell, rig.dm.command_named("jobs", "")).await;
    rig.server.wait_for_text(&rig.dm, "3/10 pages").await;

    let id = handle.id().clone();
    handle
        .finish(Finish::succeeded(format!("used {}", rig.bot.token())))
        .await;
    assert_eq!(
        rig.home.show(id.as_str())["terminalSummary"],
        "used [redacted]"
    );
    rig.server.wait_for_text(&rig.dm, "used [redacted]").await;
}

#[tokio::test]
async fn an_error_or_a_panic_fails_a_spawned_task() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let erring = task(&bell, &rig.dm)
        .spawn(async |_| Err("the disk is full".into()))
        .await
        .unwrap();
    let panicking = task(&bell, &rig.dm)
        .spawn(async |_| panic!("on purpose"))
        .await
        .unwrap();
    for (id, why) in [(erring, "the disk is full"), (panicking, "It panicked.")] {
        assert_eq!(ended(&bell, &id).await.status(), Status::Failed);
        rig.server.wait_for_text(&rig.dm, why).await;
    }
}

#[tokio::test]
async fn a_handle_whose_holder_is_aborted_or_panics_fails_its_task() {
    let rig = Rig::new();
    let bell = rig.start().await;
    for (panics, why) in [
        (false, "It was dropped before it finished."),
        (true, "It panicked."),
    ] {
        let handle = task(&bell, &rig.dm).start().await.unwrap();
        let id = handle.id().clone();
        let holder = tokio::spawn(async move {
            let _handle = handle;
            assert!(!panics, "on purpose");
            pending::<()>().await;
        });
        if !panics {
            holder.abort();
        }
        let task = ended(&bell, &id).await;
        assert_eq!(
            (task.status(), task.error().map(|it| it.as_str())),
            (Status::Failed, Some(why))
        );
    }
}

#[tokio::test]
async fn giving_up_on_start_or_finish_midway_leaves_the_truth() {
    use futures_util::FutureExt;

    let rig = Rig::new();
    let bell = rig.start().await;
    let handle = task(&bell, &rig.dm).start().await.unwrap();
    let id = handle.id().clone();
    assert!(
        handle
            .finish(Finish::succeeded("done"))
            .now_or_never()
            .is_none()
    );
    assert!(task(&bell, &rig.dm).start().now_or_never().is_none());
    rig.server.wait_for_text(&rig.dm, "It was dropped").await;
    assert_eq!(ended(&bell, &id).await.status(), Status::Succeeded);
}

#[tokio::test]
async fn a_summary_past_the_limit_is_cut_and_still_a_success() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let id = task(&bell, &rig.dm)
        .spawn(async |_| Ok("€".repeat(100_000)))
        .await
        .unwrap();
    let task = ended(&bell, &id).await;
    assert_eq!(
        (
            task.status(),
            task.terminal_summary().unwrap().chars().count()
        ),
        (Status::Succeeded, 256 * 1024 / 3)
    );
}

#[tokio::test]
async fn a_run_id_is_not_run_twice() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let run = || {
        task(&bell, &rig.dm)
            .with(|new| new.run_id = Some("event-7".into()))
            .start()
    };
    let first = run().await.unwrap();
    assert!(matches!(run().await, Err(Error::Refused(why)) if why.contains(first.id().as_str())));
    assert_eq!(rig.home.show(first.id().as_str())["status"], "running");
}

#[tokio::test]
async fn a_cancel_in_chat_drops_the_future() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let (id, dropped) = endless(task(&bell, &rig.dm)).await;
    rig.ask(
        &bell,
        rig.dm
            .command_named("jobs", &format!("cancel {}", id.short())),
    )
    .await;
    dropped.await;
    rig.server
        .wait_for_text(&rig.dm, "Cancelled Index the docs: it has stopped")
        .await;
    assert_eq!(ended(&bell, &id).await.status(), Status::Cancelled);
}

#[tokio::test]
async fn a_cancel_from_another_process_drops_the_future() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let (id, dropped) = endless(task(&bell, &rig.dm)).await;
    rig.home.ok(&["tasks", "cancel", id.as_str()]);
    dropped.await;
    assert_eq!(ended(&bell, &id).await.status(), Status::Cancelled);
}

#[tokio::test]
async fn a_cancel_does_not_claim_to_have_stopped_work_that_carries_on() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let handle = task(&bell, &rig.dm).start().await.unwrap();
    let id = handle.id().clone();
    assert!(
        !bell
            .tasks()
            .registry()
            .tasks()
            .cancel(&id)
            .await
            .unwrap()
            .stops[0]
            .stop
            .stopped
    );
    handle.stopped().await;
    handle.finish(Finish::succeeded("too late")).await;
    assert_eq!(ended(&bell, &id).await.status(), Status::Cancelled);
}

#[tokio::test]
async fn a_timeout_drops_the_future() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let (id, dropped) = endless(task(&bell, &rig.dm).timeout(Duration::from_millis(50))).await;
    dropped.await;
    assert_eq!(ended(&bell, &id).await.status(), Status::TimedOut);
}

#[tokio::test]
async fn a_shutdown_stops_the_work_tells_the_chat_and_frees_the_state_dir() {
    let rig = Rig::new();
    let bell = rig.start().await;
    rig.home
        .run(&["serve"])
        .assert_refused(1, "already running");
    let (id, dropped) = endless(task(&bell, &rig.dm)).await;
    bell.shutdown().await.unwrap();
    assert!(
        rig.server.messages(&rig.dm)[0]
            .text
            .contains("shut down before it finished")
    );
    dropped.await;
    assert_eq!(rig.home.show(id.as_str())["status"], "failed");
    assert!(matches!(
        task(&bell, &rig.dm).start().await,
        Err(Error::Refused(_))
    ));
    rig.start().await.shutdown().await.unwrap();
}

#[tokio::test]
async fn how_the_hosts_work_was_ended_is_told_in_the_chats_language() {
    let rig = Rig::new();
    let polish = rig.builder().words(taskbell::Words::of("pl").unwrap());
    let bell = polish
        .access(super::owner(&rig.server))
        .start()
        .await
        .unwrap();
    drop(task(&bell, &rig.dm).start().await.unwrap());
    rig.server.wait_for_text(&rig.dm, "porzucone").await;
    let (cancelled, _dropped) = endless(task(&bell, &rig.dm)).await;
    rig.ask(&bell, rig.dm.command(&format!("cancel {cancelled}")))
        .await;
    rig.server.wait_for_text(&rig.dm, "zatrzymało się").await;
    let (id, _dropped) = endless(task(&bell, &rig.dm)).await;
    bell.shutdown().await.unwrap();
    rig.server.wait_for_text(&rig.dm, "Bot wyłączył się").await;
    let error = &rig.home.show(id.as_str())["error"];
    assert_eq!(error, "The bot shut down before it finished.");
}

#[tokio::test]
async fn dropping_the_last_clone_shuts_it_down() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let (_, dropped) = endless(task(&bell, &rig.dm)).await;
    drop(bell);
    dropped.await;
    rig.server
        .wait_for_text(&rig.dm, "shut down before it finished")
        .await;
}

#[test]
fn only_the_restarted_host_calls_its_old_tasks_lost() {
    let rig = Rig::new();
    rig.home.configure("[tasks]\nlost_grace = \"1ms\"");
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
    };
    let sweep_thrice = async |bell: &Taskbell| {
        for _ in 0..3 {
            bell.tasks()
                .registry()
                .sweeper()
                .sweep(Mode::Apply)
                .await
                .unwrap();
            rig.home.ok(&["tasks", "maintenance", "--apply"]);
        }
    };
    // Dropping the runtime ends the host as a crash would, with no last word.
    let (id, _crashed) = runtime().block_on(async {
        let bell = rig
            .builder()
            .settings(quick_to_lose())
            .start()
            .await
            .unwrap();
        let (id, _) = endless(task(&bell, &rig.dm)).await;
        sweep_thrice(&bell).await;
        (id, bell)
    });
    for _ in 0..3 {
        rig.home.ok(&["tasks", "maintenance", "--apply"]);
    }
    assert_eq!(rig.home.show(id.as_str())["status"], "running");

    runtime().block_on(async {
        let bell = rig
            .builder()
            .settings(quick_to_lose())
            .start()
            .await
            .unwrap();
        assert_eq!(ended(&bell, &id).await.status(), Status::Lost);
        rig.server
            .wait_for_text(&rig.dm, "Whatever ran it is gone")
            .await;
    });
}

#[tokio::test]
async fn a_future_attaches_bytes_that_go_with_its_notice() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let work = task(&bell, &rig.dm).spawn(async |progress| {
        progress.attach("index.txt", &b"412 pages"[..]).await?;
        Ok("Indexed".into())
    });
    work.await.unwrap();
    let file = rig
        .server
        .wait_for_text(&rig.dm, "Indexed")
        .await
        .file
        .unwrap();
    assert_eq!(
        (&*file.name, &*file.bytes),
        ("index.txt", &b"412 pages"[..])
    );
}
