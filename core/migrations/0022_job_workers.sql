-- A job's maker stays its maker. This is the token that may still change what is expected of it.
ALTER TABLE jobs ADD COLUMN declared_by TEXT;
UPDATE jobs SET declared_by = made_by;

-- The schedules that its runs have lately replaced, as JSON.
ALTER TABLE jobs ADD COLUMN flips TEXT;
