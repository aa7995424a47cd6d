"""Has an installed wheel run its own daemon, do a task and answer `/tasks`. It fails if any of that does."""

import asyncio

from taskbell.testing import TestChat


async def main() -> None:
    async with TestChat() as chat:
        async with chat.bell.task("Render", asked_in=chat.asker) as task:
            task.set_result("3 frames")
        await chat.wait_for("3 frames")
        board = (await chat.command("/tasks"))["text"]
        if "Render" not in board:
            raise SystemExit(f"the task is not on the board: {board}")
        print(board)


asyncio.run(main())
