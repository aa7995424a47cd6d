//! What the chat is told when an agent's stop reason is not the whole truth.

use taskbell_loopback::{Chat, Platform, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use super::{TASKBELL, is_running, wait_for_exit};
use crate::support::Home;

/// The agent `coder`, and a chat to ask it for.
struct Desk {
    server: Server,
    chat: Chat,
    hosting: Hosting,
}

impl Desk {
    /// `default_to` is another chat.
    fn new(keys: &str) -> Self {
        let server = Server::start(Platform::Telegram);
        let config = format!(
            "default_to = {:?}\n{}",
            server.dm(1).target(),
            coder("", keys)
        );
        Self {
            hosting: Hosting(Home::on(&server, &config)),
            chat: server.dm(0),
            server,
        }
    }

    fn home(&self) -> &Home {
        &self.hosting.0
    }

    /// Returns the task's id.
    fn start(&self, prompt: &str, flags: &[&str]) -> String {
        let ask = [
            "acp",
            "--detach",
            "--agent",
            "coder",
            "--to",
            &self.chat.target(),
            prompt,
        ];
        self.home().ok(&[&ask, flags].concat())
    }

    /// The only message in any chat.
    #[track_caller]
    fn notice_of(&self, id: &str) -> String {
        self.home().wait_until(id, "deliveryStatus", "delivered");
        assert_eq!(self.server.message_count(), 1);
        self.server.messages(&self.chat).remove(0).text
    }

    #[track_caller]
    fn ask(&self, prompt: &str, flags: &[&str]) -> String {
        self.notice_of(&self.start(prompt, flags))
    }
}

#[test]
fn a_failure_is_told_in_words_wherever_the_agent_reports_it() {
    for prompt in ["flag", "error", "mumble"] {
        for flags in [&[][..], &["--persistent"]] {
            let notice = Desk::new("").ask(prompt, flags);
            assert!(
                notice.starts_with('❌')
                    && notice.contains("the model is on fire")
                    && !notice.contains('{'),
                "{notice}"
            );
        }
    }
}

#[test]
fn a_failed_turn_does_not_taint_the_next() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    let ask = |prompt| home.run(&["acp", "--persistent", "--agent", "coder", prompt]);
    ask("flag").assert_refused(1, "on fire");
    assert_eq!(ask("hello").code, Some(0));
    assert_eq!(home.newest_task()["terminalSummary"], "This is turn 2.");
}

#[test]
fn a_refused_permission_is_neither_a_success_nor_a_cancel() {
    let notice = Desk::new("").ask("edit", &[]);
    assert!(
        notice.starts_with('🚧')
            && notice.contains("Permission was refused for: Edit\n\nChose no."),
        "{notice}"
    );
    let notice = Desk::new("").ask("insist", &[]);
    assert!(
        notice.starts_with('❌')
            && notice.contains("refused permission for: Edit")
            && !notice.contains("cancel"),
        "{notice}"
    );
}

#[test]
fn background_work_is_waited_for_and_its_failure_is_told() {
    for (prompt, outcome, mark, words) in [
        ("codex", "completed", '✅', "I started it."),
        ("codex", "failed", '🚧', "Failed in the background: make"),
        ("claude", "completed", '✅', "It has ended."),
        (
            "claude",
            "failed",
            '🚧',
            "Failed in the background: make\n\nIt has ended.",
        ),
    ] {
        let desk = Desk::new("");
        let id = desk.start(prompt, &[]);
        let task = desk
            .home()
            .wait_until(&id, "progressSummary", "› Waiting up to 10m for: make");
        assert_eq!(task["status"], "running");
        std::fs::write(desk.home().path("go"), outcome).unwrap();
        let notice = desk.notice_of(&id);
        assert!(
            notice.starts_with(mark) && notice.contains(words),
            "{notice}"
        );
    }
}

#[test]
fn background_work_that_is_not_waited_for_is_named() {
    for prompt in ["codex", "claude"] {
        for (keys, flags, words) in [
            (
                ", background_wait = \"100ms\"",
                &[][..],
                "Stopped before it had finished: make\n",
            ),
            (
                "",
                &["--persistent"],
                "Still running in the background: make\n",
            ),
        ] {
            let notice = Desk::new(keys).ask(prompt, flags);
            assert!(
                notice.starts_with('🚧') && notice.contains(words),
                "{notice}"
            );
        }
    }
}

#[test]
fn the_wait_for_background_work_can_be_cancelled() {
    let desk = Desk::new("");
    let id = desk.start("codex", &[]);
    desk.home()
        .wait_until(&id, "progressSummary", "› Waiting up to 10m for: make");
    desk.home().ok(&["tasks", "cancel", &id]);
    assert!(desk.notice_of(&id).contains("cancelled") && !is_running(desk.home().pid_in("agent")));
}

#[test]
fn a_process_that_the_agent_detached_is_not_stopped_in_silence() {
    let desk = Desk::new("");
    let notice = desk.ask("detach", &[]);
    assert!(
        notice.starts_with('🚧') && notice.contains("Stopped before it had finished: a process"),
        "{notice}"
    );
    wait_for_exit(desk.home().pid_in("detached"));
}

#[test]
fn an_agents_own_hook_does_not_tell_a_second_time() {
    for flags in [&[][..], &["--persistent"]] {
        let desk = Desk::new("");
        std::fs::write(desk.home().path("hook"), format!("'{TASKBELL}' hook")).unwrap();
        assert!(desk.ask("hook", flags).contains("Hooked."));
        assert_eq!(
            (
                desk.home().read("hooked").as_str(),
                desk.home().all_tasks().len()
            ),
            ("{}\n", 1)
        );
    }
}

#[test]
fn an_answer_that_was_cut_inside_a_character_still_arrives() {
    let notice = Desk::new("").ask("cut", &[]);
    assert!(notice.contains("Half an emoji: \u{fffd}"), "{notice}");
}
