## Command menus. An earlier entry is known for ours by this English, so it must not change.

menu-tasks = Background tasks in this chat
menu-status = What is running now
slash-tasks = Background tasks here
slash-status = Which background tasks are running now
slash-arguments = For example: cancel ab12, or help

## What a platform answers by itself

command-not-available = This command is not available to you here.
button-too-old = That message is too old. Ask for the board again.
private-stand-in = Press the button, and only you will see the answer.
channel-reply-here = Reply to this message, and I will pass your text on to this post:
channel-reply-in-dm = Write it in your direct chat with this bot, which has just asked you there.
channel-reply-needs-dm = The bot could not write to you. Open a chat with it and press Start, then press this button again.
cannot-post-here = Results cannot be posted here. { $why }.
console-hint = Type /tasks or /status.
console-not-available = That is not available here.
matrix-encrypted = This room is encrypted, and I cannot read or post in encrypted rooms. Invite me to one without encryption.
matrix-encrypted-dm = This chat is encrypted, so I cannot read it. I have invited you to one without encryption; write to me there.
matrix-write-here = This chat has no encryption, so I can read it. Write to me here.
