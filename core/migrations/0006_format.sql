-- How `terminal_summary` is written. NULL is plain text.
ALTER TABLE task_runs ADD COLUMN format TEXT;
