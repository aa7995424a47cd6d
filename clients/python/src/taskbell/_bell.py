"""The client's entry point."""

import asyncio
import contextlib
import hashlib
import os
import re
import uuid
from collections.abc import AsyncGenerator, Coroutine
from pathlib import Path
from typing import Any, Self, Unpack

from taskbell._account import Account, Send
from taskbell._api import RETRY, WAIT, Api, Away, segment
from taskbell._asker import fields_for
from taskbell._daemon import Daemon
from taskbell._results import Receipts
from taskbell._task import LEASE_MS, Task, now_ms
from taskbell.models import Declaration, Event, NewTask, Status, TaskFields, TextFormat

StrPath = str | os.PathLike[str]


class Bell:
    """A connection to taskbell, for one event loop. `account` names this bot, if its platform has several."""

    def __init__(self, url: str, token: str, *, account: str = "default") -> None:
        """Uses a daemon that runs elsewhere."""
        # Checked here, since a request that cannot be made would pass for a daemon that is away.
        if not re.fullmatch(r"https?://[^\s@?#]+", url := url.strip().rstrip("/")):
            raise ValueError("give the daemon's address, such as http://127.0.0.1:7465")
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise ValueError("give the token as `taskbell token create` printed it")
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        own_folder = home / "taskbell" / f"python-{hashlib.sha256(url.encode()).hexdigest()[:16]}"
        self._set_up(Api((url, token)), own_folder, account, is_remote=True)

    @classmethod
    def join(cls, state_dir: StrPath, *, account: str = "default") -> Self:
        """Uses whichever daemon serves `state_dir`, now or later, and starts none."""
        bell, folder = cls.__new__(cls), Path(state_dir).expanduser().absolute()
        bell._set_up(Api(folder), folder, account, is_remote=False)
        return bell

    @classmethod
    async def start(cls, state_dir: StrPath, *, config: StrPath | None = None, account: str = "default") -> Self:
        """Runs the bundled daemon as a child and keeps it up, or joins the one that already serves `state_dir`."""
        bell = cls.join(state_dir, account=account)
        daemon = Daemon(bell._api, bell._folder, Path(config) if config else None)
        bell._cleanup.push_async_callback(daemon.stop)
        try:
            await daemon.ensure()
        except BaseException:
            await bell.close()
            raise
        bell._in_background(daemon.keep_up())
        bell._wake()
        return bell

    def task(self, title: str, *, asked_in: object = None, queued: bool = False, **fields: Unpack[TaskFields]) -> Task:
        """A task, to enter with `async with`. With the `taskId` of one that waits in a queue, it starts that one.

        `asked_in` is the framework's message, or an `Asker`. If `queued`, the task waits until `Task.start`.
        """
        self._wake()
        new = self._new(title, asked_in, "queued" if queued else "running", fields)
        return Task(self._api, self._receipts, new, may_be_queued="taskId" in fields)

    async def enqueue(self, title: str, *, asked_in: object = None, **fields: Unpack[TaskFields]) -> str:
        """Records a task for another process to work, and returns its id. If the daemon is away, that one records it."""
        new = self._new(title, asked_in, "queued", fields)
        with contextlib.suppress(Away):
            await self.call("POST", "tasks", new)
        return new["taskId"]

    async def host(self, channel: str, send: Send, declared: Declaration | None = None) -> Account:
        """Sends for this bot's account on any platform, until the account or the Bell is closed."""
        self._wake()
        account = Account(self._api, channel, self._account, declared or {}, send)
        await account.open()
        self._cleanup.push_async_callback(account.close)
        return account

    async def inbox(self, agent: str = "main") -> AsyncGenerator[Event, None]:
        """The results that `agent` is to answer, until the Bell is closed. Each comes again until it is acknowledged."""
        self._wake()
        while not self._api.is_closed:
            try:
                inbox = await self._api.call("GET", f"agents/{segment(agent)}/inbox", wait=WAIT)
            except Away:
                await asyncio.sleep(RETRY)
                continue
            for event in inbox["events"]:
                yield event

    async def acknowledge(self, event: Event, reply: str | None = None, format: TextFormat | None = None) -> None:
        """The chat gets `reply`, or with none, nothing. If the daemon is away, this waits for it."""
        while True:
            try:
                await self.call("POST", f"inbox/{segment(event['id'])}/ack", {"reply": reply, "format": format})
                return
            except Away:
                if self._api.is_closed:
                    raise
                await asyncio.sleep(RETRY)

    async def call(self, method: str, path: str, body: object = None) -> Any:
        """Any route of the HTTP API, as in `call("GET", "tasks?status=running")`. Raises `Away` or `Refused`."""
        self._wake()
        return await self._api.call(method, path, body)

    async def close(self) -> None:
        """Stops sending, and ends the daemon if it is our child. The end of the event loop does the same."""
        await self._cleanup.aclose()

    async def __aenter__(self) -> Self:
        self._wake()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _set_up(self, api: Api, folder: Path, account: str, *, is_remote: bool) -> None:
        self._api, self._folder, self._account, self._is_remote = api, folder, account, is_remote
        self._receipts = Receipts(folder)
        self._cleanup = contextlib.AsyncExitStack()
        self._cleanup.push_async_callback(api.close)
        self._closer: asyncio.Task[None] | None = None

    def _wake(self) -> None:
        """Does what needs an event loop, which there may not have been when the Bell was made."""
        if self._closer or self._api.is_closed:
            return
        closed = asyncio.Event()
        self._cleanup.callback(closed.set)
        self._closer = asyncio.create_task(self._close_with_the_loop(closed))
        if self._is_remote:
            self._in_background(self._receipts.keep_sending(self._api))

    async def _close_with_the_loop(self, closed: asyncio.Event) -> None:
        try:
            await closed.wait()
        except asyncio.CancelledError:
            await self.close()
            raise

    def _in_background(self, work: Coroutine[object, object, None]) -> None:
        self._cleanup.callback(asyncio.create_task(work).cancel)

    def _new(self, title: str, asked_in: object, status: Status, fields: TaskFields) -> NewTask:
        new: NewTask = {"taskId": str(uuid.uuid4()), "runtime": "cli", "task": title, "label": title}
        new |= {"status": status, "leaseMs": LEASE_MS, "createdAt": now_ms()}
        return {**new, **fields_for(asked_in, self._account), **fields}
