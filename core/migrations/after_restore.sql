-- No migration: this runs once on a backup that has been put back.
UPDATE task_runs SET restored = 1 WHERE active OR undelivered
    OR task_id IN (SELECT task_id FROM deliveries WHERE state = 'covered');
UPDATE jobs SET restored_runs = runs;
