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

DROP INDEX deliveries_by_teller;
CREATE INDEX deliveries_by_teller ON deliveries (told_by, state) WHERE told_by IS NOT NULL;

-- When each agent last looked into its inbox, so that a restart does not make it a stranger.
CREATE TABLE inbox_readers (agent_id TEXT PRIMARY KEY, read_at INTEGER NOT NULL) WITHOUT ROWID;
