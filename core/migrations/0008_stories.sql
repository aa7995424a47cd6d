ALTER TABLE task_runs ADD COLUMN cancelled_by TEXT;

-- A streak that began before this format has no count.
ALTER TABLE failing_jobs ADD COLUMN failures INTEGER;
ALTER TABLE failing_jobs ADD COLUMN causes TEXT NOT NULL DEFAULT '';

-- How many runs failed before a recovery.
ALTER TABLE deliveries ADD COLUMN failures INTEGER;
