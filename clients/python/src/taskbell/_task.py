"""A task, from the moment that its work begins to its result."""

import asyncio
import contextlib
import os
import time
import traceback
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from taskbell import models
from taskbell._api import RETRY, WAIT, Api, Away, Refused, TaskbellError, log, segment
from taskbell._results import Receipts, Result

LEASE_MS = 30_000
PACE = 0.5
"""Seconds between reports of progress."""
HEARTBEAT = 2
"""Seconds between heartbeats, whose answers tell of a cancel."""
FILE_LIMIT = 10 << 20
TRACE_LIMIT = 64 << 10
UUID_LENGTH = 36


class Cancelled(BaseException):
    """The task was stopped, or has timed out. Like asyncio's own, this passes through `except Exception`."""

    def __init__(self, task_id: str) -> None:
        super().__init__(task_id)
        self.task_id = task_id


class Unanswered(TaskbellError):
    """A question's time ran out, or no chat could answer it."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def failure(error: BaseException) -> models.Finish:
    """The daemon finds the cause in the traceback. One that is missing, or cut short of the error, has none."""
    trace = "".join(traceback.format_exception(error)) if error.__traceback__ else ""
    if len(trace) > TRACE_LIMIT:
        # Whole lines only, since half of a secret would not be redacted.
        trace = trace[-TRACE_LIMIT:].partition("\n")[2]
    if type(error).__name__ in trace:
        return {"status": "failed", "logTail": trace}
    return {"status": "failed", "error": describe(error)}


def describe(error: BaseException) -> str:
    name, words = type(error).__name__, str(error)
    return f"{name}: {words}" if 0 < len(words) <= TRACE_LIMIT else name


def _read(path: Path) -> bytes | models.Omission:
    try:
        if not path.is_file():
            return "not_a_file" if path.exists() else "missing"
        with path.open("rb") as file:
            return file.read(FILE_LIMIT + 1)
    except OSError:
        return "unreadable"


class Task:
    """A context, made by `Bell.task`. Leaving it is the success, and an exception is the failure.

    None of it needs the daemon to be up. What the ledger lacks is made up for when the daemon is back.
    """

    def __init__(self, api: Api, receipts: Receipts, new: models.NewTask, *, may_be_queued: bool) -> None:
        self.id = new["taskId"]
        self._api, self._receipts, self._new = api, receipts, new
        self._path = f"tasks/{segment(self.id)}"
        self._is_running = new["status"] == "running"
        self._may_be_queued = may_be_queued
        self._is_over = False
        self._status: models.Status | None = None  # As last heard from the ledger.
        self._progress: models.Progress | None = None
        self._progress_sent: models.Progress | None = None
        self._success: models.Finish = {"status": "succeeded"}
        self._files: dict[str, bytes] = {}
        self._left_out: list[models.LeftOut] = []
        self._turn = asyncio.Lock()
        self._stop = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None

    @property
    def cancelled(self) -> bool:
        """Whether it has been stopped, or has timed out."""
        return self._stop.is_set()

    async def until_cancelled(self) -> None:
        """For work that has something of its own to stop, such as a process."""
        await self._stop.wait()

    async def start(self) -> None:
        """Takes it out of the queue. Raises `Cancelled` if it was stopped before its work began."""
        if not self._is_running:
            self._is_running = True
            with _logging_errors():
                await self._sync()
        self._raise_if_cancelled()

    async def progress(
        self, done: float | None = None, total: float | None = None, unit: str | None = None, *, text: str | None = None
    ) -> None:
        """Notes how far it is, and raises `Cancelled` if it should stop. Call it as often as you like."""
        self.progress_nowait(done, total, unit, text=text)
        await asyncio.sleep(0)  # A tight loop must let the report go.

    def progress_nowait(
        self, done: float | None = None, total: float | None = None, unit: str | None = None, *, text: str | None = None
    ) -> None:
        """The same for a callback, on any thread."""
        self._raise_if_cancelled()
        progress: models.Progress = {}
        if done is not None:
            progress["done"] = float(done)
        if total is not None:
            progress["total"] = float(total)
        if unit is not None:
            progress["unit"] = str(unit)
        if text is not None:
            progress["summary"] = str(text)
        self._progress = progress

    def attach(self, file: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        """Sends a file with the result. A path is read now. The notice names a file that cannot go."""
        if not isinstance(file, bytes):
            name = name or Path(file).name
        if not name:
            raise ValueError("give the file a name")
        content = file if isinstance(file, bytes) else _read(Path(file))
        if isinstance(content, str):
            self._left_out.append({"name": name, "reason": content})
        elif len(content) > FILE_LIMIT:
            self._left_out.append({"name": name, "reason": "too_large"})
        else:
            self._files[name] = content

    def set_result(
        self, summary: str = "", *, format: models.TextFormat = "text", buttons: Sequence[models.Button] = ()
    ) -> None:
        """What the notice says if the task succeeds, and the bot's own buttons for it."""
        self._success = {"status": "succeeded", "format": format, "buttons": list(buttons)}
        if summary:
            self._success["summary"] = str(summary)

    async def ask(self, text: str, options: Sequence[str] = (), *, timeout: float = 3600) -> str:
        """The chat's answer: one of `options`, or any text if there are none. Raises `Unanswered` if none comes."""
        deadline = time.monotonic() + timeout
        new: models.NewQuestion = {
            "questionId": str(uuid.uuid4()),
            "text": text,
            "options": list(options),
            "timeoutMs": round(timeout * 1000),
        }
        while True:
            try:
                return await self._answer_to(new)
            except Away as error:
                if time.monotonic() > deadline:
                    raise Unanswered(str(error)) from None
                await asyncio.sleep(RETRY)
            except asyncio.CancelledError:
                with contextlib.suppress(TaskbellError):
                    await self._api.call("POST", f"questions/{new['questionId']}/withdraw")
                raise

    async def confirm(self, text: str, *, timeout: float = 3600) -> bool:
        """Asks the chat for a yes or a no."""
        return await self.ask(text, ["Yes", "No"], timeout=timeout) == "Yes"

    async def finish(self, ending: models.Finish) -> None:
        """Ends it now, in any way that the API has. If the daemon cannot take that, it waits on disk."""
        if not self.let_go():
            return
        result = Result(self._new, {"endedAt": now_ms(), "leftOut": self._left_out, **ending}, self._files)
        is_sent = False
        try:
            if self._progress is not self._progress_sent:
                await self._sync()
            await result.send(self._api)
            is_sent = True
        except TaskbellError as error:
            log.warning("the result of task %s is kept for later: %s", self.id, error)
        finally:
            if not is_sent:
                # Not on a thread: the program may be ending, and can then start none.
                with _logging_errors():
                    self._receipts.keep(result)

    async def requeue(self, reason: str | None = None) -> None:
        """Ends this attempt and announces nothing. The next one is a `Bell.task` with the same `taskId`."""
        if self.let_go():
            with _logging_errors():
                await self._api.call("POST", f"{self._path}/requeue", {"reason": reason})

    def let_go(self) -> bool:
        """Leaves its end for another process to report. Says whether there was one left to report."""
        was_over, self._is_over = self._is_over, True
        if self._keeper:
            self._keeper.cancel()
        return not (was_over or self.cancelled)

    async def __aenter__(self) -> Self:
        with contextlib.suppress(Away):
            await self._sync()
        self._keeper = asyncio.create_task(self._keep_in_touch())
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error is None:
            await self.finish(self._success)
        elif isinstance(error, Exception | SystemExit):
            await self.finish(failure(error))
        elif isinstance(error, Cancelled):
            await self.finish({"status": "cancelled"})
        else:
            await self.finish({"status": "cancelled", "error": "It was interrupted, as when the bot restarts."})
        return isinstance(error, Cancelled) and error.task_id == self.id

    def _raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled(self.id)

    async def _answer_to(self, new: models.NewQuestion) -> str:
        await self._sync()
        self._raise_if_cancelled()
        question: models.Question = await self._api.call("POST", f"{self._path}/questions", new)
        while question["status"] == "open":
            question = await self._api.call("GET", f"questions/{new['questionId']}", wait=WAIT)
        if question["status"] == "answered":
            return question["answer"]
        await self._sync()
        self._raise_if_cancelled()
        raise Unanswered(question.get("error", f"the question is {question['status']}"))

    async def _keep_in_touch(self) -> None:
        last = time.monotonic()
        while not self.cancelled:
            await asyncio.sleep(PACE)
            # A long queue costs nothing: a task in it has no lease, and hears of a cancel when it starts.
            is_due = (self._is_running or not self._status) and time.monotonic() - last >= HEARTBEAT
            if is_due or self._progress is not self._progress_sent:
                with _logging_errors():
                    await self._sync()
                last = time.monotonic()

    async def _sync(self) -> None:
        """Tells the ledger whatever it lacks, or else that the task is alive."""
        async with self._turn:
            progress = self._progress
            if not self._status:
                await self._open()
            elif progress is self._progress_sent and not self._must_start():
                await self._post(f"{self._path}/heartbeat")
            if self._must_start():
                await self._post(f"{self._path}/start", {"leaseMs": LEASE_MS})
            if progress is not self._progress_sent:
                try:
                    await self._post(f"{self._path}/progress", progress)
                except Refused as error:
                    log.error("progress was refused: %s", error)
                    await self._post(f"{self._path}/heartbeat")
                self._progress_sent = progress

    async def _open(self) -> None:
        # This saves a worker one request for each job. A shorter id could be read as the start of another task's.
        if self._may_be_queued and self._is_running and len(self.id) == UUID_LENGTH:
            with contextlib.suppress(Refused):
                return await self._post(f"{self._path}/start", {"leaseMs": LEASE_MS})
        await self._post("tasks", self._new)

    def _must_start(self) -> bool:
        return self._is_running and self._status == "queued"

    async def _post(self, path: str, body: object = None) -> None:
        record: models.Task = await self._api.call("POST", path, body)
        self._status = record["status"]
        # Work that was taken for lost goes on, and its result is announced as late.
        if self._status in ("cancelled", "timed_out"):
            self._stop.set()


@contextlib.contextmanager
def _logging_errors() -> Iterator[None]:
    """For a report that the work must not fail by."""
    try:
        yield
    except Away as error:
        log.debug("%s", error)
    except (Refused, OSError) as error:
        log.error("%s", error)
