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
