//! One prompt on a scripted agent.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};

use super::{is_running, pid_of};
use crate::support::Home;

/// The table of the agent `coder`, which runs agent.sh with `args`. `keys` are added to its `acp`.
pub fn coder(args: &str, keys: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/running/agent.sh");
    let is_modeless = ["", "loads", "signs"].contains(&args) && !keys.contains("mode =");
    let mode = if is_modeless { ", mode = \"none\"" } else { "" };
    format!(
        "[agents.coder]\nacp = {{ command = [\"sh\", {script:?}, {args:?}], cwd = \".\"{mode}{keys} }}\n"
    )
}

impl Home {
    /// Starts a prompt that the agent does not finish, and returns the task's id once it is under way.
    pub(super) fn ask_to(&self, prompt: &str, flags: &[&str]) -> String {
        let id = self.ok(&[&["acp", "--detach", "--agent", "coder", prompt], flags].concat());
        self.wait_until(&id, "progressSummary", "› Waiting");
        id
    }
}

#[test]
fn the_last_message_is_the_summary_and_the_agent_is_gone_afterwards() {
    let home = Home::new(&coder("", ""));
    assert_eq!(
        home.ok(&["acp", "--agent", "coder", "hello"]),
        "Let me look.\nThis is turn 1."
    );
    let (task, id) = (home.newest_task(), home.newest_id());
    assert!(
        task["runtime"] == "acp" && task["status"] == "succeeded" && task["task"] == "hello",
        "{task}"
    );
    assert_eq!(task["terminalSummary"], "This is turn 1.");
    assert_eq!(task["childSessionKey"], format!("agent:coder:acp:{id}"));
    assert_eq!(
        home.ok(&["tasks", "logs", &id]),
        "Let me look.\n› Reading\nThis is turn 1."
    );
    assert!(
        home.read("environment")
            .contains(&format!("TASKBELL_TASK_ID={id}"))
            && !is_running(home.pid_in("agent"))
    );
    assert!(home.is_closed(&task["childSessionKey"]));
}

#[test]
fn a_prompt_on_stdin_reaches_a_detached_agent() {
    let home = Home::new(&coder("", ""));
    let mut command = home.command(&["acp", "--detach", "--agent", "coder", "-"]);
    let mut asking = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    asking
        .stdin
        .take()
        .unwrap()
        .write_all(b"--two\nlines")
        .unwrap();
    let id = String::from_utf8(asking.wait_with_output().unwrap().stdout).unwrap();
    home.wait_until(id.trim(), "status", "succeeded");
    assert!(home.read("heard").contains(r"--two\nlines"));
}

#[test]
fn permission_is_refused_unless_the_config_grants_it() {
    for (keys, answer) in [
        ("", "Chose no."),
        (", permissions = \"grant\"", "Chose once."),
    ] {
        assert_eq!(
            Home::new(&coder("", keys)).ok(&["acp", "--agent", "coder", "edit"]),
            answer
        );
    }
}

#[test]
fn a_cancel_reaches_the_agent_before_any_signal() {
    for prompt in ["wait", "deaf"] {
        let home = Home::new(&coder("", ""));
        let id = home.ask_to(prompt, &[]);
        assert!(home.ok(&["tasks", "cancel", &id]).contains("stopped"));
        assert!(home.read("heard").contains("session/cancel") && !is_running(home.pid_in("agent")));
        assert_eq!(home.show(&id)["status"], "cancelled");
    }
}

#[test]
fn a_timeout_reaches_the_agent_as_a_cancel() {
    let home = Home::new(&coder("", ""));
    home.run(&["acp", "--timeout", "5s", "--agent", "coder", "wait"])
        .assert_refused(124, "timeout");
    assert!(home.read("heard").contains("session/cancel"));
    assert_eq!(home.newest_task()["status"], "timed_out");
}

#[test]
fn a_signal_reaches_the_agent_as_a_cancel() {
    let home = Home::new(&coder("", ""));
    let mut wrapper = home
        .command(&["acp", "--agent", "coder", "wait"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    home.wait_until(&home.newest_id(), "progressSummary", "› Waiting");
    kill(pid_of(&wrapper), Signal::SIGTERM).unwrap();
    assert_eq!(
        wrapper.wait().unwrap().signal(),
        Some(Signal::SIGTERM as i32)
    );
    assert!(home.read("heard").contains("session/cancel"));
    assert_eq!(home.newest_task()["status"], "cancelled");
}

#[test]
fn an_agent_that_fails_makes_a_failed_task_that_says_why() {
    let home = Home::new(&format!(
        "{}[agents.absent]\nacp = {{ command = [\"no-such-agent\"] }}",
        coder("", "")
    ));
    for flags in [&[][..], &["--persistent"]] {
        let cases = [
            ("absent", "hello", "no-such-agent"),
            ("coder", "refuse", "refused"),
            ("coder", "crash", "status: 3"),
        ];
        for (agent, prompt, cause) in cases {
            home.run(&[&["acp", "--agent", agent, prompt], flags].concat())
                .assert_refused(1, cause);
            assert_eq!(home.newest_task()["status"], "failed");
        }
        assert_eq!(home.newest_task()["logTail"], "out of credit");
    }
}

#[test]
fn an_unknown_agent_or_an_empty_prompt_records_nothing() {
    let home = Home::new(&coder("", ""));
    home.run(&["acp", "--agent", "other", "hello"])
        .assert_refused(2, "[agents.other]");
    home.run(&["acp", "--agent", "coder", "-"])
        .assert_refused(2, "empty");
    assert!(home.all_tasks().is_empty());
}
