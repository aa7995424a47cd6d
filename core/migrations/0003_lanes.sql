-- A lane is the queue of one conversation on one bot, or of its cards. The sender reads only the lanes that are due, so
-- chats that are waiting cost it nothing. Triggers make a lane due whenever one of its rows changes.
ALTER TABLE deliveries ADD COLUMN lane_account
    AS (ifnull(substr(target, 1, instr(target || ':', ':') - 1), '') || '.' || ifnull(account_id, ''));

CREATE TABLE lanes (
    -- Like `telegram.default`, or `telegram.` until an account is chosen.
    account TEXT NOT NULL,
    target TEXT NOT NULL,
    is_for_cards INTEGER NOT NULL,
    -- NULL while it waits for one of its rows to change.
    due_at INTEGER,
    UNIQUE (account, target, is_for_cards)
);
CREATE INDEX lanes_due ON lanes (account, is_for_cards, due_at);

INSERT OR IGNORE INTO lanes
SELECT lane_account, ifnull(target, ''), kind = 'card', 0 FROM deliveries WHERE state = 'pending' ORDER BY id;

CREATE TRIGGER join_lane AFTER UPDATE OF state, target, account_id, due_at ON deliveries WHEN new.state = 'pending' BEGIN
    INSERT INTO lanes VALUES (new.lane_account, ifnull(new.target, ''), new.kind = 'card', CAST(new.updated_at AS INTEGER))
    ON CONFLICT DO UPDATE SET due_at = min(ifnull(due_at, excluded.due_at), excluded.due_at);
END;

CREATE TRIGGER move_in_lane AFTER UPDATE OF state, target, account_id, due_at ON deliveries
WHEN old.state = 'pending' OR old.state = 'sending' BEGIN
    UPDATE lanes SET due_at = min(ifnull(due_at, CAST(new.updated_at AS INTEGER)), CAST(new.updated_at AS INTEGER))
    WHERE account = old.lane_account AND target = ifnull(old.target, '');
END;

CREATE TRIGGER leave_lane AFTER DELETE ON deliveries WHEN old.state = 'pending' OR old.state = 'sending' BEGIN
    UPDATE lanes SET due_at = 0 WHERE account = old.lane_account AND target = ifnull(old.target, '');
END;

DROP INDEX cards_due;
CREATE INDEX cards_by_lane ON deliveries (target, account_id, due_at) WHERE state = 'pending' AND kind = 'card';

-- An active task whose row is in order can only be stale, and the audit counts those without reading them.
ALTER TABLE task_runs ADD COLUMN last_activity AS (coalesce(last_event_at, started_at, created_at));
ALTER TABLE task_runs ADD COLUMN at_work AS (ifnull(active AND NOT imported AND ended_at IS NULL
    AND typeof(created_at) = 'integer' AND typeof(last_activity) = 'integer'
    AND ifnull(started_at, created_at) >= created_at AND last_activity >= created_at
    AND (delivery_status = 'pending' OR delivery_status = 'not_applicable')
    AND (runtime = 'cli' OR runtime = 'cron' OR runtime = 'subagent' OR runtime = 'acp')
    AND (notify_policy = 'silent' OR notify_policy = 'done_only'
        OR notify_policy = 'state_changes' OR notify_policy = 'failures_only')
    AND (scope_kind = 'session' OR scope_kind = 'system')
    AND (route IS NULL OR json_valid(route)) AND (backing IS NULL OR json_valid(backing))
    AND (requester_origin IS NULL OR json_valid(requester_origin)), 0));

DROP INDEX tasks_troubled;
CREATE INDEX tasks_troubled ON task_runs (created_at) WHERE troubled AND NOT at_work;
CREATE INDEX tasks_at_work ON task_runs (status, last_activity) WHERE at_work;
CREATE INDEX flow_tasks_at_work ON task_runs (status, last_activity, task_id) WHERE at_work AND parent_flow_id IS NOT NULL;

-- Whether a parent or a flow has an active task left is asked each time that one ends.
DROP INDEX tasks_by_parent;
CREATE INDEX tasks_by_parent ON task_runs (parent_task_id, active) WHERE parent_task_id IS NOT NULL;
DROP INDEX tasks_by_flow;
CREATE INDEX tasks_by_flow ON task_runs (parent_flow_id, active) WHERE parent_flow_id IS NOT NULL;

CREATE INDEX flows_by_age ON flow_runs (created_at);
