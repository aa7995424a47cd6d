//! `taskbell doctor` finds each fault and names its remedy; and shell completions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use taskbell_loopback::{Fault, Platform, Server};

use crate::support::{Home, account, eventually, on_every_platform};

on_every_platform! {
    a_live_check_proves_each_step_cleans_up_and_gives_nothing_away,
}

async fn a_live_check_proves_each_step_cleans_up_and_gives_nothing_away(server: Server) {
    let (home, group) = (Home::on(&server, ""), server.group(0));
    let mut command = home.command(&["doctor", "--live", &group.target()]);
    let doctor = std::thread::spawn(move || command.output().unwrap());
    let board = server
        .wait_for(&group, |seen| !seen.buttons.is_empty())
        .await;
    server.act(board.press(&board.buttons[0].label));
    let question = server.wait_for_text(&group, "any word").await;
    if question.buttons.is_empty() {
        server.act(question.reply("my own words"));
    } else {
        server.act(question.press("Reply"));
        server.act(server.wait_for_form(0).await.submit("my own words"));
    }
    let output = doctor.join().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    for step in [
        "message",
        "edit",
        "file",
        "board",
        "press",
        "reply",
        "cleaning up",
    ] {
        assert!(report.contains(&format!("ok     {step}: ")), "{report}");
    }
    let target = group.target();
    let chat_id = target.rsplit(':').next().unwrap();
    for private in ["my own words", chat_id, &server.bot(0).token] {
        assert!(!report.contains(private), "{report}");
    }
    assert!(output.status.success() && server.messages(&group).is_empty());
}

#[test]
fn a_live_check_reports_a_refused_form_and_a_press_that_never_comes() {
    let server = Server::start(Platform::Slack);
    server.inject(Fault::Refused("invalid_blocks").once().on("chat.update"));
    let (home, to) = (Home::on(&server, ""), server.group(0).target());
    let output = home
        .command(&["doctor", "--live", &to, "--wait", "3s"])
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("warn   edit: went as plain text") && report.contains("FAULT  "),
        "{report}"
    );
    assert!(!output.status.success() && server.message_count() == 0);
}

fn chmod(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn private_home(config: &str) -> Home {
    let home = Home::new(config);
    chmod(home.path("config.toml"), 0o600);
    home
}

/// A home with no fault but those in `config`. Its account only sends, so it needs no daemon.
fn sending_home(server: &Server, config: &str) -> Home {
    private_home(&format!(
        "{config}\n{}receive = false\n",
        account(server, "default", 0)
    ))
}

/// Asserts that the doctor finds exactly these faults, in order: words of each, and of its remedy.
#[track_caller]
fn assert_faults(home: &Home, wanted: &[(&str, &str)]) -> String {
    let ran = home.run(&["doctor"]);
    let lines: Vec<_> = ran.stdout.lines().collect();
    let found: Vec<_> = lines
        .windows(2)
        .filter(|pair| pair[0].starts_with("FAULT"))
        .collect();
    let fits = |(pair, (fact, remedy)): (&&[&str], &(&str, &str))| {
        pair[0].contains(fact)
            && pair[1].trim_start().starts_with("fix: ")
            && pair[1].contains(remedy)
    };
    assert!(
        found.len() == wanted.len() && found.iter().zip(wanted).all(fits),
        "wanted {wanted:?}:\n{}",
        ran.stdout
    );
    assert_eq!(
        (ran.code, ran.stderr.as_str()),
        (Some(i32::from(!wanted.is_empty())), "")
    );
    assert!(!ran.stdout.contains("loopback-secret"), "{}", ran.stdout);
    ran.stdout
}

#[test]
fn a_sound_set_up_passes_and_nothing_is_created() {
    for platform in Platform::ALL {
        let server = Server::start(platform);
        let config = format!(
            "default_to = \"{}\"\n[jobs.list]\ncommand = [\"ls\"]",
            server.dm(0).target()
        );
        let home = sending_home(&server, &config);
        assert!(assert_faults(&home, &[]).contains("bell0_bot"));
        assert!(!home.path("state").exists() && server.message_count() == 0);
    }
}

#[test]
fn a_missing_config_or_account_points_to_init() {
    let home = Home::new("");
    assert_faults(&home, &[("no account", "taskbell init")]);
    fs::remove_file(home.path("config.toml")).unwrap();
    assert_faults(&home, &[("cannot read it", "taskbell init")]);
}

#[test]
fn it_carries_on_past_a_broken_config() {
    let home = Home::new("");
    home.create("work", &[]);
    chmod(home.path("state/tasks"), 0o755);
    home.configure("\nretension = 1\ntoken = \"xoxb-loopback-secret-0\"");
    chmod(home.path("config.toml"), 0o640);
    assert_faults(
        &home,
        &[
            ("line 2", "correct it"),
            ("mode 640", "chmod 600"),
            ("mode 755", "chmod 700"),
        ],
    );
}

#[test]
fn only_a_config_that_holds_a_token_must_be_private() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "");
    chmod(home.path("config.toml"), 0o644);
    assert_faults(&home, &[("holds a token", "chmod 600")]);
    home.configure(&format!(
        "[telegram.default]\ntoken_file = \"token\"\napi_url = \"{}\"",
        server.api_url()
    ));
    assert_faults(&home, &[("cannot read token_file", "token_file")]);
    fs::write(home.path("token"), server.bot(0).token).unwrap();
    assert_faults(&home, &[]);
}

#[test]
fn default_to_needs_an_account_to_send_with() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "default_to = \"discord:user:5\"");
    assert_faults(&home, &[("discord has no account", "[discord.default]")]);
    let two = [account(&server, "a", 0), account(&server, "b", 1)]
        .map(|table| table + "receive = false\n")
        .concat();
    home.configure(&format!("default_to = \"telegram:5\"\n{two}"));
    assert_faults(&home, &[("no default", "[telegram.default]")]);
}

#[test]
fn a_receiving_account_needs_the_daemon_and_on_slack_an_app_token() {
    let server = Server::start(Platform::Slack);
    let table = account(&server, "default", 0);
    let home = private_home(
        &table
            .lines()
            .filter(|line| !line.starts_with("app_token"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    assert_faults(
        &home,
        &[
            ("no app_token", "xapp-"),
            ("daemon: not running", "taskbell serve"),
        ],
    );
    home.configure(&table);
    let _daemon = home.serve();
    assert_faults(&home, &[]);
}

#[test]
fn programs_that_cannot_be_run_are_named() {
    let server = Server::start(Platform::Telegram);
    let config = r#"
        jobs.a = { command = ["no-such-program"] }
        jobs.b = { command = ["./script"], cwd = "." }
        jobs.c = { command = ["ls"], cwd = "gone" }
        agents.main = { acp = { command = ["no-such-agent"] }, wake = { command = ["no-such-waker"] } }"#;
    let home = sending_home(&server, config);
    fs::write(home.path("script"), "").unwrap();
    let mut faults = vec![
        ("jobs.a", "install it"),
        ("jobs.b", "executable"),
        ("jobs.c", "cwd"),
        ("no-such-agent", "install it"),
        ("no-such-waker", "install it"),
    ];
    assert_faults(&home, &faults);
    chmod(home.path("script"), 0o700);
    faults.remove(1);
    assert_faults(&home, &faults);
}

#[test]
fn a_damaged_ledger_is_reported_and_left_as_it_is() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "");
    home.create("work", &[]);
    assert!(assert_faults(&home, &[]).contains("intact"));
    let mut bytes = fs::read(home.ledger_file()).unwrap();
    let last_page = bytes.len() - 4096;
    bytes[last_page..].fill(0xff);
    fs::write(home.ledger_file(), &bytes).unwrap();
    assert_faults(&home, &[("damaged", "Recovering a damaged ledger")]);
    assert!(fs::read(home.ledger_file()).unwrap() == bytes);
}

#[test]
fn a_state_dir_that_is_a_file_is_one_fault() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "");
    fs::write(home.path("state"), "").unwrap();
    assert_faults(&home, &[("cannot be written", "--state-dir")]);
}

#[test]
fn a_refused_token_is_told_from_an_outage() {
    for platform in Platform::ALL {
        let server = Server::start(platform);
        let home = sending_home(&server, "");
        server.inject(Fault::BadToken.always());
        assert!(!assert_faults(&home, &[(platform.name(), "")]).contains("network"));
        server.clear_faults();
        server.inject(Fault::HtmlError.always().on_every_call());
        assert_faults(&home, &[(platform.name(), "check the network")]);
    }
}

#[test]
fn an_account_that_the_daemon_cannot_receive_for_is_a_fault() {
    let server = Server::start(Platform::Telegram);
    let home = private_home(&account(&server, "default", 0));
    server.inject(Fault::Conflict.always());
    let _daemon = home.serve();
    eventually("the conflict", || {
        (home.json(&["status"]).to_string().contains("degraded")).then_some(())
    });
    assert_faults(&home, &[("another program polls", "keeps trying")]);
}

#[test]
fn a_held_notice_is_named_until_its_remedy_is_applied() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "");
    let id = home.create("work", &["--to", &server.dm(0).target()]);
    server.inject(Fault::ChatNotFound.once());
    home.succeed(&id, "done");
    assert_faults(
        &home,
        &[(
            "chat not found",
            &format!("taskbell tasks retry {}", &id[..8]),
        )],
    );
    home.ok(&["tasks", "retry", &id[..8]]);
    assert_faults(&home, &[]);
}

#[test]
fn a_queued_notice_with_no_daemon_is_stuck() {
    let server = Server::start(Platform::Telegram);
    let home = sending_home(&server, "");
    server.inject(Fault::RateLimited(std::time::Duration::from_mins(10)).once());
    home.succeed(
        &home.create("work", &["--to", &server.dm(0).target()]),
        "done",
    );
    assert_faults(&home, &[("1 queued", "taskbell serve")]);
}

#[test]
fn a_remote_daemon_must_take_the_token() {
    let hub = Home::new("");
    let daemon = hub.serve();
    let log = daemon.log();
    let url = log
        .split_whitespace()
        .find(|word| word.starts_with("http://127.0.0.1:"))
        .unwrap();
    let home = private_home(&format!(
        "[remote]\nurl = \"{url}\"\ntoken = \"not-the-token\""
    ));
    assert_faults(&home, &[("remote", "token")]);
    home.configure(&format!(
        "[remote]\nurl = \"{url}\"\ntoken_file = {:?}",
        hub.path("state/api-token")
    ));
    assert_faults(&home, &[]);
}

#[test]
fn completions_know_the_commands_and_need_no_config() {
    let home = Home::new("this is not TOML");
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = home.ok(&["completions", shell]);
        assert!(
            ["doctor", "maintenance", "api-url"]
                .iter()
                .all(|word| script.contains(word)),
            "{shell}"
        );
    }
    home.run(&["completions", "tcsh"]).assert_refused(2, "bash");
    assert!(!home.path("state").exists());
}

#[tokio::test]
async fn a_hosts_own_faults_are_named_and_so_is_its_missing_daemon() {
    let home = private_home("[server]\nlisten = \"127.0.0.1:0\"");
    let daemon = home.serve();
    let api = crate::support::Api::of(&home);
    let declaring = api.request(reqwest::Method::PUT, "/v1/accounts/irc/default");
    crate::support::Answer::to(declaring).await.ok();
    drop(daemon);
    let faults = home.path("state/openclaw.faults");
    fs::write(faults, "cannot stop a run: no token\n").unwrap();
    assert_faults(
        &home,
        &[
            ("not running", "start the bot"),
            ("openclaw: cannot stop a run: no token", "log of openclaw"),
        ],
    );
}
