"""A chat for a bot's own tests: the real daemon, in a temporary folder, and no platform."""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from taskbell._account import Account
from taskbell._asker import Asker
from taskbell._bell import Bell, StrPath
from taskbell.models import Button, ChatAnswer, Declaration, Outgoing, Role, Settlement


@dataclass(frozen=True)
class Sent:
    """A message that would have been sent, or an edit of one. `file` is the content of its file."""

    id: str
    text: str
    buttons: list[list[Button]]
    file: bytes | None
    outgoing: Outgoing


class TestChat:
    """An async context. Give `channel` to catch what is asked for by a framework's own messages, such as `telegram`."""

    __test__ = False  # Or pytest would take it for a class of tests.

    bell: Bell
    state_dir: Path
    _account: Account

    def __init__(self, channel: str = "test", *, config: StrPath | None = None) -> None:
        self.sent: list[Sent] = []
        """Every message and edit so far, oldest first."""
        self.asker = Asker(channel, "100" if channel == "telegram" else "user:100", "100", "Tester")
        """The person in this chat, to give as `asked_in`. Set it to act as another."""
        self.role: Role = "member"
        self._channel, self._config = channel, config
        self._arrival = asyncio.Condition()

    async def wait_for(self, text: str, *, timeout: float = 30) -> Sent:
        """The first message that has `text`, once there is one."""
        try:
            async with asyncio.timeout(timeout), self._arrival:
                while not (found := [sent for sent in self.sent if text in sent.text]):
                    await self._arrival.wait()
        except TimeoutError:
            raise AssertionError(f"no message has {text!r}; these were sent: {[it.text for it in self.sent]}") from None
        return found[0]

    async def command(self, text: str = "/tasks") -> ChatAnswer:
        return await self._account.command(self.asker, self.role, text)

    async def press(self, message: Sent | ChatAnswer, label: str) -> ChatAnswer:
        """Presses the first button of `message` whose label has `label`."""
        for row in message.buttons if isinstance(message, Sent) else message["buttons"]:
            for button in row:
                if label in button["label"]:
                    return await self._account.press(self.asker, self.role, button["action"])
        raise AssertionError(f"the message has no button {label!r}")

    async def reply(self, message: Sent, text: str) -> ChatAnswer:
        return await self._account.reply(self.asker, self.role, text, message.id)

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            self.state_dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="taskbell-")))
            self.bell = await stack.enter_async_context(await Bell.start(self.state_dir, config=self._config))
            able: Declaration = {"edits": True, "buttons": True, "files": True, "maxCaption": 1000}
            self._account = await self.bell.host(self._channel, self._keep, able)
            self._cleanup = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._cleanup.aclose()

    async def _keep(self, message: Outgoing, file: bytes | None) -> Settlement:
        message_id = message.get("messageId", str(len(self.sent) + 1))
        self.sent.append(Sent(message_id, message["text"], message["buttons"], file, message))
        async with self._arrival:
            self._arrival.notify_all()
        return {"result": "sent", "messageId": message_id}
