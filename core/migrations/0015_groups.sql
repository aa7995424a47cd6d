-- Which parts of each text are taskbell's own sentences, with their keys and arguments, as JSON. NULL is plain text.
ALTER TABLE task_runs ADD COLUMN label_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN error_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN cause_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN progress_summary_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN terminal_summary_phrases TEXT;
ALTER TABLE task_runs ADD COLUMN log_tail_phrases TEXT;
ALTER TABLE questions ADD COLUMN text_phrases TEXT;

-- A row's track is now chosen by the code, and a conversation has a lane for each.
DROP TRIGGER join_lane;
DROP INDEX deliveries_by_lane;
DROP INDEX cards_by_lane;
ALTER TABLE deliveries DROP COLUMN track;
ALTER TABLE deliveries ADD COLUMN track TEXT NOT NULL DEFAULT 'notices';
UPDATE deliveries SET track = iif(kind = 'card', iif(message_id IS NULL, 'first_cards', 'edits'), 'files')
WHERE kind IN ('card', 'file', 'log');

CREATE INDEX deliveries_by_lane ON deliveries (target, account_id, track) WHERE state = 'pending' AND kind <> 'card';
CREATE INDEX cards_by_lane ON deliveries (target, account_id, track, due_at) WHERE state = 'pending' AND kind = 'card';

DROP TABLE lanes;
CREATE TABLE lanes (
    -- Like `telegram.default`, or `telegram.` until an account is chosen.
    account TEXT NOT NULL,
    target TEXT NOT NULL,
    track TEXT NOT NULL,
    -- NULL while it waits for one of its rows to change.
    due_at INTEGER,
    -- When it was last served, or else made. The topics of one chat take turns in this order.
    served_at INTEGER NOT NULL
);
CREATE UNIQUE INDEX lanes_by_target ON lanes (account, target, track);
CREATE INDEX lanes_due ON lanes (account, track, due_at);

INSERT OR IGNORE INTO lanes
SELECT lane_account, ifnull(target, ''), track, 0, 0 FROM deliveries WHERE state = 'pending' ORDER BY id;

CREATE TRIGGER join_lane AFTER UPDATE OF state, target, account_id, due_at ON deliveries WHEN new.state = 'pending' BEGIN
    INSERT INTO lanes VALUES (new.lane_account, ifnull(new.target, ''), new.track, CAST(new.updated_at AS INTEGER),
        CAST(new.updated_at AS INTEGER))
    ON CONFLICT DO UPDATE SET due_at = min(ifnull(due_at, excluded.due_at), excluded.due_at);
END;

-- How often a sender has crashed while it worked on this notice.
ALTER TABLE deliveries ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;

-- NULL leaves it to the runtime.
ALTER TABLE task_runs ADD COLUMN gather INTEGER;

-- What siblings share. Their results' notices and events have a copy, so that each can be counted along an index.
ALTER TABLE task_runs ADD COLUMN sibling_key TEXT;
ALTER TABLE deliveries ADD COLUMN sibling_key TEXT;
ALTER TABLE inbox_events ADD COLUMN sibling_key TEXT;

-- What the agent was told when it was first given the event, and what it answered: its reply, or '' for silence.
ALTER TABLE inbox_events ADD COLUMN remaining INTEGER;
ALTER TABLE inbox_events ADD COLUMN answer TEXT;

UPDATE task_runs SET sibling_key = concat_ws(' ', ifnull(parent_task_id, ''),
    coalesce(requester_origin ->> 'replyToId', requester_user_id, ''), owner_key, ifnull(conversation, ''),
    ifnull(route ->> 'accountId', ''))
WHERE undelivered AND owner_key NOT NULL AND via IS NOT 'direct'
    AND json_valid(ifnull(requester_origin, '0')) AND json_valid(ifnull(route, '0'))
    AND (parent_task_id NOT NULL OR iif(json_valid(requester_origin), requester_origin ->> 'replyToId', NULL) NOT NULL);
UPDATE deliveries SET sibling_key = (SELECT sibling_key FROM task_runs WHERE task_id = deliveries.task_id)
WHERE state IN ('new', 'draining', 'session') AND kind <> 'stall';
UPDATE inbox_events SET sibling_key = (SELECT sibling_key FROM task_runs WHERE task_id = inbox_events.task_id)
WHERE acknowledged_at IS NULL AND kind = 'result';

CREATE INDEX siblings_at_work ON task_runs (sibling_key) WHERE sibling_key NOT NULL AND active AND delivery_status = 'pending';
CREATE INDEX siblings_by_state ON deliveries (sibling_key, state) WHERE sibling_key NOT NULL;
CREATE INDEX siblings_unheard ON inbox_events (sibling_key)
WHERE sibling_key NOT NULL AND remaining IS NULL AND acknowledged_at IS NULL;
CREATE INDEX inbox_answers ON inbox_events (agent_id, acknowledged_at, delivery_id) WHERE answer NOT NULL;

DROP INDEX deliveries_by_teller;
CREATE INDEX deliveries_by_teller ON deliveries (told_by, state) WHERE told_by IS NOT NULL;

-- When each agent last looked into its inbox, so that a restart does not make it a stranger.
CREATE TABLE inbox_readers (agent_id TEXT PRIMARY KEY, read_at INTEGER NOT NULL) WITHOUT ROWID;

-- The tasks that a cancel has yet to reach. A large tree takes many commits, so that other writes can come between.
CREATE TABLE to_cancel (
    -- Tells one cancel from another.
    run INTEGER NOT NULL,
    -- Parents come before their children. A task's second row, past the deepest, is for when all below it have ended.
    step INTEGER NOT NULL,
    task INTEGER NOT NULL,
    -- The task that it is cancelled with, unless it is cancelled for itself. Both are a `seq` in task_runs.
    root INTEGER,
    -- Whether the root ended in this cancel, so that its notice can tell of this task.
    is_root_told INTEGER NOT NULL,
    queued_at INTEGER NOT NULL,
    PRIMARY KEY (run, step, task)
) WITHOUT ROWID;

-- It was unfinished or undelivered in a backup that has been restored, so the ledger may be behind on it.
ALTER TABLE task_runs ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;

-- How many runs a job had had in such a backup. Until it has another, the ledger may be behind on that too.
ALTER TABLE jobs ADD COLUMN restored_runs INTEGER;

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

-- The one that the daemon serves HTTPS with, if any.
CREATE TABLE certificate (expires_at INTEGER NOT NULL);

-- A job's maker stays its maker. This is the token that may still change what is expected of it.
ALTER TABLE jobs ADD COLUMN declared_by TEXT;
UPDATE jobs SET declared_by = made_by;

-- The schedules that its runs have lately replaced, as JSON.
ALTER TABLE jobs ADD COLUMN flips TEXT;

ALTER TABLE task_runs RENAME COLUMN bulletin TO alert;

-- What pings have said while no run was under way. The job's next run starts with it.
ALTER TABLE jobs ADD COLUMN early_output TEXT;

-- All that a chat has been told of a job's failures is in one row, which now outlasts a recovery.
ALTER TABLE failing_jobs RENAME TO streaks;
ALTER TABLE streaks ADD COLUMN recoveries INTEGER NOT NULL DEFAULT 0;
ALTER TABLE streaks ADD COLUMN flapping INTEGER NOT NULL DEFAULT 0;
INSERT INTO streaks (job, host, audience, since, failures, recoveries, flapping)
SELECT name, substr(key, 1, instr(key, ' ') - 1), substr(key, instr(key, ' ') + 1), 0, 0, flap ->> 'recoveries', flap ->> 'is_told'
FROM (SELECT name, flap, flap ->> 'streak' AS key FROM jobs WHERE json_valid(flap)) WHERE key NOT NULL
ON CONFLICT DO UPDATE SET recoveries = excluded.recoveries, flapping = excluded.flapping;
ALTER TABLE jobs DROP COLUMN flap;

-- The code now says which board shows a thread. These are NULL where a task's own session or chat has the board.
DROP INDEX board_by_owner;
DROP INDEX board_by_route;
ALTER TABLE task_runs ADD COLUMN above_owner TEXT;
ALTER TABLE task_runs ADD COLUMN above_route TEXT;
UPDATE task_runs SET above_owner = nullif(owner_room, owner_key), above_route = nullif(route_room, conversation)
WHERE owner_room <> owner_key OR route_room <> conversation;
ALTER TABLE task_runs DROP COLUMN owner_room;
ALTER TABLE task_runs DROP COLUMN route_room;
ALTER TABLE task_runs ADD COLUMN owner_room AS (ifnull(above_owner, owner_key));
ALTER TABLE task_runs ADD COLUMN route_room AS (ifnull(above_route, conversation));
CREATE INDEX board_by_owner ON task_runs (owner_room, board_rank) WHERE owner_room IS NOT NULL;
CREATE INDEX board_by_route ON task_runs (route_room, board_rank) WHERE route_room IS NOT NULL;
