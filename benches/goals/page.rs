//! The page, on a ledger of a million tasks.

use std::time::{Duration, Instant};

use serde_json::json;
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::schedule::Zone;

use crate::samples::Samples;
use crate::support::{Api, Home};
use crate::{goal, history};

const RUNS: usize = 50;

pub async fn measure() {
    let home = Home::new("");
    history::add(&home, 1_000_000, Duration::from_mins(1));
    let _daemon = crate::serve(&home);
    let api = Api::of(&home);
    for _ in 0..20 {
        api.create(json!({})).await;
    }
    let browser = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let signed_in = browser.get(home.ok(&["web"])).send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let root = signed_in.headers()["location"].to_str().unwrap();
    let root = root.trim_end_matches('/');
    let time = async |path: &str, shown: &str| {
        let started = Instant::now();
        let answer = browser
            .get(format!("{}{root}{path}", api.url))
            .header("cookie", cookie)
            .send()
            .await
            .unwrap();
        assert!(answer.text().await.unwrap().contains(shown), "{path}");
        started.elapsed()
    };
    println!(
        "indexing them all, as after an upgrade: {:.0?}",
        time("/timeline?q=build", "Build 1000000").await
    );

    // Two hours, three days ago. They hold some 16,000 tasks, and 600,000 are newer.
    let utc: Zone = "UTC".parse().unwrap();
    let ago = |hours| utc.write(SystemClock.now() - Duration::from_hours(hours), "%FT%RZ");
    let span = format!("/timeline?from={}&to={}", ago(74), ago(72));
    for (path, shown) in [
        ("/", "Build 1000000"),
        ("/needs?list=failures", "Build 999990"),
        ("/timeline?span=1s", "Timeline"),
        ("/timeline?span=1h", "Build 999990"),
        (&span, "Older tasks"),
        (&format!("{span}&status=failed"), "Older tasks"),
        (&format!("{span}&q=build"), "Older tasks"),
        ("/timeline?status=failed", "Build 999990"),
        ("/timeline", "Build 999990"),
        ("/timeline?q=build", "Build 999990"),
        ("/timeline?q=build+123456", "Build 123456"),
        ("/timeline?q=targets+warning&status=failed", "Build 999990"),
        ("/timeline?q=absent", "No task fits"),
    ] {
        let mut samples = Samples::default();
        for _ in 0..RUNS {
            samples.add(time(path, shown).await);
        }
        goal::at_most(
            &format!("{path}: {samples}; the median, ms"),
            samples.median(),
            50.0,
        );
    }
}
