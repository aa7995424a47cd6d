//! What the daemon costs while nothing happens.

use std::time::Duration;

use taskbell_loopback::{Platform, Server};

use crate::history;
use crate::support::{Home, account};

/// A sweep, and several heartbeats and polls of each platform.
const WATCHED: Duration = Duration::from_secs(60);

pub async fn measure() {
    let mut watched = Vec::new();
    for rows in [1_000, 100_000] {
        let servers = Platform::ALL.map(Server::start);
        let home = Home::new(
            &servers
                .iter()
                .map(|server| account(server, "default", 0))
                .collect::<String>(),
        );
        history::add(&home, rows, Duration::from_hours(2));
        let daemon = crate::serve(&home);
        for server in &servers {
            server.act(server.dm(0).command(""));
            server.wait_for_total(1).await;
        }
        watched.push((
            rows,
            procfs::process::Process::new(daemon.pid().as_raw()).unwrap(),
            daemon,
            home,
            servers,
        ));
    }
    let ticks = |process: &procfs::process::Process| {
        process.stat().map(|stat| stat.utime + stat.stime).unwrap()
    };
    // A daemon first indexes the history that it has not seen.
    for (_, process, ..) in &watched {
        let mut seen = None;
        while seen.replace(ticks(process)) != Some(ticks(process)) {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
    let before: Vec<_> = watched
        .iter()
        .map(|(_, process, ..)| ticks(process))
        .collect();
    tokio::time::sleep(WATCHED).await;
    for ((rows, process, ..), before) in watched.iter().zip(before) {
        let busy = (ticks(process) - before) as f64 / procfs::ticks_per_second() as f64;
        let megabytes = process.status().unwrap().vmrss.unwrap() as f64 * 1024e-6;
        println!(
            "idle at {rows} rows: {megabytes:.1} MB, {:.3}% of a core",
            busy / WATCHED.as_secs_f64() * 100.0
        );
    }
}
