-- A parent also counts the children that ended with an unknown outcome. That count is null while there are none.
DROP TRIGGER count_new_child;
DROP TRIGGER count_changed_child;

CREATE TRIGGER count_new_child AFTER INSERT ON task_runs WHEN new.parent_task_id <> new.task_id BEGIN
    UPDATE task_runs SET children = json_object(
        'total', ifnull(children ->> 'total', 0) + 1,
        'active', ifnull(children ->> 'active', 0) + new.active,
        'succeeded', ifnull(children ->> 'succeeded', 0) + (new.status = 'succeeded'),
        'failed', ifnull(children ->> 'failed', 0) + (new.status = 'failed' OR new.status = 'timed_out' OR new.status = 'lost'),
        'ended', children ->> 'ended')
    WHERE task_id = new.parent_task_id;
END;

-- No task is created as 'ended', and none leaves that status.
CREATE TRIGGER count_changed_child AFTER UPDATE OF status ON task_runs
WHEN new.parent_task_id IS NOT NULL AND new.status <> old.status BEGIN
    UPDATE task_runs SET children = json_object(
        'total', children ->> 'total',
        'active', (children ->> 'active') + new.active - old.active,
        'succeeded', (children ->> 'succeeded') + (new.status = 'succeeded') - (old.status = 'succeeded'),
        'failed', (children ->> 'failed') + (new.status = 'failed' OR new.status = 'timed_out' OR new.status = 'lost')
            - (old.status = 'failed' OR old.status = 'timed_out' OR old.status = 'lost'),
        'ended', nullif(ifnull(children ->> 'ended', 0) + (new.status = 'ended'), 0))
    WHERE task_id = new.parent_task_id AND children IS NOT NULL;
END;

-- A task that has ended has a time for that. An imported one may have come without.
UPDATE task_runs SET ended_at = coalesce(last_event_at, created_at) WHERE NOT active AND ended_at IS NULL;
