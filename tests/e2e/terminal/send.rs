use std::process::Stdio;

use taskbell_loopback::{Platform, Server};

use super::fed;
use crate::support::{Home, Ran};

#[test]
fn text_arrives_once_under_a_short_title() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let task = home.show(&home.ok(&["send", "--to", &dm.target(), "The backup is done"]));
    let [message] = &server.messages(&dm)[..] else {
        panic!("wanted one message")
    };
    assert_eq!(
        message.text.matches("The backup is done").count(),
        1,
        "{}",
        message.text
    );
    assert!(
        message
            .text
            .contains(&format!("Message from {}", task["host"].as_str().unwrap()))
    );
    assert_eq!(
        [&task["status"], &task["deliveryStatus"]],
        ["succeeded", "delivered"]
    );
}

#[test]
fn a_failure_from_stdin_is_the_error() {
    let server = Server::start(Platform::Telegram);
    let dm = server.dm(0);
    let home = Home::on(&server, &format!("default_to = \"{}\"", dm.target()));
    let ran = fed(
        home.command(&["send", "--status", "failed", "--label", "Disk", "-"]),
        b"full \xff\nsda1\n",
    );
    let task = home.show(ran.stdout.trim_end());
    assert_eq!(
        (task["error"].as_str(), task.get("terminalSummary")),
        (Some("full \u{fffd}\nsda1"), None)
    );
    assert!(server.messages(&dm)[0].text.contains("Disk"));
}

#[test]
fn it_announces_from_inside_a_task_too() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let parent = home.create("build", &["--to", &dm.target()]);
    assert!(
        home.command(&["send", "half way"])
            .env("TASKBELL_TASK_ID", parent)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(server.messages(&dm)[0].text.contains("half way"));
}

#[test]
fn stdin_may_reach_the_limit_and_an_endless_one_is_refused() {
    let home = Home::new("");
    let mut command = home.command(&["send", "--notify", "silent", "-"]);
    let endless = Stdio::from(std::fs::File::open("/dev/zero").unwrap());
    Ran::from(command.stdin(endless).output().unwrap()).assert_refused(1, "limit of 256 KiB");
    assert!(!home.path("state").exists());
    let ran = fed(command, &[b'x'; 256 * 1024]);
    assert_eq!(
        home.show(ran.stdout.trim_end())["terminalSummary"]
            .as_str()
            .unwrap()
            .len(),
        256 * 1024
    );
}

#[test]
fn with_nowhere_to_send_it_says_so() {
    let home = Home::new("");
    home.run(&["send", "hello"]).assert_refused(
        1,
        "nowhere to send it; name a chat with --to, or set default_to",
    );
    assert_eq!(
        home.json(&["tasks"])["tasks"][0]["terminalSummary"],
        "hello"
    );
}
