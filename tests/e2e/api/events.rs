//! The stream of changes, over HTTP and on a terminal.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};

use super::{holder, start, worker_of};
use crate::support::{Answer, Events, Home, eventually};

#[tokio::test]
async fn a_reader_resumes_with_what_commands_wrote_while_the_daemon_was_down() {
    let home = Home::new("");
    home.create("before", &[]);
    let (daemon, api) = start(&home);
    let mut events = Events::of(&api, None).await;
    let id = home.create("export", &[]);
    let seq = events.next().await.unwrap()["seq"].as_u64();
    daemon.stop();
    assert_eq!(events.next().await, None);

    home.succeed(&id, "done");
    let (_daemon, api) = start(&home);
    assert_eq!(Events::of(&api, seq).await.said().await, "ended export");
    assert_eq!(
        Events::of(&api, Some(0)).await.said().await,
        "created before"
    );
    assert_eq!(Events::of(&api, Some(9999)).await.said().await, "gap ");
    let malformed = api
        .request(Method::GET, "/v1/events")
        .header("last-event-id", "soon");
    Answer::to(malformed)
        .await
        .problem(400, "invalid", "Last-Event-ID");
}

#[tokio::test]
async fn a_reader_who_takes_nothing_is_dropped_and_another_misses_nothing() {
    let home = Home::new("");
    let (daemon, api) = start(&home);
    let _stalled = api.start_poll("/v1/events");
    let mut events = Events::of(&api, None).await;
    // More than the sockets between the two can hold.
    for number in 0..200 {
        api.create(json!({ "label": number.to_string(), "task": "~".repeat(60_000) }))
            .await;
        assert_eq!(
            events.next().await.unwrap()["task"]["label"],
            number.to_string()
        );
    }
    eventually("the drop", || {
        daemon.log().contains("it is too slow").then_some(())
    });
}

#[tokio::test]
async fn revoking_a_token_ends_its_stream() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let mut events = Events::of(&holder(&home, "wall", &["read"]), None).await;
    home.ok(&["token", "revoke", "wall"]);
    api.create(json!({})).await;
    assert_eq!(events.next().await, None);
}

#[test]
fn watch_prints_changes_with_no_daemon_and_from_another_machine_through_a_restart() {
    let home = Home::new("");
    let id = home.create("export", &[]);
    let watching = |home: &Home, flags: &[&str]| {
        let mut command = home.command(&[&["tasks", "watch", "--after", "0"], flags].concat());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        (
            BufReader::new(child.stdout.take().unwrap())
                .lines()
                .map(Result::unwrap),
            child,
        )
    };
    let (mut words, mut local) = watching(&home, &[]);
    assert_eq!(
        words.next().unwrap(),
        format!("1      created  {} (export)", &id[..8])
    );
    home.ok(&["tasks", "progress", &id, "half"]);
    assert!(words.next().unwrap().ends_with("(export) running: half"));

    let daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let (lines, mut remote) = watching(&worker, &["--json"]);
    let mut kinds = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()["kind"].clone());
    assert_eq!(
        Vec::from_iter(kinds.by_ref().take(2)),
        ["created", "progress"]
    );
    daemon.stop();
    home.succeed(&id, "done");
    let _daemon = home.serve();
    assert_eq!(kinds.next().unwrap(), "ended");
    for child in [&mut local, &mut remote] {
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}
