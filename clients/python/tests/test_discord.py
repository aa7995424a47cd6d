import asyncio

import discord
import pytest
import yarl
from contract import *
from contract import work
from discord.ext import commands

from taskbell.discord import TasksCog

PLATFORM = "discord"


@pytest.fixture
async def bot(platform, bell, in_background, monkeypatch):
    monkeypatch.setattr(discord.http.Route, "BASE", f"{platform.api_url}/api/v10")
    gateway = yarl.URL(f"{platform.api_url}/socket/gateway/").with_scheme("ws")
    monkeypatch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", gateway)
    bot = commands.Bot(commands.when_mentioned, intents=discord.Intents.default(), guild_ready_timeout=0.01)

    @bot.tree.command(name="work", description="Work")
    async def on_work(interaction: discord.Interaction, args: str):
        await interaction.response.defer()
        in_background(work(bell, interaction, args))

    async with bot:
        await bot.add_cog(TasksCog(bell, bot))
        await bot.login(platform.token)
        assert {it.name for it in await bot.tree.sync()} == {"work", "tasks"}
        connection = asyncio.create_task(bot.connect(reconnect=False))
        await asyncio.wait_for(bot.wait_until_ready(), 30)
        yield bot
    await connection


async def test_a_reply_answers_a_question(bot, platform):
    await platform.command(platform.group, "work", "question")
    await platform.reply(await platform.message("Which tag?"), "v2")
    assert await platform.message("took v2")


async def test_the_command_can_have_another_name(bell):
    bot = commands.Bot("!", intents=discord.Intents.default())
    async with bot:
        await bot.add_cog(TasksCog(bell, bot, command="jobs"))
        assert [it.name for it in bot.tree.get_commands()] == ["jobs"]
