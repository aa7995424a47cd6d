## Who may do what

chat-denied = You are not allowed to use this bot.
chat-denied-in-dm = You are not allowed to use this bot. Your id is { $user }; its owner can add that to the allow list of { $account }.
chat-denied-by-host = You are not allowed to use this bot. Your id is { $user }.
chat-denied-to-nobody = I cannot tell who wrote that, since it was posted anonymously or as a channel. Send it again as yourself.
stored-not-allowed = you are not allowed to do that
stored-not-yours = that task is someone else's
stored-moderators-only = only a moderator can do that
stored-operators-only = that is for this bot's operators, in a direct message
stored-too-old = that was sent over two minutes ago, so nothing was done; send it again
chat-unavailable = taskbell could not do that just now; its log says why.

## Help

help-title = What you can do
help-board = { $command }: see the tasks here
help-more = More
help-status = { $command } status: what is going on, in brief
help-show = { $command } show ID: look at one; its ID ends its row
help-logs = { $command } logs ID: its last output
help-read = { $command } read ID: its whole result
help-children = { $command } children ID: the tasks that it started
help-cancel = { $command } cancel ID: stop one
help-ack = { $command } seen ID: say that you have its failure in hand
help-notify = { $command } notify ID POLICY: done_only, state_changes, failures_only or silent
help-id = { $command } id: what a script needs to send here
help-run = { $command } run JOB: start a job
help-ask = { $command } ask AGENT PROMPT: ask an agent
help-all = { $command } all: every chat's tasks
stored-usage = write it as: { $form }
stored-usage-job = write it as: run JOB, with nothing after it; a job takes no arguments
stored-not-a-length = { $text } does not say for how long; write it like 30m, 1h 30m or 7 days
stored-no-such-policy = { $name } is not a policy; choose from: done_only, state_changes, failures_only, silent

## Answers to commands

id-title = This conversation
id-user = Your id: { $user }
policy-changed = { $title }: { $policy ->
        [done_only] you will hear when it ends
        [state_changes] you will see its progress, and hear when it ends
        [failures_only] you will hear only if it fails
       *[silent] you will hear nothing of it
    }
stored-nothing-to-read = there is no more of its result to show here
logs-title = Output of { $title }
logs-empty = It has no output.
logs-file-follows = There is more, so the whole log is sent as a file.
logs-file-refused = The whole log of { $title } could not be sent: { $why }.
stored-logs-hidden = this bot is set to show status only, and no output
cancel-title = Cancelled { $title }
cancel-done = Cancelled { $title }: { $what }
seen-done = { $title }: { $seen }
cancel-descendants = Tasks that it started: { $count } cancelled, { $stopped } known to have stopped

## Starting work

start-done = Started { $id }.
start-cannot-post = Started { $id }, but the bot cannot post here. { $why }. Until then, see how it went with { $command }
stored-starts-nothing = this bot starts no work from chat
stored-no-jobs = there is no job that you may start here
stored-no-agents = there is no agent that you may start here
stored-which-job = say which job: { $names }
stored-which-agent = say which agent: { $names }
stored-no-such-job = { $name } is no job that you may start; choose from: { $names }
stored-no-such-agent = { $name } is no agent that you may start; choose from: { $names }
