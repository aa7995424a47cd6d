-- A notice's last failed attempts, as JSON.
ALTER TABLE deliveries ADD COLUMN failed_attempts TEXT;

-- What tasks are searched by, in lower case, under their `seq`. It follows the stream of changes in batches, since a
-- trigger would slow every write; `search_position` says how far it has got.
CREATE VIRTUAL TABLE task_words USING fts5 (words, tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0);
CREATE TABLE search_position (seq INTEGER NOT NULL);
INSERT INTO search_position VALUES (0);
