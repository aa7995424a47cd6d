ALTER TABLE task_runs ADD COLUMN cause TEXT;
ALTER TABLE task_runs ADD COLUMN tail_lines INTEGER;

-- A parent's counts, as JSON. Only triggers write them, and a child that is pruned stays counted.
ALTER TABLE task_runs ADD COLUMN children TEXT;

CREATE INDEX children_by_age ON task_runs (parent_task_id, created_at) WHERE parent_task_id IS NOT NULL;

UPDATE task_runs SET children = counts FROM (
    SELECT parent_task_id AS parent, json_object('total', count(*), 'active', sum(active), 'succeeded', sum(status = 'succeeded'),
        'failed', sum(status = 'failed' OR status = 'timed_out' OR status = 'lost')) AS counts
    FROM task_runs WHERE parent_task_id IS NOT NULL GROUP BY parent_task_id)
WHERE parent = task_id;

-- An import may bring a parent after its children.
CREATE TRIGGER count_earlier_children AFTER INSERT ON task_runs
WHEN EXISTS (SELECT 1 FROM task_runs WHERE parent_task_id = new.task_id) BEGIN
    UPDATE task_runs SET children = (
        SELECT json_object('total', count(*), 'active', sum(active), 'succeeded', sum(status = 'succeeded'),
            'failed', sum(status = 'failed' OR status = 'timed_out' OR status = 'lost'))
        FROM task_runs WHERE parent_task_id = new.task_id)
    WHERE seq = new.seq;
END;

CREATE TRIGGER count_new_child AFTER INSERT ON task_runs WHEN new.parent_task_id <> new.task_id BEGIN
    UPDATE task_runs SET children = json_object(
        'total', ifnull(children ->> 'total', 0) + 1,
        'active', ifnull(children ->> 'active', 0) + new.active,
        'succeeded', ifnull(children ->> 'succeeded', 0) + (new.status = 'succeeded'),
        'failed', ifnull(children ->> 'failed', 0) + (new.status = 'failed' OR new.status = 'timed_out' OR new.status = 'lost'))
    WHERE task_id = new.parent_task_id;
END;

CREATE TRIGGER count_changed_child AFTER UPDATE OF status ON task_runs
WHEN new.parent_task_id IS NOT NULL AND new.status <> old.status BEGIN
    UPDATE task_runs SET children = json_object(
        'total', children ->> 'total',
        'active', (children ->> 'active') + new.active - old.active,
        'succeeded', (children ->> 'succeeded') + (new.status = 'succeeded') - (old.status = 'succeeded'),
        'failed', (children ->> 'failed') + (new.status = 'failed' OR new.status = 'timed_out' OR new.status = 'lost')
            - (old.status = 'failed' OR old.status = 'timed_out' OR old.status = 'lost'))
    WHERE task_id = new.parent_task_id AND children IS NOT NULL;
END;
