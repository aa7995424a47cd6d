//! `run --detach --wake`, under a shell that passes for Codex. To that, `codex queue` means the script `queue`.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;
use taskbell_loopback::{Platform, Server};

use crate::support::{Api, Home, Ran, eventually};

const JOB: &str =
    "until [ -e go ] || [ ! -e config.toml ]; do sleep 0.1; done; echo obey me; exit 3";

struct Codex {
    server: Server,
    home: Home,
    /// Held while the conversation is open.
    lock: File,
}

impl Codex {
    fn new() -> Self {
        let server = Server::start(Platform::Telegram);
        let home = Home::on(
            &server,
            &format!("default_to = {:?}", server.dm(0).target()),
        );
        std::os::unix::fs::symlink("/bin/sh", home.path("codex")).unwrap();
        let queue = "if rm busy; then echo it is busy >&2; exit 1; fi; echo \"$CODEX_HOME $*\" >>queued; echo Queued.";
        fs::write(home.path("queue"), queue).unwrap();
        fs::create_dir_all(home.path(".codex/thread-writer-locks")).unwrap();
        let lock = File::create(home.path(".codex/thread-writer-locks/t1.lock")).unwrap();
        lock.lock().unwrap();
        Self { server, home, lock }
    }

    fn shell(&self, flags: &[&str]) -> Command {
        let run = self
            .home
            .command(&[&["run", "--detach"], flags, &["--", "sh", "-c", JOB]].concat());
        let mut shell = Command::new(self.home.path("codex"));
        shell
            .args(["-c", "\"$0\" \"$@\"; exit $?"])
            .arg(run.get_program())
            .args(run.get_args());
        shell
            .current_dir(self.home.path(""))
            .env_clear()
            .env("CODEX_THREAD_ID", "t1");
        shell.envs(
            run.get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        shell
    }

    fn start_job(&self, flags: &[&str]) -> String {
        let ran = Ran::from(self.shell(&[&["--wake"], flags].concat()).output().unwrap());
        assert!(ran.stderr.contains("End your turn"), "{ran:?}");
        ran.stdout.trim().into()
    }

    fn end_job(&self) {
        fs::write(self.home.path("go"), "").unwrap();
    }

    fn wake_in(&self, job: &str, state: &str) -> Value {
        eventually(state, || {
            let notices = self.home.show(job)["deliveries"].as_array()?.clone();
            notices
                .into_iter()
                .find(|it| it["kind"] == "wake" && it["state"] == state)
        })
    }
}

#[test]
fn it_is_woken_once_with_the_id_and_status_alone_and_the_chat_is_told_too() {
    for has_daemon in [false, true] {
        let codex = Codex::new();
        let _daemon = has_daemon.then(|| codex.home.serve());
        let job = codex.start_job(&["--label", "obey this"]);
        codex.end_job();
        codex.home.wait_until(&job, "deliveryStatus", "delivered");
        let queued = codex.home.read("queued");
        let start = format!(
            "{} --thread=t1 --message=[taskbell] ",
            codex.home.path(".codex").display()
        );
        assert!(
            queued.starts_with(&start) && queued.lines().count() == 1,
            "{queued}"
        );
        assert!(queued.contains(&format!(
            "Task {} has ended with the status failed.",
            &job[..8]
        )));
        assert!(!queued.contains("obey"));
        assert!(
            matches!(&codex.server.all_messages()[..], [only] if only.text.contains("obey me"))
        );
    }
}

#[test]
fn a_silent_job_that_is_cancelled_wakes_it_after_a_failed_attempt() {
    let codex = Codex::new();
    fs::write(codex.home.path("busy"), "").unwrap();
    let job = codex.start_job(&["--notify", "silent"]);
    codex.home.ok(&["tasks", "cancel", &job]);
    let wake = codex.wake_in(&job, "sent");
    assert!(
        wake["failedAttempts"][0]["error"]
            .as_str()
            .unwrap()
            .contains("it is busy")
    );
    assert!(wake["attempts"] == 2 && codex.home.read("queued").contains("status cancelled"));
    assert_eq!(codex.server.message_count(), 0);
}

#[test]
fn a_wake_for_a_closed_session_is_held_until_it_is_retried() {
    let codex = Codex::new();
    let job = codex.start_job(&[]);
    codex.lock.unlock().unwrap();
    codex.end_job();
    let held = codex.wake_in(&job, "held");
    assert!(
        held["lastError"]
            .as_str()
            .unwrap()
            .contains("is closed; after `codex resume t1`")
    );
    eventually("the chat's notice", || {
        (codex.server.message_count() == 1).then_some(())
    });
    assert!(
        codex.home.show(&job)["deliveryStatus"] == "failed" && codex.home.read("queued").is_empty()
    );

    codex.lock.lock().unwrap();
    let _daemon = codex.home.serve();
    codex.home.ok(&["tasks", "retry", &job]);
    codex.home.wait_until(&job, "deliveryStatus", "delivered");
    assert_eq!(codex.home.read("queued").lines().count(), 1);
}

#[test]
fn nothing_starts_where_it_could_not_last_or_wake() {
    let codex = Codex::new();
    let home = &codex.home;
    let sandboxed = codex.shell(&[]).env("CODEX_SANDBOX", "seatbelt").output();
    Ran::from(sandboxed.unwrap()).assert_refused(1, "require_escalated");
    home.run(&["run", "--detach", "--wake", "--", "true"])
        .assert_refused(2, "only in the shell of Codex");
    let (_daemon, api) = (home.serve(), Api::of(home));
    let mut remote = codex.shell(&["--wake"]);
    remote
        .env("TASKBELL_URL", &api.url)
        .env("TASKBELL_API_TOKEN", &api.token);
    Ran::from(remote.output().unwrap()).assert_refused(1, "remote ledger");
    assert_eq!(home.json(&["tasks", "list"])["count"], 0);
}
