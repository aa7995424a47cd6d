//! The config file as people write and save it.

use serde_json::Value;
use taskbell_loopback::{Platform, Server};

use crate::support::Home;

const EXAMPLE: &str = include_str!("../../config.example.toml");

/// What a new task takes from the config, and what `status` says of the accounts.
fn effect_of(config: &str) -> Vec<Value> {
    let home = Home::new(config);
    let task = home.show(&home.create("a", &[]));
    vec![
        task["route"].clone(),
        task["ownerKey"].clone(),
        home.json(&["status"])["accounts"].take(),
    ]
}

#[test]
fn the_example_loads_and_so_does_each_line_that_it_comments_out() {
    assert_eq!(
        effect_of(EXAMPLE)[1],
        "agent:main:telegram:direct:700100200"
    );
    let is_setting = |line: &&str| {
        line.starts_with('[')
            || line
                .split_once(" = ")
                .is_some_and(|(key, _)| !key.contains(' '))
    };
    let uncommented: Vec<_> = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line))
        .collect();
    for other_wake in ["wake = { url", "wake = { command"] {
        let lines: Vec<_> = uncommented
            .iter()
            .copied()
            .filter(|line| !line.starts_with(other_wake))
            .collect();
        // This reads the config and then refuses for a reason of its own, without reaching the remote daemon.
        let ran = Home::new(&lines.join("\n")).run(&["backup", "copy.sqlite"]);
        assert!(
            ran.code == Some(1) && !ran.stderr.contains("config.toml"),
            "{ran:?}"
        );
    }
}

#[test]
fn the_example_means_the_same_however_it_is_saved() {
    let variants = [
        EXAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{EXAMPLE}"),
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")),
        EXAMPLE.replace("[\"700100200\"]", "[700100200]"),
        EXAMPLE.trim_end().to_owned(),
    ];
    let expected = effect_of(EXAMPLE);
    for variant in variants {
        assert_eq!(effect_of(&variant), expected);
    }
}

#[test]
fn a_mistake_names_its_line_and_cause_and_never_repeats_a_token() {
    for (mistake, line, cause) in [
        ("[tasks]\nretension = \"7d\"", 2, "retension"),
        ("[tasks]\n\nretention = 7", 3, "like 90s"),
        ("default_to = \"telegram:@me\"", 1, "is not a target"),
        ("dm_scope = \"each\"", 1, "per-channel-peer"),
        (
            "[telegram]\ntoken = \"hunter2hunter2\"",
            2,
            "[telegram.default]",
        ),
        ("[telegram.default]\ntoken = 123:hunter2hunter2", 2, ""),
        ("[telegram.default]\ntoken = “hunter2hunter2”", 2, "quote"),
        (
            "[telegram.default]\ntoken_env = \"123:hunter2hunter2\"",
            1,
            "name of a variable",
        ),
        ("[telegram.default]\nallow = [\"@someone\"]", 2, "user ids"),
        ("\n[telegram.work]\nallow = [1]", 2, "needs token"),
        ("[jobs.a]\ncommand = \"make all\"", 2, "list of strings"),
    ] {
        let home = Home::new(mistake);
        let ran = home.run(&["tasks", "create", "--task", "a"]);
        ran.assert_refused(1, &format!("config.toml, line {line}: "));
        assert!(
            ran.stderr.contains(cause)
                && !ran.stderr.contains("hunter2")
                && !home.path("state").exists(),
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn an_id_as_a_number_and_a_token_file_with_a_line_end_both_work() {
    let server = Server::start(Platform::Telegram);
    let (url, user, dm) = (server.api_url(), server.user(0).id, server.dm(0));
    let home = Home::new(&format!(
        "[telegram.default]\ntoken_file = \"token\"\napi_url = \"{url}\"\nallow = [{user}]"
    ));
    std::fs::write(home.path("token"), format!("{}\r\n", server.bot(0).token)).unwrap();
    let _daemon = home.serve();
    server.act(dm.command(""));
    server.wait_for_text(&dm, "0 active").await;
}

#[test]
fn a_token_in_the_environment_makes_a_default_account() {
    let home = Home::new("");
    let mut create = home.command(&[
        "tasks",
        "create",
        "--task",
        "uses 1:our-own-token",
        "--to",
        "telegram:7",
    ]);
    let id = create
        .env("TELEGRAM_BOT_TOKEN", "1:our-own-token")
        .output()
        .unwrap()
        .stdout;
    let task = home.show(str::from_utf8(&id).unwrap().trim());
    assert_eq!(
        (&task["route"]["accountId"], &task["task"]),
        (&"default".into(), &"uses [redacted]".into())
    );
}
