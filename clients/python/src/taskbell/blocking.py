"""The same client for code that does not use asyncio, such as a worker. It runs the async one on a thread."""

import asyncio
import atexit
import concurrent.futures
import os
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from functools import partial
from typing import Any, Self, TypeVar, Unpack

import taskbell
from taskbell._api import log
from taskbell._bell import StrPath
from taskbell.models import Button, Event, Finish, TaskFields, TextFormat

T = TypeVar("T")


class _Thread:
    """An event loop on a thread of its own, and the async Bell that it runs."""

    def __init__(self, bell: taskbell.Bell) -> None:
        self.bell, self._pid = bell, os.getpid()
        self._pending: set[concurrent.futures.Future[object]] = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="taskbell", daemon=True).start()
        atexit.register(self.close)
        self.run(bell.__aenter__())

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # In case the wait was interrupted.

    def submit(self, work: Coroutine[Any, Any, object]) -> None:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._pending.add(future)
        future.add_done_callback(self._forget)

    def _forget(self, future: concurrent.futures.Future[object]) -> None:
        self._pending.discard(future)
        if not future.cancelled() and (error := future.exception()):
            log.error("%s", error)

    def flush(self) -> None:
        concurrent.futures.wait(self._pending.copy())

    def close(self) -> None:
        if self._pid == os.getpid():
            self.flush()
            self.run(self.bell.close())


class Task:
    """As `taskbell.Task`. Its lease is kept and a cancel is heard while the work blocks."""

    def __init__(self, thread: _Thread, task: taskbell.Task) -> None:
        self.id = task.id
        self._thread, self._task = thread, task

    @property
    def cancelled(self) -> bool:
        return self._task.cancelled

    def start(self) -> None:
        self._thread.run(self._task.start())

    def progress(
        self, done: float | None = None, total: float | None = None, unit: str | None = None, *, text: str | None = None
    ) -> None:
        self._task.progress_nowait(done, total, unit, text=text)

    def attach(self, file: StrPath | bytes, name: str | None = None) -> None:
        self._task.attach(file, name)

    def set_result(self, summary: str = "", *, format: TextFormat = "text", buttons: Sequence[Button] = ()) -> None:
        self._task.set_result(summary, format=format, buttons=buttons)

    def ask(self, text: str, options: Sequence[str] = (), *, timeout: float = 3600) -> str:
        return self._thread.run(self._task.ask(text, options, timeout=timeout))

    def confirm(self, text: str, *, timeout: float = 3600) -> bool:
        return self._thread.run(self._task.confirm(text, timeout=timeout))

    def finish(self, ending: Finish) -> None:
        self._thread.run(self._task.finish(ending))

    def requeue(self, reason: str | None = None) -> None:
        self._thread.run(self._task.requeue(reason))

    def let_go(self) -> bool:
        async def on_the_loop() -> bool:
            return self._task.let_go()

        return self._thread.run(on_the_loop())

    def leave_nowait(self) -> None:
        """Leaves the context as a success, and leaves the wait to `Bell.flush`."""
        self._thread.submit(self._task.__aexit__(None, None, None))

    def __enter__(self) -> Self:
        self._thread.run(self._task.__aenter__())
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return self._thread.run(self._task.__aexit__(kind, error, trace))


class Bell:
    """As `taskbell.Bell`. Any thread may use it, and so may a process that is forked later."""

    def __init__(self, url: str, token: str, *, account: str = "default") -> None:
        connect = partial(taskbell.Bell, url, token, account=account)
        connect()  # A bad address is refused now, and not at the first use.
        self._set_up(connect)

    @classmethod
    def join(cls, state_dir: StrPath, *, account: str = "default") -> Self:
        bell = cls.__new__(cls)
        bell._set_up(partial(taskbell.Bell.join, os.path.abspath(os.path.expanduser(state_dir)), account=account))
        return bell

    @classmethod
    def start(cls, state_dir: StrPath, *, config: StrPath | None = None, account: str = "default") -> Self:
        bell = cls.join(state_dir, account=account)
        thread = bell._thread()
        thread.close()
        thread.bell = thread.run(taskbell.Bell.start(state_dir, config=config, account=account))
        return bell

    def task(self, title: str, *, asked_in: object = None, queued: bool = False, **fields: Unpack[TaskFields]) -> Task:
        thread = self._thread()
        return Task(thread, thread.bell.task(title, asked_in=asked_in, queued=queued, **fields))

    def enqueue(self, title: str, *, asked_in: object = None, **fields: Unpack[TaskFields]) -> str:
        return self.run(lambda bell: bell.enqueue(title, asked_in=asked_in, **fields))

    def inbox(self, agent: str = "main") -> Iterator[Event]:
        events = self._thread().bell.inbox(agent)

        async def following(_: taskbell.Bell) -> Event | None:
            return await anext(events, None)

        while event := self.run(following):
            yield event

    def acknowledge(self, event: Event, reply: str | None = None, format: TextFormat | None = None) -> None:
        self.run(lambda bell: bell.acknowledge(event, reply, format))

    def call(self, method: str, path: str, body: object = None) -> Any:
        return self.run(lambda bell: bell.call(method, path, body))

    def run(self, work: Callable[[taskbell.Bell], Coroutine[Any, Any, T]]) -> T:
        """Does `work` with the async Bell behind this one, and waits for it."""
        thread = self._thread()
        return thread.run(work(thread.bell))

    def submit(self, work: Callable[[taskbell.Bell], Coroutine[Any, Any, object]]) -> None:
        """The same without the wait, which is left to `flush`, `close` or to the program's exit. An error is logged."""
        thread = self._thread()
        thread.submit(work(thread.bell))

    def flush(self) -> None:
        """Waits for all that has been submitted."""
        self._thread().flush()

    def close(self) -> None:
        self._thread().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _set_up(self, connect: Callable[[], taskbell.Bell]) -> None:
        self._connect = connect
        self._threads: dict[int, _Thread] = {}

    def _thread(self) -> _Thread:
        """This process's. A fork keeps its parent's untouched, since closing those sockets would harm the parent."""
        pid = os.getpid()
        return self._threads.get(pid) or self._threads.setdefault(pid, _Thread(self._connect()))
