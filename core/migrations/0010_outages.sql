-- What taskbell has to say for itself, as JSON, in a task that it recorded for that.
ALTER TABLE task_runs ADD COLUMN bulletin TEXT;

-- The chats that `fallback_to` has been told cannot be reached, each with the conversation in it that failed first.
CREATE TABLE outages (
    chat TEXT NOT NULL,
    account_id TEXT NOT NULL,
    target TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (chat, account_id)
) WITHOUT ROWID;

-- How far each account has read its platform's events, in its adapter's own terms.
CREATE TABLE account_positions (account TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;
