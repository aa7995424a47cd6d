-- How to wake the agent that started the task, as JSON.
ALTER TABLE task_runs ADD COLUMN wake TEXT;
