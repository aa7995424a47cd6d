//! The programs themselves, with the hooks and the MCP server that `taskbell init` gave them, and no daemon.

use std::process::{Command, Stdio};

use super::{Machine, Program, assert_says, count_sheep};
use crate::support::{Model, Ran, Script};

on_both_programs!(
    a_finished_turn_is_a_success,
    a_models_error_is_a_failure_in_words,
    work_recorded_over_mcp_is_announced,
);

impl Machine {
    fn prompt(&self) -> Command {
        let args: &[&str] = match self.program {
            Program::Claude => &[
                "-p",
                "tend the trees",
                "--permission-mode",
                "default",
                "--allowedTools",
                "Bash,mcp__taskbell",
            ],
            // Codex's switch for automation stands in for the person who would trust the hooks that this test installed.
            Program::Codex => &[
                "exec",
                "--skip-git-repo-check",
                "--dangerously-bypass-hook-trust",
                "tend the trees",
            ],
        };
        self.command(self.program.name(), args)
    }

    /// Runs the program to its end, and returns the `N` messages that the chat got.
    #[track_caller]
    fn notices<const N: usize>(&self) -> [String; N] {
        let ran = Ran::from(self.prompt().output().unwrap());
        let texts = self.texts(&self.own_chat);
        texts
            .try_into()
            .unwrap_or_else(|texts| panic!("{texts:?} after {ran:?}"))
    }
}

async fn a_finished_turn_is_a_success(program: Program) {
    let [notice] = Machine::new(program, Script::Work(vec![]), "").notices();
    assert_says(&notice, '✅', Model::ANSWER);
    assert!(notice.contains("orchard"));
}

async fn a_models_error_is_a_failure_in_words(program: Program) {
    let [notice] = Machine::new(program, Script::Fail(400), "").notices();
    assert_says(&notice, '❌', Model::ERROR);
}

async fn work_recorded_over_mcp_is_announced(program: Program) {
    let [work, turn] = Machine::new(program, count_sheep(), "").notices();
    assert_says(&work, '✅', "99 sheep");
    assert_says(&turn, '✅', Model::ANSWER);
}

#[tokio::test]
#[ignore = "needs the coding agents"]
async fn claudes_background_work_is_no_success_until_it_has_ended() {
    let machine = Machine::new(
        Program::Claude,
        Script::Work(vec![Program::Claude.build()]),
        "",
    );
    let Machine {
        server, own_chat, ..
    } = &machine;
    let mut claude = machine.prompt().stdout(Stdio::null()).spawn().unwrap();
    assert_says(
        &server.wait_for_message(own_chat, 0).await.text,
        '🚧',
        "Still running in the background: Build it",
    );
    machine.let_the_build_end();
    assert!(claude.wait().unwrap().success());
    assert_says(
        &server.wait_for_message(own_chat, 1).await.text,
        '✅',
        Model::FOLLOW_UP,
    );
}
