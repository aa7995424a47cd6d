//! Markdown, and an agent's sentences in the reader's language, from the command or the config to the chat.

use serde_json::json;
use taskbell_loopback::{Platform, Server};

use super::Team;
use crate::support::{Api, Home, account};

#[tokio::test]
async fn send_shows_markdown_only_when_asked() {
    let team = Team::new("");
    let to = team.thread.target();
    team.home.ok(&["send", "--to", &to, "**one** `a`"]);
    team.home
        .ok(&["send", "--to", &to, "--markdown", "**two** `b`"]);
    team.home.ok(&[
        "send",
        "--to",
        &to,
        "--markdown",
        "--status",
        "failed",
        "**three** `c`",
    ]);
    for shown in ["**one** `a`", "two b", "three c"] {
        team.server.wait_for_text(&team.thread, shown).await;
    }
}

#[tokio::test]
async fn a_reply_is_in_its_agents_format_unless_it_names_another() {
    let team = Team::new("[agents.main]\nformat = \"markdown\"");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let answers = [
        (json!({ "reply": "**one**" }), "one"),
        (json!({ "reply": "**two**", "format": "text" }), "**two**"),
    ];
    for (index, (answer, shown)) in answers.into_iter().enumerate() {
        let reading = api.start_poll("/v1/agents/main/inbox?wait=55s");
        team.finish_subagent("survey", "raw notes");
        let event = &reading.answer()["events"][0];
        let ack = format!("/v1/inbox/{}/ack", event["id"].as_str().unwrap());
        let unknown = api
            .post(&ack, json!({ "reply": "x", "format": "html" }))
            .await;
        unknown.problem(400, "invalid", "markdown");
        api.post(&ack, answer).await.ok();
        assert_eq!(
            team.server.wait_for_message(&team.thread, index).await.text,
            shown
        );
    }
}

#[tokio::test]
async fn the_menu_of_commands_follows_a_change_of_language() {
    for platform in [Platform::Telegram, Platform::Discord] {
        let (server, home) = (Server::start(platform), Home::new(""));
        for (language, words) in [
            ("en", "Background tasks"),
            ("pl", "Zadania w tle"),
            ("en", "Background tasks"),
        ] {
            home.configure(&format!(
                "{}\nlanguage = \"{language}\"",
                account(&server, "default", 0)
            ));
            let earlier = server.calls().len();
            let daemon = home.serve();
            crate::support::eventually("the menu is written", || {
                let calls = &server.calls()[earlier..];
                calls
                    .iter()
                    .any(|call| call.body.to_string().contains(words))
                    .then_some(())
            });
            daemon.stop();
        }
    }
}
