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
