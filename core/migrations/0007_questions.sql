CREATE TABLE questions (
    seq INTEGER PRIMARY KEY,
    question_id TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL REFERENCES task_runs (task_id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    closed_at INTEGER,
    asker TEXT NOT NULL,
    ends_task INTEGER NOT NULL,
    permission INTEGER NOT NULL,
    free_text INTEGER NOT NULL,
    withheld TEXT,
    option_index INTEGER,
    answered_by TEXT,
    answered_by_name TEXT,
    reason TEXT,
    error TEXT,
    pages_sent INTEGER NOT NULL,
    options TEXT NOT NULL,
    denials TEXT NOT NULL,
    answer TEXT,
    text TEXT NOT NULL,
    detail TEXT,
    pages TEXT NOT NULL
);

CREATE INDEX questions_by_task ON questions (task_id);
CREATE INDEX questions_open ON questions (task_id) WHERE status = 'open';

ALTER TABLE deliveries ADD COLUMN question_id TEXT;

-- Finds the notice that someone has replied to.
CREATE INDEX deliveries_by_message ON deliveries (message_id) WHERE message_id IS NOT NULL;

-- A copy of the task's oldest open question, so that no read of a task needs a join. While it has one, it is not stale.
ALTER TABLE task_runs ADD COLUMN waiting_on TEXT;

DROP INDEX tasks_at_work;
CREATE INDEX tasks_at_work ON task_runs (status, last_activity) WHERE at_work AND waiting_on IS NULL;
DROP INDEX flow_tasks_at_work;
CREATE INDEX flow_tasks_at_work ON task_runs (status, last_activity, task_id)
WHERE at_work AND waiting_on IS NULL AND parent_flow_id IS NOT NULL;
