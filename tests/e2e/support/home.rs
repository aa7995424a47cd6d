use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use taskbell_loopback::Server;
use tempfile::TempDir;

use super::{Daemon, eventually};

/// A user's machine: a config and a state dir of its own, and nothing from the developer's environment.
pub struct Home {
    dir: TempDir,
}

/// The config table for one of the server's bots, which user 0 may use.
pub fn account(server: &Server, id: &str, bot: usize) -> String {
    let (platform, bot) = (server.platform(), server.bot(bot));
    let app_token = bot
        .app_token
        .map(|token| format!("app_token = \"{token}\"\n"))
        .unwrap_or_default();
    format!(
        "[{}.{id}]\ntoken = \"{}\"\n{app_token}api_url = \"{}\"\nallow = [\"{}\"]\n",
        platform.name(),
        bot.token,
        server.api_url(),
        server.user(0).id
    )
}

impl Home {
    pub fn new(config: &str) -> Self {
        let home = Self {
            dir: tempfile::tempdir().unwrap(),
        };
        home.configure(config);
        home
    }

    /// With the server's first bot as the account `default`, after any other `config`.
    pub fn on(server: &Server, config: &str) -> Self {
        Self::new(&format!("{config}\n{}", account(server, "default", 0)))
    }

    /// Unless `config` has a `[server]` table, the API gets a free port, so that tests can run side by side.
    pub fn configure(&self, config: &str) {
        let server = if config.contains("[server]") {
            ""
        } else {
            "\n[server]\nlisten = \"127.0.0.1:0\"\n"
        };
        std::fs::write(self.path("config.toml"), format!("{config}{server}")).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Empty if nothing has written the file yet.
    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    pub fn ledger_file(&self) -> PathBuf {
        self.path("state/tasks/runs.sqlite")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_taskbell"));
        command
            .args(args)
            .current_dir(self.dir.path())
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.dir.path())
            .env("TZ", "UTC0");
        command
            .env("TASKBELL_STATE_DIR", self.path("state"))
            .env("TASKBELL_CONFIG", self.path("config.toml"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, Some(0), "{args:?}: {ran:?}");
        ran.stdout.trim_end().to_owned()
    }

    /// Runs a command with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// Creates a running task, and returns its id.
    #[track_caller]
    pub fn create(&self, task: &str, flags: &[&str]) -> String {
        self.ok(&[&["tasks", "create", "--task", task], flags].concat())
    }

    #[track_caller]
    pub fn succeed(&self, id: &str, summary: &str) {
        self.ok(&[
            "tasks",
            "finish",
            id,
            "--status",
            "succeeded",
            "--summary",
            summary,
        ]);
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.json(&["tasks", "show", id])
    }

    /// Waits until a field of the task has this value, and returns the task.
    #[track_caller]
    pub fn wait_until(&self, id: &str, field: &str, value: &str) -> Value {
        eventually(&format!("{field} of {id} to be {value}"), || {
            Some(self.show(id)).filter(|task| task[field] == value)
        })
    }

    pub fn serve(&self) -> Daemon {
        Daemon::start(self.command(&["serve", "--log", "trace"]))
    }
}

/// Runs `command` with `input` on its stdin, which it need not read to the end.
pub fn fed(mut command: Command, input: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    if let Err(error) = child.stdin.take().unwrap().write_all(input) {
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    }
    child.wait_with_output().unwrap().into()
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    /// Asserts that it exited with `code`, and printed nothing but one line on stderr that holds `cause`.
    #[track_caller]
    pub fn assert_refused(&self, code: i32, cause: &str) {
        let is_one_line = self.stdout.is_empty() && self.stderr.lines().count() == 1;
        assert!(
            self.code == Some(code) && is_one_line && self.stderr.contains(cause),
            "wanted {cause:?}: {self:?}"
        );
    }
}
