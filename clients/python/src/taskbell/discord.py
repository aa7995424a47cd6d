"""taskbell in a discord.py bot: `/tasks`, its buttons, replies to its questions, and sending."""

import io
from collections.abc import Awaitable, Callable
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from taskbell._account import Account, action_of, data_of, settlement_of
from taskbell._asker import Asker, asker_of
from taskbell._bell import Bell
from taskbell.models import Button, Declaration, Outgoing, Role, Settlement

Event = discord.Interaction[Any] | discord.Message

NO_PINGS = discord.AllowedMentions.none()
LONGEST_TEXT = 1970
"""Discord's 2,000, less the room for a ping."""


async def discord_role(event: Event) -> Role:
    """Whoever may manage a channel's messages is its moderator. Nobody is one in a DM, since anyone can open that."""
    if isinstance(event, discord.Interaction):
        may_manage = event.permissions.manage_messages
    else:
        may_manage = (
            isinstance(event.author, discord.Member) and event.channel.permissions_for(event.author).manage_messages
        )
    return "moderator" if may_manage else "member"


class TasksCog(commands.Cog):
    """The cog for `bot.add_cog`. Its command reaches Discord with the bot's others, by `bot.tree.sync()`."""

    _account: Account

    def __init__(
        self,
        bell: Bell,
        bot: commands.Bot | commands.AutoShardedBot,
        *,
        command: str = "tasks",
        role: Callable[[Event], Awaitable[Role]] = discord_role,
        declared: Declaration | None = None,
    ) -> None:
        self._bell, self._bot, self._role = bell, bot, role
        able: Declaration = {"edits": True, "buttons": True, "files": True}
        self._declared: Declaration = {**able, "maxText": LONGEST_TEXT, "maxCaption": LONGEST_TEXT}
        self._declared |= {"command": f"/{command}", **(declared or {})}
        self.on_tasks.name = command

    async def cog_load(self) -> None:
        self._account = await self._bell.host("discord", self._send, self._declared)

    async def cog_unload(self) -> None:
        await self._account.close()

    @app_commands.command(name="tasks", description="See and stop background work")
    @app_commands.describe(args="Such as: show ID, logs ID, cancel ID or help")
    async def on_tasks(self, interaction: discord.Interaction[Any], args: str = "") -> None:
        # Discord must hear within three seconds, and with that who may see the answer.
        await interaction.response.defer(ephemeral=interaction.guild_id is not None)
        role = await self._role(interaction)
        answer = await self._account.command(asker_of(interaction), role, args, str(interaction.id))
        if answer["text"]:
            await interaction.followup.send(answer["markdown"], **_layout(answer["buttons"]))
        else:
            await interaction.delete_original_response()

    @commands.Cog.listener()
    async def on_interaction(self, interaction: discord.Interaction[Any]) -> None:
        data: dict[str, Any] = dict(interaction.data or {})
        action = action_of(data.get("custom_id"))
        if action is None or interaction.type is not discord.InteractionType.component:
            return
        await interaction.response.defer()
        role = await self._role(interaction)
        pressed = str(interaction.message.id) if interaction.message else None
        answer = await self._account.press(asker_of(interaction), role, action, str(interaction.id), pressed)
        was_private = interaction.message and interaction.message.flags.ephemeral
        if answer["replace"] and (was_private or not answer["private"]):
            view = _view(answer["buttons"])
            await interaction.edit_original_response(content=answer["markdown"], view=view, allowed_mentions=NO_PINGS)
        elif answer["text"]:
            await interaction.followup.send(
                answer["markdown"], ephemeral=answer["private"], **_layout(answer["buttons"])
            )

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        original = message.reference and message.reference.resolved
        is_to_us = isinstance(original, discord.Message) and original.author == self._bot.user
        if not (original and is_to_us and message.content) or message.author.bot:
            return
        role = await self._role(message)
        answer = await self._account.reply(asker_of(message), role, message.content, str(original.id), str(message.id))
        # Only an interaction can be answered in private.
        shown = answer.get("standIn")
        if answer["text"]:
            text = shown["text"] if shown else answer["markdown"]
            await message.reply(text, **_layout((shown or answer)["buttons"]))

    async def _send(self, message: Outgoing, file: bytes | None) -> Settlement:
        await self._bot.wait_until_ready()
        try:
            return {"result": "sent", "messageId": str(await self._post(message, file))}
        except discord.RateLimited as error:
            return settlement_of(429, "Discord asked for a pause", error.retry_after)
        except discord.HTTPException as error:
            pause = float(error.response.headers.get("Retry-After", 0))
            return settlement_of(error.status, f"Discord says {error.status}: {error.text}", pause)

    async def _post(self, message: Outgoing, file: bytes | None) -> int:
        """Returns the message's id."""
        chat_id = int(message["chatId"])
        if message["isUser"]:
            chat_id = (await self._bot.create_dm(discord.Object(chat_id))).id
        channel = self._bot.get_partial_messageable(chat_id)
        text, layout = message["markdown"], _layout(message["buttons"])
        if message["kind"] == "edit":
            card = channel.get_partial_message(int(message["messageId"]))
            return (await card.edit(content=text, view=layout["view"], allowed_mentions=NO_PINGS)).id
        if user_id := message.get("mention"):
            text = f"<@{user_id}> {text}"
            person = discord.Object(int(user_id))
            layout["allowed_mentions"] = NO_PINGS.merge(discord.AllowedMentions(users=[person]))
        if asked := message.get("replyToId"):
            layout["reference"] = channel.get_partial_message(int(asked)).to_reference(fail_if_not_exists=False)
        if file is not None:
            layout["file"] = discord.File(io.BytesIO(file), message["file"]["name"])
        return (await channel.send(text, silent=message["quiet"], **layout)).id


@asker_of.register(discord.Interaction)
def _from_interaction(interaction: discord.Interaction[Any]) -> Asker:
    return _asker(interaction.user, interaction.channel_id if interaction.guild_id else None, None)


@asker_of.register
def _from_message(message: discord.Message) -> Asker:
    is_dm = isinstance(message.channel, discord.DMChannel)
    return _asker(message.author, None if is_dm else message.channel.id, str(message.id))


@asker_of.register(commands.Context)
def _from_context(context: commands.Context[Any]) -> Asker:
    return asker_of(context.interaction or context.message)


def _asker(user: discord.User | discord.Member, channel_id: int | None, message_id: str | None) -> Asker:
    to = f"channel:{channel_id}" if channel_id else f"user:{user.id}"
    return Asker("discord", to, str(user.id), user.display_name, message_id=message_id)


def _layout(buttons: list[list[Button]]) -> dict[str, Any]:
    return {"view": _view(buttons), "allowed_mentions": NO_PINGS, "suppress_embeds": True}


def _view(buttons: list[list[Button]]) -> discord.ui.View:
    view = discord.ui.View(timeout=None)
    for row, keys in enumerate(buttons):
        for key in keys:
            custom_id = None if "url" in key else data_of(key)
            view.add_item(discord.ui.Button(label=key["label"], url=key.get("url"), custom_id=custom_id, row=row))
    view.stop()  # Or discord.py would keep it for ever. Presses come to the listener, after a restart too.
    return view
