//! `PermissionRequest`, with the JSON that the real agents send.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use taskbell_loopback::{Chat, Platform, Seen, Server};

use crate::support::{Daemon, Home, Ran};

struct Desk {
    daemon: Option<Daemon>,
    home: Home,
    dm: Chat,
    server: Server,
}

impl Desk {
    fn new() -> Self {
        let server = Server::start(Platform::Telegram);
        let dm = server.dm(0);
        let home = Home::on(&server, &format!("default_to = {:?}", dm.target()));
        Self {
            daemon: Some(home.serve()),
            home,
            dm,
            server,
        }
    }

    fn hook(&self, flags: &[&str], tool: &str, input: Value) -> Child {
        let rule = json!({ "toolName": "Bash", "ruleContent": "make:*" });
        let event = json!({
            "hook_event_name": "PermissionRequest", "cwd": "/src/orchard", "transcript_path": self.home.path("transcript"),
            "tool_name": tool, "tool_input": input,
            "permission_suggestions": [
                { "type": "addRules", "behavior": "allow", "rules": [rule], "destination": "localSettings" },
                { "type": "setMode", "mode": "bypassPermissions", "destination": "session" },
            ],
        });
        let mut command = self.home.command(&[&["hook"], flags].concat());
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut hook = piped.spawn().unwrap();
        hook.stdin
            .take()
            .unwrap()
            .write_all(event.to_string().as_bytes())
            .unwrap();
        hook
    }

    async fn ask_to_run(&self, command: &str) -> (Child, Seen) {
        let hook = self.hook(&[], "Bash", json!({ "command": command }));
        (hook, self.server.wait_for_text(&self.dm, command).await)
    }
}

fn printed(hook: Child) -> Value {
    serde_json::from_str(&Ran::from(hook.wait_with_output().unwrap()).stdout).unwrap()
}

#[tokio::test]
async fn a_press_decides_and_reaches_no_further_than_the_session() {
    let desk = Desk::new();
    let (hook, question) = desk.ask_to_run("make one").await;
    assert!(
        question.text.contains("orchard") && question.buttons.len() == 3,
        "{question:#?}"
    );
    desk.server.act(question.press("1. Allow"));
    let allow =
        json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    assert_eq!(printed(hook), json!({ "hookSpecificOutput": allow }));

    let (hook, question) = desk.ask_to_run("make two").await;
    assert!(
        question
            .text
            .contains("2. For this session, allow Bash(make:*)"),
        "{question:#?}"
    );
    desk.server.act(question.press(&question.buttons[1].label));
    let updates = &printed(hook)["hookSpecificOutput"]["decision"]["updatedPermissions"];
    assert!(
        updates[0]["destination"] == "session" && updates[1].is_null(),
        "{updates}"
    );

    let (hook, question) = desk.ask_to_run("make three").await;
    desk.server.act(question.press("3. Deny"));
    assert_eq!(
        printed(hook)["hookSpecificOutput"]["decision"]["behavior"],
        "deny"
    );
}

#[tokio::test]
async fn with_no_answer_or_no_daemon_it_decides_nothing() {
    let mut desk = Desk::new();
    let command = json!({ "command": "make" });
    assert_eq!(
        printed(desk.hook(&["--wait", "1s"], "Bash", command.clone())),
        json!({})
    );
    desk.daemon.take().unwrap().stop();
    let ran = Ran::from(desk.hook(&[], "Bash", command).wait_with_output().unwrap());
    assert!(
        ran.code == Some(1) && ran.stdout.trim() == "{}" && ran.stderr.contains("no daemon"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_yes_at_the_terminal_withdraws_that_question_and_no_other() {
    let desk = Desk::new();
    let (first, question) = desk.ask_to_run("make one").await;
    let (second, other) = desk.ask_to_run("make two").await;
    let started = json!({ "type": "call-started", "name": "Bash", "input": { "command": "cd /src/orchard && make one" } });
    std::fs::write(desk.home.path("transcript"), format!("{started}\n")).unwrap();
    assert_eq!(printed(first), json!({}));
    desk.server.act(question.press("1. Allow"));
    let late = desk.server.wait_for_text(&desk.dm, "Too late").await;
    assert!(
        late.text.contains("answered at the terminal"),
        "{}",
        late.text
    );
    desk.server.act(other.press("1. Allow"));
    assert_eq!(
        printed(second)["hookSpecificOutput"]["decision"]["behavior"],
        "allow"
    );
}

#[tokio::test]
async fn the_question_goes_with_an_agent_that_died() {
    let desk = Desk::new();
    let (mut hook, _) = desk.ask_to_run("make one").await;
    drop(hook.stdout.take());
    desk.server
        .wait_for_text(&desk.dm, "the asker is gone")
        .await;
    hook.wait().unwrap();
}

#[tokio::test]
async fn claudes_questions_are_answered_one_after_another() {
    let desk = Desk::new();
    let options = json!([{ "label": "Apple", "description": "red" }, { "label": "Pear" }]);
    let questions = json!([{ "question": "Which tree?", "options": options }, { "question": "Which next?", "options": options }]);
    let hook = desk.hook(&[], "AskUserQuestion", json!({ "questions": questions }));
    desk.server.act(
        desk.server
            .wait_for_text(&desk.dm, "Which tree?")
            .await
            .press("Pear"),
    );
    desk.server.act(
        desk.server
            .wait_for_text(&desk.dm, "Which next?")
            .await
            .reply("a plum"),
    );
    assert_eq!(
        printed(hook)["hookSpecificOutput"]["decision"]["updatedInput"],
        json!({ "questions": questions, "answers": { "Which tree?": "Pear", "Which next?": "a plum" } })
    );
}
