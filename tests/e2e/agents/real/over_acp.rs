//! `/tasks ask`, from a group that is not `default_to`.

use taskbell_loopback::{Chat, Seen};

use super::{Machine, Program, assert_says, count_sheep};
use crate::support::{Daemon, Model, Ran, Script, eventually};

on_both_programs!(
    an_answer_is_told_once_where_it_was_asked,
    a_models_error_is_a_failure_in_words,
    a_write_that_is_not_granted_does_not_happen,
    a_write_that_is_granted_stays_in_the_agents_own_folder,
    background_work_is_waited_for,
    background_work_that_is_stopped_is_named,
    the_stop_button_cancels_the_turn,
    work_recorded_over_mcp_reports_where_the_agent_was_asked,
    doctor_finds_a_mode_that_asks,
);

const IN_ORCHARD: &str = ", cwd = \"orchard\"";
const GRANTED: &str = ", cwd = \"orchard\", permissions = \"grant\"";
const PROMPT: &str = "tend the trees";

struct Asked {
    _daemon: Daemon,
    machine: Machine,
    group: Chat,
}

impl Asked {
    fn new(machine: Machine) -> Self {
        let (daemon, group) = (
            Daemon::start(machine.taskbell(&["serve"])),
            machine.server.group(0),
        );
        machine
            .server
            .act(group.command(&format!("ask coder {PROMPT}")));
        Self {
            _daemon: daemon,
            machine,
            group,
        }
    }

    /// Waits for the result, and checks that it is the only one, and that `default_to` heard nothing.
    async fn notice(&self) -> String {
        let Machine {
            server, own_chat, ..
        } = &self.machine;
        let is_result = |seen: &Seen| {
            // The card ends with the same mark, but is edited to it.
            seen.text.contains(PROMPT)
                && seen.earlier.is_empty()
                && !seen.text.starts_with(['⏳', '🕓'])
        };
        let notice = server.wait_for(&self.group, is_result).await;
        eventually("the agent to be stopped", || {
            let sessions = std::fs::read_dir(self.machine.home.path("state/tasks/acp"));
            sessions.unwrap().next().is_none().then_some(())
        });
        assert_eq!(
            server
                .messages(&self.group)
                .into_iter()
                .filter(is_result)
                .count(),
            1
        );
        assert_eq!(self.machine.texts(own_chat), [""; 0]);
        notice.text
    }
}

async fn an_answer_is_told_once_where_it_was_asked(program: Program) {
    let asked = Asked::new(Machine::new(program, Script::Work(vec![]), IN_ORCHARD));
    assert_says(&asked.notice().await, '✅', Model::ANSWER);
    assert_eq!(
        asked.machine.home.json(&["tasks", "list"])["tasks"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

async fn a_models_error_is_a_failure_in_words(program: Program) {
    for status in [400, 500] {
        // Codex has words of its own for a 500.
        let cause = if (program, status) == (Program::Codex, 500) {
            "high demand"
        } else {
            Model::ERROR
        };
        let asked = Asked::new(Machine::new(program, Script::Fail(status), IN_ORCHARD));
        assert_says(&asked.notice().await, '❌', cause);
    }
}

async fn a_write_that_is_not_granted_does_not_happen(program: Program) {
    let asked = Asked::new(Machine::new(
        program,
        Script::Work(vec![program.write()]),
        IN_ORCHARD,
    ));
    let (mark, words) = match program {
        Program::Claude => ('🚧', "Permission was refused for: Write written"),
        Program::Codex => ('❌', "refused permission for: Edit files (written)"),
    };
    assert_says(&asked.notice().await, mark, words);
    assert!(!asked.machine.has("written"));
}

async fn a_write_that_is_granted_stays_in_the_agents_own_folder(program: Program) {
    let keys = match program {
        Program::Claude => ", permissions = \"grant\", mode = \"default\"",
        Program::Codex => ", permissions = \"grant\", mode = \"read-only\"",
    };
    let asked = Asked::new(Machine::new(
        program,
        Script::Work(vec![program.write()]),
        keys,
    ));
    assert_says(&asked.notice().await, '✅', Model::ANSWER);
    let mut folders = std::fs::read_dir(asked.machine.home.path("state/workspaces")).unwrap();
    assert!(
        folders
            .next()
            .unwrap()
            .unwrap()
            .path()
            .join("written")
            .exists()
            && !asked.machine.has("written")
    );
}

/// The model that judges a request in the programs' starting modes is not there to ask.
fn building(program: Program, keys: &str) -> Asked {
    let mode = if program == Program::Claude {
        "default"
    } else {
        "read-only"
    };
    let keys = format!("{GRANTED}, mode = {mode:?}{keys}");
    Asked::new(Machine::new(
        program,
        Script::Work(vec![program.build()]),
        &keys,
    ))
}

async fn background_work_is_waited_for(program: Program) {
    let asked = building(program, "");
    asked
        .machine
        .server
        .wait_for_text(&asked.group, "Waiting up to 10m for")
        .await;
    asked.machine.let_the_build_end();
    let last_words = if program == Program::Claude {
        Model::FOLLOW_UP
    } else {
        Model::ANSWER
    };
    assert_says(&asked.notice().await, '✅', last_words);
    assert!(asked.machine.has("built"));
}

async fn background_work_that_is_stopped_is_named(program: Program) {
    let asked = building(program, ", background_wait = \"1s\"");
    assert_says(
        &asked.notice().await,
        '🚧',
        "Stopped before it had finished",
    );
}

async fn the_stop_button_cancels_the_turn(program: Program) {
    let asked = Asked::new(Machine::new(program, Script::Hang, IN_ORCHARD));
    let Machine { server, model, .. } = &asked.machine;
    eventually("the model to be prompted", || {
        model.was_prompted().then_some(())
    });
    let card = server.wait_for_text(&asked.group, "running").await;
    server.act(card.press("Stop"));
    server
        .wait_for_text(&asked.group, "told the agent to cancel, and it has stopped")
        .await;
    assert_eq!(
        asked.machine.home.json(&["tasks", "list"])["tasks"][0]["status"],
        "cancelled"
    );
    assert!(
        asked
            .machine
            .texts(&asked.group)
            .iter()
            .all(|text| !text.contains('✅'))
    );
}

async fn work_recorded_over_mcp_reports_where_the_agent_was_asked(program: Program) {
    // Codex calls the tools without asking, so it needs no grant.
    let keys = if program == Program::Claude {
        &format!("{GRANTED}, mode = \"default\"")
    } else {
        IN_ORCHARD
    };
    let asked = Asked::new(Machine::new(program, count_sheep(), keys));
    assert_says(&asked.notice().await, '✅', Model::ANSWER);
    assert_says(
        &asked
            .machine
            .server
            .wait_for_text(&asked.group, "99 sheep")
            .await
            .text,
        '✅',
        "census",
    );
}

async fn doctor_finds_a_mode_that_asks(program: Program) {
    let machine = Machine::new(program, Script::Hang, "");
    let report = Ran::from(machine.taskbell(&["doctor"]).output().unwrap()).stdout;
    let mode = if program == Program::Claude {
        "the mode default"
    } else {
        "the mode read-only"
    };
    assert!(
        report.contains(mode) && !machine.model.was_prompted(),
        "{report}"
    );
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn codex_is_signed_in_when_it_demands_that() {
    let machine = Machine::new(Program::Codex, Script::Work(vec![]), IN_ORCHARD);
    let config = machine
        .home
        .read(".codex/config.toml")
        .replace("wire_api", "requires_openai_auth = true\nwire_api");
    std::fs::write(machine.home.path(".codex/config.toml"), config).unwrap();
    let ask = || machine.taskbell(&["acp", "--agent", "coder", PROMPT]);
    ask().output().unwrap();
    ask().env("CODEX_API_KEY", "loopback").output().unwrap();
    let texts = machine.texts(&machine.own_chat);
    assert_says(
        &texts[0],
        '❌',
        "not signed in: CODEX_API_KEY or OPENAI_API_KEY is not set",
    );
    assert_says(&texts[1], '✅', Model::ANSWER);
}
