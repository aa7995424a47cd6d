## Command menus. An earlier entry is known for ours by this English, so it must not change.

menu-tasks = Background tasks in this chat
menu-status = What is running now
slash-tasks = Background tasks here
slash-status = Which background tasks are running now
slash-arguments = For example: cancel ab12, or help

## What a platform answers by itself

command-not-available = This command is not available to you here.
button-too-old = That message is too old. Ask for the board again.
cannot-post-here = Results cannot be posted here. { $why }.
console-hint = Type /tasks or /status.
console-not-available = That is not available here.
matrix-encrypted = This room is encrypted, and I cannot read or post in encrypted rooms. Invite me to one without encryption.
