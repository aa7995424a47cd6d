//! The real Claude Code and Codex, and their ACP adapters, between a loopback chat and a loopback model.
//! `.ci/coding-agents.sh` installs them and runs these.

/// Makes a test of each `async fn(Program)` for each program.
macro_rules! on_both_programs {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            #[ignore = "needs the coding agents"]
            async fn claude() {
                super::$case(super::Program::Claude).await;
            }

            #[tokio::test]
            #[ignore = "needs the coding agents"]
            async fn codex() {
                super::$case(super::Program::Codex).await;
            }
        }
    )+};
}

mod asking;
mod at_the_desk;
mod over_acp;
mod with_hooks;

use std::process::{Child, Command};

use serde_json::json;
use taskbell_loopback::{Chat, Platform, Server};

use crate::running::on_a_terminal::Screen;
use crate::support::{Home, Model, Script, ToolCall, account};

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Claude,
    Codex,
}

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// A call that creates the file `written`, by the program's own tool for edits.
    fn write(self) -> ToolCall {
        self.write_to("written")
    }

    fn write_to(self, file: &str) -> ToolCall {
        let patch = format!(
            "apply_patch <<'END'\n*** Begin Patch\n*** Add File: {file}\n+text of {file}\n*** End Patch\nEND"
        );
        let (name, input) = match self {
            Self::Claude => (
                "Write",
                json!({ "file_path": file, "content": format!("text of {file}") }),
            ),
            Self::Codex => ("exec_command", json!({ "cmd": patch })),
        };
        ToolCall {
            server: None,
            name,
            input,
        }
    }

    /// A call that starts a build in the background, which ends when the file `go` appears.
    fn build(self) -> ToolCall {
        let script = "until [ -e go ] || [ ! -e ../config.toml ]; do sleep 0.2; done; touch built";
        let (name, input) = match self {
            Self::Claude => (
                "Bash",
                json!({ "command": script, "description": "Build it", "run_in_background": true }),
            ),
            // It asks to leave the sandbox, which not every machine can set up.
            Self::Codex => (
                "exec_command",
                json!({
                    "cmd": script, "yield_time_ms": 250, "sandbox_permissions": "require_escalated", "justification": "to build",
                }),
            ),
        };
        ToolCall {
            server: None,
            name,
            input,
        }
    }
}

/// Calls that record a piece of work over MCP, from its start to its end.
fn count_sheep() -> Script {
    let call = |name, input| ToolCall {
        server: Some("taskbell"),
        name,
        input,
    };
    Script::Work(vec![
        call(
            "create_task",
            json!({ "task": "census", "runId": "census" }),
        ),
        call(
            "finish_task",
            json!({ "id": "census", "status": "succeeded", "summary": "99 sheep" }),
        ),
    ])
}

/// A user who has the program, and has run `taskbell init` for it. The bot's token is only in their environment.
struct Machine {
    program: Program,
    model: Model,
    server: Server,
    home: Home,
    /// Where `default_to` leads.
    own_chat: Chat,
}

impl Machine {
    /// `keys` are added to the `acp` of the agent `coder`.
    fn new(program: Program, script: Script, keys: &str) -> Self {
        let (model, server) = (Model::start(script), Server::start(Platform::Telegram));
        let own_chat = server.dm(0);
        let adapter = match program {
            Program::Claude => "claude-agent-acp",
            Program::Codex => "codex-acp",
        };
        let bot = account(&server, "default", 0).replace(
            &format!("token = {:?}", server.bot(0).token),
            "token_env = \"MY_BOT\"",
        );
        let home = Home::new(&format!(
            "default_to = {:?}\n[agents.coder]\nacp = {{ command = [{adapter:?}]{keys} }}\n{bot}",
            own_chat.target()
        ));
        for folder in ["orchard", ".codex"] {
            std::fs::create_dir(home.path(folder)).unwrap();
        }
        std::fs::write(home.path(".codex/config.toml"), codex_config(&model.url)).unwrap();
        home.ok(&["init", program.name()]);
        Self {
            program,
            model,
            server,
            home,
            own_chat,
        }
    }

    fn taskbell(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_taskbell"), args)
    }

    /// Telemetry and update checks are off. Whatever else a program tries goes to the model as its proxy, and no further.
    fn command(&self, program: &str, args: &[&str]) -> Command {
        let path = std::env::var("CODING_AGENTS_PATH").expect("run .ci/coding-agents.sh");
        let usual = self.home.command(&[]);
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.home.path("orchard"))
            .stdin(std::process::Stdio::null())
            .env_clear();
        command.envs(
            usual
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        command
            .env("PATH", path)
            .env("MY_BOT", self.server.bot(0).token)
            .env("CLAUDE_CODE_TMPDIR", self.home.path(""));
        command.envs(
            ["ANTHROPIC_BASE_URL", "HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, &self.model.url)),
        );
        command.envs([
            ("NO_PROXY", "127.0.0.1,localhost"),
            ("ANTHROPIC_API_KEY", "loopback"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
            ("NO_BROWSER", "1"),
        ]);
        command
    }

    fn add_to_hooks(&self, flags: &str) {
        let file = match self.program {
            Program::Claude => ".claude/settings.json",
            Program::Codex => ".codex/hooks.json",
        };
        let tuned = self
            .home
            .read(file)
            .replace(" hook ", &format!(" hook {flags} "));
        std::fs::write(self.home.path(file), tuned).unwrap();
    }

    /// Starts the program as someone would who has used it in this folder before.
    fn at_a_terminal(&self, args: &[&str]) -> Sitting {
        let (home, orchard) = (&self.home, self.home.path("orchard").display().to_string());
        let mut command = self.command(self.program.name(), &[]);
        match self.program {
            Program::Claude => {
                let mut known: serde_json::Value =
                    serde_json::from_str(&home.read(".claude.json")).unwrap();
                known["hasCompletedOnboarding"] = true.into();
                known["customApiKeyResponses"] = json!({ "approved": ["loopback"] });
                known["projects"][&orchard]["hasTrustDialogAccepted"] = true.into();
                known["messageIdleNotifThresholdMs"] = json!(AWAY_SECONDS * 1000);
                std::fs::write(home.path(".claude.json"), known.to_string()).unwrap();
                command.args(["--permission-mode", "default"]);
            }
            Program::Codex => {
                let trust = format!("\n[projects.{orchard:?}]\ntrust_level = \"trusted\"\n");
                let config = home.read(".codex/config.toml") + &trust;
                std::fs::write(home.path(".codex/config.toml"), config).unwrap();
            }
        }
        command.args(args).env("TERM", "xterm-256color");
        let screen = Screen::new();
        Sitting {
            child: screen.start(command),
            screen,
        }
    }

    fn has(&self, file: &str) -> bool {
        self.home.path("orchard").join(file).exists()
    }

    fn let_the_build_end(&self) {
        std::fs::write(self.home.path("orchard/go"), "").unwrap();
    }

    fn texts(&self, chat: &Chat) -> Vec<String> {
        self.server
            .messages(chat)
            .into_iter()
            .map(|seen| seen.text)
            .collect()
    }
}

/// How long Claude Code waits for a key, before it says that its user is away.
const AWAY_SECONDS: u64 = 12;

/// The program on a terminal.
struct Sitting {
    screen: Screen,
    child: Child,
}

impl Drop for Sitting {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the terminal:\n{}",
                taskbell_core::text::inert(&self.screen.shown())
            );
        }
        let group = nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap());
        let _ = nix::sys::signal::killpg(group, nix::sys::signal::Signal::SIGKILL);
        self.child.wait().unwrap();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // Codex's daemon and the hook's watches outlive the terminal. Nothing but this test has this home.
        let home = self.home.path("");
        for process in procfs::process::all_processes().unwrap().flatten() {
            let its_home = process
                .environ()
                .ok()
                .and_then(|mut all| all.remove(std::ffi::OsStr::new("HOME")));
            if its_home.is_some_and(|it| home == it) {
                let _ = nix::sys::signal::kill(
                    nix::unistd::Pid::from_raw(process.pid),
                    nix::sys::signal::Signal::SIGKILL,
                );
            }
        }
        if !std::thread::panicking() {
            // Codex's terminal asks this host for its tip of the day. The loopback proxy refuses that like any other.
            let mut strays = self.model.strays();
            strays.retain(|host| host != "raw.githubusercontent.com");
            assert_eq!(strays, [""; 0], "hosts that a program tried to reach");
        }
    }
}

fn codex_config(model_url: &str) -> String {
    format!(
        r#"model = "loopback"
model_provider = "loopback"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.loopback]
name = "loopback"
base_url = "{model_url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
    )
}

#[track_caller]
fn assert_says(notice: &str, mark: char, words: &str) {
    println!("{notice}\n");
    assert!(
        notice.starts_with(mark) && notice.contains(words) && !notice.contains("{\""),
        "wanted {mark} and {words:?}: {notice}"
    );
}
