//! `taskbell init`, from a token to a first notice.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::termios::{LocalFlags, tcgetattr};
use taskbell_loopback::{Act, Chat, Fault, Platform, Server};

use crate::support::{Home, Ran, eventually};

/// What all of the servers' tokens hold.
const SECRET: &str = "loopback-secret";
const PAIRING_LINE: &str = "in a direct message: ";

fn bare_home() -> Home {
    let home = Home::new("");
    fs::remove_file(home.path("config.toml")).unwrap();
    home
}

fn command(home: &Home, server: &Server, args: &[&str]) -> Command {
    home.command(&[&["init", "--api-url", server.api_url().as_str()], args].concat())
}

fn tokens(server: &Server) -> String {
    format!(
        "{}\n{}\n",
        server.bot(0).token,
        server.bot(0).app_token.unwrap_or_default()
    )
}

fn config(home: &Home) -> String {
    fs::read_to_string(home.path("config.toml")).unwrap()
}

/// The way to give the bot a code.
fn give(server: &Server, chat: &Chat, code: &str) -> Act {
    if server.platform() == Platform::Discord {
        chat.command(code)
    } else {
        chat.say(code)
    }
}

/// A running `init` whose stdin is a pipe.
struct Init<'a> {
    child: Child,
    home: &'a Home,
}

impl<'a> Init<'a> {
    fn start(home: &'a Home, mut command: Command, input: &str) -> Self {
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(home.path(name)).unwrap());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap();
        // A refusal may come before the input is read.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Self { child, home }
    }

    fn pairing(home: &'a Home, server: &Server) -> Self {
        Self::start(
            home,
            command(home, server, &[server.platform().name()]),
            &tokens(server),
        )
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.path(name)).unwrap()
    }

    /// The code at `index` among those that it has shown.
    fn code(&self, index: usize) -> String {
        eventually("a pairing code", || {
            assert_eq!(self.read("stderr"), "");
            let shown = self.read("stdout");
            let line = shown
                .split_inclusive('\n')
                .filter(|line| line.contains(PAIRING_LINE))
                .nth(index)?;
            Some(
                line.strip_suffix('\n')?
                    .rsplit([' ', ':'])
                    .next()?
                    .to_owned(),
            )
        })
    }

    fn end(mut self) -> Ran {
        let code = eventually("init to end", || self.child.try_wait().unwrap()).code();
        let ran = Ran {
            code,
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
        };
        assert!(!format!("{ran:?}").contains(SECRET), "{ran:?}");
        ran
    }

    #[track_caller]
    fn succeeds(self) -> String {
        let ran = self.end();
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{ran:?}");
        ran.stdout
    }

    #[track_caller]
    fn writes_nothing(self, code: i32, cause: &str) {
        let home = self.home;
        Ran {
            stdout: String::new(),
            ..self.end()
        }
        .assert_refused(code, cause);
        assert!(!home.path("config.toml").exists() && !home.path("state").exists());
    }
}

impl Drop for Init<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[tokio::test]
async fn init_and_one_run_bring_a_first_notice() {
    for platform in Platform::ALL {
        let (server, home) = (Server::start(platform), bare_home());
        let (init, dm) = (Init::pairing(&home, &server), server.dm(0));
        server.act(give(&server, &dm, &init.code(0).to_lowercase()));
        let shown = init.succeeds();
        assert!(
            shown.contains("bell0_bot") && shown.contains("taskbell serve"),
            "{shown}"
        );
        let invites = shown.contains(
            "client_id=9000000000&scope=bot+applications.commands&permissions=274877942784",
        );
        assert_eq!(invites, platform == Platform::Discord, "{shown}");
        server.wait_for_text(&dm, "This is a test").await;
        assert_eq!(
            home.path("config.toml")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );

        home.ok(&["run", "--label", "first job", "--", "true"]);
        server.wait_for_text(&dm, "first job").await;

        home.configure(&config(&home));
        let _daemon = home.serve();
        server.wait_until_connected().await;
        server.act(dm.command("id"));
        server
            .wait_for_text(&dm, &format!("--to {}", dm.target()))
            .await;
    }
}

#[tokio::test]
async fn only_the_present_code_in_a_dm_pairs() {
    for platform in Platform::ALL {
        let (server, home) = (Server::start(platform), bare_home());
        let of_an_earlier_run = Init::pairing(&home, &server).code(0);
        server.wait_for_open_sockets(0).await;
        let init = Init::pairing(&home, &server);
        let overheard = init.code(0);
        server.act(give(&server, &server.group(0), &overheard));
        let code = init.code(1);
        for (stranger, guess) in (1..).zip(["hello", &of_an_earlier_run, &overheard]) {
            server.act(give(&server, &server.dm(stranger), guess));
            server
                .wait_for_text(&server.dm(stranger), "Send me the code")
                .await;
        }
        assert!(!home.path("config.toml").exists());
        let code = match platform {
            Platform::Telegram => {
                server.act(server.chat("telegram:1087968824").say(&code));
                init.code(2)
            }
            _ => code,
        };

        server.act(give(&server, &server.dm(9), &code));
        init.succeeds();
        let (allow, to) = (
            format!("allow = [\"{}\"]", server.user(9).id),
            server.dm(9).target(),
        );
        assert!(
            config(&home).contains(&allow)
                && config(&home).contains(&format!("default_to = \"{to}\""))
        );
    }
}

#[test]
fn with_a_target_it_makes_an_account_that_only_sends() {
    for platform in Platform::ALL {
        let (server, home) = (Server::start(platform), bare_home());
        let group = server.group(0);
        let mut command = command(&home, &server, &["--to", &group.target()]);
        command.env(
            match platform {
                Platform::Matrix => "MATRIX_ACCESS_TOKEN".into(),
                _ => format!("{}_BOT_TOKEN", platform.name().to_uppercase()),
            },
            server.bot(0).token,
        );
        Init::start(&home, command, "").succeeds();
        assert!(config(&home).contains("receive = false") && !config(&home).contains("allow"));
        home.ok(&["send", "from a script"]);
        let texts: Vec<_> = server
            .messages(&group)
            .into_iter()
            .map(|seen| seen.text)
            .collect();
        assert!(
            texts[0].contains("This is a test") && texts[1].contains("from a script"),
            "{texts:?}"
        );
        assert!(
            server
                .calls()
                .iter()
                .all(|call| call.method != "getupdates")
        );
        assert_eq!(
            (
                server.sockets_opened(),
                server.commands(&server.bot(0)).len()
            ),
            (0, 0)
        );
    }
}

#[test]
fn a_refused_token_or_target_writes_nothing() {
    for platform in Platform::ALL {
        let (server, home) = (Server::start(platform), bare_home());
        let start =
            |args: &[&str], input: &str| Init::start(&home, command(&home, &server, args), input);
        start(
            &[platform.name()],
            &tokens(&server).replace("secret-0", "secret-x"),
        )
        .writes_nothing(1, "token");
        server.inject(Fault::ChatNotFound.always());
        start(&["--to", &server.group(0).target()], &tokens(&server))
            .writes_nothing(1, "got no test message");
    }
}

#[test]
fn bad_usage_is_refused_without_repeating_a_token_or_calling_the_platform() {
    let (server, home) = (Server::start(Platform::Telegram), bare_home());
    let token = server.bot(0).token;
    for (args, cause) in [
        (&[][..], "name a platform"),
        (&[token.as_str()], "name a platform"),
        (&["telegram", &token], "no token as an argument"),
        (&["telegram", &format!("--token={token}")], "--token"),
        (&["telegram"], "TELEGRAM_BOT_TOKEN"),
        (&["slack", "--to", "telegram:5"], "--to is on telegram"),
        (&["--to", "console"], "needs no set-up"),
    ] {
        Init::start(&home, command(&home, &server, args), "").writes_nothing(2, cause);
    }
    assert!(server.calls().is_empty());
}

#[test]
fn it_gives_up_when_no_code_comes() {
    let (server, home) = (Server::start(Platform::Telegram), bare_home());
    let command = command(&home, &server, &["telegram", "--wait", "1s"]);
    Init::start(&home, command, &tokens(&server)).writes_nothing(1, "did not arrive within 1s");
}

#[test]
fn a_bot_that_another_program_receives_for_is_left_to_it() {
    for fault in [Fault::Conflict, Fault::WebhookSet] {
        let (server, home) = (Server::start(Platform::Telegram), bare_home());
        server.inject(fault.always());
        Init::pairing(&home, &server).writes_nothing(1, "`taskbell init --to telegram:");
        let methods: Vec<_> = server.calls().into_iter().map(|call| call.method).collect();
        assert_eq!(methods, ["getme", "getme", "getupdates"]);
    }
}

#[test]
fn an_existing_config_is_replaced_only_by_force() {
    let (server, home) = (Server::start(Platform::Telegram), Home::new("# mine"));
    let (before, target) = (config(&home), server.dm(0).target());
    let start =
        |args: &[&str], input: &str| Init::start(&home, command(&home, &server, args), input);
    start(&["--to", &target], &format!("y\n{}", tokens(&server)))
        .end()
        .assert_refused(1, "--force");
    assert_eq!((config(&home), server.calls().len()), (before, 0));

    start(&["--to", &target, "--force"], &tokens(&server)).succeeds();
    assert!(config(&home).contains("[telegram.default]") && !config(&home).contains("mine"));
    assert_eq!(
        home.path("config.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
#[allow(
    unsafe_code,
    reason = "the standard library cannot give a child a controlling terminal"
)]
fn at_a_terminal_it_asks_first_and_does_not_echo_the_token() {
    let (server, home) = (Server::start(Platform::Telegram), Home::new("# mine"));
    let pty = nix::pty::openpty(None, None).unwrap();
    let mut command = command(&home, &server, &[]);
    // SAFETY: login_tty makes only system calls, which are safe between fork and exec.
    unsafe {
        command
            .stdin(pty.slave)
            .pre_exec(|| Ok(nix::errno::Errno::result(nix::libc::login_tty(0)).map(drop)?))
    };
    let mut init = Init {
        child: command.spawn().unwrap(),
        home: &home,
    };
    drop(command);

    let (terminal, mut screen) = (File::from(pty.master), String::new());
    let mut see = |text: &str| {
        while !screen.contains(text) || !screen.ends_with([' ', '\n']) {
            let mut bytes = [0; 1024];
            let count = (&terminal)
                .read(&mut bytes)
                .unwrap_or_else(|_| panic!("no {text:?} in {screen:?}"));
            screen += &String::from_utf8_lossy(&bytes[..count]);
        }
        screen.clone()
    };
    assert!(!see("[y/N] ").contains("token"));
    writeln!(&terminal, "y").unwrap();
    see("Platform (");
    writeln!(&terminal, "telegram").unwrap();
    see("not shown: ");
    let echoes = || {
        tcgetattr(&terminal)
            .unwrap()
            .local_flags
            .contains(LocalFlags::ECHO)
    };
    eventually("the echo to go off", || (!echoes()).then_some(()));
    writeln!(&terminal, "{}", server.bot(0).token).unwrap();
    let shown = see(PAIRING_LINE);
    assert!(echoes());
    server.act(server.dm(0).say(shown.split_whitespace().last().unwrap()));
    let shown = see("taskbell serve");
    assert!(
        shown.contains("matrix): telegram") && !shown.contains(SECRET),
        "{shown}"
    );
    assert!(init.child.wait().unwrap().success() && config(&home).contains(&server.bot(0).token));
}
