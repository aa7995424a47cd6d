//! JSON as other programs really write it: cut inside a character, or nested very deep.

use reqwest::Method;
use serde_json::{Value, json};

use super::{start, worker_of};
use crate::support::{Answer, Home};

fn nested(levels: usize) -> String {
    format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))
}

#[tokio::test]
async fn text_that_was_cut_inside_an_emoji_is_recorded() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for cut in [&br"\ud83d"[..], br"\uDE00", b"\xf0\x9f"] {
        let finish = format!("{}/finish", api.create(json!({})).await);
        let body = [br#"{"status":"succeeded","summary":"done "#, cut, b"\"}"].concat();
        let finished = Answer::to(api.request(Method::POST, &finish).body(body)).await;
        assert_eq!(finished.ok()["terminalSummary"], "done \u{fffd}");
    }
    let id = home.create("x", &["--metadata", r#"{"\ud83d": "\ud83d\ude00"}"#]);
    assert_eq!(home.show(&id)["metadata"], json!({ "\u{fffd}": "😀" }));
}

#[tokio::test]
async fn a_callers_json_may_be_64_levels_deep_and_no_more() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let flow = api.post("/v1/flows", json!({ "goal": "x" })).await.body;
    let wait = format!("/v1/flows/{}/wait", flow["flowId"].as_str().unwrap());
    for (path, fields) in [
        ("/v1/tasks", r#""runtime":"cli","task":"x","metadata""#),
        ("/v1/flows", r#""goal":"x","stateJson""#),
        (&wait, r#""expectedRevision":0,"waitJson""#),
    ] {
        let post = |levels| {
            let body = format!("{{{fields}:{}}}", nested(levels));
            Answer::to(api.request(Method::POST, path).body(body))
        };
        for levels in [65, 126, 50_000] {
            post(levels).await.problem(413, "too_large", "64 levels");
        }
        assert!(post(64).await.status < 300, "{path}");
    }
    let deep = nested(126);
    let refused = home.run(&["tasks", "create", "--task", "x", "--metadata", &deep]);
    assert!(refused.stderr.contains("64 levels"), "{refused:?}");
    let (worker, _relay) = worker_of(&home, "");
    assert_eq!(
        worker.json(&["tasks", "list"])["tasks"][0]["metadata"].to_string(),
        nested(64)
    );
}

#[tokio::test]
async fn a_deeper_value_that_is_already_stored_breaks_no_list_and_loses_nothing() {
    let home = Home::new("");
    home.create("old", &[]);
    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    (ledger.execute("UPDATE task_runs SET metadata = ?1", [nested(126)])).unwrap();
    let (_daemon, api) = start(&home);
    let (worker, _relay) = worker_of(&home, "");
    assert!(worker.ok(&["tasks", "list"]).contains("old"));
    for list in [
        home.json(&["tasks", "list"]),
        api.get("/v1/tasks").await.ok(),
    ] {
        let rest = list["tasks"][0]["metadata"].pointer(&"/a".repeat(100));
        assert_eq!(rest, Some(&Value::from(nested(26))));
    }
}
