"""The README's bot, as it stands there."""

import asyncio
import re
import signal
import sys

from support import ROOT

PLATFORM = "telegram"
EXAMPLE = ROOT / "examples/render_bot.py"

# Only Telegram's address is changed, from outside the example.
LAUNCHER = """
import runpy, sys
from aiogram.client.telegram import PRODUCTION

object.__setattr__(PRODUCTION, "base", sys.argv[2] + "/bot{token}/{method}")
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def test_it_is_the_readmes_first_example_and_under_40_lines():
    language, first = re.search(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL).groups()
    assert (language, first) == ("python", EXAMPLE.read_text())
    assert len(first.splitlines()) < 40


async def test_it_queues_shows_a_bar_stops_and_sends_a_picture(platform, tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", platform.token)
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", LAUNCHER, EXAMPLE, platform.api_url, cwd=tmp_path)
    ann, bob = platform.dms[platform.ANN], platform.dms[platform.BOB]
    try:
        await platform.command(ann, "render")
        card = await platform.message("Render", chat=ann)
        await platform.command(bob, "render", user=platform.BOB)
        await platform.message("queued", chat=bob)
        await platform.press(card, "Stop")
        await platform.message("🛑", chat=ann)
        assert "%" in (await platform.message("frames", chat=bob))["text"]
        picture = await platform.message("✅", after=await platform.message("Render", chat=bob), chat=bob)
        assert picture["file"]["isImage"] and picture["repliesTo"]
        await platform.command(bob, "tasks", user=platform.BOB)
        assert "Render" in (await platform.message("Tasks", chat=bob))["text"]
    finally:
        bot.send_signal(signal.SIGINT)
        await bot.wait()
    assert bot.returncode == 0
    assert not (tmp_path / "bot-state/api-url").exists()
