-- `Task::needs_attention`, of work. An alert of taskbell's own is recorded as a failure, and is none.
ALTER TABLE task_runs ADD COLUMN went_wrong AS (alert IS NULL
    AND (status = 'failed' OR status = 'timed_out' OR status = 'lost' OR terminal_outcome IS 'blocked'));
CREATE INDEX tasks_gone_wrong ON task_runs (created_at) WHERE went_wrong;
CREATE INDEX alerts_by_age ON task_runs (created_at) WHERE alert NOT NULL;

-- The failures that nobody has in hand, with the name that makes one a repeat of another. A job's are listed as the job.
CREATE INDEX failures_unseen ON task_runs (ended_at, substr(ifnull(label, task), 1, 200))
WHERE went_wrong AND seen IS NULL AND NOT dismissed AND (source_id IS NULL OR source_id IS run_id);

-- Work that reaches into a span of time began at most its own length before that. So long work is filed by the number
-- of digits in its length, each of which has only so far back to look.
CREATE INDEX long_tasks ON task_runs (length(ended_at - created_at), created_at, ended_at) WHERE ended_at - created_at >= 100000;

-- A run is remembered after its task has been pruned, and a link to it still leads somewhere.
CREATE INDEX job_history_by_task ON job_history (task_id);

-- Words are now indexed without their accents and quotes, and with their flow's name. The daemon indexes them afresh.
DROP TABLE task_words;
CREATE VIRTUAL TABLE task_words USING fts5 (words, tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0);
UPDATE search_position SET seq = 0;
