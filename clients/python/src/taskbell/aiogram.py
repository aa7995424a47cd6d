"""taskbell in an aiogram bot: `/tasks`, its buttons, replies to its questions, and sending."""

import contextlib
import dataclasses
import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from aiogram import Bot, F, Router, exceptions, types
from aiogram.dispatcher.event.bases import SkipHandler
from aiogram.filters import Command, CommandObject

from taskbell._account import MARK, Account, data_of, settlement_of
from taskbell._asker import Asker, asker_of
from taskbell._bell import Bell
from taskbell.models import Button, ChatAnswer, Declaration, Outgoing, Role, Settlement, StandIn

Event = types.Message | types.CallbackQuery

LIVE_WORDS = re.compile(r"(?<!\w)@\w+|(?<![\w/<>])/\w\S*", re.ASCII)
"""What Telegram would make a mention or a command of."""
MOST_ENTITIES = 99
"""Telegram ignores those past its hundredth, and a ping takes one."""
LONGEST_ALERT = 200
PING = "🔔"
DIRECT_TOPIC = ":direct-topic:"


async def telegram_role(event: Event, bot: Bot) -> Role:
    """A group's admins are its moderators. Nobody is one in a DM, since anyone can open that."""
    chat, user_id = _message_of(event).chat, int(asker_of(event).user_id)
    if chat.type == "private":
        return "member"
    if user_id == chat.id:  # Only an admin can write in the chat's own name.
        return "moderator"
    try:
        member = await bot.get_chat_member(chat.id, user_id)
    except exceptions.TelegramAPIError:
        return "member"
    return "moderator" if member.status in ("creator", "administrator") else "member"


def tasks_router(
    bell: Bell,
    *,
    command: str = "tasks",
    role: Callable[[Event, Bot], Awaitable[Role]] = telegram_role,
    declared: Declaration | None = None,
) -> Router:
    """The router for `dispatcher.include_router`. It sends through the bot that the dispatcher is started with."""
    router = Router(name="taskbell")
    account: Account

    @router.startup()
    async def start(bot: Bot) -> None:
        nonlocal account
        able: Declaration = {"edits": True, "buttons": True, "files": True, "maxCaption": 1000}
        account = await bell.host(
            "telegram", partial(_send, bot), {**able, "command": f"/{command}", **(declared or {})}
        )

    @router.shutdown()
    async def stop() -> None:
        await account.close()

    @router.message(Command(command))
    async def on_command(message: types.Message, command: CommandObject, bot: Bot) -> None:
        event_id = f"{message.chat.id}:{message.message_id}"
        answer = await account.command(asker_of(message), await role(message, bot), command.args or "", event_id)
        await _answer_message(message, answer)

    # A message that is too old to be shown does not say which topic it is in.
    @router.callback_query(F.data.startswith(MARK), F.message.func(lambda it: isinstance(it, types.Message)))
    async def on_press(press: types.CallbackQuery, bot: Bot) -> None:
        action, asker = (press.data or "").removeprefix(MARK), asker_of(press)
        answer = await account.press(asker, await role(press, bot), action, press.id, asker.message_id)
        await _answer_press(press, answer)

    @router.message(F.reply_to_message, F.text, ~F.text.startswith("/"))
    async def on_reply(message: types.Message, bot: Bot) -> None:
        original = message.reply_to_message
        if not (original and original.from_user and original.from_user.id == bot.id):
            raise SkipHandler
        asker, event_id = asker_of(message), f"{message.chat.id}:{message.message_id}"
        answer = await account.reply(
            asker, await role(message, bot), message.text or "", str(original.message_id), event_id
        )
        if not answer["text"]:  # It may be a reply to a message of the bot's own.
            raise SkipHandler
        await _answer_message(message, answer)

    return router


@asker_of.register
def _from_message(message: types.Message) -> Asker:
    # A message in the name of a chat has a made-up user, whom all such chats share.
    sender = message.sender_chat or message.from_user or message.chat
    to = str(message.chat.id)
    if message.direct_messages_topic:
        to = f"telegram:{to}{DIRECT_TOPIC}{message.direct_messages_topic.topic_id}"
    # A chain of replies has a thread id too, but is no topic.
    topic = str(message.message_thread_id) if message.is_topic_message else None
    message_id = str(message.message_id) if message.message_id else None
    return Asker("telegram", to, str(sender.id), sender.full_name, topic, message_id)


@asker_of.register
def _from_press(press: types.CallbackQuery) -> Asker:
    there = asker_of(_message_of(press))
    return dataclasses.replace(there, user_id=str(press.from_user.id), user_name=press.from_user.full_name)


def _message_of(event: Event) -> types.Message:
    message = event if isinstance(event, types.Message) else event.message
    if not isinstance(message, types.Message):
        raise TypeError("Telegram does not say which conversation this press was in")
    return message


async def _answer_message(message: types.Message, answer: ChatAnswer) -> None:
    if not answer["text"]:
        return
    shown: ChatAnswer | StandIn = answer
    if answer["private"] and _can_whisper(message) and message.from_user and not message.sender_chat:
        try:
            return await _whisper(message, answer, message.from_user.id)
        except (exceptions.TelegramBadRequest, exceptions.TelegramForbiddenError):
            # Only an admin may whisper unasked, but any bot may after a press.
            shown = answer.get("standIn", answer)
    await message.answer(**_layout(shown["text"], shown["buttons"]), reply_parameters=_reply_to(message.message_id))


async def _answer_press(press: types.CallbackQuery, answer: ChatAnswer) -> None:
    message, text = _message_of(press), answer["text"]
    if not text or (
        answer["private"] and not (answer["replace"] or answer["buttons"]) and _units(text) <= LONGEST_ALERT
    ):
        await press.answer(text or None)
        return
    layout = _layout(text, answer["buttons"])
    with _unless_unchanged():
        if answer["replace"] and message.ephemeral_message_id and press.bot:
            await press.bot.edit_ephemeral_message_text(
                chat_id=message.chat.id,
                receiver_user_id=press.from_user.id,
                ephemeral_message_id=message.ephemeral_message_id,
                **layout,
            )
        elif answer["private"] and _can_whisper(message):
            await _whisper(message, answer, press.from_user.id, press.id)
        elif answer["replace"] and message.text:
            await message.edit_text(**layout)
        else:
            await message.answer(**layout)
    await press.answer()


def _can_whisper(message: types.Message) -> bool:
    return message.chat.type in ("group", "supergroup") and not message.direct_messages_topic


async def _whisper(near: types.Message, answer: ChatAnswer, user_id: int, press_id: str | None = None) -> None:
    to = types.EphemeralMessageParameters(receiver_user_id=user_id, callback_query_id=press_id)
    await near.answer(**_layout(answer["text"], answer["buttons"]), ephemeral_message_parameters=to)


async def _send(bot: Bot, message: Outgoing, file: bytes | None) -> Settlement:
    try:
        return {"result": "sent", "messageId": await _post(bot, message, file)}
    except exceptions.TelegramMigrateToChat as error:
        return await _send(bot, {**message, "chatId": str(error.migrate_to_chat_id)}, file)
    except exceptions.TelegramRetryAfter as error:
        return settlement_of(429, "Telegram asked for a pause", error.retry_after)
    except (
        exceptions.TelegramBadRequest,
        exceptions.TelegramForbiddenError,
        exceptions.TelegramEntityTooLarge,
    ) as error:
        return {"result": "refused", "reason": error.message}
    except (exceptions.TelegramUnauthorizedError, exceptions.TelegramNotFound) as error:
        return {"result": "retry", "reason": error.message}


async def _post(bot: Bot, message: Outgoing, file: bytes | None) -> str:
    """Returns the message's id."""
    chat = int(message["chatId"])
    layout = _layout(message["text"], message["buttons"], message.get("mention"))
    if message["kind"] == "edit":
        with _unless_unchanged():
            await bot.edit_message_text(chat_id=chat, message_id=int(message["messageId"]), **layout)
        return message["messageId"]

    place: dict[str, Any] = {"disable_notification": message["quiet"]}
    place["reply_parameters"] = _reply_to(int(message.get("replyToId", 0)))
    if DIRECT_TOPIC in message["to"]:
        place["direct_messages_topic_id"] = int(message["to"].rpartition(":")[2])
    elif (topic := int(message.get("threadId", 1))) > 1:  # Telegram refuses the id of the General topic.
        place["message_thread_id"] = topic
    if file is None:
        return str((await bot.send_message(chat, **layout, **place)).message_id)

    place |= {"caption": layout["text"], "caption_entities": layout["entities"], "parse_mode": None}
    place["reply_markup"] = layout["reply_markup"]
    upload = types.BufferedInputFile(file, message["file"]["name"])
    if message["file"]["mediaType"].startswith("image/"):
        # A picture that is too long or too large for a photo can still go as a document.
        with contextlib.suppress(exceptions.TelegramBadRequest):
            return str((await bot.send_photo(chat, upload, **place)).message_id)
    return str((await bot.send_document(chat, upload, **place)).message_id)


@contextlib.contextmanager
def _unless_unchanged() -> Iterator[None]:
    try:
        yield
    except exceptions.TelegramBadRequest as error:
        if "not modified" not in error.message:
            raise


def _reply_to(message_id: int) -> types.ReplyParameters | None:
    return types.ReplyParameters(message_id=message_id, allow_sending_without_reply=True) if message_id else None


def _layout(text: str, buttons: list[list[Button]], ping: str | None = None) -> dict[str, Any]:
    """A task's own text must ping nobody and offer no command, so such words are shown as code."""
    text = f"{PING} {text}" if ping else text
    spans = [word.span() for word in LIVE_WORDS.finditer(text)]
    if len(spans) > MOST_ENTITIES:
        spans = [(spans[0][0], len(text))]
    entities = [
        types.MessageEntity(type="code", offset=_units(text[:start]), length=_units(text[start:end]))
        for start, end in spans
    ]
    if ping:
        link = f"tg://user?id={ping}"
        entities.insert(0, types.MessageEntity(type="text_link", offset=0, length=_units(PING), url=link))
    return {
        "text": text,
        "entities": entities,
        "parse_mode": None,  # Whatever the bot's default is.
        "link_preview_options": types.LinkPreviewOptions(is_disabled=True),
        "reply_markup": types.InlineKeyboardMarkup(inline_keyboard=[[_key(it) for it in row] for row in buttons]),
    }


def _key(button: Button) -> types.InlineKeyboardButton:
    if "url" in button:
        return types.InlineKeyboardButton(text=button["label"], url=button["url"])
    return types.InlineKeyboardButton(text=button["label"], callback_data=data_of(button))


def _units(text: str) -> int:
    """Telegram counts in UTF-16."""
    return len(text.encode("utf-16-le")) // 2
