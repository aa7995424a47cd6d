-- It was unfinished or undelivered in a backup that has been restored, so the ledger may be behind on it.
ALTER TABLE task_runs ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;

-- How many runs a job had had in such a backup. Until it has another, the ledger may be behind on that too.
ALTER TABLE jobs ADD COLUMN restored_runs INTEGER;
