use std::time::Duration;

use taskbell_core::clock::{Clock, SystemClock};

use crate::support::Home;

/// The session of one of the hundred chats that history is spread over.
pub const SESSION: &str = "agent:main:telegram:direct:1";

/// Adds delivered tasks that ended evenly over the five days before `until` ago. Each is as the ledger would write it.
pub fn add(home: &Home, rows: u32, until: Duration) {
    home.ok(&["tasks", "maintenance", "--apply"]);
    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    ledger
        .execute_batch("PRAGMA cache_size = -1000000")
        .unwrap();
    let sql = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ?1),
        tasks AS (SELECT n, ?2 - (?1 - n) * 432000000 / ?1 AS at, 'telegram:' || (n % 100 + 1) AS chat,
            'agent:main:telegram:direct:' || (n % 100 + 1) AS session FROM numbers)
        INSERT INTO task_runs (task_id, runtime, requester_session_key, owner_key, scope_kind, agent_id, requester_agent_id,
            status, delivery_status, notify_policy, created_at, started_at, ended_at, last_event_at, cleanup_after,
            exit_code, host, via, requester_origin, route, conversation, program, label, task, terminal_summary)
        SELECT lower(hex(randomblob(18))), 'cli', session, session, 'session', 'main', 'main',
            iif(n % 10, 'succeeded', 'failed'), 'delivered', 'done_only', at - 9000, at - 9000, at, at, at + 604800000,
            iif(n % 10, 0, 1), 'builder', 'direct', json_object('channel', 'telegram', 'to', chat),
            json_object('channel', 'telegram', 'to', chat, 'accountId', 'default'), chat, 'make', 'Build ' || n,
            'make -j2 all', 'Finished 214 targets with no warning' FROM tasks";
    ledger
        .execute(sql, (rows, SystemClock.now() - until))
        .unwrap();
}
