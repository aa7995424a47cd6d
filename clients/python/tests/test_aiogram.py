import asyncio

import pytest
from aiogram import Bot, Dispatcher, F, Router
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.filters import Command
from contract import *
from contract import work

from taskbell.aiogram import tasks_router

PLATFORM = "telegram"


@pytest.fixture
async def bot(platform, bell, in_background):
    dispatcher, own = Dispatcher(), Router()

    @own.message(Command("work"))
    async def on_work(message, command):
        in_background(work(bell, message, command.args))

    @own.message(F.text)
    async def on_text(message):
        await message.answer(f"heard {message.text}")

    @own.callback_query()
    async def on_press(press):
        await press.answer(f"pressed {press.data}")

    dispatcher.include_routers(tasks_router(bell), own)
    session = AiohttpSession(api=TelegramAPIServer.from_base(platform.api_url))
    bot = Bot(platform.token, session, DefaultBotProperties(parse_mode="HTML"))
    polling = asyncio.create_task(dispatcher.start_polling(bot, handle_signals=False))
    await platform.request("GET", "connected")
    yield bot
    await dispatcher.stop_polling()
    await polling


async def test_a_reply_answers_a_question_and_the_rest_reaches_the_bots_own_handlers(bot, platform):
    await platform.command(platform.group, "work", "question")
    await platform.reply(await platform.message("Which tag?"), "v2")
    notice = await platform.message("took v2")
    assert notice["repliesTo"]
    await platform.reply(notice, "thanks")
    await platform.message("heard thanks")
    await platform.command(platform.dms[platform.ANN], "work", "hello")
    await platform.press(await platform.message("said hello"), "Again")
    assert await platform.message("pressed again:1")
