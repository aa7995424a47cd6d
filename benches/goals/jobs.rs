//! Watching jobs: how soon a late one is told of, and what pings and idle jobs cost.

use std::time::{Duration, Instant, SystemTime};

use futures_util::{StreamExt, stream};
use procfs::process::Process;
use reqwest::Method;
use serde_json::json;
use taskbell_loopback::{Platform, Server};

use crate::goal;
use crate::samples::Samples;
use crate::support::{Answer, Api, Daemon, Home};

const CALLERS: usize = 64;
const IDLE: Duration = Duration::from_secs(60);

pub async fn measure() {
    deadlines().await;
    pings().await;
    idle().await;
}

fn process(daemon: &Daemon) -> Process {
    Process::new(daemon.pid().as_raw()).unwrap()
}

fn cpu_seconds(daemon: &Daemon) -> f64 {
    let stat = process(daemon).stat().unwrap();
    (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
}

async fn declare(api: &Api, name: usize, expectation: serde_json::Value) -> serde_json::Value {
    Answer::to(
        api.request(Method::PUT, &format!("/v1/jobs/job-{name}"))
            .json(&expectation),
    )
    .await
    .ok()
}

async fn declare_many(api: &Api, count: usize) {
    let daily =
        |name| async move { drop(declare(api, name, json!({ "expect": "0 0 1 1 *" })).await) };
    stream::iter(0..count)
        .for_each_concurrent(CALLERS, daily)
        .await;
}

async fn deadlines() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    let _daemon = crate::serve(&home);
    let (api, mut deadlines, mut delays) = (Api::of(&home), Vec::new(), Samples::default());
    for number in 0..100 {
        let dm = server.dm(number as u64);
        let job = declare(
            &api,
            number,
            json!({ "expect": "1s", "graceMs": 1000, "to": dm.target() }),
        )
        .await;
        let deadline = Duration::from_millis(job["nextDue"].as_u64().unwrap() + 1000);
        deadlines.push((
            dm,
            Instant::now() + (deadline - SystemTime::UNIX_EPOCH.elapsed().unwrap()),
        ));
        tokio::time::sleep(Duration::from_millis(60)).await;
    }
    for (dm, deadline) in deadlines {
        delays.add(server.wait_for_message(&dm, 0).await.at - deadline);
    }
    goal::at_most(
        &format!("deadline to the platform's request: {delays}; the slowest, ms"),
        delays.percentile(100),
        100.0,
    );
}

async fn pings() {
    const JOBS: usize = 1000;
    const PINGS: usize = 20 * JOBS;
    let home = Home::new("");
    let daemon = crate::serve(&home);
    let (api, key) = (&Api::of(&home), &home.read("state/ping-key"));
    declare_many(api, JOBS).await;
    let before = cpu_seconds(&daemon);
    let ping = |number| async move {
        let path = format!("/ping/{}/job-{}", key.trim(), number % JOBS);
        assert_eq!(
            api.anonymous(Method::GET, &path)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap(),
            "OK"
        );
    };
    stream::iter(0..PINGS)
        .for_each_concurrent(CALLERS, ping)
        .await;
    goal::at_least(
        "pings per CPU second",
        PINGS as f64 / (cpu_seconds(&daemon) - before),
        2000.0,
    );
}

/// Each daemon starts afresh on its ledger, so that making the jobs is not measured.
async fn idle() {
    let mut watched = Vec::new();
    for count in [0, 10_000] {
        let home = Home::new("");
        let filling = crate::serve(&home);
        declare_many(&Api::of(&home), count).await;
        filling.stop();
        watched.push((crate::serve(&home), home));
    }
    let before = cpu_seconds(&watched[1].0);
    tokio::time::sleep(IDLE).await;
    let busy = (cpu_seconds(&watched[1].0) - before) / IDLE.as_secs_f64();
    let [none, many] =
        [0, 1].map(|at| process(&watched[at].0).status().unwrap().vmrss.unwrap() as f64 * 1024e-6);
    goal::at_most("with 10,000 idle jobs, % of a core", busy * 100.0, 0.1);
    goal::at_most("their memory, MB", many - none, 5.0);
}
