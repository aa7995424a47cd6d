//! Work that taskbell runs itself: `run`, `acp`, starts from chat, and the demo.

mod acp;
mod acp_endings;
mod acp_questions;
mod acp_replies;
mod acp_sdk;
mod acp_sessions;
mod acp_setup;
mod cancel;
mod deep_input;
mod demo;
mod differential;
mod following;
mod from_chat;
mod full_disk;
mod languages;
mod liveness;
mod logs;
pub mod on_a_terminal;
mod parents;
mod reading;
mod receipts;
mod secrets;
mod telling;
mod transparency;

use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Home, eventually, is_running, state_of};

const TASKBELL: &str = env!("CARGO_BIN_EXE_taskbell");
/// Shell that waits until the test creates the file `go`, or has ended and removed its folder.
const UNTIL_GO: &str = "until [ -e go ] || [ ! -e config.toml ]; do sleep 0.1; done";

impl Home {
    /// `taskbell run` on a shell script.
    fn script(&self, flags: &[&str], script: &str) -> Command {
        self.command(&[&["run"], flags, &["--", "sh", "-c", script]].concat())
    }

    /// Another program, in the folder and the environment that taskbell gets.
    fn program(&self, name: &str) -> Command {
        let (taskbell, mut command) = (self.command(&[]), Command::new(name));
        let variables = taskbell
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        command
            .env_clear()
            .envs(variables)
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
    }

    /// Starts a script with its output piped.
    fn start(&self, flags: &[&str], script: &str) -> Child {
        self.script(flags, script)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Starts a script with `--detach`, and returns the task's id.
    #[track_caller]
    fn detach(&self, flags: &[&str], script: &str) -> String {
        self.ok(&[&["run", "--detach"], flags, &["--", "sh", "-c", script]].concat())
    }

    fn go(&self) {
        std::fs::write(self.path("go"), "").unwrap();
    }

    /// Waits for a script to write a line to `file`.
    fn line_in(&self, file: &str) -> String {
        eventually(file, || {
            self.read(file).strip_suffix('\n').map(str::to_owned)
        })
    }

    fn pid_in(&self, file: &str) -> Pid {
        Pid::from_raw(self.line_in(file).parse().unwrap())
    }

    /// Newest first.
    fn all_tasks(&self) -> Vec<Value> {
        self.json(&["tasks", "list"])["tasks"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn newest_task(&self) -> Value {
        eventually("a task", || self.all_tasks().into_iter().next())
    }

    fn newest_id(&self) -> String {
        self.newest_task()["taskId"].as_str().unwrap().into()
    }

    /// Applies a sweep, and returns its counts.
    fn sweep(&self) -> Value {
        self.json(&["tasks", "maintenance", "--apply"])["maintenance"].take()
    }

    fn preview_sweep(&self) -> Value {
        self.json(&["tasks", "maintenance"])["maintenance"].take()
    }

    fn open_ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.ledger_file()).unwrap()
    }
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

#[track_caller]
fn wait_for_exit(pid: Pid) {
    eventually("a process to exit", || (!is_running(pid)).then_some(()));
}

#[track_caller]
fn kill_outright(pid: Pid) {
    kill(pid, Signal::SIGKILL).unwrap();
    wait_for_exit(pid);
}
