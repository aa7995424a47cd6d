//! Callers who connect and then say nothing, or too little.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use taskbell_loopback::{Platform, Server};

use crate::support::{Api, Daemon, Home};

fn serve_with_256_descriptors(home: &Home) -> Daemon {
    let serve = home.command(&[]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "ulimit -n 256 && exec \"$0\" serve"])
        .arg(serve.get_program());
    limited.env_clear().envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Daemon::start(limited)
}

fn say(api: &Api, words: &str) -> TcpStream {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(90)))
        .unwrap();
    stream.write_all(words.as_bytes()).unwrap();
    stream
}

/// What the daemon said before it hung up.
fn last_words(mut stream: TcpStream) -> String {
    let mut words = String::new();
    stream.read_to_string(&mut words).unwrap();
    words
}

fn half_a_body(api: &Api) -> String {
    format!(
        "POST /v1/tasks HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Length: 99\r\n\r\n{{",
        api.token
    )
}

#[tokio::test]
async fn a_crowd_of_silent_callers_stops_neither_notices_nor_real_callers() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let daemon = serve_with_256_descriptors(&home);
    let api = Api::of(&home);
    let id = home.create("export", &["--to", &dm.target()]);
    let waiting = say(
        &api,
        &format!(
            "GET /v1/tasks/{id}?wait=55s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nConnection: close\r\n\r\n",
            api.token
        ),
    );
    let openings = [String::new(), "GET /hea".into(), half_a_body(&api)];
    let mut crowd: Vec<_> = openings
        .iter()
        .cycle()
        .take(300)
        .map(|words| say(&api, words))
        .collect();

    let finish = json!({ "status": "succeeded", "summary": "4,210 rows" });
    api.post(&format!("/v1/tasks/{id}/finish"), finish)
        .await
        .ok();
    server.wait_for_text(&dm, "4,210 rows").await;
    assert!(
        last_words(waiting).contains("4,210 rows"),
        "a long poll keeps its place"
    );
    assert_eq!(
        last_words(crowd.swap_remove(2)),
        "",
        "it made room before its time was up"
    );
    assert!(
        !daemon.log().contains("Too many open files"),
        "{}",
        daemon.log()
    );
}

#[test]
fn a_request_that_never_arrives_whole_is_dropped() {
    let home = Home::new("");
    let _daemon = home.serve();
    let api = Api::of(&home);
    let [silent, headless, bodiless] =
        ["", "GET /hea", &half_a_body(&api)].map(|words| say(&api, words));
    assert_eq!([last_words(silent), last_words(headless)], ["", ""]);
    let refusal = last_words(bodiless);
    assert!(
        refusal.starts_with("HTTP/1.1 408") && refusal.contains("too_slow"),
        "{refusal}"
    );
}

#[test]
fn a_head_over_the_limit_is_refused_and_one_under_it_is_not() {
    let home = Home::new("");
    let (_daemon, api) = super::start(&home);
    let answer_to = |kib: usize| {
        let mut socket = say(&api, "");
        let padding = "x".repeat(kib << 10);
        let head =
            format!("GET /healthz HTTP/1.1\r\nConnection: close\r\nPadding: {padding}\r\n\r\n");
        // A refusal may reset the connection before it is read.
        let _ = socket.write_all(head.as_bytes());
        std::io::read_to_string(socket).unwrap_or_default()
    };
    assert!(answer_to(120).starts_with("HTTP/1.1 200"));
    let refusal = answer_to(300);
    assert!(
        refusal.is_empty() || refusal.starts_with("HTTP/1.1 431"),
        "{refusal}"
    );
}
