//! Whether reading costs more as history grows.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use taskbell_core::Registry;
use taskbell_core::render::Style;

use crate::history::{self, SESSION};
use crate::samples::Samples;
use crate::support::Home;

const SIZES: [u32; 3] = [1_000, 100_000, 1_000_000];
const RUNS: usize = 200;

/// Adds tasks that the board shows, half of them ended, and returns the last one's id.
fn add_recent(home: &Home, count: usize) -> String {
    let add = |number: usize| {
        let id = home.create("recent", &["--session", SESSION]);
        if number.is_multiple_of(2) {
            home.succeed(&id, "done");
        }
        id
    };
    (0..count).map(add).collect::<Vec<_>>().pop().unwrap()
}

/// The board is no command, so it is timed in process, from the query to the finished message.
async fn board(home: &Home) -> Samples {
    let registry = Registry::builder(home.path("state")).build();
    let (scope, mut samples) = (
        registry
            .sessions()
            .scope(SESSION.parse().unwrap())
            .await
            .unwrap(),
        Samples::default(),
    );
    for _ in 0..RUNS * 10 {
        let started = Instant::now();
        std::hint::black_box(
            registry
                .chats()
                .board(scope.clone(), 0)
                .await
                .unwrap()
                .message(&Style::unrestricted(registry.now())),
        );
        samples.add(started.elapsed());
    }
    registry.close().await.unwrap();
    samples
}

pub async fn measure() {
    let ledgers = SIZES.map(|rows| {
        let home = Home::new("");
        history::add(&home, rows, Duration::from_hours(2));
        (add_recent(&home, 20), home)
    });
    for command in [
        "--version",
        "tasks show ID",
        "tasks list --limit 50",
        "status",
        "tasks audit --json",
    ] {
        let mut samples: [Samples; 3] = Default::default();
        // The sizes take turns, so that a slow spell of the machine falls on all of them.
        for _ in 0..RUNS {
            for ((id, home), samples) in ledgers.iter().zip(&mut samples) {
                samples.time(
                    &mut home.command(&command.replace("ID", id).split(' ').collect::<Vec<_>>()),
                );
            }
        }
        println!(
            "{command}, ms at {SIZES:?} rows: {:.2?}",
            samples.map(|samples| samples.median())
        );
    }
    let (id, home) = &ledgers[2];
    let (daemon, mut version, mut show) = (home.serve(), Samples::default(), Samples::default());
    for _ in 0..RUNS {
        version.time(&mut home.command(&["--version"]));
        show.time(&mut home.command(&["tasks", "show", id]));
    }
    daemon.stop();
    println!(
        "with the daemon up: --version {:.2} ms, tasks show ID {:.2} ms",
        version.median(),
        show.median()
    );
    let boards = [
        board(&ledgers[0].1).await,
        board(&ledgers[1].1).await,
        board(&ledgers[2].1).await,
    ];
    println!(
        "the board, ms at {SIZES:?} rows: {:.3?}",
        boards.map(|samples| samples.median())
    );
    dump(&ledgers[1].1);
    add_recent(&ledgers[2].1, 400);
    println!(
        "the board of a chat with 420 recent tasks: {}",
        board(&ledgers[2].1).await
    );
}

fn dump(home: &Home) {
    let (mut ours, mut shell) = (Samples::default(), Samples::default());
    let has_shell = Command::new("sqlite3").arg("--version").output().is_ok();
    for _ in 0..5 {
        ours.time(&mut home.command(&["tasks", "list", "--json"]));
        if has_shell {
            shell.time(
                Command::new("sqlite3")
                    .arg("-json")
                    .arg(home.ledger_file())
                    .arg("SELECT * FROM task_runs"),
            );
        }
    }
    let mut child = home
        .command(&["tasks", "list", "--json"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let (process, mut peak_kib) = (
        procfs::process::Process::new(child.id().try_into().unwrap()).unwrap(),
        0,
    );
    while child.try_wait().unwrap().is_none() {
        peak_kib = process
            .status()
            .ok()
            .and_then(|status| status.vmhwm)
            .unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(2));
    }
    println!(
        "tasks list --json, {} rows: {:.0} ms, peak {:.1} MB",
        SIZES[1],
        ours.median(),
        peak_kib as f64 * 1024e-6
    );
    match has_shell {
        true => println!("the sqlite3 shell's JSON dump: {:.0} ms", shell.median()),
        false => println!("the sqlite3 shell is not on PATH, so there is nothing to compare with"),
    }
}
