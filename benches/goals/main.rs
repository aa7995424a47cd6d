//! Measures the speed goals: `cargo bench --bench goals -- [NAME]...`.
//! docs/performance.md has the method and the current figures.
#![allow(
    clippy::unwrap_used,
    reason = "a measurement that fails has nothing to report"
)]

#[path = "../../tests/e2e/support/mod.rs"]
#[allow(unused, reason = "the tests use more of it than the benchmarks do")]
mod support;

mod active;
mod burst;
mod cancel;
mod causes;
mod children;
mod dump;
mod files;
mod goal;
mod history;
mod hook;
mod hosted;
mod idle;
mod jobs;
mod latency;
mod page;
mod polls;
mod reads;
mod run;
mod samples;
mod stream;
mod topics;
mod waiting;
mod writes;

use std::process::ExitCode;
use std::time::Instant;

use futures_util::FutureExt;

use crate::support::{Daemon, Home};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut benchmarks = vec![
        ("children", children::measure().boxed_local()),
        ("cancel", cancel::measure().boxed_local()),
        ("topics", topics::measure().boxed_local()),
        ("waiting", waiting::measure().boxed_local()),
        ("polls", polls::measure().boxed_local()),
        ("active", async { active::measure() }.boxed_local()),
        ("burst", burst::measure().boxed_local()),
        ("run", async { run::measure() }.boxed_local()),
        ("hook", async { hook::measure() }.boxed_local()),
        ("causes", async { causes::measure() }.boxed_local()),
        ("dump", async { dump::measure() }.boxed_local()),
        ("size", async { measure_size() }.boxed_local()),
        ("writes", writes::measure().boxed_local()),
        ("reads", reads::measure().boxed_local()),
        ("latency", latency::measure().boxed_local()),
        ("hosted", hosted::measure().boxed_local()),
        ("files", files::measure().boxed_local()),
        ("jobs", jobs::measure().boxed_local()),
        ("page", page::measure().boxed_local()),
        ("stream", stream::measure().boxed_local()),
        ("idle", idle::measure().boxed_local()),
    ];
    let known: Vec<_> = benchmarks.iter().map(|(name, _)| *name).collect();
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    if let Some(name) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!(
            "no benchmark is called {name}; name any of: {}",
            known.join(", ")
        );
        return ExitCode::FAILURE;
    }
    benchmarks.retain(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name));
    for (name, benchmark) in benchmarks {
        println!("== {name}");
        let started = Instant::now();
        benchmark.await;
        println!("({:.0?})\n", started.elapsed());
    }
    ExitCode::SUCCESS
}

fn measure_size() {
    let binary = std::fs::metadata(env!("CARGO_BIN_EXE_taskbell")).unwrap();
    goal::at_most("the binary, MB", binary.len() as f64 / 1e6, 20.0);
}

/// At the default log level, where the tests' daemon logs everything.
fn serve(home: &Home) -> Daemon {
    Daemon::start(home.command(&["serve"]))
}
