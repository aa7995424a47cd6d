-- Times are epoch milliseconds. Enum columns have no CHECK: a value from elsewhere must not make the file
-- unwritable, so readers skip such a row and the audit names it.

CREATE TABLE task_runs (
    seq INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL UNIQUE,
    runtime TEXT NOT NULL,
    task_kind TEXT,
    source_id TEXT,
    requester_session_key TEXT,
    owner_key TEXT,
    scope_kind TEXT NOT NULL,
    child_session_key TEXT,
    parent_flow_id TEXT,
    parent_task_id TEXT,
    agent_id TEXT,
    requester_agent_id TEXT,
    run_id TEXT,
    status TEXT NOT NULL,
    delivery_status TEXT NOT NULL,
    notify_policy TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at INTEGER,
    last_event_at INTEGER,
    cleanup_after INTEGER,
    terminal_outcome TEXT,
    exit_code INTEGER,
    host TEXT,
    via TEXT,
    requester_origin TEXT,
    route TEXT,
    conversation TEXT,
    timeout_ms INTEGER,
    backing TEXT,
    gone_since TEXT,
    stall_warned INTEGER NOT NULL DEFAULT 0,
    dismissed INTEGER NOT NULL DEFAULT 0,
    imported INTEGER NOT NULL DEFAULT 0,
    -- Long text comes last, so that reading the columns above touches no overflow page.
    program TEXT,
    label TEXT,
    task TEXT NOT NULL,
    error TEXT,
    progress_summary TEXT,
    terminal_summary TEXT,
    log_tail TEXT,
    late_result TEXT,

    -- OR chains, because SQLite builds a table for every IN list on every write.
    active AS (status = 'queued' OR status = 'running'),
    undelivered AS (NOT imported AND (delivery_status = 'pending' OR delivery_status = 'session_queued'
        OR delivery_status = 'failed' OR delivery_status = 'parent_missing')),
    -- The audit reads these rows and no others.
    troubled AS (undelivered OR cleanup_after IS NULL OR ifnull(started_at < created_at OR ended_at < started_at, 0)
        OR NOT (status = 'succeeded' OR status = 'failed' OR status = 'timed_out' OR status = 'cancelled'
            OR status = 'lost' AND dismissed)
        OR NOT (delivery_status = 'not_applicable' OR delivery_status = 'delivered' OR delivery_status = 'dismissed'
            OR delivery_status = 'pending' OR delivery_status = 'session_queued' OR delivery_status = 'parent_missing')
        OR NOT (runtime = 'cli' OR runtime = 'cron' OR runtime = 'subagent' OR runtime = 'acp')
        OR NOT (notify_policy = 'silent' OR notify_policy = 'done_only' OR notify_policy = 'state_changes'
            OR notify_policy = 'failures_only')),
    -- A board reads from the top of this order down to the start of its window.
    board_rank AS (CASE WHEN active THEN 9000000000000000001 WHEN undelivered THEN 9000000000000000000 ELSE ended_at END),
    -- A Slack channel's board includes its threads, so those are indexed under the channel.
    owner_room AS (CASE WHEN instr(owner_key, ':slack:') AND instr(owner_key, ':thread:')
        THEN substr(owner_key, 1, instr(owner_key, ':thread:') - 1) ELSE owner_key END),
    route_room AS (CASE WHEN instr(conversation, ':thread:')
        THEN substr(conversation, 1, instr(conversation, ':thread:') - 1) ELSE conversation END)
);

CREATE INDEX tasks_by_age ON task_runs (created_at);
CREATE INDEX tasks_by_status ON task_runs (status, created_at);
CREATE INDEX tasks_by_runtime ON task_runs (runtime, created_at);
CREATE INDEX tasks_by_job ON task_runs (source_id, created_at) WHERE source_id IS NOT NULL;
CREATE INDEX tasks_by_run ON task_runs (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX tasks_by_owner ON task_runs (owner_key, created_at) WHERE owner_key IS NOT NULL;
CREATE INDEX tasks_by_requester ON task_runs (requester_session_key, created_at) WHERE requester_session_key <> owner_key;
CREATE INDEX tasks_by_child ON task_runs (child_session_key, created_at) WHERE child_session_key IS NOT NULL;
CREATE INDEX tasks_by_parent ON task_runs (parent_task_id) WHERE parent_task_id IS NOT NULL;
CREATE INDEX tasks_by_flow ON task_runs (parent_flow_id) WHERE parent_flow_id IS NOT NULL;
CREATE INDEX tasks_blocked ON task_runs (created_at) WHERE terminal_outcome = 'blocked';
CREATE INDEX tasks_troubled ON task_runs (created_at) WHERE troubled;
CREATE INDEX tasks_prunable ON task_runs (cleanup_after) WHERE NOT active AND NOT undelivered;
CREATE INDEX board_by_owner ON task_runs (owner_room, board_rank) WHERE owner_room IS NOT NULL;
CREATE INDEX board_by_route ON task_runs (route_room, board_rank) WHERE route_room IS NOT NULL;
CREATE INDEX board_by_child ON task_runs (child_session_key, board_rank) WHERE child_session_key IS NOT NULL;

CREATE TABLE task_counts (
    agent_id TEXT NOT NULL,
    runtime TEXT NOT NULL,
    status TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (agent_id, runtime, status)
) WITHOUT ROWID;

CREATE TRIGGER count_new_task AFTER INSERT ON task_runs BEGIN
    INSERT INTO task_counts VALUES (ifnull(new.agent_id, 'main'), new.runtime, new.status, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

CREATE TRIGGER count_changed_task AFTER UPDATE OF agent_id, runtime, status ON task_runs BEGIN
    UPDATE task_counts SET tasks = tasks - 1
    WHERE agent_id = ifnull(old.agent_id, 'main') AND runtime = old.runtime AND status = old.status;
    INSERT INTO task_counts VALUES (ifnull(new.agent_id, 'main'), new.runtime, new.status, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

CREATE TRIGGER count_pruned_task AFTER DELETE ON task_runs BEGIN
    UPDATE task_counts SET tasks = tasks - 1
    WHERE agent_id = ifnull(old.agent_id, 'main') AND runtime = old.runtime AND status = old.status;
END;

-- The outbox. The rows of one digest share a nonce and a message.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL REFERENCES task_runs (task_id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    target TEXT,
    account_id TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    due_at INTEGER,
    failing_since INTEGER,
    uncertain_since INTEGER,
    escalated INTEGER NOT NULL DEFAULT 0,
    brief INTEGER NOT NULL DEFAULT 0,
    outdated INTEGER NOT NULL DEFAULT 0,
    hold TEXT,
    nonce TEXT,
    message_id TEXT,
    last_error TEXT,
    message TEXT
);

CREATE INDEX deliveries_by_task ON deliveries (task_id);
CREATE INDEX deliveries_by_state ON deliveries (state, due_at);
CREATE INDEX deliveries_by_lane ON deliveries (target, account_id) WHERE state = 'pending' AND kind <> 'card';
CREATE INDEX cards_due ON deliveries (due_at) WHERE state = 'pending' AND kind = 'card';

-- A row with an empty chat paces the whole account.
CREATE TABLE pacing (
    account TEXT NOT NULL,
    chat TEXT NOT NULL,
    drained_at INTEGER NOT NULL,
    paused_until INTEGER NOT NULL,
    refused_until INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (account, chat)
) WITHOUT ROWID;

-- Jobs under `failures_only` whose last run failed.
CREATE TABLE failing_jobs (
    job TEXT NOT NULL,
    host TEXT NOT NULL,
    audience TEXT NOT NULL,
    since INTEGER NOT NULL,
    reported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job, host, audience)
) WITHOUT ROWID;

CREATE TABLE inbox_events (
    seq INTEGER PRIMARY KEY,
    event_id TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL REFERENCES task_runs (task_id) ON DELETE CASCADE,
    delivery_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    session_key TEXT NOT NULL,
    hidden_until INTEGER NOT NULL,
    wake_at INTEGER NOT NULL,
    waking INTEGER NOT NULL DEFAULT 0,
    acknowledged_at INTEGER,
    text TEXT NOT NULL
);

CREATE INDEX inbox_by_task ON inbox_events (task_id);
CREATE INDEX inbox_open ON inbox_events (agent_id) WHERE acknowledged_at IS NULL;

CREATE TABLE sessions (
    session_key TEXT PRIMARY KEY,
    route TEXT,
    closed INTEGER NOT NULL DEFAULT 0,
    updated_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE INDEX sessions_prunable ON sessions (updated_at) WHERE closed OR route IS NULL;

-- What to close when the work in a session ends.
CREATE TABLE session_resources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_key TEXT NOT NULL,
    handle TEXT NOT NULL,
    released INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session_key, handle)
);

CREATE TABLE chat_aliases (alias TEXT PRIMARY KEY, chat TEXT NOT NULL) WITHOUT ROWID;

-- Chat commands that have acted, so that a redelivered event acts once.
CREATE TABLE chat_events (event TEXT PRIMARY KEY, seen_at INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE account_health (
    platform TEXT NOT NULL,
    account_id TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    since INTEGER NOT NULL,
    PRIMARY KEY (platform, account_id)
) WITHOUT ROWID;

-- A flow with a mirrored task takes its state from that task when read, and goes when the task goes.
CREATE TABLE flow_runs (
    seq INTEGER PRIMARY KEY,
    flow_id TEXT NOT NULL UNIQUE,
    sync_mode TEXT NOT NULL,
    mirrored_task_id TEXT REFERENCES task_runs (task_id) ON DELETE CASCADE,
    owner_key TEXT,
    requester_origin TEXT,
    via TEXT,
    controller_id TEXT,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    notify_policy TEXT NOT NULL,
    blocked_task_id TEXT,
    cancel_requested_at INTEGER,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    ended_at INTEGER,
    goal TEXT NOT NULL,
    current_step TEXT,
    blocked_summary TEXT,
    state_json TEXT,
    wait_json TEXT,

    troubled AS (mirrored_task_id IS NULL AND (
        ended_at IS NULL OR updated_at < created_at OR ended_at < updated_at OR blocked_task_id IS NOT NULL
        OR NOT (status = 'succeeded' OR status = 'failed' OR status = 'cancelled' OR status = 'lost')
        OR NOT json_valid(ifnull(state_json, '0')) OR NOT json_valid(ifnull(wait_json, '0'))))
);

CREATE INDEX flows_by_owner ON flow_runs (owner_key, created_at);
CREATE INDEX flows_by_mirrored_task ON flow_runs (mirrored_task_id) WHERE mirrored_task_id IS NOT NULL;
CREATE INDEX flows_by_end ON flow_runs (ended_at) WHERE mirrored_task_id IS NULL;
CREATE INDEX flows_troubled ON flow_runs (created_at) WHERE troubled;

-- What an import has met, kept after the record is pruned so that a later import does not bring it back.
CREATE TABLE imports (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
