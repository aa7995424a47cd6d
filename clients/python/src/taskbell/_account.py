"""An account that this program sends for: taskbell keeps its outbox, and the bot keeps its token."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import aiohttp

from taskbell._api import RETRY, WAIT, Api, Away, TaskbellError, log, segment
from taskbell._asker import Asker
from taskbell.models import Button, ChatAnswer, ChatCommand, Declaration, Outgoing, Role, Settlement

Send = Callable[[Outgoing, bytes | None], Awaitable[Settlement]]
"""Sends, edits or uploads one message, given the bytes of its file. If it raises, the message may have been posted."""

MARK = "tb:"
DRAIN = 5
"""Seconds that the messages in hand get when the bot stops."""
LONGEST_REASON = 250
UNAVAILABLE = "Tasks are not available just now. Try again in a moment."


def data_of(button: Button) -> str:
    """What a button carries on the platform. Ours are marked, to tell their presses from the bot's own."""
    return button["action"] if button.get("host") else MARK + button["action"]


def action_of(data: str | None) -> str | None:
    """The action of a press, if the button was one of ours."""
    return data.removeprefix(MARK) if data and data.startswith(MARK) else None


def settlement_of(status: int, reason: str, retry_after: float | None = None) -> Settlement:
    """What a platform's HTTP error says of a message."""
    if status in (502, 504):
        return {"result": "unknown", "reason": reason}
    if status < 500 and status not in (401, 408, 429):
        return {"result": "refused", "reason": reason}
    return {"result": "retry", "reason": reason, "retryAfterMs": round((retry_after or 0) * 1000)}


class Account:
    """Made by `Bell.host`."""

    def __init__(self, api: Api, channel: str, account_id: str, declared: Declaration, send: Send) -> None:
        self._api, self._account_id, self._declared, self._send = api, account_id, declared, send
        self._path = f"accounts/{segment(channel)}/{segment(account_id)}"
        self._sending: set[str] = set()
        self._in_hand: set[asyncio.Task[None]] = set()
        self._serving: asyncio.Task[None] | None = None

    async def command(self, asker: Asker, role: Role, text: str, event_id: str | None = None) -> ChatAnswer:
        """Passes on `/tasks`. Like `press` and `reply`, it does not raise: a fault is logged, and is the answer."""
        return await self._pass_on({**self._from(asker, role, event_id), "text": text})

    async def press(
        self, asker: Asker, role: Role, action: str, event_id: str | None = None, on: str | None = None
    ) -> ChatAnswer:
        """Passes on a press of a button, which was `on` that message."""
        command: ChatCommand = {**self._from(asker, role, event_id), "button": action}
        if on:
            command["replyToId"] = on
        return await self._pass_on(command)

    async def reply(self, asker: Asker, role: Role, text: str, to: str, event_id: str | None = None) -> ChatAnswer:
        """Passes on a reply to the bot's message `to`. If that was not taskbell's, the answer has no text."""
        return await self._pass_on({**self._from(asker, role, event_id), "text": text, "replyToId": to})

    async def open(self) -> None:
        """Declares the account and begins to send. It raises if the declaration is refused."""
        try:
            await self._api.call("PUT", self._path, self._declared)
        except Away as error:
            log.warning("%s", error)
        self._serving = asyncio.create_task(self._serve())

    async def close(self) -> None:
        """Stops sending. What is still owed goes after the next start."""
        if self._serving:
            self._serving.cancel()
        if self._in_hand:
            _, slow = await asyncio.wait(self._in_hand, timeout=DRAIN)
            for handling in slow:
                handling.cancel()

    def _from(self, asker: Asker, role: Role, event_id: str | None) -> ChatCommand:
        command: ChatCommand = {"channel": asker.channel, "to": asker.to, "userId": asker.user_id, "role": role}
        command["accountId"] = self._account_id
        if asker.user_name:
            command["userName"] = asker.user_name
        if asker.thread_id:
            command["threadId"] = asker.thread_id
        if asker.message_id:
            command["messageId"] = asker.message_id
        if event_id:
            command["eventId"] = event_id
        return command

    async def _pass_on(self, command: ChatCommand) -> ChatAnswer:
        try:
            answer: ChatAnswer = await self._api.call("POST", "chat/commands", command)
        except TaskbellError as error:
            log.error("a command was not answered: %s", error)
            # People also reply to a message only to talk about it.
            text = "" if "replyToId" in command else UNAVAILABLE
            return {"text": text, "markdown": text, "buttons": [], "replace": False, "private": True}
        return answer

    async def _serve(self) -> None:
        last_fault = None
        while True:
            try:
                if last_fault:
                    # The daemon that comes back may never have heard of the account.
                    await self._api.call("PUT", self._path, self._declared)
                    last_fault = None
                outbox = await self._api.call("GET", f"{self._path}/outbox", wait=WAIT)
            except TaskbellError as error:
                log.log(logging.DEBUG if str(error) == last_fault else logging.WARNING, "%s", error)
                last_fault = str(error)
                await asyncio.sleep(RETRY)
                continue
            for message in outbox["messages"]:
                # A send that is slow, or a program that stalls, is offered the message again meanwhile.
                if message["id"] not in self._sending:
                    self._sending.add(message["id"])
                    handling = asyncio.create_task(self._handle(message))
                    self._in_hand.add(handling)
                    handling.add_done_callback(self._in_hand.discard)

    async def _handle(self, message: Outgoing) -> None:
        path, is_held = f"outbox/{segment(message['id'])}", True
        try:
            file = await self._api.fetch("GET", f"{path}/file") if "file" in message else None
            settlement = await self._attempt(message, file)
            if not (is_held := settlement["result"] == "sent"):
                # Any other settle can bring the same message straight back.
                self._sending.remove(message["id"])
            if "reason" in settlement:
                settlement["reason"] = settlement["reason"][:LONGEST_REASON]
            await self._api.call("POST", f"{path}/settle", settlement)
        except TaskbellError as error:
            log.warning("a message was not settled, and will be offered again: %s", error)
        finally:
            if is_held:
                self._sending.remove(message["id"])

    async def _attempt(self, message: Outgoing, file: bytes | None) -> Settlement:
        try:
            return await self._send(message, file)
        except Exception as error:  # noqa: BLE001
            # Only its name, since its words may hold an address with the bot's token in it.
            name = type(error).__name__
            log.warning("a message to %s failed with %s", message["to"], name)
            never_left = any(isinstance(it, aiohttp.ClientConnectorError) for it in (error, error.__cause__))
            return {"result": "retry" if never_left else "unknown", "reason": name}
