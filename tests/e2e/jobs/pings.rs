//! The Healthchecks protocol.

use std::process::Command;

use reqwest::Method;

use super::reporting;
use crate::support::{Answer, Api, Home, send_checked};

const UUID: &str = "5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278";

async fn ping(api: &Api, method: Method, path: &str, body: &str) -> (u16, String) {
    let request = api
        .anonymous(method, &format!("/ping/{path}"))
        .body(body.to_owned());
    let answer = send_checked(request).await;
    assert_eq!(answer.headers()["ping-body-limit"], "102400");
    (answer.status().as_u16(), answer.text().await.unwrap())
}

fn key(home: &Home) -> String {
    home.read("state/ping-key").trim().into()
}

#[tokio::test]
async fn a_ping_counts_by_any_method_but_a_browsers_preflight() {
    let (_server, home, _) = reporting(&format!("[jobs.old]\nuuid = \"{UUID}\"\n"));
    let _daemon = home.serve();
    let api = Api::of(&home);
    for method in [Method::DELETE, Method::PATCH] {
        assert_eq!(ping(&api, method, UUID, "").await, (200, "OK".into()));
    }
    let failed = ping(&api, Method::PUT, &format!("{UUID}/fail"), "disk full").await;
    assert_eq!(failed, (200, "OK".into()));
    let preflight = api.anonymous(Method::OPTIONS, &format!("/ping/{UUID}"));
    assert_eq!(preflight.send().await.unwrap().status(), 204);
    let runs = &home.json(&["jobs", "show", "old"])["runs"];
    assert_eq!(runs.as_array().unwrap().len(), 3);
    assert_eq!(home.ok(&["tasks", "logs", "old"]), "disk full");
}

#[tokio::test]
async fn each_address_gets_the_answer_that_its_clients_expect() {
    let (_server, home, _) =
        reporting(&format!("[jobs.old]\nuuid = \"{}\"\n", UUID.to_uppercase()));
    let _daemon = home.serve();
    let (api, key) = (Api::of(&home), key(&home));
    for (method, path, status, text) in [
        (Method::GET, UUID.into(), 200, "OK"),
        (Method::HEAD, format!("{UUID}/"), 200, ""),
        (Method::POST, format!("{UUID}/start"), 200, "OK"),
        (Method::GET, format!("{key}/old/255"), 200, "OK"),
        (Method::GET, format!("{key}/old/log"), 200, "OK"),
        (
            Method::GET,
            format!("{UUID}/256"),
            400,
            "invalid url format",
        ),
        (Method::GET, UUID.replace('5', "6"), 404, "not found"),
        (Method::GET, format!("{key}/new"), 404, "not found"),
        (
            Method::GET,
            format!("{key}x/new?create=1"),
            404,
            "not found",
        ),
        (Method::GET, format!("{key}/new?create=1"), 201, "Created"),
        (Method::GET, format!("{key}/new?create=1"), 200, "OK"),
        (
            Method::GET,
            format!("{key}/a%0Ab?create=1"),
            400,
            "a slug is",
        ),
    ] {
        let answer = ping(&api, method, &path, "").await;
        assert!(
            answer.0 == status && answer.1.starts_with(text),
            "{path}: {answer:?}"
        );
    }
    let old = home.json(&["jobs", "show", "old"]);
    assert!(
        old["state"] == "failing" && old["runs"].as_array().unwrap().len() == 3,
        "{old}"
    );
    assert!(
        home.ok(&["jobs", "show", "new"])
            .contains(&format!("{}/ping/{key}/new", api.url))
    );
    let with_the_key = api.anonymous(Method::GET, "/v1/jobs").bearer_auth(&key);
    Answer::to(with_the_key)
        .await
        .problem(401, "unauthorized", "Bearer");
}

#[tokio::test]
async fn a_failure_is_told_with_the_cause_at_the_end_of_a_huge_body() {
    let (server, home, dm) = reporting("");
    let _daemon = home.serve();
    let (api, key) = (Api::of(&home), key(&home));
    let body = "copying a file\n".repeat(100_000)
        + &format!("curl {key}\nError: No space left on device\n");
    assert_eq!(
        ping(
            &api,
            Method::POST,
            &format!("{key}/backup/fail?create=1"),
            &body
        )
        .await
        .0,
        201
    );
    let notice = server.wait_for_text(&dm, "No space left on device").await;
    assert_eq!(
        Vec::from_iter(notice.buttons.iter().map(|it| &it.label)),
        ["Logs", "Pause", "Seen"]
    );
    assert_eq!(home.run(&["tasks", "logs", "backup"]).stdout.len(), 102_400);
    assert!(!home.show("backup").to_string().contains(&key));
    ping(&api, Method::GET, &format!("{key}/backup"), "").await;
    server.wait_for_text(&dm, "Recovered").await;
}

#[tokio::test]
async fn output_that_comes_with_no_start_goes_to_the_next_run_alone() {
    let (server, home, dm) = reporting(&format!("[jobs.old]\nuuid = \"{UUID}\"\n"));
    let _daemon = home.serve();
    let api = Api::of(&home);
    for line in ["copying", "Error: disk full"] {
        ping(&api, Method::POST, &format!("{UUID}/log"), line).await;
    }
    assert_eq!(home.json(&["jobs", "show", "old"])["state"], "new");
    ping(&api, Method::POST, &format!("{UUID}/fail"), "bye").await;
    server.wait_for_text(&dm, "disk full").await;
    let log = || home.ok(&["tasks", "logs", "old"]);
    assert_eq!(log(), "copying\nError: disk full\nbye");
    ping(&api, Method::POST, UUID, "fine").await;
    assert_eq!(log(), "fine");
}

#[tokio::test]
async fn a_failure_is_explained_from_far_back_in_its_body_or_from_an_earlier_ping() {
    let (server, home, dm) = reporting(&format!("[jobs.old]\nuuid = \"{UUID}\"\n"));
    let _daemon = home.serve();
    let api = Api::of(&home);
    let notes = "  a note on the error above\n".repeat(2000);
    let body = format!("a.c:3:1: error: no tax\n{notes}");
    ping(&api, Method::POST, &format!("{UUID}/fail"), &body).await;
    server.wait_for_text(&dm, "error: no tax").await;

    for (signal, body) in [
        ("start", ""),
        ("log", "fatal: no upstream"),
        ("fail", "bye"),
    ] {
        ping(&api, Method::POST, &format!("{UUID}/{signal}"), body).await;
    }
    let task = home.json(&["tasks", "list"])["tasks"][0].take();
    assert_eq!(task["cause"], "fatal: no upstream");
    let id = task["taskId"].as_str().unwrap();
    server.act(dm.command(&format!("logs {id}")));
    server.wait_for_text(&dm, "» fatal: no upstream").await;
}

#[tokio::test]
async fn a_job_that_floods_is_limited_and_no_other_is() {
    let (_server, home, _) = reporting("");
    let _daemon = home.serve();
    let (api, key) = (Api::of(&home), key(&home));
    let flood = format!("{key}/flood?create=1");
    let answers =
        futures_util::future::join_all((0..300).map(|_| ping(&api, Method::GET, &flood, ""))).await;
    let taken = answers.iter().filter(|(status, _)| *status < 300).count();
    assert!(
        taken >= 30 && answers.contains(&(429, "rate limited".into())),
        "{taken}"
    );
    assert_eq!(
        ping(&api, Method::GET, &format!("{key}/calm?create=1"), "")
            .await
            .0,
        201
    );
}

#[tokio::test]
async fn a_talkative_run_keeps_its_output_and_its_end_and_shows_no_address() {
    let (server, home, dm) = reporting(&format!("[jobs.old]\nuuid = \"{UUID}\"\n"));
    let _daemon = home.serve();
    let api = Api::of(&home);
    ping(&api, Method::POST, &format!("{UUID}/start"), "first words").await;
    while ping(&api, Method::POST, &format!("{UUID}/log"), "working")
        .await
        .0
        == 200
    {}
    let last_words = format!("Error: curl https://bell.example/ping/{UUID}/start");
    assert_eq!(
        ping(&api, Method::POST, &format!("{UUID}/fail"), &last_words)
            .await
            .0,
        200
    );
    assert!(
        !server
            .wait_for_text(&dm, "Error: curl")
            .await
            .text
            .contains(UUID)
    );
    let log = home.ok(&["tasks", "logs", "old"]);
    assert!(
        log.starts_with("first words\nworking") && log.contains("Error: curl"),
        "{log}"
    );
}

#[tokio::test]
#[ignore = "needs the real clients; .ci/jobs.sh runs it"]
async fn the_real_clients_report() {
    let (server, home, dm) = reporting(&format!("[jobs.borg]\nuuid = \"{UUID}\"\n"));
    let _daemon = home.serve();
    let (base, key) = (Api::of(&home).url + "/ping/", key(&home));
    let tools = std::path::PathBuf::from(std::env::var("PING_CLIENTS").unwrap());
    let run = |program: &std::path::Path, args: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .env("HOME", home.path(""))
            .env("PATH", home.path("bin"));
        command.output().unwrap()
    };

    let curled = run(
        "/usr/bin/curl".as_ref(),
        &[
            "-fsS",
            "--data-raw",
            "Error: quota",
            &format!("{base}{key}/curl/2?create=1"),
        ],
    );
    assert_eq!(curled.stdout, b"Created");
    assert!(
        server
            .wait_for_text(&dm, "curl")
            .await
            .text
            .contains("Error: quota")
    );

    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/counterparts/ping_client.py"
    );
    let pinged = run(&tools.join("python"), &[script, &base, &key, "curl"]);
    assert!(pinged.status.success(), "{pinged:?}");
    server.wait_for_text(&dm, "Recovered").await;
    server.wait_for_text(&dm, "ValueError: no rows").await;

    // Its backup fails for real, since the Borg that it runs can only say its version.
    std::fs::create_dir(home.path("bin")).unwrap();
    let borg = "#!/bin/sh\ncase \"$*\" in *--version*) echo borg 1.4.0 ;; *) echo 'Error: the disk is gone' >&2; exit 2 ;; esac\n";
    std::fs::write(home.path("bin/borg"), borg).unwrap();
    std::fs::set_permissions(
        home.path("bin/borg"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let config = serde_json::json!({
        "source_directories": [home.path("bin")],
        "repositories": [{ "path": home.path("repository") }],
        "healthchecks": { "ping_url": format!("{base}{UUID}"), "send_logs": true },
    });
    let file = home.path("borgmatic.yaml");
    std::fs::write(&file, config.to_string()).unwrap();
    let backed_up = run(
        &tools.join("borgmatic"),
        &["create", "--config", file.to_str().unwrap()],
    );
    let job = home.json(&["jobs", "show", "borg"]);
    assert!(
        job["state"] == "failing" && job["runs"].as_array().unwrap().len() == 1,
        "{job} {backed_up:?}"
    );
    let log = home.ok(&["tasks", "logs", "borg"]);
    assert!(log.contains("returned non-zero exit status 2"), "{log}");
    server.wait_for_text(&dm, "❌ borg").await;
}
