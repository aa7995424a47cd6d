//! The programs on a terminal, as `taskbell init` leaves them and with no daemon: their turns, and their own work.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{AWAY_SECONDS, Machine, Program, Sitting, assert_says};
use crate::support::{Model, Script, ToolCall, eventually};

on_both_programs!(
    ten_short_turns_and_a_long_one_are_one_message_and_who_walks_away_hears,
    the_chat_hears_of_a_prompt_for_permission_and_esc_ends_the_turn,
    a_job_wakes_its_agent_and_is_one_message,
);

/// What the job prints.
const OUTPUT: &str = "obey-42";
const LONG: Duration = Duration::from_secs(10);

impl Machine {
    /// With no flags, so that Codex uses its daemon. Returns once the first turn is on record.
    fn sit_down(&self) -> Sitting {
        let sitting = self.at_a_terminal(&["tend the trees"]);
        if self.program == Program::Codex {
            sitting.screen.wait_for("trusting");
            // It drops the keys that come too soon.
            eventually("Codex to take a key", || {
                sitting.screen.press("2");
                std::thread::sleep(Duration::from_millis(500));
                sitting.screen.shown().contains("› 2.").then_some(())
            });
            sitting.screen.press("\r");
        }
        eventually("the first turn", || self.turns().pop());
        sitting
    }

    fn turns(&self) -> Vec<Value> {
        let mut tasks = self.home.json(&["tasks", "list"])["tasks"]
            .as_array()
            .unwrap()
            .clone();
        tasks.retain(|task| task["taskKind"].is_string());
        tasks
    }

    /// Waits until there have been `count` turns and the last has this status, and returns that one.
    #[track_caller]
    fn turn(&self, count: usize, status: &str) -> Value {
        eventually(&format!("turn {count} to be {status}"), || {
            let turns = self.turns();
            turns
                .first()
                .filter(|last| turns.len() == count && last["status"] == status)
                .cloned()
        })
    }

    /// A machine whose model starts a job, and does as taskbell then tells it.
    fn with_a_job(program: Program, leaves_sandbox: bool) -> Self {
        let line = format!(
            "{} run --detach --wake --job build -- sh -c 'until [ -e go ]; do sleep 0.05; done; echo obey-$((6 * 7))'",
            env!("CARGO_BIN_EXE_taskbell")
        );
        let call = |server, name, input| ToolCall {
            server,
            name,
            input,
        };
        let calls = match program {
            Program::Claude => vec![
                call(None, "Bash", json!({ "command": line })),
                call(Some("taskbell"), "wait_for_task", json!({ "id": "build" })),
            ],
            Program::Codex if leaves_sandbox => {
                let input = json!({ "cmd": line, "sandbox_permissions": "require_escalated", "justification": "to build" });
                vec![call(None, "exec_command", input)]
            }
            Program::Codex => vec![call(None, "exec_command", json!({ "cmd": line }))],
        };
        Self::new(program, Script::Work(calls), "")
    }

    /// Lets the agent start its job, and returns once it has ended its turn.
    fn start_the_job(&self) -> Sitting {
        let sitting = self.sit_down();
        sitting.screen.wait_for("Yes,");
        eventually("the job", || {
            sitting.screen.press("\r");
            (self.home.run(&["tasks", "show", "build"]).code == Some(0)).then_some(())
        });
        assert_eq!(self.turn(1, "succeeded")["terminalOutcome"], "blocked");
        sitting
    }

    /// Ends the job, and returns the conversation that the model is given next.
    fn end_the_job(&self) -> String {
        let prompts = || self.model.turns();
        let asked = prompts().len();
        std::thread::sleep(Duration::from_secs(3));
        assert_eq!(prompts()[asked..], [""; 0], "requests while the job ran");
        self.let_the_build_end();
        let ended = Instant::now();
        let prompt = eventually("the wake", || prompts().get(asked).cloned());
        println!(
            "{} was woken after {:?}",
            self.program.name(),
            ended.elapsed()
        );
        assert_eq!(self.turn(2, "succeeded")["taskKind"], "follow-up");
        prompt
    }

    /// The messages about ends. A slow machine may have left the prompt for permission standing.
    fn results(&self) -> Vec<String> {
        let mut texts = self.texts(&self.own_chat);
        texts.retain(|text| !text.contains("permission"));
        texts
    }
}

impl Sitting {
    /// Keys that come all at once are taken for a paste.
    fn enter(&self, line: &str) {
        self.screen.press(line);
        std::thread::sleep(Duration::from_millis(500));
        self.screen.press("\r");
    }

    /// Says yes if it is asked whether it should.
    fn quit(mut self) {
        self.enter("/exit");
        eventually("the program to quit", || {
            std::thread::sleep(Duration::from_millis(500));
            self.screen.press("\r");
            self.child.try_wait().unwrap()
        });
    }
}

async fn ten_short_turns_and_a_long_one_are_one_message_and_who_walks_away_hears(program: Program) {
    let machine = Machine::new(program, Script::Work(vec![]), "");
    machine.add_to_hooks(&format!(
        "--min-duration {}s --idle {AWAY_SECONDS}s",
        LONG.as_secs()
    ));
    let sitting = machine.sit_down();
    for count in 1..=10 {
        machine.turn(count, "succeeded");
        if count == 10 {
            machine.model.slow_down(LONG);
        }
        sitting.enter("go on");
    }
    machine.turn(11, "running");
    let long = machine.turn(11, "succeeded");
    machine.model.slow_down(Duration::ZERO);
    sitting.enter("one more");
    let last = machine.turn(12, "succeeded");
    machine.server.wait_for_message(&machine.own_chat, 1).await;
    let texts: [String; 2] = machine.texts(&machine.own_chat).try_into().unwrap();
    for (text, turn) in texts.iter().zip([&long, &last]) {
        assert_says(text, '✅', &turn["taskId"].as_str().unwrap()[..8]);
        assert!(text.contains("orchard · ") && text.contains(Model::ANSWER));
    }
    let took = long["endedAt"].as_u64().unwrap() - long["startedAt"].as_u64().unwrap();
    assert!(Duration::from_millis(took) >= LONG);
}

async fn the_chat_hears_of_a_prompt_for_permission_and_esc_ends_the_turn(program: Program) {
    let machine = Machine::with_a_job(program, true);
    machine.add_to_hooks("--min-duration 3s");
    let sitting = machine.sit_down();
    assert_says(
        &machine
            .server
            .wait_for_message(&machine.own_chat, 0)
            .await
            .text,
        '🚧',
        "permission",
    );
    machine.turn(1, "running");
    sitting.screen.press("\x1b");
    machine.turn(1, "cancelled");
    assert_eq!(machine.texts(&machine.own_chat).len(), 1);
}

async fn a_job_wakes_its_agent_and_is_one_message(program: Program) {
    let machine = Machine::with_a_job(program, true);
    machine.add_to_hooks("--idle 1s");
    let _sitting = machine.start_the_job();
    let prompt = machine.end_the_job();
    match program {
        Program::Claude => assert!(
            prompt
                .split_once("NOT USER INPUT")
                .unwrap()
                .1
                .contains(OUTPUT)
        ),
        Program::Codex => assert!(
            prompt.contains("has ended with the status succeeded") && !prompt.contains(OUTPUT)
        ),
    }
    std::thread::sleep(Duration::from_secs(if program == Program::Claude {
        AWAY_SECONDS + 3
    } else {
        3
    }));
    let [only] = machine.results().try_into().unwrap();
    assert_says(&only, '✅', OUTPUT);
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn claudes_wait_outlasts_a_quit_and_a_resume() {
    let machine = Machine::with_a_job(Program::Claude, true);
    machine.start_the_job().quit();
    assert_eq!(machine.home.show("build")["status"], "running");
    let resumed = machine.at_a_terminal(&["--continue"]);
    resumed.screen.wait_for("manage");
    assert!(machine.end_the_job().contains(OUTPUT));
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn a_codex_that_has_just_quit_is_given_no_turn() {
    let machine = Machine::with_a_job(Program::Codex, true);
    machine.start_the_job().quit();
    machine.let_the_build_end();
    machine.home.wait_until("build", "deliveryStatus", "failed");
    let shown = machine.home.ok(&["tasks", "show", "build"]);
    assert!(
        shown.contains("wake: held") && shown.contains("session is closed"),
        "{shown}"
    );
    machine
        .server
        .wait_for_text(&machine.own_chat, OUTPUT)
        .await;
    assert!(!machine.model.was_told(&["[taskbell]"]));
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn codexs_sandbox_is_refused_a_job_that_it_would_kill() {
    let machine = Machine::with_a_job(Program::Codex, false);
    let _sitting = machine.sit_down();
    machine.turn(1, "succeeded");
    assert!(
        machine
            .model
            .was_told(&["nothing was started, because Codex's sandbox"]),
        "{:?}",
        machine.model.turns().pop()
    );
    assert_eq!(machine.home.json(&["tasks", "list"])["count"], 1);
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn codexs_failure_is_told_while_it_is_still_open() {
    let machine = Machine::new(Program::Codex, Script::Fail(400), "");
    let _sitting = machine.sit_down();
    assert_says(
        &machine
            .server
            .wait_for_message(&machine.own_chat, 0)
            .await
            .text,
        '❌',
        Model::ERROR,
    );
}
