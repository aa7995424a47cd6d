"""Every job of a Celery app as a task, with its retries."""

import contextlib
import dataclasses
import functools
import sys
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Unpack

import celery
from celery import signals
from celery.exceptions import Ignore, Reject, Retry

from taskbell._api import Refused, log
from taskbell._asker import Asker, asker_of
from taskbell._task import Cancelled, describe
from taskbell.blocking import Bell, Task
from taskbell.models import Finish, TaskFields

HEADER = "taskbell"

_current: ContextVar[Task] = ContextVar("taskbell.celery")


def track(bell: Bell, app: "celery.Celery[Any]") -> None:
    """Tracks the jobs that this process publishes or works. Call it where the app is made."""
    _Tracker(bell, app).install()


def headers(title: str | None = None, *, asked_in: object = None, **fields: Unpack[TaskFields]) -> dict[str, Any]:
    """The `headers` for `apply_async` that say what `Bell.task` takes. A job without them is announced nowhere."""
    asker = dataclasses.asdict(asker_of(asked_in)) if asked_in else None
    return {HEADER: {"title": title, "asker": asker, "fields": fields}}


def current_task() -> Task:
    """The task of the job that is running."""
    try:
        return _current.get()
    except LookupError:
        raise LookupError("no tracked job is running; call track(bell, app), and queue the job") from None


def _task_id(job_id: str) -> str:
    """Every process works out the same one, so it does not matter which tells the daemon first."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"celery:{job_id}"))


def _described(name: str, job_id: str, given: dict[str, Any] | None) -> dict[str, Any]:
    """The arguments of `Bell.task` for a job with these headers."""
    own = (given or {}).get(HEADER, {})
    return {
        "title": own.get("title") or name,
        "asked_in": Asker(**own["asker"]) if own.get("asker") else None,
        "runId": job_id,
        **own.get("fields", {}),
        "taskId": _task_id(job_id),
    }


class _Tracker:
    def __init__(self, bell: Bell, app: Any) -> None:
        self._bell, self._app = bell, app
        self._wrapped: set[str] = set()

    def install(self) -> None:
        signals.before_task_publish.connect(self.on_publish, weak=False)
        signals.task_failure.connect(self.on_failure, weak=False)
        signals.task_postrun.connect(self.on_postrun, weak=False)
        signals.worker_process_shutdown.connect(self.on_process_shutdown, weak=False)
        signals.task_revoked.connect(self.on_revoked, weak=False)
        # Signals alone could not keep a job from running, or from being tried again, once it has been stopped.
        # So each job is wrapped: those that were declared before now, and those that will be.
        self._app.on_after_finalize.connect(self._wrap_all, weak=False)
        if self._app.finalized:
            self._wrap_all()
        for name in ("_task_from_fun", "register_task"):
            register = getattr(self._app, name)
            setattr(self._app, name, functools.partial(self._register, register))

    def on_publish(self, sender: str, headers: dict[str, Any], **_: object) -> None:
        if sender.startswith("celery."):
            return
        running = _current.get(None)
        if running and running.id == _task_id(headers["id"]):
            # A retry. This must be said before another worker can begin it.
            error = sys.exception()
            running.requeue(describe(error) if error else None)
        else:
            # A bot publishes from its event loop. If a worker gets there first, it records the task itself.
            self._bell.submit(lambda bell: bell.enqueue(**_described(sender, headers["id"], headers)))

    def on_failure(self, sender: Any, task_id: str, exception: BaseException, **_: object) -> None:
        """For what a job cannot report itself, such as the death of its process or its hard time limit."""
        if not sender.request.get("taskbell_has_failed"):
            self._finish(
                sender.name, task_id, sender.request.headers, {"status": "failed", "error": describe(exception)}
            )

    def on_postrun(self, sender: Any, **_: object) -> None:
        if success := sender.request.get("taskbell_success"):
            success.leave_nowait()

    def on_process_shutdown(self, **_: object) -> None:
        """A pool's process exits without running `atexit`."""
        self._bell.flush()

    def on_revoked(self, sender: Any, request: Any, expired: bool, **_: object) -> None:
        self._finish(sender.name, request.id, request.headers, {"status": "timed_out" if expired else "cancelled"})

    def _register(self, register: Callable[..., object], /, *args: object, **options: object) -> object:
        return self._wrap(register(*args, **options))

    def _wrap_all(self, **_: object) -> None:
        for job in self._app.tasks.values():
            self._wrap(job)

    def _wrap(self, job: Any) -> object:
        if job.name not in self._wrapped and not job.name.startswith("celery."):
            self._wrapped.add(job.name)
            job.run = self._tracked(job, job.run)
        return job

    def _finish(self, name: str, job_id: str, given: dict[str, Any] | None, ending: Finish) -> None:
        if name in self._wrapped:
            self._bell.task(**_described(name, job_id, given)).finish(ending)

    def _tracked(self, job: Any, run: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(run)
        def tracking(*args: object, **kwargs: object) -> object:
            request = job.request
            if request.called_directly or request.get("taskbell_has_begun"):
                return run(*args, **kwargs)
            request.taskbell_has_begun = True
            task = self._bell.task(**_described(job.name, request.id, request.headers))
            with contextlib.ExitStack() as stack:
                try:
                    tracked = stack.enter_context(task)
                except Refused as error:
                    log.error("the job %s runs untracked: %s", request.id, error)
                    tracked = None
                # This job may kill the process, and must not take the last one's result with it.
                self._bell.flush()
                if not task.cancelled:
                    result = _attempt(task, request, lambda: run(*args, **kwargs))
                    # It is a success only once Celery has stored the result.
                    request.taskbell_success = tracked
                    stack.pop_all()
                    return result
            raise Ignore("it was stopped")

        return tracking


def _attempt(task: Task, request: Any, run: Callable[[], object]) -> object:
    """Runs the job, and sorts out the exceptions that are not its failure."""
    outer = _current.set(task)
    try:
        return run()
    except Retry as retry:
        task.requeue(describe(retry.exc) if isinstance(retry.exc, BaseException) else None)
        raise
    except Reject as rejection:
        if rejection.requeue:  # type: ignore[attr-defined]
            task.requeue()
        raise
    except Ignore as ignored:
        # The job that replaces it has the same id.
        if ignored.args == ("Replaced by new task",):
            task.requeue()
        task.finish({"status": "ended"})
        raise
    except Exception:
        request.taskbell_has_failed = True
        raise
    except Cancelled:
        raise
    except BaseException:
        # Its process is being ended, and only the worker knows whether the job will run again.
        task.let_go()
        raise
    finally:
        _current.reset(outer)
