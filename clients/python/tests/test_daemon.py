"""Starting the daemon, and doing without it."""

import asyncio
import os
import signal
import socket
import sys

import pytest
from support import PNG, record, until

from taskbell import Asker, Away, Bell, Refused, TaskbellError, _results

ASKER = Asker("irc", "#ops", "ann")


async def host(bell):
    sent = []

    async def send(message, file):
        sent.append((message["text"], file))
        return {"result": "sent"}

    return await bell.host("irc", send, {"files": True, "maxCaption": 1000}), sent


async def is_up(bell):
    try:
        return await bell.call("GET", "status")
    except Away:
        return None


async def run(script, *args):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-X", "dev", "-c", script, *args, stderr=asyncio.subprocess.PIPE
    )
    complaints = (await process.communicate())[1].decode()
    assert process.returncode == 0, complaints
    return complaints


async def test_the_users_own_config_and_token_are_not_picked_up(tmp_path, monkeypatch):
    (config := tmp_path / ".config/taskbell/config.toml").parent.mkdir(parents=True)
    config.write_text("not toml")
    monkeypatch.setenv("TASKBELL_CONFIG", str(config))
    monkeypatch.setenv("TASKBELL_API_TOKEN", "tb_" + "x" * 40)
    async with await Bell.start(tmp_path / "state") as bell:
        assert await is_up(bell)
    with pytest.raises(TaskbellError, match="did not start"):
        await Bell.start(tmp_path / "state", config=config)


async def test_a_child_that_dies_is_replaced(tmp_path, monkeypatch):
    (wrapper := tmp_path / "taskbell").write_text(
        f'#!/bin/sh\necho $$ >"$HOME/pid"\nexec "{os.environ["TASKBELL_BINARY"]}" "$@"'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("TASKBELL_BINARY", str(wrapper))
    bell = await Bell.start(tmp_path / "state")
    account, sent = await host(bell)
    first = (tmp_path / "pid").read_text()
    os.kill(int(first), signal.SIGKILL)
    await until(lambda: (tmp_path / "pid").read_text() != first)
    await until(lambda: is_up(bell))
    async with bell.task("After", asked_in=ASKER):
        pass
    await until(lambda: sent)
    assert "After" in (await account.command(ASKER, "member", "/tasks"))["text"]
    await bell.close()


async def test_two_that_start_at_once_share_a_daemon_and_either_can_go(tmp_path):
    first, second = await asyncio.gather(Bell.start(tmp_path / "state"), Bell.start(tmp_path / "state"))
    task_id = await first.enqueue("Shared")
    await first.close()
    await until(lambda: is_up(second))
    assert await record(second, task_id)
    await second.close()


@pytest.mark.parametrize(
    "script",
    [
        "import asyncio, sys, taskbell; asyncio.run(taskbell.Bell.start(sys.argv[1]))",
        "import sys, taskbell.blocking; taskbell.blocking.Bell.start(sys.argv[1])",
    ],
)
async def test_a_bell_that_is_never_closed_ends_quietly_with_its_program(script, tmp_path):
    assert await run(script, tmp_path / "state") == ""
    await until(lambda: not (tmp_path / "state/api-url").exists())


async def test_work_that_began_without_the_daemon_is_recorded_when_it_comes(served):
    async with Bell.join(served.path) as bell, bell.task("Early") as task:
        await task.progress(1, 2)
        served.start()
        assert await record(bell, task.id, status="running", progress={"done": 1, "total": 2})


WORKER = f"""
import sys
from taskbell import Asker
from taskbell.blocking import Bell

bell = Bell(*sys.argv[1:]) if sys.argv[2:] else Bell.join(sys.argv[1])
with bell.task("Render", asked_in={ASKER!r}) as task:
    task.attach({PNG!r}, "out.png")
    task.set_result("3 frames")
"""


async def test_the_result_of_a_worker_that_exits_while_the_daemon_is_away_arrives(served):
    served.start()
    async with Bell.join(served.path) as bell:
        account, sent = await host(bell)
        served.kill()
        assert "not available" in (await account.command(ASKER, "member", "/tasks"))["text"]
        await run(WORKER, served.path)
        served.start()
        ((text, file),) = await until(lambda: sent)
    assert "3 frames" in text and file == PNG


@pytest.fixture
def address():
    """One that refuses connections until the daemon listens there, and that nobody else is given meanwhile."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


async def test_so_does_one_for_a_daemon_elsewhere(served, address, tmp_path, monkeypatch):
    monkeypatch.setattr(_results, "RESEND", 0.1)
    (config := tmp_path / "config.toml").write_text(f'[server]\nlisten = "{address}"')
    served.start("--config", config)
    served.kill()
    await run(WORKER, served.url, served.token)
    async with Bell.join(served.path) as local, Bell(served.url, served.token) as remote:
        served.start("--config", config)
        _, sent = await host(local)
        await remote.call("GET", "status")
        ((text, file),) = await until(lambda: sent)
        await until(lambda: not list(tmp_path.glob(".local/state/taskbell/*/tasks/receipts/*")))
    assert "3 frames" in text and file == PNG


async def test_a_bad_address_or_token_gets_a_clear_error_that_does_not_show_it(served):
    served.start()
    with pytest.raises(ValueError, match="address"):
        Bell("localhost:7465", served.token)
    with pytest.raises(ValueError, match="token"):
        Bell(served.url, "two words")
    async with Bell(served.url, "tb_wrong") as bell:
        with pytest.raises(Refused) as refusal:
            await bell.call("GET", "status")
    assert refusal.value.code == "unauthorized" and "tb_wrong" not in str(refusal.value)


async def test_two_bots_on_one_platform_each_send_their_own(bell, tmp_path):
    async with Bell.join(tmp_path / "state", account="second") as second:
        (_, by_second), (_, by_first) = await host(second), await host(bell)
        async with bell.task("One", asked_in=ASKER), second.task("Two", asked_in=ASKER):
            pass
        await until(lambda: by_first and by_second)
    assert "One" in by_first[0][0] and "Two" in by_second[0][0]


async def test_a_send_that_raises_is_repeated_and_its_words_are_kept_out_of_the_record(bell, caplog):
    seen = []

    async def send(message, file):
        seen.append(message["possibleRepeat"])
        if len(seen) == 1:
            raise RuntimeError("https://chat.example/hunter2/send")
        return {"result": "sent"}

    await bell.host("irc", send)
    async with bell.task("Render", asked_in=ASKER) as task:
        pass
    await record(bell, task.id, deliveryStatus="delivered")
    assert seen == [False, True]
    assert "hunter2" not in caplog.text + str(await bell.call("GET", f"tasks/{task.id}"))


async def test_a_slow_send_is_offered_again_and_the_chat_hears_once(tmp_path):
    (config := tmp_path / "config.toml").write_text('[delivery]\nhost_deadline = "1s"\n')
    sends = []

    async def was_offered_again():
        return any(it["attempts"] > 2 for it in (await bell.call("GET", f"tasks/{task.id}"))["deliveries"])

    async def send(message, file):
        sends.append(message)
        await until(was_offered_again)
        return {"result": "sent"}

    async with await Bell.start(tmp_path / "state", config=config) as bell:
        await bell.host("irc", send)
        async with bell.task("Render", asked_in=ASKER) as task:
            pass
        await record(bell, task.id, deliveryStatus="delivered")
    assert len(sends) == 1
