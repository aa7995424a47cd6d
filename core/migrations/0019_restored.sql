-- It was unfinished or undelivered in a backup that has been restored, so the ledger may be behind on it.
ALTER TABLE task_runs ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
