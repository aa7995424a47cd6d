"""A real prefork worker on a real Redis, which REDIS_SERVER names."""

import asyncio
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import pytest_asyncio
from support import PNG, record, until

from taskbell import Asker
from taskbell.celery import headers
from taskbell.testing import TestChat

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKER = [sys.executable, "-m", "celery", "-A", "jobs", "worker", "--without-mingle", "--without-gossip"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        socket = Path(folder, "redis.sock")
        redis = [os.environ.get("REDIS_SERVER", "redis-server"), "--port", "0", "--unixsocket", socket, "--save", ""]
        async with TestChat() as chat:
            patch.setenv("JOBS_BROKER", f"redis+socket://{socket}")
            patch.setenv("JOBS_STATE", str(chat.state_dir))
            processes = [subprocess.Popen(redis, cwd=folder, stdout=subprocess.DEVNULL)]
            try:
                await until(socket.exists)
                processes.append(subprocess.Popen([*WORKER, "-c2"], cwd=Path(__file__).parent))
                yield chat, importlib.import_module("jobs")
            finally:
                for process in reversed(processes):
                    process.terminate()
                    process.wait(60)


@pytest.fixture
def chat(stage, request):
    """Each test has a DM of its own."""
    chat = stage[0]
    chat.sent.clear()
    chat.asker = Asker("test", f"user:{request.node.name}", request.node.name)
    return chat


@pytest.fixture
def jobs(stage):
    return stage[1]


def notices(chat, mark):
    return [
        it
        for it in chat.sent
        if it.outgoing["to"] == chat.asker.to and it.outgoing["kind"] != "edit" and mark in it.text
    ]


async def test_retries_are_one_task_with_one_notice(chat, jobs):
    job = jobs.flaky.apply_async([2], headers=headers("Render", asked_in=chat.asker))
    ended = await record(chat.bell, job.id, deliveryStatus="delivered")
    assert (ended["status"], ended["attempt"], ended["label"]) == ("succeeded", 3, "Render")
    assert [it.file for it in notices(chat, "rendered")] == [PNG]
    assert not notices(chat, "❌")
    assert await asyncio.to_thread(job.get, 30) == 42


async def test_the_last_failure_is_announced_with_its_cause(chat, jobs):
    job = jobs.flaky.apply_async([9], headers=headers(asked_in=chat.asker))
    ended = await record(chat.bell, job.id, deliveryStatus="delivered")
    assert (ended["status"], ended["attempt"], ended["label"]) == ("failed", 3, "jobs.flaky")
    (notice,) = notices(chat, "❌")
    assert "ConnectionError: the GPU is busy (jobs.py:" in notice.text


async def test_stop_ends_a_running_job_for_good_and_a_queued_one_never_runs(chat, jobs, tmp_path):
    running = [jobs.endless.apply_async(headers=headers(asked_in=chat.asker)) for _ in range(2)]
    for job in running:
        await record(chat.bell, job.id, progress={"done": 3, "total": 10, "unit": "frames"})
    queued = jobs.touch.apply_async([str(tmp_path / "stopped")], headers=headers(asked_in=chat.asker))
    await record(chat.bell, queued.id, status="queued")
    for job in [queued, *running]:
        await chat.command(f"/tasks cancel {(await record(chat.bell, job.id))['taskId']}")
    await record(chat.bell, jobs.touch.delay(str(tmp_path / "next")).id, status="succeeded")
    assert [path.name for path in tmp_path.iterdir()] == ["next"]
    assert [(await record(chat.bell, job.id))["attempt"] for job in running] == [1, 1]


@pytest.mark.parametrize(("name", "error"), [("die", "WorkerLostError"), ("overrun", "TimeLimitExceeded")])
async def test_a_job_whose_process_is_killed_has_failed(chat, jobs, name, error):
    job = getattr(jobs, name).apply_async(headers=headers(asked_in=chat.asker))
    assert error in (await record(chat.bell, job.id, status="failed"))["error"]


async def test_a_job_whose_result_cannot_be_stored_has_failed(chat, jobs):
    assert "EncodeError" in (await record(chat.bell, jobs.unstorable.delay().id, status="failed"))["error"]


@pytest.mark.parametrize("flags", [["--max-tasks-per-child=1"], []], ids=["retired", "killed"])
async def test_a_success_outlives_its_process(chat, jobs, flags):
    queue = f"own{len(flags)}"
    job = jobs.large.apply_async(queue=queue)
    jobs.die.apply_async(queue=queue)
    command = [*WORKER, "-c1", "-Q", queue, "-n", "own", *flags]
    worker = await asyncio.create_subprocess_exec(*command, cwd=Path(__file__).parent)
    try:
        assert (await record(chat.bell, job.id, status="succeeded"))["files"]
    finally:
        worker.terminate()
        await worker.wait()


async def test_a_job_that_expires_has_timed_out(chat, jobs):
    assert await record(chat.bell, jobs.endless.apply_async(expires=0.001).id, status="timed_out")


async def test_a_replaced_job_goes_on_as_one_task(chat, jobs):
    ended = await record(chat.bell, jobs.hand_over.delay().id, status="succeeded")
    assert ended["terminalSummary"] == "rendered"


async def test_a_job_runs_although_its_task_is_refused(chat, jobs):
    job = jobs.flaky.apply_async([0], headers=headers(requesterOrigin={"to": "telegram:nobody"}))
    assert await asyncio.to_thread(job.get, 30) == 42


async def test_a_script_that_publishes_and_exits_leaves_its_job_on_the_board(chat):
    script = "import jobs; jobs.touch.apply_async(['x'], task_id='unworked', queue='idle', ignore_result=True)"
    await asyncio.to_thread(subprocess.run, [sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
    assert (await chat.bell.call("GET", "tasks/unworked"))["status"] == "queued"


async def test_an_eager_job_is_tracked_too(chat, jobs):
    job = jobs.flaky.apply([1], headers=headers(asked_in=chat.asker))
    assert job.get() == 42
    assert (await record(chat.bell, job.id, status="succeeded"))["attempt"] == 2
