-- The cron task whose notice includes this result.
ALTER TABLE deliveries ADD COLUMN told_by TEXT;
CREATE INDEX deliveries_by_teller ON deliveries (told_by) WHERE told_by IS NOT NULL;

-- A result waits for its cron ancestor no longer than the deadline, here the default one.
UPDATE deliveries SET due_at = created_at + 600000 WHERE state = 'covered';

-- A job's run of failures follows its chat to a new name.
UPDATE OR REPLACE failing_jobs SET audience = chat FROM chat_aliases WHERE alias = audience;
