//! Comparisons with recordings of OpenClaw, which are not part of this repository. To run them, name their folder in
//! `TASKBELL_OPENCLAW_FIXTURES` (absolute, or from the workspace's root) and pass `--ignored`.

mod cases;
mod ledgers;

use std::path::{Path, PathBuf};

use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    let folder = std::env::var_os("TASKBELL_OPENCLAW_FIXTURES")
        .expect("TASKBELL_OPENCLAW_FIXTURES names no folder");
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(folder)
        .join(name)
}

fn recorded(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap()
}
