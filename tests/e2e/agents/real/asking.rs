//! The programs ask, over ACP and through their hook, and the chat answers.

use serde_json::json;
use taskbell_loopback::Seen;

use super::{Machine, Program, Sitting};
use crate::running::on_a_terminal::Screen;
use crate::support::{Daemon, Model, Script, ToolCall, eventually};

on_both_programs!(
    over_acp_a_press_lets_one_write_happen_and_stops_another,
    at_a_terminal_a_press_lets_one_write_happen_and_stops_another,
    at_a_terminal_the_programs_own_prompt_stands_when_the_chat_is_silent,
    a_reply_goes_on_in_the_same_session,
);

/// A machine with its daemon, and the program at work.
struct Working {
    terminal: Option<Sitting>,
    _daemon: Daemon,
    machine: Machine,
}

impl Working {
    fn serving(program: Program, calls: Vec<ToolCall>) -> Self {
        let machine = Machine::new(
            program,
            Script::Work(calls),
            ", cwd = \"orchard\", permissions = \"ask\"",
        );
        machine.home.ok(&["init", program.name(), "--ask"]);
        Self {
            terminal: None,
            _daemon: Daemon::start(machine.taskbell(&["serve"])),
            machine,
        }
    }

    fn over_acp(program: Program, calls: Vec<ToolCall>) -> Self {
        let working = Self::serving(program, calls);
        let Machine {
            server, own_chat, ..
        } = &working.machine;
        server.act(own_chat.command("ask coder tend the trees"));
        working
    }

    fn at_a_terminal(mut self) -> Self {
        let args: &[&str] = match self.machine.program {
            Program::Claude => &[],
            Program::Codex => &[
                "--dangerously-bypass-hook-trust",
                "-s",
                "read-only",
                "-a",
                "on-request",
            ],
        };
        // These tests learn from the chat that a turn is over.
        self.machine.add_to_hooks("--notify done_only");
        self.terminal = Some(
            self.machine
                .at_a_terminal(&[args, &["tend the trees"]].concat()),
        );
        self
    }

    fn screen(&self) -> &Screen {
        &self.terminal.as_ref().unwrap().screen
    }

    async fn told(&self, text: &str) -> Seen {
        self.machine
            .server
            .wait_for_text(&self.machine.own_chat, text)
            .await
    }

    async fn press(&self, text: &str, label: &str) {
        let is_it = |seen: &Seen| seen.text.contains(text) && seen.text.contains("Open until");
        let question = self
            .machine
            .server
            .wait_for(&self.machine.own_chat, is_it)
            .await;
        println!(
            "{}\n{:?}\n",
            question.text,
            Vec::from_iter(question.buttons.iter().map(|it| &it.label))
        );
        // Long options are numbered and cut.
        let button = question
            .buttons
            .iter()
            .find(|button| button.label.contains(label));
        self.machine
            .server
            .act(question.press(&button.expect(label).label));
    }

    async fn result(&self) -> Seen {
        let is_it =
            |seen: &Seen| seen.text.starts_with(['✅', '🚧', '❌']) && seen.earlier.is_empty();
        self.machine
            .server
            .wait_for(&self.machine.own_chat, is_it)
            .await
    }

    async fn allow_one_and_deny_the_other(&self) {
        self.press("text of apples", "Allow").await;
        self.press("text of pears", "Deny").await;
        println!("{}\n", self.result().await.text);
        assert!(self.machine.has("apples") && !self.machine.has("pears"));
    }
}

fn two_writes(program: Program) -> Vec<ToolCall> {
    vec![program.write_to("apples"), program.write_to("pears")]
}

fn which_tree() -> Vec<ToolCall> {
    let options = json!([{ "label": "Apple", "description": "red" }, { "label": "Pear", "description": "green" }]);
    let question = json!({ "question": "Which tree?", "header": "Tree", "multiSelect": false, "options": options });
    vec![ToolCall {
        server: None,
        name: "AskUserQuestion",
        input: json!({ "questions": [question] }),
    }]
}

async fn over_acp_a_press_lets_one_write_happen_and_stops_another(program: Program) {
    Working::over_acp(program, two_writes(program))
        .allow_one_and_deny_the_other()
        .await;
}

async fn at_a_terminal_a_press_lets_one_write_happen_and_stops_another(program: Program) {
    let working = Working::serving(program, two_writes(program)).at_a_terminal();
    working.allow_one_and_deny_the_other().await;
}

async fn at_a_terminal_the_programs_own_prompt_stands_when_the_chat_is_silent(program: Program) {
    let working = Working::serving(program, vec![program.write()]);
    working.machine.add_to_hooks("--wait 3s");
    let working = working.at_a_terminal();
    working.told("Expired").await;
    working.screen().wait_for("Yes,");
    assert!(!working.machine.has("written"));
    eventually("the write", || {
        working.screen().press("\r");
        working.machine.has("written").then_some(())
    });
}

async fn a_reply_goes_on_in_the_same_session(program: Program) {
    let working = Working::over_acp(program, vec![]);
    let Machine {
        server,
        own_chat,
        model,
        ..
    } = &working.machine;
    server.act(working.result().await.reply("now the hedge"));
    let is_next =
        |seen: &Seen| seen.text.contains("now the hedge") && seen.text.contains(Model::ANSWER);
    server
        .wait_for(own_chat, |seen| {
            is_next(seen) && seen.text.starts_with('✅')
        })
        .await;
    assert!(model.was_told(&["tend the trees", Model::ANSWER, "now the hedge"]));
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn claude_is_allowed_its_edits_for_the_session() {
    for working in [
        || Working::over_acp(Program::Claude, two_writes(Program::Claude)),
        || Working::serving(Program::Claude, two_writes(Program::Claude)).at_a_terminal(),
    ] {
        let working: Working = working();
        working.press("text of apples", "all edits").await;
        working.result().await;
        assert!(working.machine.has("apples") && working.machine.has("pears"));
    }
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn claudes_question_is_answered_from_the_chat() {
    for working in [
        || Working::over_acp(Program::Claude, which_tree()),
        || Working::serving(Program::Claude, which_tree()).at_a_terminal(),
    ] {
        let working: Working = working();
        let question = working.told("Open until").await;
        println!("{}\n", question.text);
        working.machine.server.act(question.reply("a quince"));
        working.result().await;
        assert!(working.machine.model.was_told(&["a quince"]));
    }
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn an_answer_at_claudes_terminal_withdraws_the_question() {
    let slow = ToolCall {
        server: None,
        name: "Bash",
        input: json!({ "command": "touch begun; until [ ! -e ../config.toml ]; do sleep 1; done" }),
    };
    for (key, told, is_begun) in [
        ("1", "answered at the terminal", true),
        ("\x1b", "Withdrawn", false),
    ] {
        let call = ToolCall {
            input: slow.input.clone(),
            ..slow
        };
        let working = Working::serving(Program::Claude, vec![call]).at_a_terminal();
        let question = working.told("Open until").await;
        working.screen().wait_for("Yes,");
        working.screen().press(key);
        assert!(working.told(told).await.buttons.is_empty());
        working
            .machine
            .server
            .act(question.press(&question.buttons[0].label));
        working.told("Too late").await;
        eventually("the terminal's answer to count", || {
            (working.machine.has("begun") == is_begun).then_some(())
        });
    }
}
