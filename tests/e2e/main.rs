//! The real binary and the real SDKs against loopback platforms. One test binary, because linking is slow.
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers fail by panicking, as the test itself does"
)]

mod support;

mod accounts;
mod agents;
mod api;
mod as_root;
mod board;
mod chat;
mod config;
mod doctor;
mod durability;
mod embed;
mod faults;
mod files;
mod init;
mod jobs;
mod network;
mod notices;
mod questions;
mod replaced;
mod running;
mod saved_text;
mod serve;
mod structure;
mod terminal;
mod wording;
