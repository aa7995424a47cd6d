"""Measures the client. Run it by `benchmark.sh`, which builds the wheel and installs what it needs."""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from aiohttp import ClientSession, web
from celery import Celery

import taskbell
from taskbell.blocking import Bell
from taskbell.celery import headers, track
from taskbell.testing import TestChat

JOBS = 300
# With no pause, a job also waits for the tracking of the one before it.
PAUSES = {"on an idle worker": 0.01, "back to back": 0.0}
LOOP_SECONDS = 5
ROOT = Path(__file__).parents[2]


def nothing() -> None:
    pass


def make_app(folder: str, *, is_tracked: bool) -> "Celery[Any]":
    redis = f"redis+socket://{folder}/redis.sock"
    app = Celery(broker=redis, backend=redis)
    app.task(name="nothing", shared=False)(nothing)
    if is_tracked:
        track(Bell.join(f"{folder}/state"), app)
    return app


def round_trips(folder: str, *, is_tracked: bool) -> list[float]:
    """The median milliseconds from publishing an empty job to having its result, after each of `PAUSES`."""
    app = make_app(folder, is_tracked=is_tracked)
    asked = headers("Job", asked_in=taskbell.Asker("bench", "user:1", "1"), notifyPolicy="done_only")
    worker = subprocess.Popen(
        [sys.executable, __file__, "worker", folder, "tracked" * is_tracked], stdout=subprocess.DEVNULL
    )

    def round_trip(pause: float) -> float:
        time.sleep(pause)
        began = time.perf_counter()
        app.send_task("nothing", headers=asked).get(timeout=60)
        return (time.perf_counter() - began) * 1000

    try:
        return [statistics.median(round_trip(pause) for _ in range(JOBS)) for pause in PAUSES.values()]
    finally:
        worker.terminate()
        worker.wait()


def celery_cost() -> None:
    async def send(*_: object) -> "taskbell.models.Settlement":
        return {"result": "sent"}

    with tempfile.TemporaryDirectory() as folder, Bell.start(f"{folder}/state") as bell:
        bell.run(lambda inner: inner.host("bench", send))
        command = [os.environ["REDIS_SERVER"], "--port", "0", "--unixsocket", f"{folder}/redis.sock", "--save", ""]
        redis = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        try:
            while not Path(folder, "redis.sock").exists():
                time.sleep(0.05)
            # Untracked first, since tracking cannot be taken off a process.
            plain, tracked = (round_trips(folder, is_tracked=it) for it in (False, True))
            if len(bell.call("GET", "tasks?status=succeeded&limit=1000")["tasks"]) != len(PAUSES) * JOBS:
                raise SystemExit("not every tracked job was recorded")
        finally:
            redis.terminate()
            redis.wait()
    for name, before, after in zip(PAUSES, plain, tracked, strict=True):
        print(f"Celery job {name}: {before:.1f} ms plain, {after:.1f} ms tracked, {after - before:+.1f} ms")


async def progress_rate() -> None:
    """Counts the requests at a relay between the client and the daemon."""
    async with TestChat() as chat, ClientSession() as session:
        url, token = ((chat.state_dir / name).read_text().strip() for name in ("api-url", "api-token"))
        requests = 0

        async def relay(request: web.Request) -> web.Response:
            nonlocal requests
            requests += 1
            body = await request.read()
            async with session.request(request.method, url + request.path, data=body, headers=request.headers) as it:
                return web.Response(status=it.status, body=await it.read(), content_type=it.content_type)

        app = web.Application()
        app.router.add_route("*", "/{path:.*}", relay)
        runner = web.AppRunner(app)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        async with (
            taskbell.Bell(f"http://127.0.0.1:{runner.addresses[0][1]}", token) as bell,
            bell.task("Loop") as task,
        ):
            calls, before, end = 0, requests, time.monotonic() + LOOP_SECONDS
            while time.monotonic() < end:
                calls += 1
                await task.progress(calls)
            made = requests - before
        await runner.cleanup()
        if (await chat.bell.call("GET", f"tasks/{task.id}"))["progress"]["done"] != calls:
            raise SystemExit("the last progress did not arrive")
    print(
        f"progress in a tight loop: {calls / LOOP_SECONDS:,.0f} calls and {made / LOOP_SECONDS:.1f} requests a second"
    )


def first_answer(wheel: str, extra: str) -> None:
    """From a wheel on disk, through a new environment and its dependencies, to the answer."""
    env = {name: value for name, value in os.environ.items() if name != "TASKBELL_BINARY"}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        for command in (
            [sys.executable, "-m", "venv", folder],
            [f"{folder}/bin/pip", "install", "--quiet", "--disable-pip-version-check", wheel + extra],
            [f"{folder}/bin/python", str(ROOT / "packaging/first_answer.py")],
        ):
            subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
        print(f"wheel{extra} to the first answer to /tasks: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["worker", folder, tracked]:
            quiet = ["--loglevel=error", "--without-mingle", "--without-gossip", "--without-heartbeat"]
            make_app(folder, is_tracked=bool(tracked)).worker_main(["--quiet", "worker", "--concurrency=1", *quiet])
        case [wheel]:
            celery_cost()
            asyncio.run(progress_rate())
            first_answer(wheel, "")
            first_answer(wheel, "[aiogram]")
        case _:
            raise SystemExit("run benchmark.sh")
