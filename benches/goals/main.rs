//! Measures the speed goals: `cargo bench --bench goals -- [writes] [reads] [latency] [run] [idle]`.
//! docs/performance.md has the method and the current figures.
#![allow(
    clippy::unwrap_used,
    reason = "a measurement that fails has nothing to report"
)]

#[path = "../../tests/e2e/support/mod.rs"]
#[allow(unused, reason = "the tests use more of it than the benchmarks do")]
mod support;

mod history;
mod idle;
mod latency;
mod reads;
mod run;
mod samples;
mod writes;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|wanted| wanted == name);
    if is_wanted("writes") {
        writes::measure().await;
    }
    if is_wanted("reads") {
        reads::measure().await;
    }
    if is_wanted("latency") {
        latency::measure().await;
    }
    if is_wanted("run") {
        run::measure();
    }
    if is_wanted("idle") {
        idle::measure().await;
    }
}
