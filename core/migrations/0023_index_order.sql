-- Each write tries these conditions in order. `at_work` is costly, so it comes last.
DROP INDEX flow_tasks_at_work;
CREATE INDEX flow_tasks_at_work ON task_runs (status, last_activity, task_id)
WHERE parent_flow_id IS NOT NULL AND waiting_on IS NULL AND at_work;
