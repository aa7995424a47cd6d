-- A job outlives its runs' tasks. Its history starts with this format.
CREATE TABLE jobs (
    name TEXT NOT NULL UNIQUE,
    -- What is expected of it, as JSON: by the config, and by its runs, the command line or the API.
    configured TEXT,
    declared TEXT,
    made_by_ping INTEGER NOT NULL,
    last_route TEXT,
    next_due INTEGER,
    grace_from INTEGER,
    graces INTEGER NOT NULL,
    late INTEGER NOT NULL,
    told_at INTEGER,
    paused_until INTEGER,
    runs INTEGER NOT NULL,
    last_run_at INTEGER,
    last_success_at INTEGER,
    failures INTEGER NOT NULL,
    successes INTEGER NOT NULL,
    typical_ms INTEGER,
    slow_ms INTEGER,
    watched_run TEXT,
    flap TEXT,
    -- These follow from the rest, and are here to be searched. An empty room stands for `default_to`.
    room TEXT NOT NULL,
    uuid TEXT,
    wake_at INTEGER,
    undeclared AS (configured IS NULL AND declared IS NULL AND paused_until IS NULL)
);

CREATE INDEX jobs_by_room ON jobs (room);
CREATE INDEX jobs_by_uuid ON jobs (uuid) WHERE uuid IS NOT NULL;
CREATE INDEX jobs_by_wake ON jobs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX jobs_configured ON jobs (name) WHERE configured IS NOT NULL;
CREATE INDEX jobs_made_by_ping ON jobs (name) WHERE made_by_ping;
CREATE INDEX jobs_late ON jobs (room) WHERE late;
CREATE INDEX jobs_failing ON jobs (name) WHERE failures > 0 AND NOT late AND paused_until IS NULL;
CREATE INDEX jobs_paused ON jobs (name) WHERE paused_until IS NOT NULL;
CREATE INDEX jobs_prunable ON jobs (last_run_at) WHERE undeclared;

-- A job's last runs. `ping` is set for one that a ping started, to that ping's `rid`.
CREATE TABLE job_history (
    job TEXT NOT NULL REFERENCES jobs (name) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    task_id TEXT NOT NULL,
    status TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER,
    ping TEXT,
    PRIMARY KEY (job, number)
) WITHOUT ROWID;

-- How long its job's runs usually took when it began.
ALTER TABLE task_runs ADD COLUMN typical_ms INTEGER;
