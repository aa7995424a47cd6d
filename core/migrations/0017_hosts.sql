-- The accounts that hosts send for: each by its name, like `irc.default`, with what its host has declared, as JSON.
CREATE TABLE hosted_accounts (account TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
