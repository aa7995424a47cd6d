## A task, wherever it is shown

on-host = { $title } on { $host }
runtime = { $runtime ->
        [subagent] helper agent
        [acp] agent
        [cron] scheduled
       *[other] { $runtime }
    }
status = { $status ->
        [timed_out] timed out
       *[other] { $status }
    }
standing = { $status ->
        [queued] queued for { $time }
        [running] running for { $time }
        [succeeded] succeeded in { $time }
        [timed_out] timed out after { $time }
       *[other] { $status } after { $time }
    }
status-ended = ended, outcome unknown
standing-ended = ended, outcome unknown, after { $time }
standing-blocked = not finished, needs follow-up
standing-cancelled-by = cancelled by { $who } after { $time }
standing-requeued = queued to try again, attempt { $attempt }
standing-attempt = { $standing }, attempt { $attempt }
standing-with-exit = { $standing } (exit { $code })
time-left = about { $time } left
seen = 👀 seen
seen-by = 👀 seen by { $who }
children-done = { $done }/{ $total } done
children-failed = { $before }, { $count } failed
children-cancelled = { $before }, { $count } cancelled
last-progress = Last progress: { $progress }
stored-message = Message
stored-message-from = Message from { $host }

## Notices

notice-correction = Correction: it did not succeed after all.
notice-late-result = Late result: { $status }, after it was called { $was }.
notice-recovered = Recovered.
notice-recovered-after = Recovered after { $count ->
        [one] { $count } failure
       *[other] { $count } failures
    }.
notice-stalled = It may be stalled: no progress for { $time }.
notice-also-cancelled = Also cancelled: { $titles }
notice-cut = Cut to fit.
notice-repeat = This may be a repeat: the first attempt was not confirmed.
notice-restored = From a restored backup: it may be a repeat, or out of date.
notice-unrecorded = ⚠️ This result could not be recorded; the disk may be full. A later notice may repeat it, or call the task lost.
first-ended-at = The first ended
hint-logs = Output:
hint-read = Cut to fit. All of it:
hint-show = Details of one:

## A descendant's line in the notice of a task that gathers

stored-outcome-queued = 🕓 { $name }: still queued
stored-outcome-running = ⏳ { $name }: still running
stored-outcome-failed = ❌ { $name }: failed. { $gist }
stored-outcome-timed-out = ⏰ { $name }: timed out. { $gist }
stored-outcome-cancelled = 🛑 { $name }: cancelled. { $gist }
stored-outcome-lost = ❓ { $name }: lost. { $gist }

## Digests

digest-title = { $count ->
        [one] { $count } task
       *[other] { $count } tasks
    } ended
digest-title-with-trouble = { $count ->
        [one] { $count } task
       *[other] { $count } tasks
    } ended, { $trouble } with problems
digest-alerts = Alerts: { $count }
digest-runs = { $count } runs, the last { $last }
digest-runs-with-failures = { $count } runs, { $failed } failed, the last { $last }
roundup-title = { $succeeded } of { $count } tasks succeeded
roundup-to-come = { $count } more still to come
reply-in-file = Cut to fit. All of it follows as { $name }.
sweep-total = 🏁 { $job }: { $runs } runs in { $time }, { $succeeded } succeeded

## The board

board-title = Tasks: { $active } active · { $total }{ $plus } in all
board-more = and { $count }{ $plus } more
board-part-of = Started by { $title }
board-more-late = Late jobs not shown: { $count }. See
board-empty = No active or recent tasks here
board-none-yours = You have no active or recent tasks here
board-others = Other people's: { $active } active · { $total }{ $plus } in all
board-elsewhere = In other chats: { $active } active · { $total } total
board-ago = { $time } ago
board-chat = for { $chat }
board-notice-pending = result on its way
board-notice-with-agent = waiting for the agent
board-notice-undelivered = result not delivered
flow-status = { $status }
board-flow = workflow · { $status } for { $time }
board-flow-at = workflow · { $status } at { $step } for { $time }
board-flow-awaits = Waiting for: { $what }
stop-question = Stop { $title }, and the tasks that it started?
snapshot-active = Tasks: { $active } active
snapshot-idle = Tasks: none active{ $failures ->
        [0] { "" }
        [one] { " " }· { $failures } recent failure
       *[other] { " " }· { $failures } recent failures
    }

## Buttons

button-stop = Stop
button-stop-all = Stop them all
button-keep-running = Keep running
button-logs = Logs
button-children = Subtasks
button-refresh = Refresh
button-more = More
button-back = Back
button-my-tasks = My tasks
button-show = Show me
button-read = Read all
button-run-again = Run again
button-seen = Seen

## Files

files-not-shown = { $count ->
        [one] 📎 1 file was kept, and is not shown here.
       *[other] 📎 { $count } files were kept, and are not shown here.
    }
files-left-out = Left out: { $names } ({ $why })
file-delayed = Not sent yet, and still being tried: { $name } ({ $why })
file-omission = { $reason ->
        [missing] not found
        [not_a_file] not a regular file
        [unreadable] could not be read
        [empty] empty
        [too_large] over { $mib } MiB
        [too_many] only { $most } files are sent
        [bad_name] its name cannot be used
        [outside] hidden, or outside the task's folder
        [not_kept] no copy could be made; the disk may be full
       *[refused] refused by the platform
    }

## To fallback_to, about another chat

outage-title = Cannot reach { $chat }
outage-reason = { $reason }.
outage-waiting = { $count ->
        [one] { $count } notice waits.
       *[other] { $count } notices wait.
    }
outage-over-title = { $chat } can be reached again
outage-over = It was out of reach for { $time }.
outage-still-held = { $count ->
        [one] { $count } notice is
       *[other] { $count } notices are
    } still held. On taskbell's machine, run: taskbell tasks retry --all
