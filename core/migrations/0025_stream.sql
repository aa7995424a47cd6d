-- If a trigger reads the old value of any column past the 32nd, SQLite loads the whole old row, and computes its generated
-- columns. So only `stream_details` does, and a start, a plain end or a delivery does not set that off.
DROP TRIGGER stream_state;
DROP TRIGGER stream_details;
DROP TRIGGER stream_seen;

CREATE TRIGGER stream_state AFTER UPDATE OF status, delivery_status, notify_policy ON task_runs
WHEN new.status <> old.status OR new.delivery_status <> old.delivery_status OR new.notify_policy <> old.notify_policy
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.status <> old.status THEN CASE new.status WHEN 'running' THEN 'started' WHEN 'queued' THEN 'updated' ELSE 'ended' END
        WHEN new.delivery_status <> old.delivery_status THEN 'delivery'
        ELSE 'updated' END);
END;

CREATE TRIGGER stream_details
AFTER UPDATE OF late_result, progress_summary, progress, waiting_on, files, route, seen, dismissed ON task_runs
WHEN new.late_result IS NOT old.late_result OR new.progress_summary IS NOT old.progress_summary
    OR new.progress IS NOT old.progress OR new.waiting_on IS NOT old.waiting_on OR new.files IS NOT old.files
    OR new.route IS NOT old.route OR new.seen IS NOT old.seen
    OR new.dismissed <> old.dismissed AND new.delivery_status = old.delivery_status
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.late_result IS NOT old.late_result THEN 'ended'
        WHEN new.progress_summary IS NOT old.progress_summary OR new.progress IS NOT old.progress THEN 'progress'
        WHEN new.waiting_on IS NOT old.waiting_on THEN 'question'
        ELSE 'updated' END);
END;
