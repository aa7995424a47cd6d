//! Against Python programs and libraries that others wrote. `.ci/agents.sh` installs them and runs these.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use taskbell_loopback::{Platform, Server};

use super::Team;
use super::hook::{Hook, SECRET};
use crate::support::{Api, Home, Ran, account};

fn python() -> Command {
    let mut command =
        Command::new(std::env::var_os("AGENTS_PYTHON").expect("run this through .ci/agents.sh"));
    command
        .env_clear()
        .stdin(Stdio::null())
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")));
    command
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let ran = Ran::from(command.output().unwrap());
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

#[test]
#[ignore = "needs Python"]
fn the_example_agent_replies_in_the_thread() {
    let team = Team::new("");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let mut agent = python();
    agent
        .env("TASKBELL_URL", &api.url)
        .env("TASKBELL_API_TOKEN", &api.token);
    succeeds(agent.args([
        "examples/parent_agent.py",
        &team.thread.target(),
        "how long is this?",
        "and how about this?",
    ]));
    let id = team.home.json(&["tasks", "list"])["tasks"][0]["taskId"]
        .as_str()
        .unwrap()
        .to_owned();
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(
        team.texts(),
        [["My subagent reports: 4 words."; 2].join("\n")]
    );
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_example_bot_polls_for_itself_and_serves_tasks() {
    struct Bot(std::process::Child);

    impl Drop for Bot {
        fn drop(&mut self) {
            drop(self.0.kill().and_then(|()| self.0.wait()));
        }
    }

    let server = Server::start(Platform::Telegram);
    let home = Home::new(&(account(&server, "default", 0) + "receive = \"api\"\n"));
    let (_daemon, api, topic) = (
        home.serve(),
        Api::of(&home),
        server.thread(&server.group(0), 0),
    );
    let mut bot = python();
    bot.arg("examples/polling_bot.py").envs([
        ("TASKBELL_URL", api.url.as_str()),
        ("TASKBELL_API_TOKEN", &api.token),
        ("TELEGRAM_API_URL", server.api_url().as_str()),
        ("TELEGRAM_BOT_TOKEN", &server.bot(0).token),
    ]);
    let _bot = Bot(bot.spawn().unwrap());

    server.act(topic.command_named("count", "one two three"));
    assert!(
        server
            .wait_for_text(&topic, "3 words")
            .await
            .replies_to
            .is_some()
    );

    let id = home.create("render", &["--to", &topic.target()]);
    server.act(topic.command(&format!("show {id}")));
    let card = server.wait_for_text(&topic, "render").await;
    server.act(card.press("Stop").by(&server.user(1)));
    assert!(server.wait_for_text(&topic, "not allowed").await.private);
    home.ok(&["tasks", "progress", &id, "halfway"]);
    server.act(card.press("Refresh"));
    assert_eq!(server.wait_for_text(&topic, "halfway").await.id, card.id);
    server.act(card.press("Stop"));
    home.wait_until(&id, "status", "cancelled");

    let asking = home
        .command(&["ask", "--to", &topic.target(), "Which branch?"])
        .stdout(Stdio::piped())
        .spawn();
    server.act(
        server
            .wait_for_text(&topic, "Which branch?")
            .await
            .reply("main"),
    );
    assert_eq!(
        asking.unwrap().wait_with_output().unwrap().stdout,
        b"main\n"
    );
}

#[test]
#[ignore = "needs the MCP Python SDK"]
fn the_official_mcp_client_uses_every_tool() {
    let team = Team::new("");
    let [state, config] = ["state", "config.toml"].map(|name| team.home.path(name));
    let mut client = python();
    client.args([
        "tests/counterparts/mcp_client.py",
        env!("CARGO_BIN_EXE_taskbell"),
        "mcp",
        "--to",
        &team.thread.target(),
    ]);
    succeeds(
        client
            .arg("--state-dir")
            .arg(state)
            .arg("--config")
            .arg(config),
    );
    assert!(team.texts()[0].contains("99 sheep"), "{:?}", team.texts());
}

#[test]
#[ignore = "needs the Standard Webhooks library"]
fn the_standard_webhooks_library_takes_a_wake_and_refuses_a_tampered_one() {
    let hook = Hook::open();
    let team = Team::new(&hook.config(SECRET));
    let _daemon = team.home.serve();
    team.finish_subagent("survey", "zażółć 🐑");
    let wake = hook.next();
    let verdict = |body: &str| {
        let file = team.home.path("wake.json");
        std::fs::write(
            &file,
            json!({ "secret": SECRET, "headers": wake.headers, "body": body }).to_string(),
        )
        .unwrap();
        succeeds(python().arg("tests/counterparts/verify_wake.py").arg(file))
    };
    assert_eq!(verdict(&wake.body), "verified\n");
    assert_eq!(verdict(&wake.body.replace("survey", "forged")), "refused\n");
}

#[tokio::test]
#[ignore = "needs openapi-spec-validator"]
async fn a_validator_takes_the_openapi_document() {
    let home = Home::new("");
    let (_daemon, file) = (home.serve(), home.path("openapi.json"));
    std::fs::write(
        &file,
        Api::of(&home).get("/openapi.json").await.ok().to_string(),
    )
    .unwrap();
    succeeds(python().args(["-m", "openapi_spec_validator"]).arg(file));
}
