-- The worker's token that may work a task besides its maker.
ALTER TABLE task_runs ADD COLUMN worker TEXT;
CREATE INDEX tasks_by_worker ON task_runs (worker) WHERE worker NOT NULL;

-- How often it has been started. Older tasks have NULL.
ALTER TABLE task_runs ADD COLUMN attempt INTEGER;

-- Its progress in numbers, and the host's own buttons for its result, as JSON.
ALTER TABLE task_runs ADD COLUMN progress TEXT;
ALTER TABLE task_runs ADD COLUMN buttons TEXT;

-- A task can now go back to the queue, and its numbers can change while its words do not.
DROP TRIGGER stream_state;
CREATE TRIGGER stream_state AFTER UPDATE OF status, delivery_status, notify_policy, dismissed, late_result ON task_runs
WHEN new.status <> old.status OR new.delivery_status <> old.delivery_status OR new.notify_policy <> old.notify_policy
    OR new.dismissed <> old.dismissed OR new.late_result IS NOT old.late_result
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.status <> old.status THEN CASE new.status WHEN 'running' THEN 'started' WHEN 'queued' THEN 'updated' ELSE 'ended' END
        WHEN new.late_result IS NOT old.late_result THEN 'ended'
        WHEN new.delivery_status <> old.delivery_status THEN 'delivery'
        ELSE 'updated' END);
END;

DROP TRIGGER stream_details;
CREATE TRIGGER stream_details AFTER UPDATE OF progress_summary, progress, waiting_on, files, route ON task_runs
WHEN new.progress_summary IS NOT old.progress_summary OR new.progress IS NOT old.progress
    OR new.waiting_on IS NOT old.waiting_on OR new.files IS NOT old.files OR new.route IS NOT old.route
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.progress_summary IS NOT old.progress_summary OR new.progress IS NOT old.progress THEN 'progress'
        WHEN new.waiting_on IS NOT old.waiting_on THEN 'question'
        ELSE 'updated' END);
END;
