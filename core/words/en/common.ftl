## Lengths of time, in their two largest units

duration = { $count }{ $unit }
duration-pair = { $large } { $small }
duration-instant = <1s

## Why a task ended, when it could not say so itself

stored-lost-lease = Its worker went silent, and reported no result.
stored-lost-session = Its session was closed, and it reported no result.
stored-lost = Whatever ran it is gone, and reported no result.
stored-ancestor-cancelled = It was part of task { $id }, which was cancelled.
stored-flow-cancelled = It was part of workflow { $id }, which was cancelled.
stored-ancestor-timed-out = It was part of task { $id }, which timed out.

## What came of stopping a task

stored-stop-failed = it could not be stopped: { $error }
stored-stop-elsewhere = it runs inside another program, and stopping it is up to that program
stored-stop-at-heartbeat = its worker learns of it when it next checks in
stored-stop-session = its session is closed unless another task uses it; its worker learns of it when it next checks in
stored-stop-nothing = nothing was stopped, because nothing is known to run it

## Why nothing was done

stored-no-such-task = no task matches { $name }; list the tasks to see their ids
stored-several-tasks = several tasks match; name one of: { $ids }
stored-already-ended = task { $id } has already ended ({ $status }); nothing was changed
stored-nothing-to-see = task { $id } has not failed, so there is nothing to mark as seen
stored-no-duration = { $text } is not a duration; write a number above zero and a unit, like 90s, 5m, 2h or 7d
stored-ambiguous-duration = { $text } is ambiguous; write m for minutes, or months for months
