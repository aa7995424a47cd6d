## How a command ended

stored-exit-code = It exited with code { $code }.
stored-exit-signal = It was killed by signal { $signal }.
stored-timeout = It ran past its timeout.
stored-timeout-of = It ran past its timeout of { $timeout }.
stored-stopped-by = It was stopped by { $signal }.
stored-output-lost = Its output could not be written: { $error }.
stored-output-not-text = (output that is not text)

## What an exit code above 128 stands for

stored-code-hangup = Code 129 usually means that its terminal was closed (SIGHUP).
stored-code-interrupt = Code 130 usually means Ctrl-C (SIGINT).
stored-code-illegal = Code 132 usually means an instruction that this processor lacks (SIGILL).
stored-code-abort = Code 134 usually means that it aborted itself (SIGABRT).
stored-code-arithmetic = Code 136 usually means a division by zero (SIGFPE).
stored-code-kill = Code 137 usually means that it was killed (SIGKILL), by someone or for lack of memory.
stored-code-segfault = Code 139 usually means a crash on a bad memory access (SIGSEGV).
stored-code-pipe = Code 141 usually means that the reader of its output went away (SIGPIPE).
stored-code-terminate = Code 143 usually means that something told it to stop (SIGTERM).
stored-killed = Killed, it seems (SIGKILL), by someone or for lack of memory. Peak memory: { $peak }.
stored-killed-for-memory = Out of memory, it seems: the kernel killed a process for that while it ran. Peak memory: { $peak }.

## Why a command did not start

stored-cannot-run = cannot run { $program }: { $why }
stored-run-not-found = command not found
stored-run-no-interpreter = its interpreter is not found; check its #! line, and for Windows line endings
stored-run-shell-word = it is part of a shell, and no shell is started
stored-run-variable = a variable was set where the program's name belongs
stored-run-one-word = the whole command line is one word, which is not found as a program

## A process that is only followed

stored-pid-ended = Process { $pid } has ended. taskbell did not start it, so it cannot tell whether it succeeded.
stored-pid-left = Process { $pid } is no longer followed, and was left running.

## What came of stopping processes

stored-stopped = stopped { $count } { $count ->
        [one] process
       *[other] processes
    }
stored-stopped-by-force = stopped { $count } { $count ->
        [one] process
       *[other] processes
    }; { $killed } ignored the request and had to be killed
stored-not-all-stopped = { $left } of { $count } { $count ->
        [one] process
       *[other] processes
    } could not be stopped; they may be another user's
stored-stop-none-left = none of its processes was still running
stored-stop-restarted = nothing was left running, since the machine has restarted
stored-stop-out-of-reach = it runs on another machine or in another container, out of reach
stored-stop-unknown-process = nothing was stopped, because its process is not known
stored-stop-agent = told the agent to cancel, and it has stopped
stored-stop-done = it has stopped
stored-stop-not-yet = it was told to stop, and has not stopped yet
stored-stop-bot-restarted = nothing was stopped, because the bot has restarted since it began

## Work inside a host bot

stored-host-panicked = It panicked.
stored-host-dropped = It was dropped before it finished.
stored-host-shut-down = The bot shut down before it finished.
stored-host-starts-nothing = taskbell has shut down, so it starts no task
stored-host-run-taken = this run has a task already: { $id }
stored-host-never-began = task { $id } ended before it began
