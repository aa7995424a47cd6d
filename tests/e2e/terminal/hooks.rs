//! The recipes of docs/hooks.md, run as a coding agent runs them.

use serde_json::{Value, json};
use taskbell_loopback::{Platform, Server};

use super::{blocks, fed, shell, words};
use crate::support::Home;

fn recipes() -> Vec<String> {
    let command = |block| {
        let settings: Value = serde_json::from_str(block).unwrap();
        settings["hooks"]["Stop"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let recipes: Vec<_> = blocks(include_str!("../../../docs/hooks.md"), "json")
        .into_iter()
        .map(command)
        .collect();
    assert_eq!(recipes.len(), 2);
    recipes
}

fn stop_event(message: &Value) -> Vec<u8> {
    let event = json!({
        "hook_event_name": "Stop", "session_id": "s1", "transcript_path": null, "stop_hook_active": false,
        "cwd": "/srv/my orchard", "last_assistant_message": message,
    });
    event.to_string().into_bytes()
}

#[test]
fn each_recipe_sends_the_last_message_under_the_folders_name() {
    for recipe in recipes() {
        for (message, shown) in [
            (
                json!("Fixed `$(it)` & \"more\""),
                "Fixed `$(it)` & \"more\"",
            ),
            (Value::Null, "stopped without a message"),
            (json!("żółw ".repeat(100_000)), "Cut to fit"),
        ] {
            let server = Server::start(Platform::Telegram);
            let dm = server.dm(0);
            let home = Home::on(&server, &format!("default_to = \"{}\"", dm.target()));
            let ran = fed(shell(&home, &recipe), &stop_event(&message));
            assert_eq!(
                (ran.code, ran.stdout.as_str(), ran.stderr.as_str()),
                (Some(0), "{}\n", "")
            );
            let text = &server.messages(&dm)[0].text;
            assert!(
                text.contains("my orchard") && text.contains(shown),
                "{text}"
            );
        }
    }
}

#[test]
fn no_fault_makes_a_hook_exit_2() {
    let (home, event) = (Home::new(""), stop_event(&json!("done")));
    for (line, input, cause) in [
        ("send --hook", &b"not json"[..], "JSON on stdin"),
        ("send --hook", &event, "nowhere to send"),
        ("send --to telegram:me --hook", &event, "not a target"),
        ("send --hook --lable x", &event, "--lable"),
    ] {
        fed(home.command(&words(line)), input).assert_refused(1, cause);
    }
    home.configure("no_such_key = 1");
    fed(home.command(&["send", "--hook"]), &event).assert_refused(1, "no_such_key");
}
