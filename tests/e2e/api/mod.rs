//! The HTTP API, as a program in any language uses it, and as another machine's taskbell does.

mod access;
mod chat;
mod crowding;
mod description;
mod events;
mod flows;
mod hosts;
mod https;
mod metrics;
mod odd_json;
mod page;
mod queues;
mod refusals;
mod relay;
mod remote;
mod remote_run;
mod scopes;
mod sessions;
mod tasks;
mod workers;

pub use self::remote::worker_of;
use crate::support::{Api, Daemon, Home};

fn start(home: &Home) -> (Daemon, Api) {
    (home.serve(), Api::of(home))
}

/// A program that holds a new token with this name.
fn holder(home: &Home, name: &str, flags: &[&str]) -> Api {
    Api::with_token(
        home,
        &home.ok(&[&["token", "create", name, "--scope"], flags].concat()),
    )
}
