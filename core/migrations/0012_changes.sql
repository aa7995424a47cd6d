-- The stream of changes. Triggers feed it, so no process can change a task and leave it out. A task has at most one
-- row of each kind, its latest. `task` is its `seq` in task_runs.
CREATE TABLE changes (seq INTEGER PRIMARY KEY, task INTEGER NOT NULL, kind TEXT NOT NULL, UNIQUE (task, kind));

INSERT INTO changes (task, kind) SELECT seq, iif(active, 'created', 'ended') FROM task_runs ORDER BY seq;

CREATE TRIGGER stream_new_task AFTER INSERT ON task_runs WHEN new.active BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, 'created');
END;

CREATE TRIGGER stream_ended_task AFTER INSERT ON task_runs WHEN NOT new.active BEGIN
    REPLACE INTO changes (task, kind) SELECT new.seq, 'created' UNION ALL SELECT new.seq, 'ended';
END;

CREATE TRIGGER stream_state AFTER UPDATE OF status, delivery_status, notify_policy, dismissed, late_result ON task_runs
WHEN new.status <> old.status OR new.delivery_status <> old.delivery_status OR new.notify_policy <> old.notify_policy
    OR new.dismissed <> old.dismissed OR new.late_result IS NOT old.late_result
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.status <> old.status THEN iif(new.status = 'running', 'started', 'ended')
        WHEN new.late_result IS NOT old.late_result THEN 'ended'
        WHEN new.delivery_status <> old.delivery_status THEN 'delivery'
        ELSE 'updated' END);
END;

CREATE TRIGGER stream_details AFTER UPDATE OF progress_summary, waiting_on, files, route ON task_runs
WHEN new.progress_summary IS NOT old.progress_summary OR new.waiting_on IS NOT old.waiting_on
    OR new.files IS NOT old.files OR new.route IS NOT old.route
BEGIN
    REPLACE INTO changes (task, kind) VALUES (new.seq, CASE
        WHEN new.progress_summary IS NOT old.progress_summary THEN 'progress'
        WHEN new.waiting_on IS NOT old.waiting_on THEN 'question'
        ELSE 'updated' END);
END;

-- One row, of task 0, stands in for the latest change that has been pruned. It shows a reader that it has missed
-- something, and keeps numbers from being given out twice.
CREATE TRIGGER prune_changes AFTER DELETE ON task_runs BEGIN
    REPLACE INTO changes SELECT seq, 0, 'gap' FROM changes WHERE task IN (0, old.seq) ORDER BY seq DESC LIMIT 1;
    DELETE FROM changes WHERE task = old.seq;
END;
