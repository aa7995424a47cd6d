-- A mirrored flow names its one task, so that task can stay out of this index. Flow ids are random, and each end would
-- change a page of its own there. Older and imported tasks stay in it.
ALTER TABLE task_runs ADD COLUMN has_own_flow INTEGER NOT NULL DEFAULT 0;
DROP INDEX tasks_by_flow;
CREATE INDEX tasks_by_flow ON task_runs (parent_flow_id, active) WHERE parent_flow_id NOT NULL AND NOT has_own_flow;
