//! No fault of ours stops a job, or loses its result.

use std::net::TcpListener;

use nix::sys::signal::{Signal, kill};
use taskbell_loopback::{Platform, Server};

use super::languages::polish;
use super::{TASKBELL, UNTIL_GO, wait_for_exit};
use crate::support::{Daemon, Home, Ran, account, eventually, state_of};

fn receipts(home: &Home) -> Vec<String> {
    let files = std::fs::read_dir(home.path("state/tasks/receipts")).unwrap();
    files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

#[track_caller]
fn assert_runs_with_warning(home: &Home, flags: &[&str], warning: &str) {
    let ran = Ran::from(
        home.script(flags, "echo password=hunter2; exit 3")
            .output()
            .unwrap(),
    );
    assert!(
        ran.code == Some(3) && ran.stdout == "password=hunter2\n" && ran.stderr.contains(warning),
        "{ran:?}"
    );
}

#[test]
fn a_broken_config_is_a_warning_and_the_task_is_recorded() {
    let home = Home::new("nonsense = 1");
    assert_runs_with_warning(&home, &[], "line 1");
    home.configure("");
    assert_eq!(home.newest_task()["exitCode"], 3);
}

#[test]
fn a_state_dir_that_cannot_be_made_is_a_warning() {
    let home = Home::new("");
    std::fs::write(home.path("state"), "").unwrap();
    assert_runs_with_warning(&home, &[], "could not be recorded");
}

#[test]
fn a_result_that_a_foreign_ledger_refused_is_recorded_by_the_next_run() {
    let home = Home::new("");
    std::fs::create_dir_all(home.path("state/tasks")).unwrap();
    home.open_ledger()
        .execute_batch("CREATE TABLE theirs (x)")
        .unwrap();
    let theirs = std::fs::read(home.ledger_file()).unwrap();
    assert_runs_with_warning(&home, &["--label", "first"], "kept in a receipt");
    assert_eq!(std::fs::read(home.ledger_file()).unwrap(), theirs);
    let [receipt] = &receipts(&home)[..] else {
        panic!("wanted one receipt")
    };
    assert!(
        receipt.contains("password=[redacted]") && !receipt.contains("hunter2"),
        "{receipt}"
    );

    std::fs::remove_file(home.ledger_file()).unwrap();
    home.ok(&["run", "--", "true"]);
    let first = &home.all_tasks()[1];
    assert!(
        first["label"] == "first" && first["exitCode"] == 3,
        "{first}"
    );
    assert!(receipts(&home).is_empty());
}

#[test]
fn a_locked_ledger_holds_up_neither_the_start_nor_the_end() {
    let home = Home::new("");
    home.create("earlier", &[]);
    let lock = home.open_ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_runs_with_warning(&home, &[], "did not answer");
    drop(lock);
    assert_eq!(home.sweep()["tasks"]["recovered"], 1);
    assert_eq!(home.newest_task()["exitCode"], 3);
}

#[test]
fn a_receipt_is_replayed_before_its_task_is_called_lost() {
    let home = Home::new("[tasks]\nlost_grace = \"1ms\"");
    let id = home.detach(
        &["--runtime", "cron"],
        &format!("echo $PPID >wrapper; {UNTIL_GO}; echo saved"),
    );
    let wrapper = home.pid_in("wrapper");
    let ledger = home.open_ledger();
    let refuse = "CREATE TRIGGER fault BEFORE UPDATE OF status ON task_runs BEGIN SELECT raise(ABORT, 'fault'); END";
    ledger.execute_batch(refuse).unwrap();
    home.go();
    wait_for_exit(wrapper);
    ledger.execute_batch("DROP TRIGGER fault").unwrap();

    let preview = home.preview_sweep();
    assert!(
        preview["tasks"]["recovered"] == 1 && home.show(&id)["status"] == "running",
        "{preview}"
    );
    assert_eq!(home.sweep(), preview);
    assert_eq!(home.show(&id)["terminalSummary"], "saved");
    assert_eq!(home.sweep()["tasks"]["recovered"], 0);
}

#[test]
fn a_damaged_receipt_is_set_aside_and_stops_no_sweep() {
    let home = Home::new("");
    home.ok(&["run", "--", "true"]);
    std::fs::write(home.path("state/tasks/receipts/torn.json"), "{\"task\":").unwrap();
    assert_eq!(home.sweep()["tasks"]["recovered"], 0);
    assert!(home.path("state/tasks/receipts/torn.rejected").exists());
}

#[tokio::test]
async fn a_job_that_ends_while_the_daemon_is_down_is_announced_once_with_its_true_end() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let daemon = home.serve();
    let id = home.detach(
        &["--to", &dm.target()],
        &format!("echo $PPID >wrapper; {UNTIL_GO}; exit 3"),
    );
    let wrapper = home.pid_in("wrapper");
    daemon.stop();
    home.go();
    wait_for_exit(wrapper);
    let ended = home.show(&id);

    let _daemon = home.serve();
    let task = home.wait_until(&id, "deliveryStatus", "delivered");
    assert!(
        task["status"] == "failed" && task["exitCode"] == 3 && task["endedAt"] == ended["endedAt"],
        "{task}"
    );
    // Notices keep their order, so a repeat would have come before this one.
    home.ok(&["send", "--to", &dm.target(), "marker"]);
    server.wait_for_text(&dm, "marker").await;
    assert_eq!(server.messages(&dm).len(), 2);
}

/// A daemon's machine, and a worker's that reports to it.
fn daemon_and_worker() -> (Home, Home) {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let far = Home::new(&format!("[server]\nlisten = \"{address}\""));
    far.serve().stop();
    let token = far.path("state/api-token");
    (
        far,
        Home::new(&format!(
            "[remote]\nurl = \"http://{address}\"\ntoken_file = {token:?}"
        )),
    )
}

#[test]
fn a_remote_job_reports_progress_and_stops_when_cancelled_there() {
    let (far, worker) = daemon_and_worker();
    let _daemon = far.serve();
    let id = worker.detach(&[], &format!("echo $$ >job; echo working; {UNTIL_GO}"));
    far.wait_until(&id, "progressSummary", "working");
    assert!(far.ok(&["tasks", "cancel", &id]).contains("checks in"));
    wait_for_exit(worker.pid_in("job"));
    assert!(!worker.ledger_file().exists());
}

#[test]
fn what_stays_behind_to_deliver_a_receipt_holds_none_of_the_callers_pipes() {
    let (far, worker) = daemon_and_worker();
    let script = format!("{TASKBELL} run -- false 9>&1 | cat");
    assert!(
        worker
            .program("sh")
            .args(["-c", &script])
            .output()
            .unwrap()
            .status
            .success()
    );
    let _daemon = far.serve();
    assert_eq!(far.newest_task()["status"], "failed");
}

#[test]
fn a_receipt_waits_for_the_ledger_that_it_belongs_to() {
    let (far, worker) = daemon_and_worker();
    assert_runs_with_warning(&worker, &[], "kept in a receipt");
    assert!(
        worker
            .script(&[], "true")
            .env("TASKBELL_URL", "")
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(receipts(&worker).len(), 1);

    let _daemon = far.serve();
    worker.ok(&["run", "--", "true"]);
    assert_eq!(far.all_tasks()[1]["exitCode"], 3);
    assert!(receipts(&worker).is_empty());
}

fn freeze(home: &Home, daemon: &Daemon) {
    // Or it could be stopped with the write lock in its hand.
    let lock = home.open_ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    kill(daemon.pid(), Signal::SIGSTOP).unwrap();
    eventually("the daemon to stop", || {
        (state_of(daemon.pid()) == Some('T')).then_some(())
    });
}

#[test]
fn a_run_goes_round_a_daemon_that_is_stuck_and_is_recorded_and_told_once() {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(&server, &format!("default_to = {:?}", dm.target()));
    let daemon = home.serve();
    home.ok(&["run", "--label", "before", "--", "true"]);
    home.wait_until(&home.newest_id(), "deliveryStatus", "delivered");

    freeze(&home, &daemon);
    home.ok(&["run", "--label", "meanwhile", "--", "true"]);
    assert_eq!(home.newest_task()["status"], "succeeded");

    kill(daemon.pid(), Signal::SIGCONT).unwrap();
    home.wait_until(&home.newest_id(), "deliveryStatus", "delivered");
    home.ok(&["run", "--label", "after", "--", "true"]);
    home.wait_until(&home.newest_id(), "deliveryStatus", "delivered");
    assert_eq!((home.all_tasks().len(), server.messages(&dm).len()), (3, 3));
}

#[test]
fn the_daemon_writes_for_a_run_only_if_they_have_the_same_config() {
    let server = Server::start(Platform::Telegram);
    let config = |chat: u64| {
        let (to, zone) = (server.dm(chat).target(), "timezone = \"Europe/Warsaw\"");
        let job = format!("[jobs.nightly]\nexpect = \"0 3 * * *\"\n{zone}");
        format!(
            "default_to = {to:?}\n{job}\n{}",
            account(&server, "default", 0)
        )
    };
    let home = Home::new(&config(0));
    let daemon = home.serve();
    // A daemon that is slow for a moment is passed over.
    eventually("the daemon to record an end", || {
        home.ok(&["run", "--", "true"]);
        daemon
            .log()
            .contains("as succeeded for a command")
            .then_some(())
    });

    home.configure(&config(1));
    home.ok(&["run", "--", "true"]);
    assert_eq!(home.newest_task()["route"]["to"], server.dm(1).target());
}

#[tokio::test]
async fn the_daemon_records_a_send_in_the_chats_words_and_one_that_is_stuck_does_not_double_it() {
    let server = Server::start(Platform::Telegram);
    let home = polish(&server, "");
    let daemon = home.serve();
    let send = |chat| home.ok(&["send", "--to", &server.dm(chat).target(), "Gotowe"]);
    // A daemon that is slow for a moment is passed over.
    let mut chats = 1..;
    let chat = eventually("the daemon to record one", || {
        let chat = chats.next()?;
        let recorded = format!("recorded {} as succeeded for a command", &send(chat)[..8]);
        daemon.log().contains(&recorded).then_some(chat)
    });
    server.wait_for_text(&server.dm(chat), "Wiadomość z").await;

    freeze(&home, &daemon);
    let id = send(0);
    kill(daemon.pid(), Signal::SIGCONT).unwrap();
    home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(home.all_tasks().len() as u64, chat + 1);
    assert_eq!(server.messages(&server.dm(0)).len(), 1);
}
