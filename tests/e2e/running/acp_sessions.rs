//! Persistent sessions, and the sweeper's repair of both kinds.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::acp::coder;
use super::{TASKBELL, UNTIL_GO, is_running, kill_outright, wait_for_exit};
use crate::support::Home;

const ALICE: [&str; 3] = ["--persistent", "--session", "agent:main:alice"];
const BOB: [&str; 3] = ["--persistent", "--session", "agent:main:bob"];

/// A home whose sessions are stopped with it, since they are made to outlive every command.
pub struct Hosting(pub Home);

impl Drop for Hosting {
    fn drop(&mut self) {
        for file in std::fs::read_dir(self.0.path("state/tasks/acp"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let session: Value =
                serde_json::from_slice(&std::fs::read(file.path()).unwrap_or_default())
                    .unwrap_or_default();
            let host = &session["work"]["wrapper"];
            let Some(pid) = host["pid"].as_i64().map(|pid| pid as i32) else {
                continue;
            };
            let stat = procfs::process::Process::new(pid).and_then(|process| process.stat());
            if stat.is_ok_and(|stat| host["start"] == stat.starttime) {
                let _ = kill(Pid::from_raw(pid), Signal::SIGTERM);
            }
        }
    }
}

impl Home {
    pub(super) fn is_closed(&self, session: &Value) -> bool {
        let sql = "SELECT closed FROM sessions WHERE session_key = ?1";
        self.open_ledger()
            .query_row(sql, [session.as_str()], |row| row.get(0))
            .unwrap()
    }

    /// Returns the agent's last line.
    fn greet(&self, flags: &[&str]) -> String {
        self.ok(&[&["acp", "--agent", "coder", "hello"], flags].concat())
            .lines()
            .last()
            .unwrap()
            .into()
    }

    /// The agent that started last, and the process that talks to it.
    fn agent_and_parent(&self) -> (Pid, Pid) {
        let agent = self.pid_in("agent");
        (
            agent,
            Pid::from_raw(
                procfs::process::Process::new(agent.as_raw())
                    .unwrap()
                    .stat()
                    .unwrap()
                    .ppid,
            ),
        )
    }
}

#[test]
fn each_conversation_keeps_its_own_context() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let answers = [&ALICE[..], &BOB, &ALICE, &ALICE[1..], &ALICE].map(|flags| home.greet(flags));
    assert_eq!(
        answers,
        [1, 1, 2, 1, 3].map(|turn| format!("This is turn {turn}."))
    );
}

#[test]
fn a_prompt_in_one_chats_flow_under_anothers_task_has_the_context_of_the_chat_that_is_told() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    home.greet(&ALICE);
    let alices_task = home.newest_id();
    let bobs_flow = home.ok(&[
        "tasks",
        "flow",
        "create",
        "--goal",
        "Release",
        "--session",
        BOB[2],
    ]);
    assert_eq!(
        home.greet(&[
            "--persistent",
            "--parent",
            &alices_task,
            "--flow",
            &bobs_flow
        ]),
        "This is turn 1."
    );
    assert_eq!(home.newest_task()["requesterSessionKey"], BOB[2]);
    assert_eq!(home.greet(&BOB), "This is turn 2.");
}

#[test]
fn a_chat_has_one_context_under_both_of_its_names() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let (group, supergroup) = ("telegram:-42", "telegram:-10042");
    home.greet(&["--persistent", "--to", supergroup]);
    home.open_ledger()
        .execute(
            "INSERT INTO chat_aliases VALUES (?1, ?2)",
            [group, supergroup],
        )
        .unwrap();
    assert_eq!(
        home.greet(&["--persistent", "--to", group]),
        "This is turn 2."
    );
}

#[test]
fn a_prompt_inside_a_task_has_its_context_unless_the_ledger_does_not_know_that_task() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    home.greet(&ALICE);
    for (inside, turn) in [
        (home.newest_id(), "This is turn 2."),
        ("unknown".into(), "This is turn 1."),
    ] {
        let mut command = home.command(&["acp", "--agent", "coder", "hello", "--persistent"]);
        let said = String::from_utf8(
            command
                .env("TASKBELL_TASK_ID", inside)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        assert!(said.contains(turn), "{said}");
    }
}

#[test]
fn no_context_is_guessed_when_the_ledger_cannot_be_read() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    std::fs::create_dir_all(home.ledger_file().parent().unwrap()).unwrap();
    std::fs::write(
        home.ledger_file(),
        "not a database, and long enough to be taken for one",
    )
    .unwrap();
    let output = home
        .command(&[
            "acp",
            "--agent",
            "coder",
            "hello",
            "--persistent",
            "--parent",
            "abcd1234",
        ])
        .output();
    assert!(!output.unwrap().status.success() && home.read("heard").is_empty());
}

#[test]
fn prompts_take_turns_and_a_cancel_keeps_the_session() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let first = home.ask_to("wait", &ALICE);
    let [withdrawn, second] = ["withdrawn", "hello"].map(|prompt| {
        let id = home.ok(&[&["acp", "--detach", "--agent", "coder", prompt][..], &ALICE].concat());
        home.wait_until(
            &id,
            "progressSummary",
            "› Waiting for an earlier prompt in this conversation",
        );
        id
    });
    home.ok(&["tasks", "cancel", &withdrawn]);
    assert!(!home.read("heard").contains("session/cancel"));
    home.ok(&["tasks", "cancel", &first]);
    assert_eq!(
        home.wait_until(&second, "status", "succeeded")["terminalSummary"],
        "This is turn 2."
    );
}

#[test]
fn after_its_host_dies_a_session_is_loaded_or_says_that_it_starts_afresh() {
    for (args, turn) in [("loads", "This is turn 2."), ("", "This is turn 1.")] {
        let Hosting(home) = &Hosting(Home::new(&coder(args, "")));
        home.greet(&ALICE);
        kill_outright(home.agent_and_parent().1);
        assert_eq!(home.greet(&ALICE), turn);
        let log = home.ok(&["tasks", "logs", &home.newest_id()]);
        assert!(
            log.contains("afresh") == args.is_empty() && !log.contains("History"),
            "{log}"
        );
    }
}

#[test]
fn the_sweeper_closes_a_one_shot_session_only_once_it_is_orphaned() {
    let home = Home::new(&coder("", ""));
    std::fs::write(home.path("linger"), "").unwrap();
    let session = home.show(&home.ask_to("wait", &[]))["childSessionKey"].take();
    assert_eq!(home.sweep()["sessions"]["closed"], 0);
    let (agent, wrapper) = home.agent_and_parent();
    kill_outright(wrapper);
    assert!(
        home.preview_sweep()["sessions"]["closed"] == 1
            && is_running(agent)
            && !home.is_closed(&session)
    );
    assert!(
        home.sweep()["sessions"]["closed"] == 1 && !is_running(agent) && home.is_closed(&session)
    );
    assert_eq!(home.sweep()["sessions"]["closed"], 0);
}

#[test]
fn the_sweeper_closes_a_persistent_session_only_when_it_is_unbound_and_idle() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    home.greet(&ALICE);
    assert_eq!(home.sweep()["sessions"]["closed"], 0);
    let id = home.ask_to("wait", &ALICE);
    let close = "INSERT OR REPLACE INTO sessions (session_key, closed, updated_at) VALUES (?1, 1, unixepoch() * 1000)";
    home.open_ledger().execute(close, [ALICE[2]]).unwrap();
    assert_eq!(home.sweep()["sessions"]["closed"], 0);

    let (agent, host) = home.agent_and_parent();
    home.ok(&["tasks", "cancel", &id]);
    home.sweep();
    wait_for_exit(host);
    assert!(!is_running(agent) && home.is_closed(&home.show(&id)["childSessionKey"]));
    assert_eq!(home.greet(&ALICE), "This is turn 1.");
}

#[test]
fn a_state_dir_too_deep_for_a_sockets_address_still_keeps_its_session() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let deep = "d".repeat(120);
    std::fs::create_dir(home.path("state")).unwrap();
    std::os::unix::fs::symlink(home.path("state"), home.path(&deep)).unwrap();
    let greet = || home.greet(&[&ALICE[..], &["--state-dir", &deep]].concat());
    assert_eq!([greet(), greet()], ["This is turn 1.", "This is turn 2."]);
}

#[test]
fn cancelling_the_job_that_first_asked_a_persistent_agent_spares_the_agent() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let job = home.detach(
        &[],
        &format!(
            "{TASKBELL} acp --agent coder hello {}; echo >asked; {UNTIL_GO}",
            ALICE.join(" ")
        ),
    );
    home.line_in("asked");
    home.ok(&["tasks", "cancel", &job]);
    assert_eq!(home.greet(&ALICE), "This is turn 2.");
}
