"""A task as a context, in both faces."""

import asyncio
import itertools
import time

import pytest
from support import PNG, record, until

from taskbell import Refused, Unanswered, blocking


async def test_a_result_comes_with_its_picture_and_buttons(chat, tmp_path):
    (picture := tmp_path / "out.png").write_bytes(PNG)
    async with chat.bell.task("Render", asked_in=chat.asker) as task:
        task.attach(picture)
        picture.unlink()
        task.set_result("**3** frames", format="markdown", buttons=[{"label": "Again", "action": "again:1"}])
    notice = await chat.wait_for("3 frames")
    assert notice.file == PNG
    assert notice.buttons == [[{"label": "Again", "action": "again:1", "host": True}]]


async def test_an_exception_is_the_failure_and_shows_once_with_its_place(chat):
    with pytest.raises(KeyError):
        async with chat.bell.task("Train", asked_in=chat.asker) as task:
            {}["checkpoint"]
    assert (await chat.wait_for("❌")).text.count("KeyError") == 1
    assert (await record(chat.bell, task.id))["cause"].startswith("KeyError: 'checkpoint' (test_task.py:")


async def test_an_exception_past_the_limits_still_fails_the_task(bell):
    with pytest.raises(ValueError, match="xxx"):
        async with bell.task("Parse") as task:
            raise ValueError("x" * 2_000_000)
    assert (await record(bell, task.id, status="failed"))["error"] == "ValueError"


async def test_stop_leaves_the_block_even_through_a_catch_all(chat):
    async def work():
        async with chat.bell.task("Render", asked_in=chat.asker) as task:
            for frame in itertools.count():
                try:
                    await task.progress(frame, unit="frames")
                except Exception:  # noqa: BLE001
                    pytest.fail("a cancel was caught as an Exception")
        return task

    working = asyncio.create_task(work())
    await chat.press(await chat.wait_for("frames"), "Stop")
    assert (await asyncio.wait_for(working, 30)).cancelled
    await chat.wait_for("🛑")


async def test_work_that_reports_nothing_hears_of_a_cancel(bell):
    async with bell.task("Wait") as task:
        await bell.call("POST", f"tasks/{task.id}/cancel")
        await asyncio.wait_for(task.until_cancelled(), 30)
    assert (await record(bell, task.id))["status"] == "cancelled"


async def test_a_task_that_is_stopped_in_the_queue_never_starts(bell):
    async with bell.task("Render", queued=True) as task:
        assert (await record(bell, task.id))["status"] == "queued"
        await bell.call("POST", f"tasks/{task.id}/cancel")
        await task.start()
        pytest.fail("it started")
    assert "startedAt" not in await record(bell, task.id)


async def test_an_interrupted_task_is_cancelled(bell):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as limit, bell.task("Slow") as task:
            limit.reschedule(0)
            await asyncio.sleep(60)
    assert (await record(bell, task.id))["status"] == "cancelled"


async def test_the_last_progress_arrives_and_bad_progress_stops_nothing(bell, caplog):
    async with bell.task("Count") as task:
        await task.progress(float("nan"))
        await until(lambda: "progress was refused" in caplog.text)
        for row in range(1, 5001):
            await task.progress(row, 5000, "rows")
    ended = await record(bell, task.id)
    assert (ended["status"], ended["progress"]) == ("succeeded", {"done": 5000, "total": 5000, "unit": "rows"})


async def test_files_that_cannot_go_are_named(chat, tmp_path):
    async with chat.bell.task("Export", asked_in=chat.asker) as task:
        task.attach(tmp_path / "gone.csv")
        task.attach(bytes(11 << 20), "huge.bin")
        task.attach(b"x", "../up.txt")
        task.attach(b"a,b", "ok ü?.csv")
    notice = await chat.wait_for("Left out")
    assert all(name in notice.text for name in ("gone.csv", "huge.bin", "up.txt"))
    assert (notice.file, notice.outgoing["file"]["name"]) == (b"a,b", "ok ü?.csv")


async def test_a_refused_part_of_a_result_does_not_lose_the_rest(chat, caplog):
    async with chat.bell.task("Report", asked_in=chat.asker) as task:
        task.set_result("word " * 60_000, buttons=[{"label": "Nowhere"}])
    sent = await until(lambda: [it for it in chat.sent if it.file])
    assert "✅" in sent[0].text and len(sent[0].file) == 300_000
    assert "refused" in caplog.text


async def test_a_task_that_is_refused_raises_before_its_work(bell):
    with pytest.raises(Refused, match="not a target"):
        async with bell.task("Lost", requesterOrigin={"to": "telegram:nobody"}):
            pytest.fail("it ran")
    with pytest.raises(TypeError, match="asked_in cannot be a str"):
        bell.task("Lost", asked_in="telegram:1")


async def test_questions_are_answered_by_a_press_or_a_reply_and_never_by_silence(chat):
    async with chat.bell.task("Deploy", asked_in=chat.asker) as task:
        asking = asyncio.create_task(task.confirm("Go ahead?"))
        await chat.press(await chat.wait_for("Go ahead?"), "No")
        assert await asking is False
        asking = asyncio.create_task(task.ask("Which tag?"))
        await chat.reply(await chat.wait_for("Which tag?"), "v2")
        assert await asking == "v2"
        with pytest.raises(Unanswered):
            await task.ask("Anyone?", timeout=1)
        asking = asyncio.create_task(task.ask("Still there?"))
        await chat.wait_for("Still there?")
        asking.cancel()
        await asyncio.wait([asking])
        assert "waitingOn" not in await record(chat.bell, task.id)


async def test_an_agent_writes_the_reply(chat):
    session = "agent:main:test:direct:100"
    async with chat.bell.task("Search", asked_in=chat.asker, requesterSessionKey=session, via="session") as task:
        task.set_result("4 hits")
    event = await anext(chat.bell.inbox())
    await chat.bell.acknowledge(event, f"I found {event['task']['terminalSummary']}.")
    assert await chat.wait_for("I found 4 hits.")


async def test_the_blocking_face_works_a_queued_task_and_hears_stop_while_it_blocks(chat):
    def work(task_id):
        with blocking.Bell.join(chat.state_dir) as bell, bell.task("Render", taskId=task_id) as task:
            task.progress(1, 2, task.ask("Which unit?", ["tiles", "rows"]))
            while not task.cancelled:
                time.sleep(0.05)
            task.progress(2, 2)
            return "went on"

    task_id = await chat.bell.enqueue("Render", asked_in=chat.asker)
    working = asyncio.create_task(asyncio.to_thread(work, task_id))
    await chat.press(await chat.wait_for("Which unit?"), "tiles")
    await record(chat.bell, task_id, progress={"done": 1, "total": 2, "unit": "tiles"})
    await chat.command(f"/tasks cancel {task_id}")
    assert await working is None


def test_the_blocking_face_starts_a_daemon_and_reads_the_inbox(tmp_path):
    with blocking.Bell.start(tmp_path / "state") as bell:
        with bell.task("Search", runtime="subagent", requesterSessionKey="agent:main:main") as task:
            task.set_result("4 hits")
        event = next(bell.inbox())
        bell.acknowledge(event)
        assert event["task"]["terminalSummary"] == "4 hits"
        assert bell.call("GET", f"tasks/{task.id}")["deliveryStatus"] == "delivered"
    assert not (tmp_path / "state/api-url").exists()
