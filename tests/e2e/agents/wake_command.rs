//! An agent that is a command.

use nix::unistd::Pid;
use serde_json::Value;

use super::Team;
use crate::support::{Daemon, Home, eventually, is_running};

/// The script runs in the daemon's folder, which is the home.
fn woken_by(script: &str, config: &str) -> Team {
    Team::new(&format!(
        "{config}\n[agents.main]\nheartbeat = \"200ms\"\nwake = {{ command = ['sh', '-c', '''{script}'''] }}"
    ))
}

fn are_gone(pids: &str) -> bool {
    !pids
        .split_whitespace()
        .any(|pid| is_running(Pid::from_raw(pid.parse().unwrap())))
}

#[test]
fn the_event_reaches_the_command_only_on_stdin_and_its_output_is_the_reply() {
    let team = woken_by(
        "cat > event; { env; echo $0 $@; } > surroundings; echo In my own words.",
        "",
    );
    let _daemon = team.home.serve();
    let summary = "marker $(touch expanded); `touch expanded`";
    let id = team.finish_subagent("marker", summary);
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["In my own words."]);
    let event: Value = serde_json::from_str(&team.home.read("event")).unwrap();
    assert_eq!(event["task"]["terminalSummary"], summary);
    assert!(
        !team.home.read("surroundings").contains("marker") && !team.home.path("expanded").exists()
    );
}

#[test]
fn the_commands_own_taskbell_uses_the_daemons_ledger() {
    let team = woken_by(
        &format!("\"{}\" tasks list", env!("CARGO_BIN_EXE_taskbell")),
        "",
    );
    let mut serve = team.home.command(&["serve", "--state-dir", "state"]);
    serve.env_remove("TASKBELL_STATE_DIR");
    let _daemon = Daemon::start(serve);
    let id = team.finish_subagent("survey", "raw notes");
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert!(team.texts()[0].contains(&id[..8]), "{:?}", team.texts());
}

#[test]
fn a_command_that_fails_is_woken_again_and_one_that_prints_nothing_chooses_silence() {
    let team = woken_by(
        "[ -e tried ] || { touch tried; echo half a reply; echo no model >&2; exit 3; }",
        "",
    );
    let daemon = team.home.serve();
    // More than a pipe holds, which the command never reads.
    let id = team.finish_subagent("survey", &"x".repeat(100_000));
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), [""; 0]);
    assert!(
        daemon
            .log()
            .contains("exit status: 3; its stderr: no model"),
        "{}",
        daemon.log()
    );
}

#[tokio::test]
async fn at_the_deadline_the_whole_group_is_killed_and_the_thread_is_told() {
    let team = woken_by(
        "sleep 600 & echo $$ $! >> pids; wait",
        "[delivery]\nhandoff_deadline = \"2s\"",
    );
    let daemon = team.home.serve();
    team.finish_subagent("survey", "raw notes");
    let pids = eventually("the wake", || {
        team.home
            .read("pids")
            .split_once('\n')
            .map(|(first, _)| first.to_owned())
    });
    team.server.wait_for_text(&team.thread, "survey").await;
    eventually("the wake to be killed", || are_gone(&pids).then_some(()));
    daemon.stop();
    let all = team.home.read("pids");
    eventually("later wakes to end with the daemon", || {
        are_gone(&all).then_some(())
    });
}

#[test]
fn something_left_running_by_the_command_does_not_hold_up_its_reply() {
    let team = woken_by(
        "(while [ -e config.toml ]; do sleep 0.1; done) & echo Started it.",
        "",
    );
    let _daemon = team.home.serve();
    let id = team.finish_subagent("survey", "raw notes");
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["Started it."]);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_cut_and_still_acknowledges() {
    let team = woken_by(
        "echo The start.; head -c 3000000 /dev/zero | tr '\\0' ' '; echo The end.",
        "",
    );
    let _daemon = team.home.serve();
    let id = team.finish_subagent("survey", "raw notes");
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["The start."]);
}

#[test]
fn a_wake_that_is_neither_kind_is_a_config_error_on_its_line() {
    for wake in [
        "{}",
        "{ url = 'http://127.0.0.1/' }",
        "{ command = ['true'], secret = 'x' }",
    ] {
        let home = Home::new(&format!("[agents.main]\nwake = {wake}"));
        home.run(&["status"])
            .assert_refused(1, "line 2: wake takes either command, or url");
    }
}

#[test]
fn a_command_that_takes_batches_gets_all_that_waits_and_replies_once() {
    let team = Team::new(
        "[agents.main]\nwake = { batch = true, command = ['sh', '-c', 'cat > news; echo All in.'] }",
    );
    // Each is queued for the agent, with no chat to fall back on until the deadline.
    let flags = [
        "--runtime",
        "subagent",
        "--session",
        super::SESSION,
        "--via",
        "session",
        "--to",
        &team.thread.target(),
    ];
    let ids = ["north", "south", "east"].map(|part| team.home.create(part, &flags));
    ids.iter().for_each(|id| team.home.succeed(id, "done"));
    let _daemon = team.home.serve();
    ids.iter()
        .for_each(|id| drop(team.home.wait_until(id, "deliveryStatus", "delivered")));
    assert_eq!(team.texts(), ["All in."]);
    let news: Value = serde_json::from_str(&team.home.read("news")).unwrap();
    assert_eq!(news["events"].as_array().unwrap().len(), 3);
}
