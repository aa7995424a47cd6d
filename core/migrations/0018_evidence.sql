-- The lines of a failure's output that explain it best.
ALTER TABLE task_runs ADD COLUMN evidence TEXT;
ALTER TABLE task_runs ADD COLUMN evidence_phrases TEXT;

-- Hashes, of 8 bytes each, of the lines that a job printed in its last success and that could pass for a cause.
CREATE TABLE usual_output (
    job TEXT PRIMARY KEY REFERENCES jobs (name) ON DELETE CASCADE,
    hashes BLOB NOT NULL
);
