//! What the hook adds to a short turn of a coding agent: its run at the prompt, and its run at the end.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::samples::Samples;
use crate::support::{Home, fed};
use crate::{goal, serve};

const TURNS: usize = 100;
/// Time for the watch that a prompt starts to settle, as it has while a model answers.
const THINKING: Duration = Duration::from_millis(50);

pub fn measure() {
    for (name, has_daemon) in [("daemon up", true), ("no daemon", false)] {
        let home = Home::new("default_to = \"telegram:1\"");
        let _daemon = has_daemon.then(|| serve(&home));
        // The watches leave once this says that the agent rests.
        let status = home.path(format!("sessions/{}.json", std::process::id()));
        std::fs::create_dir(home.path("sessions")).unwrap();
        std::fs::write(status, r#"{"status":"idle"}"#).unwrap();
        let mut turns = Samples::default();
        for turn in 0..TURNS {
            let prompt = time(&home, "UserPromptSubmit", turn);
            std::thread::sleep(THINKING);
            turns.add(prompt + time(&home, "Stop", turn));
        }
        assert_eq!(
            home.json(&["tasks", "list", "--status", "succeeded"])["count"],
            TURNS
        );
        println!("both hooks of a turn, {name}: {turns}");
        goal::at_most(&format!("a turn, {name}, median ms"), turns.median(), 30.0);
        std::thread::sleep(Duration::from_secs(4));
    }
}

/// This process stands for Claude Code.
fn time(home: &Home, event: &str, turn: usize) -> Duration {
    let event = json!({
        "hook_event_name": event, "session_id": "s1", "prompt_id": turn.to_string(), "cwd": "/srv/orchard",
        "transcript_path": home.path("projects/orchard/s1.jsonl"),
        "prompt": "Tend the trees.", "last_assistant_message": "They are tended. ".repeat(100),
    });
    let mut command = home.command(&["hook"]);
    command.env("CLAUDE_PID", std::process::id().to_string());
    let started = Instant::now();
    assert_eq!(fed(command, event.to_string().as_bytes()).code, Some(0));
    started.elapsed()
}
