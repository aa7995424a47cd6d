"""What a bot must do in every framework. A framework's module imports these tests, and gives them a `bot`."""

import asyncio

import pytest
from support import PNG, record

HOSTILE = "@everyone @ann_lee <@U1> <b>*bold*</b> https://example.com"


async def work(bell, event, what):
    """The bot's own command, `/work WHAT`."""
    async with bell.task(what.title(), asked_in=event, mention="always" if what == "ping" else "never") as task:
        match what:
            case "endless":
                await task.progress(3, 10, "frames")
                await task.until_cancelled()
            case "picture":
                task.attach(PNG, "out.png")
            case "choice":
                task.set_result("took " + await task.ask("Which size?", ["Small", "Large"]))
            case "question":
                task.set_result("took " + await task.ask("Which tag?"))
            case _:
                buttons = [{"label": "Again", "action": "again:1"}, {"label": "Open", "url": "https://example.com/1"}]
                task.set_result(f"said {HOSTILE if what == 'hostile' else what}", buttons=buttons)


async def test_a_card_is_stopped_by_its_requester_and_not_by_another_member(bot, platform, bell):
    await platform.command(platform.group, "work", "endless")
    card = await platform.message("frames", chat=platform.group)
    await platform.press(card, "Stop", platform.BOB)
    await platform.message("", after=card, private=True)
    assert (await record(bell, "Endless"))["status"] == "running"
    await platform.press(card, "Stop")
    await platform.message("🛑", private=False)
    assert (await record(bell, "Endless"))["requesterUserId"] == platform.users[platform.ANN]


async def test_an_admin_stops_a_members_task(bot, platform, bell):
    await platform.command(platform.group, "work", "endless")
    await platform.press(await platform.message("Endless"), "Stop", platform.ADMIN)
    assert await record(bell, "Endless", status="cancelled")


async def test_a_members_board_is_shown_to_them_alone(bot, platform):
    await platform.command(platform.group, "work", "endless")
    card = await platform.message("Endless")
    await platform.command(platform.group, "tasks")
    board = await platform.message("", after=card)
    if not board["private"]:  # On Telegram it takes a press.
        assert "Endless" not in board["text"]
        await platform.press(board, "Show")
    board = await platform.message("Endless", after=card, private=True)
    await platform.command(platform.group, "work", "picture")
    await platform.message("✅")
    await platform.press(board, "Refresh")
    assert await platform.message("Picture", id=board["id"], private=True)


async def test_a_dm_has_its_board_and_its_picture(bot, platform):
    dm = platform.dms[platform.ANN]
    await platform.command(dm, "work", "picture")
    await platform.message("", chat=dm, file={"name": "out.png", "size": len(PNG), "isImage": True})
    await platform.command(dm, "tasks")
    assert "Picture" in (await platform.message("Tasks", chat=dm))["text"]


async def test_a_question_is_answered_by_a_press_in_its_thread(bot, platform):
    await platform.command(platform.thread, "work", "choice")
    await platform.press(await platform.message("Which size?", chat=platform.thread), "Large")
    assert await platform.message("took Large", chat=platform.thread)


async def test_a_tasks_text_stays_text_and_the_bots_buttons_stay_its_own(bot, platform):
    await platform.command(platform.group, "work", "hostile")
    notice = await platform.message(HOSTILE, pings=False, unfurls=False)
    assert [button["action"] for button in notice["buttons"]] == ["again:1", "https://example.com/1"]


async def test_the_requester_is_pinged_if_the_task_asks_for_that(bot, platform):
    await platform.command(platform.group, "work", "ping")
    assert await platform.message("said ping", pings=True)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("rate-limited", "delivered"),
        ("unavailable", "delivered"),
        ("drop-reply", "delivered"),
        ("not-in-channel", "failed"),
    ],
)
async def test_a_fault_of_the_platform_loses_nothing(bot, platform, bell, fault, status):
    await platform.request("POST", f"faults/{fault}")
    async with bell.task("Nightly", requesterOrigin={"to": platform.group}) as task:
        pass
    await record(bell, task.id, deliveryStatus=status)
    texts = [message["text"] for message in await platform.messages()]
    assert len(texts) == {"drop-reply": 2, "not-in-channel": 0}.get(fault, 1)
    assert all("repeat" in text for text in texts[1:])


@pytest.fixture
async def in_background():
    """Runs the bot's work beside the test, and ends what is left of it."""
    tasks = []
    yield lambda work: tasks.append(asyncio.create_task(work))
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
