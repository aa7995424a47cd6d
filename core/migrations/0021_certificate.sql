-- The one that the daemon serves HTTPS with, if any.
CREATE TABLE certificate (expires_at INTEGER NOT NULL);
