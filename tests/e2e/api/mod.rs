//! The HTTP API, as a program in any language uses it, and as another machine's taskbell does.

mod access;
mod chat;
mod crowding;
mod flows;
mod refusals;
mod relay;
mod remote;
mod remote_run;
mod sessions;
mod tasks;

pub use self::remote::worker_of;
use crate::support::{Api, Daemon, Home};

fn start(home: &Home) -> (Daemon, Api) {
    (home.serve(), Api::of(home))
}
