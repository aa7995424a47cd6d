## A job that has not run, or runs badly

job-late-title = { $job } is late
job-still-late-title = { $job } is still late
job-late = No run has begun since it was due at { $due }.
job-expected = Expected: { $schedule }
job-every = every { $period }
job-last-run = Last run: { $at }, { $status }
job-never-ran = It has never run.
job-runs-later = Its runs keep starting { $time } later than that. Is the time zone right?
job-runs-earlier = Its runs keep starting { $time } earlier than that. Is the time zone right?
job-resumed-title = { $job } has run again
job-resumed = It began { $time } after it was due.
job-failing-title = { $job } is still failing
job-failing = { $count ->
        [one] Its last run failed.
       *[other] Its last { $count } runs failed.
    }
job-flipping-title = { $job } keeps changing its schedule
job-flipping = Each run replaces the schedule of the last, so nobody would notice if one of them stopped.
job-flipping-remedy = Give each its own --job, or write this on every line that runs it: { $flags }
job-slow-title = { $job } is slow
job-slow = It has been running for { $time }, and usually takes { $usual }.
job-flapping = It keeps failing and recovering. You will hear again once three runs in a row end alike.
job-failures-in-a-row = It has failed { $count } times in a row.
job-usually = usually { $time }
stored-lost-ping = It sent a start ping, and no end.

## /tasks jobs

help-jobs = { $command } jobs: the jobs that report here, and their last runs
help-pause = { $command } pause JOB [2h], { $command } resume JOB: stop or start its alerts
jobs-title = Jobs: { $count }
jobs-empty = No job reports here
job-state = { $state }
job-late-by = due { $time } ago
job-due-in = due in { $time }
job-ran-ago = last run { $time } ago
job-paused = { $job } is paused: until it is resumed, nobody is told if it is late or fails.
job-paused-for = { $job } is paused: for { $time }, nobody is told if it is late or fails.
job-unpaused = { $job } is watched again.
button-pause = Pause
button-resume = Resume
stored-unknown-job = there is no job { $name }; list the jobs to see their names

## Runs that do not count, and alerts that would reach nobody

stored-job-not-its-own = the job { $name } takes no runs from the token { $token }; add it to that job's workers, or use another name
stored-job-no-chat = it has no chat to tell if it is late; give it one with --to or `to`, or set default_to
stored-unknown-account = there is no account { $account }; use one of: { $known }
stored-no-account = { $platform } has no account; add one to the config, or name another chat
