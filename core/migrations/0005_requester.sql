ALTER TABLE task_runs ADD COLUMN requester_user_id TEXT;
ALTER TABLE task_runs ADD COLUMN mention TEXT;
ALTER TABLE task_runs ADD COLUMN metadata TEXT;
CREATE INDEX tasks_by_user ON task_runs (requester_user_id, created_at) WHERE requester_user_id IS NOT NULL;
