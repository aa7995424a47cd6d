//! A coding agent's turns, from the events that the real ones send.

use std::process::Child;

use serde_json::{Value, json};
use taskbell_loopback::{Chat, Platform, Server};

use super::{fed, shell, words};
use crate::support::{Home, eventually};

const CLAUDE: &str = "prompt_id";
const CODEX: &str = "turn_id";
const WAKE: &str = "<task-notification><result>what the job printed</result></task-notification>";

/// One conversation, on a machine with no daemon.
struct Desk {
    server: Server,
    home: Home,
    dm: Chat,
    /// The field that holds a turn's id, by which the agents differ.
    turn_field: &'static str,
    line: &'static str,
}

impl Desk {
    fn new(turn_field: &'static str, line: &'static str) -> Self {
        let server = Server::start(Platform::Telegram);
        let dm = server.dm(0);
        let home = Home::on(&server, &format!("default_to = {:?}", dm.target()));
        for folder in ["projects/orchard", "sessions"] {
            std::fs::create_dir_all(home.path(folder)).unwrap();
        }
        Self {
            server,
            home,
            dm,
            turn_field,
            line,
        }
    }

    fn event(&self, name: &str, turn: &str, mut more: Value) -> String {
        let usual = json!({
            "hook_event_name": name, "session_id": "session-a1b2", "cwd": "/srv/orchard", self.turn_field: turn,
            "transcript_path": self.home.path("projects/orchard/transcript"),
        });
        for (field, value) in usual.as_object().unwrap() {
            more.as_object_mut()
                .unwrap()
                .entry(field)
                .or_insert(value.clone());
        }
        more.to_string()
    }

    #[track_caller]
    fn send(&self, name: &str, turn: &str, more: Value) {
        let ran = fed(
            self.home.command(&words(self.line)),
            self.event(name, turn, more).as_bytes(),
        );
        assert_eq!(
            (ran.code, &*ran.stdout, &*ran.stderr),
            (Some(0), "{}\n", "")
        );
    }

    fn prompt(&self, turn: &str, text: &str) {
        self.send("UserPromptSubmit", turn, json!({ "prompt": text }));
    }

    fn stop(&self, turn: &str, work: Value) {
        let message = format!("Answer {turn}.");
        self.send(
            "Stop",
            turn,
            json!({ "last_assistant_message": message, "background_tasks": work }),
        );
    }

    fn turn(&self, turn: &str) {
        self.prompt(turn, "tend the trees");
        self.stop(turn, json!([]));
    }

    fn notify(&self, turn: &str, kind: &str) {
        self.send(
            "Notification",
            turn,
            json!({ "notification_type": kind, "message": "Claude needs you" }),
        );
    }

    /// A process that passes for the agent, has its hook hear of a prompt, and stays.
    fn agent_at_work(&self) -> Agent {
        let event = self.event(
            "UserPromptSubmit",
            "1",
            json!({ "prompt": "tend the trees" }),
        );
        std::fs::write(self.home.path("event"), event).unwrap();
        std::os::unix::fs::symlink("/bin/sh", self.home.path("codex")).unwrap();
        let script = match self.turn_field {
            CLAUDE => "CLAUDE_PID=$$ taskbell hook <event; exec sleep 300",
            _ => "exec ./codex -c 'taskbell hook <event; exec sleep 300'",
        };
        let agent = Agent(
            shell(&self.home, script)
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually("the turn", || self.tasks().pop());
        agent
    }

    fn write_to_transcript(&self, payload: &Value) {
        let file = "projects/orchard/transcript";
        let text = format!(
            "{}{}\n",
            self.home.read(file),
            json!({ "payload": payload })
        );
        std::fs::write(self.home.path(file), text).unwrap();
    }

    /// Newest first.
    fn tasks(&self) -> Vec<Value> {
        self.home.json(&["tasks", "list"])["tasks"]
            .as_array()
            .unwrap()
            .clone()
    }

    fn texts(&self) -> Vec<String> {
        self.server
            .messages(&self.dm)
            .into_iter()
            .map(|seen| seen.text)
            .collect()
    }

    #[track_caller]
    fn assert_told(&self, expected: &[(char, &str)]) {
        let texts = self.texts();
        let fits = |(text, (mark, words)): (&String, &(char, &str))| {
            text.starts_with(*mark) && text.contains(words)
        };
        assert!(
            texts.len() == expected.len() && texts.iter().zip(expected).all(fits),
            "wanted {expected:?}: {texts:?}"
        );
    }

    /// A job in Claude Code's shell, which ends when the file `go` appears.
    fn start_job(&self) -> String {
        let script = "CLAUDE_PID=$$ CLAUDE_CODE_SESSION_ID=session-a1b2 taskbell run --detach --label build -- \
                      sh -c 'until [ -e go ] || [ ! -e config.toml ]; do sleep 0.1; done'; true";
        let ran = fed(shell(&self.home, script), b"");
        assert!(
            ran.stderr.contains(&format!(
                "wait_for_task tool with the id {}",
                &ran.stdout[..8]
            )),
            "{ran:?}"
        );
        ran.stdout.trim().into()
    }
}

struct Agent(Child);

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn short_turns_are_silent_until_their_user_is_away() {
    let desk = Desk::new(CLAUDE, "hook");
    (1..=10).for_each(|turn| desk.turn(&turn.to_string()));
    desk.notify("10", "auth_success");
    desk.assert_told(&[]);
    for _ in 0..2 {
        desk.notify("10", "idle_prompt");
        desk.assert_told(&[('✅', "Answer 10.")]);
    }
    assert_eq!(desk.tasks().len(), 10);
}

#[test]
fn a_long_turn_shows_while_it_runs_and_is_told_once_with_its_duration() {
    let desk = Desk::new(CLAUDE, "hook --min-duration 1s");
    desk.prompt("1", "tend the trees");
    desk.prompt("1", "and the hedge");
    desk.send(
        "UserPromptSubmit",
        "1",
        json!({ "session_id": "session-c3d4", "prompt": "go on" }),
    );
    let running = desk
        .tasks()
        .into_iter()
        .filter(|task| task["status"] == "running");
    assert_eq!(
        Vec::from_iter(running.map(|task| task["label"].clone())),
        ["orchard · c3d4", "orchard · a1b2"]
    );
    std::thread::sleep(std::time::Duration::from_secs(1));
    desk.stop("1", json!([]));
    desk.stop("1", json!([]));
    desk.notify("1", "idle_prompt");
    desk.assert_told(&[('✅', "orchard · a1b2")]);
    let turn = &desk.tasks()[1];
    assert!(turn["endedAt"].as_i64().unwrap() - turn["startedAt"].as_i64().unwrap() >= 1000);
    assert_eq!(turn["task"], "tend the trees");
}

#[test]
fn a_failure_an_unattended_turn_and_a_chosen_policy_are_told_at_once() {
    let desk = Desk::new(CLAUDE, "hook");
    desk.prompt("1", "tend the trees");
    desk.send("StopFailure", "1", json!({ "error": "rate_limit" }));
    let mut unattended = desk.home.command(&["hook"]);
    unattended.env("CLAUDE_CODE_SESSION_ATTENDED", "0");
    fed(
        unattended,
        desk.event("UserPromptSubmit", "2", json!({})).as_bytes(),
    );
    desk.stop("2", json!([]));
    desk.assert_told(&[('❌', "rate limit"), ('✅', "Answer 2.")]);

    let desk = Desk::new(CLAUDE, "hook --notify done_only");
    desk.turn("1");
    desk.assert_told(&[('✅', "Answer 1.")]);
    let desk = Desk::new(CLAUDE, "hook --notify silent --min-duration 1ms");
    desk.turn("1");
    desk.notify("1", "idle_prompt");
    desk.assert_told(&[]);
}

#[test]
fn a_turn_that_goes_on_after_its_end_is_told_by_its_last_words() {
    let desk = Desk::new(CLAUDE, "hook");
    desk.turn("1");
    desk.send(
        "Stop",
        "1",
        json!({ "stop_hook_active": true, "last_assistant_message": "And the tests pass." }),
    );
    desk.notify("1", "idle_prompt");
    desk.assert_told(&[('✅', "And the tests pass.")]);
}

#[test]
fn a_turn_that_its_user_stopped_is_cancelled_in_silence() {
    let desk = Desk::new(CLAUDE, "hook");
    desk.prompt("1", "tend the trees");
    desk.prompt("2", "no, the hedge");
    desk.send("SessionEnd", "3", json!({}));
    desk.notify("2", "idle_prompt");
    assert_eq!(
        Vec::from_iter(desk.tasks().iter().map(|task| task["status"].clone())),
        ["cancelled"; 2]
    );
    desk.assert_told(&[]);
}

#[test]
fn a_job_that_is_waited_for_is_one_message() {
    let desk = Desk::new(CLAUDE, "hook");
    desk.prompt("1", "build it");
    let job = desk.start_job();
    desk.stop("1", json!([{ "status": "running", "description": "taskbell/wait_for_task", "tool": "wait_for_task" }]));
    let waiting = &desk.tasks()[1];
    assert_eq!(waiting["terminalOutcome"], "blocked");
    assert!(
        waiting["terminalSummary"]
            .as_str()
            .unwrap()
            .contains("background: build\n"),
        "{waiting}"
    );
    desk.notify("1", "idle_prompt");
    desk.assert_told(&[]);

    std::fs::write(desk.home.path("go"), "").unwrap();
    desk.home.wait_until(&job, "deliveryStatus", "delivered");
    desk.prompt("2", WAKE);
    desk.stop("2", json!([]));
    desk.notify("2", "idle_prompt");
    desk.assert_told(&[('✅', "build")]);
    assert_eq!(desk.tasks()[0]["task"], "follow-up");
}

#[test]
fn a_follow_up_that_no_job_has_told_of_counts_from_its_users_prompt() {
    let desk = Desk::new(CLAUDE, "hook --min-duration 1h");
    desk.turn("1");
    let desk = Desk {
        line: "hook --min-duration 2s",
        ..desk
    };
    std::thread::sleep(std::time::Duration::from_secs(2));
    desk.prompt("2", WAKE);
    desk.stop("2", json!([]));
    desk.assert_told(&[('✅', "Answer 2.")]);
}

#[test]
fn each_prompt_for_permission_that_stands_is_told_once() {
    let desk = Desk::new(CLAUDE, "hook");
    desk.prompt("1", "tend the trees");
    desk.notify("1", "permission_prompt");
    desk.notify("1", "permission_prompt");
    desk.write_to_transcript(&json!({}));
    desk.notify("1", "permission_prompt");
    desk.assert_told(&[('🚧', "Claude needs you"); 2]);
}

#[tokio::test]
async fn codexs_prompt_for_permission_is_told_unless_it_was_answered() {
    let desk = Desk::new(CODEX, "hook --no-ask --min-duration 5s");
    desk.prompt("1", "tend the trees");
    for tool in ["Bash", "apply_patch"] {
        desk.write_to_transcript(&json!({ "type": "function_call_output" }));
        desk.send(
            "PermissionRequest",
            "1",
            json!({ "tool_name": tool, "tool_input": {} }),
        );
    }
    desk.server.wait_for_text(&desk.dm, "apply_patch").await;
    desk.assert_told(&[('🚧', "permission to use apply_patch")]);
}

#[tokio::test]
async fn codexs_last_turn_is_told_when_no_prompt_follows() {
    let desk = Desk::new(CODEX, "hook --idle 5s");
    desk.turn("1");
    desk.turn("2");
    desk.server.wait_for_text(&desk.dm, "Answer 2.").await;
    desk.assert_told(&[('✅', "Answer 2.")]);
}

#[tokio::test]
async fn a_turn_whose_agent_is_killed_has_failed() {
    let desk = Desk::new(CLAUDE, "hook");
    drop(desk.agent_at_work());
    desk.server.wait_for_message(&desk.dm, 0).await;
    desk.assert_told(&[('❌', "exited before its turn was over")]);
}

#[tokio::test]
async fn ends_that_no_hook_is_run_for_are_seen_while_the_agent_stays() {
    let failed =
        json!({ "type": "task_complete", "turn_id": "1", "error": { "message": "No credit" } });
    let desk = Desk::new(CODEX, "hook");
    let _agent = desk.agent_at_work();
    desk.write_to_transcript(&json!({ "type": "turn_aborted", "turn_id": "0" }));
    desk.write_to_transcript(&failed);
    desk.server.wait_for_message(&desk.dm, 0).await;
    desk.send("SessionEnd", "", json!({}));
    desk.assert_told(&[('❌', "No credit")]);

    for agent in [CODEX, CLAUDE] {
        let desk = Desk::new(agent, "hook");
        let Agent(process) = &desk.agent_at_work();
        desk.write_to_transcript(&json!({ "type": "turn_aborted", "turn_id": "1" }));
        let status = desk.home.path(format!("sessions/{}.json", process.id()));
        std::fs::write(status, r#"{"status":"idle"}"#).unwrap();
        desk.home.wait_until(
            desk.tasks()[0]["taskId"].as_str().unwrap(),
            "status",
            "cancelled",
        );
        desk.assert_told(&[]);
    }
}
