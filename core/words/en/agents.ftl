## How an agent's turn ended

stored-agent-error = The agent reported an error: { $cause }
stored-agent-error-unexplained = The agent reported an error, but not its cause.
stored-agent-no-message = The agent stopped without a message.
stored-agent-refused = The agent refused to go on.
stored-agent-out-of-tokens = The agent reached its limit of tokens.
stored-agent-out-of-requests = The agent reached its limit of requests for one turn.
stored-agent-unknown-stop = The agent stopped for a reason that taskbell does not know.
stored-agent-not-permitted = The agent stopped, because it was refused permission for: { $things }
stored-agent-exited = The agent ended without answering ({ $status }).
stored-agent-interrupted = The turn was interrupted.
stored-agent-died = The agent exited before its turn was over.
stored-agent-closed = The agent closed the connection without answering.
stored-agent-ignored-cancel = The agent did not answer the cancel, so it was stopped.

## What it left undone

stored-agent-unasked = Changed without asking for permission: { $things }
stored-agent-was-refused = Permission was refused for: { $things }
stored-agent-work-failed = Failed in the background: { $things }
stored-agent-work-running = Still running in the background: { $things }
stored-agent-work-stopped = Stopped before it had finished: { $things }
stored-part-more-things = { $things }; and { $count } more
stored-part-detached-one = a process that the agent detached
stored-part-detached = { $count } processes that the agent detached
stored-part-follow-up = the agent's follow-up
stored-part-unnamed-call = a tool call
stored-part-unnamed-task = a task

## Why it could not be asked

stored-agent-cannot-start = Cannot start the agent { $program }: { $error }. Check its { $place }.
stored-agent-no-folder = Cannot make a folder for the agent: { $error }.
stored-agent-no-session = The agent did not open a session: { $why }
stored-part-silent = it did not answer within { $patience }
stored-part-cancelled-first = it was cancelled first
stored-agent-signed-out = The agent is not signed in. Sign in with its own program on the machine that runs it, or set its API key there.
stored-agent-signed-out-because = The agent is not signed in: { $why }. Sign in with its own program on the machine that runs it, or set its API key there.
stored-part-sign-in-unfinished = signing in by { $method } did not finish
stored-agent-unknown-mode = The agent has no mode { $mode }. { $remedy }
stored-agent-no-modes = It has no modes, so set mode to "none".
stored-agent-modeless = The agent has no modes, so taskbell cannot make it ask for permission, and gives it no prompt. If it may act without asking, set mode = "none" in its acp table.
stored-agent-modes = Set mode to one of: { $modes }.
stored-agent-mode-needed = The agent has no mode that asks for permission, as far as taskbell knows, so it is given no prompt. Set mode to one of: { $modes }.
stored-agent-mode-refused = The agent did not switch to the mode { $mode }, so it was not asked: { $why }
stored-agent-session-unreachable = The agent's session cannot be reached: { $error }.
stored-agent-session-closed = The agent's session was closed.
stored-agent-session-failed = The agent's session failed: { $error }.
stored-agent-session-ended = The agent's session ended before it had answered.

## What it is doing

stored-agent-queued = Waiting for an earlier prompt in this conversation
stored-agent-afresh = The agent had stopped and cannot load its session, so it starts afresh
stored-agent-chat-unreachable = The chat could not be asked: { $why }
stored-part-no-config = the config cannot be read
stored-agent-waiting = Waiting up to { $patience } for: { $things }
stored-agent-granted = Permission granted: { $action }
stored-agent-denied = Permission refused: { $action }
stored-plan-step = { $done } of { $total } done: { $step }

## An agent asks

stored-agent-asks = The agent asks to go ahead.
stored-agent-waits-for = The agent waits at its terminal for permission to use { $tool }.
stored-agent-asks-for = The agent asks to use { $tool }.
stored-option-allow = Allow
stored-option-deny = Deny
stored-option-allow-edits = Allow all edits this session
stored-option-allow-rules = For this session, allow { $rules }
stored-option-allow-folders = Allow, and open { $folders } to this session
stored-option-skip = Skip this question
stored-choose-several = To choose several, write them with commas between.
stored-answer-misfit = That answer did not fit: { $wanted }
stored-wants-choices = choose among the options.
stored-wants-number = give a number.
stored-wants-no-comma = write the number without a comma, as in 1000 or 1.5.
stored-wants-whole-number = give a whole number.
stored-wants-range = it must be from { $least } to { $most }.
stored-wants-size = its length must be from { $least } to { $most }.
stored-not-answered = { $action } (nobody answered)
stored-not-asked = { $action } (the chat could not be asked)

## Going on with an agent

continue-button = Reply
continue-hint = Reply to this message to go on.
help-continue = { $command } continue ID PROMPT: go on in that agent's session
stored-no-session = task { $id } has no agent's session that can go on; ask the agent anew
stored-session-busy = the agent is still at work in that session; wait for its answer, or stop it
stored-cannot-load = The agent cannot take its earlier session up again, so it was not asked. Ask it anew.
