//! A small OpenClaw state dir, written by the test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shell::NOW;

const TASK_TABLES: &str = "
    CREATE TABLE task_runs (task_id PRIMARY KEY, runtime, source_id, requester_session_key, owner_key, scope_kind,
        parent_flow_id, label, task, status, delivery_status, notify_policy, created_at, started_at, ended_at,
        last_event_at, cleanup_after, error, progress_summary, terminal_summary);
    CREATE TABLE task_delivery_state (task_id PRIMARY KEY, requester_origin_json);";
const FLOW_TABLE: &str = "
    CREATE TABLE flow_runs (flow_id PRIMARY KEY, sync_mode, owner_key, requester_origin_json, revision, status,
        notify_policy, goal, blocked_task_id, state_json, wait_json, cancel_requested_at, created_at, updated_at,
        ended_at);";

#[derive(Clone, Copy)]
pub enum Layout {
    TwoFiles,
    OneFile,
}

/// Its databases stay open, as a running OpenClaw's do, so every row is still in a WAL.
pub struct Source {
    tasks: Connection,
    flows: Connection,
    dir: TempDir,
}

impl Source {
    pub fn new(layout: Layout) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let open = |name, schema| {
            let path = dir.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            let connection = Connection::open(path).unwrap();
            let pragmas = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF";
            connection
                .execute_batch(&format!("{pragmas}; {schema}"))
                .unwrap();
            connection
        };
        let (tasks, flows) = match layout {
            Layout::TwoFiles => ("tasks/runs.sqlite", "flows/registry.sqlite"),
            Layout::OneFile => ("state/openclaw.sqlite", "state/openclaw.sqlite"),
        };
        Self {
            tasks: open(tasks, TASK_TABLES),
            flows: open(flows, FLOW_TABLE),
            dir,
        }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Closes the databases, which removes their WALs.
    pub fn stop(self) -> TempDir {
        self.dir
    }

    /// Writes a running task, or replaces it, with `columns` set otherwise.
    pub fn task(&self, id: &str, columns: Value) {
        let usual = json!({
            "task_id": id, "runtime": "subagent", "requester_session_key": "agent:main:main",
            "owner_key": "agent:main:main", "scope_kind": "session", "task": "Count the pears", "status": "running",
            "delivery_status": "pending", "notify_policy": "done_only", "created_at": NOW,
        });
        put(&self.tasks, "task_runs", &[usual, columns]);
    }

    pub fn origin(&self, task: &str, json: &str) {
        put(
            &self.tasks,
            "task_delivery_state",
            &[json!({ "task_id": task, "requester_origin_json": json })],
        );
    }

    /// Writes a running managed flow, or replaces it, with `columns` set otherwise.
    pub fn flow(&self, id: &str, columns: Value) {
        let usual = json!({
            "flow_id": id, "sync_mode": "managed", "owner_key": "agent:main:main", "revision": 0, "status": "running",
            "notify_policy": "done_only", "goal": "Harvest", "created_at": NOW, "updated_at": NOW,
        });
        put(&self.flows, "flow_runs", &[usual, columns]);
    }

    pub fn file(&self, name: &str, content: impl ToString) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.to_string()).unwrap();
    }
}

fn put(connection: &Connection, table: &str, layers: &[Value]) {
    let row: BTreeMap<_, _> = layers
        .iter()
        .flat_map(|layer| layer.as_object().unwrap())
        .collect();
    let columns: Vec<_> = row.keys().map(|column| column.as_str()).collect();
    let values: Vec<_> = columns
        .iter()
        .map(|column| format!("?1 ->> '{column}'"))
        .collect();
    let sql = format!(
        "REPLACE INTO {table} ({}) VALUES ({})",
        columns.join(", "),
        values.join(", ")
    );
    connection.execute(&sql, [json!(row).to_string()]).unwrap();
}

/// Every file under `dir`, with its bytes.
pub fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    dir.read_dir()
        .unwrap()
        .flat_map(|entry| of(entry.unwrap().path()))
        .collect()
}
