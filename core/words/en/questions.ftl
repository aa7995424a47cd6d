## A question

question-part = Part { $part } of { $parts }
question-expires = { $id } · Open until
question-hint-reply = Reply to this message to answer.
question-hint-command = Answer with
question-blank-text = TEXT
question-blank-number = NUMBER
question-button-text = Write an answer
question-yes = Yes
question-no = No
question-asks-permission = It asks for permission.
question-withheld = { $why }.
question-withheld-permission = { $why }, so it cannot be allowed from here.
question-too-large = This is too long to show whole
question-redacted = Part of this looks like a secret and is hidden
question-status-only = This bot shows no details
stored-question-title = Question
stored-question-title-from = Question from { $host }
help-answer = { $command } answer ID TEXT: answer its question

## What became of it

question-person = { $name } ({ $user })
question-someone = Someone
question-answered-by = { $who } answered: { $answer }
question-answered = Answered outside the chat: { $answer }
question-expired = Expired with no answer.
question-gave-up = Withdrawn: the asker stopped waiting.
question-answered-at-terminal = Withdrawn: it was answered at the terminal.
question-asker-gone = Withdrawn: the asker is gone.
question-task-ended = Withdrawn: its task ended.
question-undeliverable = Withdrawn: it could not be delivered.

## What someone who answers is told

answer-taken = Your answer was taken.
answer-late = Too late, so this answer does not count. { $outcome }
answer-not-offered = That is not one of the options; choose from: { $options }
answer-needs-text = This question has no options; answer it in words.
answer-empty = The answer is empty; write some text.
answer-too-long = The answer is over the limit of { $limit } KiB; shorten it.
answer-holds-secret = The answer looks like it holds a secret, and taskbell keeps none; pass that on another way.
answer-not-shown = The question has not been shown here in full yet; answer once it has.
answer-not-allowed = You may not answer this question.
answer-no-question = No such question was asked in this chat.
answer-by-reply = Reply to that message with your text.
stored-several-questions = that task has several open questions; name one of: { $ids }

## Why a question is not put

stored-unanswerable = nobody could answer: { $why }
stored-part-no-chat = the task has no chat; name one with --to, or set default_to
stored-part-only-sends = the account { $account } only sends; list who may answer in its `allow`, and let it receive
stored-part-token-refused = the token of { $account } is refused; see `taskbell status`
stored-part-no-daemon = no daemon is running; start one with `taskbell serve`
