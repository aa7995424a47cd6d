//! What an agent is given before its prompt: a sign-in, a mode and a folder.

use std::path::PathBuf;

use taskbell_loopback::{Platform, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use super::is_running;
use crate::support::{Home, Ran};

const WRITE: [&str; 4] = ["acp", "--agent", "coder", "write"];

#[test]
fn an_agent_that_demands_it_is_signed_in_by_its_key() {
    let home = Home::new(&coder("signs", ""));
    home.run(&WRITE)
        .assert_refused(1, "not signed in: AGENT_KEY is not set. Sign in");
    let with_key = || Ran::from(home.command(&WRITE).env("AGENT_KEY", "k").output().unwrap());
    assert_eq!(with_key().code, Some(0));

    home.configure(&coder("signs", ", auth_method = \"browser\""));
    with_key().assert_refused(1, "not signed in");
    assert!(home.read("heard").contains(r#""methodId":"browser""#));

    let home = Home::new(&coder("", ""));
    home.ok(&WRITE);
    assert!(!home.read("heard").contains("authenticate"));
}

#[test]
fn without_a_grant_the_agent_is_put_in_a_mode_that_asks() {
    for (kind, keys, writes) in [
        ("modes", "", false),
        ("options", "", false),
        ("modes", ", permissions = \"grant\"", true),
        ("modes", ", mode = \"auto\"", true),
        ("bold", ", mode = \"yolo\"", true),
        ("bare", ", mode = \"none\"", true),
        ("bare", ", permissions = \"grant\"", true),
    ] {
        let home = Home::new(&coder(kind, keys));
        home.ok(&WRITE);
        assert_eq!(home.path("written").exists(), writes, "{kind}{keys}");
    }
}

#[test]
fn a_grant_that_is_taken_back_holds_for_a_session_that_is_open() {
    let Hosting(home) = &Hosting(Home::new(&coder("modes", ", permissions = \"grant\"")));
    home.ok(&["acp", "--persistent", "--agent", "coder", "hello"]);
    home.configure(&coder("modes", ""));
    assert_eq!(
        home.ok(&[&WRITE[..], &["--persistent"]].concat()),
        "Chose no."
    );
}

#[test]
fn an_agent_that_is_not_in_the_right_mode_gets_no_prompt() {
    for (kind, keys, cause) in [
        ("stuck", "", "did not switch to the mode \"ask\""),
        ("modes", ", mode = \"plan\"", "one of: auto, ask"),
        ("", ", mode = \"plan\"", "set mode to \"none\""),
        ("modes", ", mode = \"none\"", "one of: auto, ask"),
        ("bare", "", "set mode = \"none\""),
        ("bare", ", permissions = \"ask\"", "has no modes"),
        ("bold", "", "Set mode to one of: auto, yolo"),
        ("bold", ", permissions = \"deny\"", "no mode that asks"),
        ("bold", ", permissions = \"ask\"", "no mode that asks"),
    ] {
        let home = Home::new(&coder(kind, keys));
        home.run(&WRITE).assert_refused(1, cause);
        assert!(!home.read("heard").contains("session/prompt"));
    }
}

#[test]
fn a_change_that_an_agent_with_no_modes_makes_unasked_is_no_plain_success() {
    for (keys, outcome) in [("", Some("blocked")), (", permissions = \"grant\"", None)] {
        let home = Home::new(&coder("", keys));
        home.ok(&["acp", "--agent", "coder", "meddle"]);
        let task = home.newest_task();
        assert_eq!(task["terminalOutcome"].as_str(), outcome);
        let summary = task["terminalSummary"].as_str().unwrap();
        assert_eq!(
            summary.contains("without asking for permission: Edit main.rs"),
            outcome.is_some()
        );
    }
}

#[test]
fn doctor_says_whether_a_refusal_is_worth_anything() {
    for (kind, keys, verdict, words) in [
        ("modes", "", "ok", "the mode ask"),
        ("bold", "", "FAULT", "no mode that asks"),
        ("bare", "", "FAULT", "set mode = \"none\""),
        (
            "bare",
            ", mode = \"none\"",
            "warn",
            "may act without asking",
        ),
        ("bold", ", permissions = \"grant\"", "ok", "is granted"),
        ("modes", ", mode = \"plan\"", "FAULT", "no mode \"plan\""),
        ("signs", "", "FAULT", "not signed in"),
    ] {
        let home = Home::new(&coder(kind, keys));
        let report = home.run(&["doctor"]).stdout;
        let line = report
            .lines()
            .rfind(|line| line.contains("agents.coder.acp"))
            .unwrap();
        assert!(
            line.starts_with(verdict) && line.contains(words),
            "{report}"
        );
        assert!(
            !home.read("heard").contains("session/prompt") && !is_running(home.pid_in("agent"))
        );
    }
}

#[tokio::test]
async fn from_chat_an_agent_with_no_cwd_gets_an_empty_folder_of_its_own() {
    for (keys, is_shared) in [("", false), (", persistent = true", true)] {
        let server = Server::start(Platform::Telegram);
        let config = coder("", keys).replace(", cwd = \".\"", "");
        let Hosting(home) = &Hosting(Home::on(&server, &config));
        let (dm, _daemon) = (server.dm(0), home.serve());
        let mut folders = Vec::new();
        for prompt in ["look once", "look twice"] {
            server.act(dm.command(&format!("ask coder {prompt}")));
            let notice = server
                .wait_for(&dm, |seen| {
                    seen.text.contains(prompt)
                        && seen.text.contains("succeeded")
                        && seen.text.contains("I see")
                })
                .await;
            let (folder, files) = notice
                .text
                .split_once("In ")
                .unwrap()
                .1
                .split_once(" I see: ")
                .unwrap();
            // These three are the agent's own.
            assert_eq!(
                files.lines().next().unwrap().trim(),
                "agent environment heard"
            );
            folders.push(PathBuf::from(folder));
        }
        assert!(
            folders[0].starts_with(home.path("state/workspaces")) && !home.path("heard").exists()
        );
        assert_eq!(folders[0] == folders[1], is_shared);
    }
}

#[test]
fn the_sweeper_removes_only_the_folders_that_were_left_empty() {
    let home = Home::new("[tasks]\nretention = \"1ms\"");
    for folder in ["empty", "used/src"] {
        std::fs::create_dir_all(home.path("state/workspaces").join(folder)).unwrap();
    }
    home.create("anything", &[]);
    home.sweep();
    assert!(
        !home.path("state/workspaces/empty").exists()
            && home.path("state/workspaces/used/src").exists()
    );
}
