//! `taskbell hook` and the recipes of docs/hooks.md, run as a coding agent runs them.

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
            (json!("Fixed `$(it)` & \"more\""), "Fixed $(it) & \"more\""),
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

/// What the chat gets when the hook is given `input`.
fn notices_for(input: &[u8]) -> Vec<String> {
    let (server, home) = chat_and_home();
    let ran = fed(home.command(&["hook"]), input);
    assert_eq!(
        (ran.code, ran.stdout.as_str()),
        (Some(0), "{}\n"),
        "{ran:?}"
    );
    // The last line has the task's id.
    let without_facts = |text: String| text.rsplit_once('\n').unwrap().0.to_owned();
    server
        .all_messages()
        .into_iter()
        .map(|seen| without_facts(seen.text))
        .collect()
}

fn chat_and_home() -> (Server, Home) {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(
        &server,
        &format!("default_to = {:?}", server.dm(0).target()),
    );
    (server, home)
}

#[track_caller]
fn assert_told(input: &[u8], mark: char, words: &str) {
    let notices = notices_for(input);
    assert!(
        matches!(&notices[..], [only] if only.starts_with(mark) && only.ends_with(words)),
        "wanted {words:?}: {notices:?}"
    );
}

#[test]
fn only_a_turn_that_is_over_and_went_well_is_a_success() {
    let stop = |tasks| json!({ "hook_event_name": "Stop", "last_assistant_message": "Started.", "background_tasks": tasks });
    for (event, mark, words) in [
        (
            stop(json!([{ "status": "completed", "description": "Lint" }])),
            '✅',
            "Started.",
        ),
        (
            stop(json!([{ "status": "running", "description": "Build" }, 7])),
            '🚧',
            "background: Build; a task\n\nStarted.",
        ),
        (
            json!({ "hook_event_name": "StopFailure", "error": "unknown", "last_assistant_message": r#"API Error: 400 {"error":{"message":"too long"}}"# }),
            '❌',
            "API Error: 400 too long",
        ),
        (
            json!({ "hook_event_name": "StopFailure", "error": "rate_limit" }),
            '❌',
            "rate limit",
        ),
        (
            json!({ "hook_event_name": "StopFailure", "error": 5 }),
            '❌',
            "but not its cause.",
        ),
        (
            json!({ "hook_event_name": "Notification", "message": "It needs you" }),
            '🚧',
            "It needs you",
        ),
    ] {
        assert_told(event.to_string().as_bytes(), mark, words);
    }
    for name in [
        "SessionStart",
        "PreToolUse",
        "PermissionRequest",
        "SessionEnd",
    ] {
        assert_eq!(
            notices_for(json!({ "hook_event_name": name }).to_string().as_bytes()),
            [""; 0]
        );
    }
}

#[test]
fn a_turn_that_codex_failed_is_found_when_its_session_ends() {
    let transcript = tempfile::NamedTempFile::new().unwrap();
    let event = json!({ "hook_event_name": "SessionEnd", "transcript_path": transcript.path() })
        .to_string();
    let turn_end = |error| json!({ "type": "event_msg", "payload": { "type": "task_complete", "error": error } });
    let (failed, finished) = (
        turn_end(json!({ "message": "No credit" })),
        turn_end(Value::Null),
    );
    std::fs::write(&transcript, format!("{finished}\n{failed}\n{{\"cut")).unwrap();
    assert_told(event.as_bytes(), '❌', "No credit");
    std::fs::write(&transcript, format!("{failed}\n{finished}\n")).unwrap();
    assert_eq!(notices_for(event.as_bytes()), [""; 0]);
}

#[test]
fn a_turn_that_claude_failed_is_told_once_whether_or_not_its_hook_was_stopped() {
    for is_stopped in [false, true] {
        let (server, home) = chat_and_home();
        let prompt = json!({ "type": "user", "promptId": "p1" });
        let error = json!({ "type": "assistant", "isApiErrorMessage": true, "message": { "content": [{ "text": "No credit" }] } });
        std::fs::write(home.path("transcript"), format!("{prompt}\n{error}\n")).unwrap();
        let events = [
            json!({ "hook_event_name": "StopFailure", "prompt_id": "p1", "last_assistant_message": "No credit" }),
            json!({ "hook_event_name": "SessionEnd", "prompt_id": "p2", "transcript_path": home.path("transcript") }),
        ];
        for event in &events[usize::from(is_stopped)..] {
            assert_eq!(
                fed(home.command(&["hook"]), event.to_string().as_bytes()).code,
                Some(0)
            );
        }
        assert!(
            matches!(&server.all_messages()[..], [only] if only.text.starts_with('❌') && only.text.contains("No credit\n"))
        );
    }
}

#[test]
fn a_blemish_in_one_field_does_not_cost_the_notice() {
    let long_folder = format!(r#""cwd":"/{}""#, "x".repeat(5000));
    let deep = format!(r#""extra":{}{}"#, "[".repeat(500), "]".repeat(500));
    for blemish in [
        &br#""cwd":7"#[..],
        br#""cwd":"/srv/\u0000""#,
        b"\"cwd\":\"/srv/caf\xe9\"",
        br#""cwd":"/srv/\ud83d""#,
        br#""hook_event_name":null"#,
        br#""background_tasks":"none""#,
        br#""turn_id":{},"cost":1e999"#,
        long_folder.as_bytes(),
        deep.as_bytes(),
    ] {
        let input = [
            b"\xef\xbb\xbf{",
            blemish,
            b",\"last_assistant_message\":\"Done.\"}\r\n",
        ]
        .concat();
        assert_told(&input, '✅', "Done.");
    }
    for (message, words) in [
        (&br#""\ud83d cut \ud83d\ude00""#[..], "\u{fffd} cut 😀"),
        (b"\"caf\xe9 au lait\"", "caf\u{fffd} au lait"),
        (br#"["a list"]"#, "without a message."),
        (br#""\u001b[0m""#, "without a message."),
    ] {
        assert_told(
            &[b"{\"last_assistant_message\":", message, b"}"].concat(),
            '✅',
            words,
        );
    }
}

#[test]
fn two_hooks_for_one_event_tell_once() {
    let (server, home) = chat_and_home();
    for (turn, told) in [("1", 1), ("1", 1), ("2", 2)] {
        let event = json!({ "hook_event_name": "Stop", "prompt_id": turn, "last_assistant_message": "Done." });
        assert_eq!(
            fed(home.command(&["hook"]), event.to_string().as_bytes()).code,
            Some(0)
        );
        assert_eq!(server.message_count(), told);
    }
}

#[test]
fn no_fault_makes_a_hook_exit_2() {
    let (home, event) = (Home::new(""), stop_event(&json!("done")));
    for (line, input, cause) in [
        ("hook", &b"not json"[..], "JSON on stdin"),
        ("hook", &event, "nowhere to send"),
        ("hook --to telegram:me", &event, "not a target"),
        ("send --hook", &event, "--hook"),
        ("hook", b"[]", "JSON on stdin"),
        ("hook --lable x", &event, "--lable"),
        (
            "--state-dir state hook --to telegram:me",
            &event,
            "not a target",
        ),
    ] {
        fed(home.command(&words(line)), input).assert_refused(1, cause);
    }
    home.configure("no_such_key = 1");
    fed(home.command(&["hook"]), &event).assert_refused(1, "no_such_key");
}
