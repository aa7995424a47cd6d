//! The example agent of the protocol's own TypeScript SDK. `.ci/acp-agent.sh` installs it and runs these.

use super::acp_sessions::Hosting;
use crate::support::{Home, eventually};

fn home(permissions: &str) -> Home {
    let agent = std::env::var("ACP_EXAMPLE_AGENT").expect("run .ci/acp-agent.sh");
    Home::new(&format!(
        "[agents.example]\nacp = {{ command = [\"node\", {agent:?}], mode = \"none\", permissions = {permissions:?} }}"
    ))
}

#[test]
#[ignore = "needs Node and the SDK"]
fn the_example_agent_runs_to_its_end() {
    for (permissions, outcome) in [
        ("deny", "skip the configuration update"),
        ("grant", "successfully updated"),
    ] {
        let home = home(permissions);
        home.ok(&["acp", "--agent", "example", "Improve the project"]);
        let task = home.newest_task();
        assert!(
            task["terminalSummary"].as_str().unwrap().contains(outcome),
            "{task}"
        );
    }
}

#[test]
#[ignore = "needs Node and the SDK"]
fn the_example_agent_stops_its_turn_when_cancelled_and_takes_another() {
    let Hosting(home) = &Hosting(home("deny"));
    let ask = [
        "acp",
        "--persistent",
        "--agent",
        "example",
        "Improve the project",
    ];
    let id = home.ok(&[&ask[..], &["--detach"]].concat());
    eventually("progress", || {
        home.show(&id)["progressSummary"].is_string().then_some(())
    });
    assert!(
        home.ok(&["tasks", "cancel", &id])
            .contains("told the agent to cancel")
    );
    assert!(!home.ok(&["tasks", "logs", &id]).contains("Permission"));
    // An agent that had not answered the cancel would have been stopped, and would now start afresh.
    home.ok(&ask);
    assert!(
        !home
            .ok(&["tasks", "logs", &home.newest_id()])
            .contains("afresh")
    );
}
