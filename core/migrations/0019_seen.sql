-- Who has a failure in hand, and since when, as JSON.
ALTER TABLE task_runs ADD COLUMN seen TEXT;

CREATE TRIGGER stream_seen AFTER UPDATE OF seen ON task_runs WHEN new.seen IS NOT old.seen BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, 'updated');
END;
