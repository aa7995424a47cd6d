//! The ledger's rules, on real SQLite with a clock that the tests move.
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers fail by panicking, as the test itself does"
)]

mod scripted;
mod words;
mod world;

mod audit;
mod board;
mod cards;
mod causes;
mod changes;
mod children;
mod cron;
mod fallback;
mod files;
mod floods;
mod flows;
mod formats;
mod group;
mod handoff;
mod job_runs;
mod jobs;
mod leaving;
mod markdown;
mod outbox;
mod properties;
mod questions;
mod redaction;
mod requester;
mod routing;
mod schedules;
mod search;
mod siblings;
mod store;
mod stories;
mod sweeper;
mod tasks;
mod tokens;
mod trees;
mod turns;
mod unreadable;
mod zones;
