-- The files of a task, as JSON, and how many bytes of them are on disk.
ALTER TABLE task_runs ADD COLUMN files TEXT;
ALTER TABLE task_runs ADD COLUMN file_bytes INTEGER;
CREATE INDEX tasks_with_files ON task_runs (created_at, file_bytes) WHERE file_bytes > 0;

-- The name of the file that a row sends.
ALTER TABLE deliveries ADD COLUMN file TEXT;

-- A conversation has three lanes, so that no text waits for a file: 0 for notices, 1 for cards and 2 for files.
ALTER TABLE lanes RENAME COLUMN is_for_cards TO track;
ALTER TABLE deliveries ADD COLUMN track AS (CASE kind WHEN 'card' THEN 1 WHEN 'file' THEN 2 WHEN 'log' THEN 2 ELSE 0 END);

DROP TRIGGER join_lane;
CREATE TRIGGER join_lane AFTER UPDATE OF state, target, account_id, due_at ON deliveries WHEN new.state = 'pending' BEGIN
    INSERT INTO lanes VALUES (new.lane_account, ifnull(new.target, ''), new.track, CAST(new.updated_at AS INTEGER))
    ON CONFLICT DO UPDATE SET due_at = min(ifnull(due_at, excluded.due_at), excluded.due_at);
END;

DROP INDEX deliveries_by_lane;
CREATE INDEX deliveries_by_lane ON deliveries (target, account_id, track) WHERE state = 'pending' AND kind <> 'card';
