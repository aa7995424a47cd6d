//! Filling a ledger faster than its own writes could. Each row is as the ledger would write it.

use std::time::Duration;

use taskbell_core::base::{Clock, SystemClock};

use crate::support::Home;

/// The session of one of the hundred chats that history is spread over.
pub const SESSION: &str = "agent:main:telegram:direct:1";

const FIVE_DAYS: Duration = Duration::from_hours(5 * 24);

/// Adds delivered tasks that ended evenly over the five days before `until` ago.
pub fn add(home: &Home, rows: u32, until: Duration) {
    let insert = insert_tasks(
        "status, delivery_status, ended_at, cleanup_after, exit_code, terminal_summary",
        "iif(n % 10, 'succeeded', 'failed'), 'delivered', at, at + 604800000, iif(n % 10, 0, 1),
         'Finished 214 targets with no warning'",
    );
    fill(home, &insert, rows, FIVE_DAYS, until);
}

/// Adds running tasks that were last heard of in the minute before `until` ago.
pub fn add_running(home: &Home, rows: u32, until: Duration) {
    let insert = insert_tasks("status, delivery_status", "'running', 'pending'");
    fill(home, &insert, rows, Duration::from_mins(1), until);
}

/// Adds managed flows that ended over the last five days.
pub fn add_flows(home: &Home, rows: u32) {
    let insert = "INSERT INTO flow_runs (flow_id, sync_mode, owner_key, revision, status, notify_policy, created_at,
            updated_at, ended_at, goal)
        SELECT id, 'managed', session, 1, 'succeeded', 'done_only', at - 9000, at, at, 'Release ' || n FROM made_up";
    fill(home, insert, rows, FIVE_DAYS, Duration::ZERO);
}

fn insert_tasks(columns: &str, values: &str) -> String {
    format!(
        "INSERT INTO task_runs (task_id, runtime, requester_session_key, owner_key, scope_kind, agent_id,
            requester_agent_id, notify_policy, created_at, started_at, last_event_at, host, via, requester_origin, route,
            conversation, program, label, task, {columns})
        SELECT id, 'cli', session, session, 'session', 'main', 'main', 'done_only', at - 9000, at - 9000, at, 'builder',
            'direct', json_object('channel', 'telegram', 'to', chat),
            json_object('channel', 'telegram', 'to', chat, 'accountId', 'default'), chat, 'make', 'Build ' || n,
            'make -j2 all', {values} FROM made_up"
    )
}

/// `insert` selects from `made_up`, whose times are spread over the `span` that ended `until` ago.
fn fill(home: &Home, insert: &str, rows: u32, span: Duration, until: Duration) {
    home.ok(&["tasks", "maintenance", "--apply"]);
    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    ledger
        .execute_batch("PRAGMA cache_size = -1000000")
        .unwrap();
    let sql = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ?1),
        made_up AS (SELECT n, lower(hex(randomblob(18))) AS id, ?2 - (?1 - n) * ?3 / ?1 AS at,
            'telegram:' || (n % 100 + 1) AS chat, 'agent:main:telegram:direct:' || (n % 100 + 1) AS session FROM numbers)
        {insert}"
    );
    let span = i64::try_from(span.as_millis()).unwrap();
    ledger
        .execute(&sql, (rows, SystemClock.now() - until, span))
        .unwrap();
}
