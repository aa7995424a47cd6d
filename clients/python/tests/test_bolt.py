import asyncio

import pytest
from contract import *
from contract import work
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

from taskbell import blocking
from taskbell.bolt import mount, mount_blocking

PLATFORM = "slack"


@pytest.fixture
async def bot(platform, bell, in_background):
    app = AsyncApp(client=AsyncWebClient(platform.token, f"{platform.api_url}/"))

    @app.command("/work")
    async def on_work(ack, request, command):
        await ack()
        in_background(work(bell, request, command["text"]))

    @app.event("app_mention")
    async def on_mention(request, event):
        in_background(work(bell, request, event["text"].split()[-1]))

    await mount(bell, app)
    handler = AsyncSocketModeHandler(app, platform.app_token)
    await handler.connect_async()
    yield app
    await handler.close_async()


async def test_a_reply_in_its_thread_answers_a_question(bot, platform):
    await platform.command(platform.group, "work", "question")
    thread = f"{platform.group}:thread:{(await platform.message('Which tag?'))['id'].rpartition(':')[2]}"
    await platform.request("POST", "act", {"chat": thread, "say": "a & b", "user": platform.ANN})
    assert await platform.message("took a & b")


async def test_a_thread_has_its_board_by_a_mention(bot, platform):
    await platform.command(platform.thread, "work", "endless")
    await platform.message("Endless", chat=platform.thread)
    await platform.command(platform.thread, "tasks")
    assert await platform.message("Endless", chat=platform.thread, private=True)


async def test_a_blocking_app(platform, tmp_path):
    with blocking.Bell.start(tmp_path / "state") as bell:
        app = App(client=WebClient(platform.token, f"{platform.api_url}/"))

        @app.command("/work")
        def on_work(ack, request):
            ack()
            with bell.task("Choice", asked_in=request) as task:
                task.set_result("took " + task.ask("Which size?", ["Small", "Large"], timeout=60))

        mount_blocking(bell, app)
        handler = SocketModeHandler(app, platform.app_token)
        await asyncio.to_thread(handler.connect)
        try:
            await platform.command(platform.group, "work")
            await platform.press(await platform.message("Which size?"), "Large")
            await platform.message("took Large")
            await platform.command(platform.group, "tasks")
            assert await platform.message("Choice", private=True)
        finally:
            handler.close()
