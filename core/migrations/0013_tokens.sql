-- Scoped tokens, sign-in links and signed-in browsers, each known only by the SHA-256 of its secret.
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    form TEXT NOT NULL,
    scope TEXT NOT NULL,
    targets TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
) WITHOUT ROWID;

-- The name of the worker's or agent's token that made it.
ALTER TABLE task_runs ADD COLUMN made_by TEXT;
ALTER TABLE flow_runs ADD COLUMN made_by TEXT;
ALTER TABLE jobs ADD COLUMN made_by TEXT;

CREATE INDEX tasks_by_maker ON task_runs (made_by, created_at) WHERE made_by IS NOT NULL;
