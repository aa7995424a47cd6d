//! What Prometheus is shown.

use std::process::Command;

use reqwest::Method;
use serde_json::json;
use taskbell_loopback::{Platform, Server};

use super::start;
use crate::support::{Api, Home};

async fn scrape(api: &Api) -> String {
    api.request(Method::GET, "/metrics")
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

/// With something for each metric to say.
async fn eventful(server: &Server) -> (Home, crate::support::Daemon, Api) {
    let home = Home::on(server, "");
    let (daemon, api) = start(&home);
    home.ok(&["run", "--job", "back\"up\\", "--expect", "1d", "--", "true"]);
    home.ok(&["send", "--to", &server.dm(0).target(), "arrives"]);
    server.wait_for_total(1).await;
    let stuck = home.create("stuck", &["--to", "slack:channel:C1"]);
    home.succeed(&stuck, "done");
    home.wait_until(&stuck, "deliveryStatus", "failed");
    (home, daemon, api)
}

#[tokio::test]
async fn the_metrics_tell_the_state_and_do_not_grow_with_the_tasks() {
    let (_home, _daemon, api) = eventful(&Server::start(Platform::Telegram)).await;
    let text = scrape(&api).await;
    let value = |series: &str| {
        let found = text.lines().find_map(|line| {
            line.strip_prefix(series)?
                .strip_prefix(' ')?
                .parse::<f64>()
                .ok()
        });
        found.unwrap_or_else(|| panic!("no {series} in {text}"))
    };
    assert_eq!(value(r#"taskbell_tasks{status="succeeded"}"#), 3.0);
    assert_eq!(value(r#"taskbell_outbox_notices{state="held"}"#), 1.0);
    assert!(value("taskbell_outbox_oldest_seconds") > 0.0);
    assert!(value(r#"taskbell_job_last_success_timestamp_seconds{name="back\"up\\"}"#) > 1.7e9);

    let mut sizes = Vec::new();
    for round in 0..2 {
        for number in 0..100 {
            api.create(json!({ "sourceId": format!("once-{round}-{number}"), "host": format!("host-{number}") })).await;
        }
        sizes.push(scrape(&api).await.lines().count());
    }
    assert_eq!(sizes[0], sizes[1]);
}

#[tokio::test]
#[ignore = "needs promtool; .ci/page.sh runs it"]
async fn promtool_accepts_the_metrics_and_the_rules_which_name_only_those() {
    let (home, _daemon, api) = eventful(&Server::start(Platform::Telegram)).await;
    let (text, rules) = (
        scrape(&api).await,
        concat!(env!("CARGO_MANIFEST_DIR"), "/docs/alerts.yml"),
    );
    std::fs::write(home.path("metrics"), &text).unwrap();
    for args in [&["metrics"][..], &["rules", rules]] {
        let metrics = std::fs::File::open(home.path("metrics")).unwrap();
        let checked = Command::new("promtool")
            .arg("check")
            .args(args)
            .stdin(metrics)
            .output()
            .unwrap();
        assert!(checked.status.success(), "{checked:?}");
    }
    let rules = std::fs::read_to_string(rules).unwrap();
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("taskbell_")) {
        assert!(text.contains(&format!("# TYPE {name} ")), "{name}");
    }
}
