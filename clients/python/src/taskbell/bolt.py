"""taskbell in a Bolt app for Slack: `/tasks`, its buttons, replies in its threads, and sending."""

import html
import re
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
from slack_bolt import Ack, App, BoltContext, BoltRequest, BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from taskbell import blocking
from taskbell._account import MARK, Account, data_of, settlement_of
from taskbell._asker import Asker, asker_of
from taskbell._bell import Bell
from taskbell.models import Button, ChatAnswer, Declaration, Outgoing, Role, Settlement

Body = dict[str, Any]
RoleOf = Callable[[Asker, AsyncWebClient], Awaitable[Role]]

OUR_BUTTONS = re.compile(f"^{MARK}")
LEADING_MENTION = re.compile(r"^\s*<@\w+>\s*")
LONGEST_PREVIEW = 500
PASSING = {"ratelimited", "service_unavailable", "request_timeout", "invalid_auth", "not_authed", "token_expired"}
"""Errors after which the same message may yet be taken."""
UNCLEAR = {"internal_error", "fatal_error"}


async def slack_role(asker: Asker, client: AsyncWebClient) -> Role:
    """The workspace's admins are moderators. Without the scope `users:read`, everyone is a member."""
    try:
        user = (await client.users_info(user=asker.user_id))["user"]
    except (SlackApiError, aiohttp.ClientError, TimeoutError):
        return "member"
    return "moderator" if user and user.get("is_admin") else "member"


async def mount(
    bell: Bell, app: AsyncApp, *, command: str = "tasks", role: RoleOf = slack_role, declared: Declaration | None = None
) -> None:
    """Has an `AsyncApp` answer `/tasks` and send taskbell's messages."""
    slack = await _Slack(app.client, command, role).open(bell, declared)

    @app.command(f"/{command}")
    @app.action(OUR_BUTTONS)
    async def on_request(ack: AsyncAck, body: Body) -> None:
        await ack()
        await slack.on_request(body)

    @app.use
    async def on_event(
        body: Body, context: AsyncBoltContext, next: Callable[[], Awaitable[BoltResponse | None]]
    ) -> BoltResponse | None:
        return BoltResponse(status=200) if await slack.on_event(body, context.bot_user_id) else await next()


def mount_blocking(
    bell: blocking.Bell,
    app: App,
    *,
    command: str = "tasks",
    role: RoleOf = slack_role,
    declared: Declaration | None = None,
) -> None:
    """The same for an `App`."""
    slack = bell.run(lambda inner: _Slack(app.client, command, role).open(inner, declared))

    def on_request(ack: Ack, body: Body) -> None:
        ack()
        bell.run(lambda _: slack.on_request(body))

    def on_event(body: Body, context: BoltContext, next: Callable[[], BoltResponse | None]) -> BoltResponse | None:
        return BoltResponse(status=200) if bell.run(lambda _: slack.on_event(body, context.bot_user_id)) else next()

    app.command(f"/{command}")(on_request)
    app.action(OUR_BUTTONS)(on_request)
    app.use(on_event)


class _Slack:
    _account: Account

    def __init__(self, own: AsyncWebClient | WebClient, command: str, role: RoleOf) -> None:
        if not own.token:
            raise ValueError("taskbell sends with the app's own bot token, so the app must be for one workspace")
        # The SDK's own retries would repeat a message without saying so.
        self._client = AsyncWebClient(own.token, own.base_url, own.timeout, own.ssl, own.proxy, retry_handlers=[])
        self._command, self._role = command, role

    async def open(self, bell: Bell, declared: Declaration | None) -> "_Slack":
        able: Declaration = {"edits": True, "buttons": True, "files": True, "command": f"/{self._command}"}
        self._account = await bell.host("slack", self._send, {**able, **(declared or {})})
        return self

    async def on_request(self, body: Body) -> None:
        """A slash command or a press."""
        asker = _from_body(body)
        role = await self._role(asker, self._client)
        if "actions" in body:
            action = body["actions"][0]["action_id"].removeprefix(MARK)
            pressed = body.get("container", {}).get("message_ts")
            answer = await self._account.press(asker, role, action, body["trigger_id"], pressed)
        else:
            answer = await self._account.command(asker, role, _plain(body["text"]), body["trigger_id"])
        if not answer["text"]:
            return
        was_private = body.get("container", {}).get("is_ephemeral", False)
        # A response URL works even in a channel that the bot is not in.
        await AsyncWebhookClient(body["response_url"], ssl=self._client.ssl, proxy=self._client.proxy).send_dict(
            {
                **_layout(answer["text"], answer["buttons"]),
                "response_type": "ephemeral" if answer["private"] else "in_channel",
                "replace_original": answer["replace"] and (was_private or not answer["private"]),
                **({"thread_ts": asker.thread_id} if asker.thread_id else {}),
            }
        )

    async def on_event(self, body: Body, bot_user_id: str | None) -> bool:
        """Says whether it was taskbell's: `@bot tasks`, since a thread has no slash commands, or a reply to us."""
        event = body.get("event", {})
        if event.get("type") not in ("app_mention", "message") or "subtype" in event or "bot_id" in event:
            return False
        text = _plain(LEADING_MENTION.sub("", event.get("text", "")))
        name, _, args = text.partition(" ")
        is_command = event["type"] == "app_mention" and name == self._command
        is_to_us = event["type"] == "app_mention" or event.get("parent_user_id") == bot_user_id
        if not is_command and not (is_to_us and "thread_ts" in event):
            return False
        here = Asker("slack", f"channel:{event['channel']}", event["user"], thread_id=event.get("thread_ts"))
        role, event_id = await self._role(here, self._client), f"{event['channel']}:{event['ts']}"
        if is_command:
            answer = await self._account.command(here, role, args, event_id)
        else:
            # The message that it answers is the thread's first, which is in the channel itself.
            channel = Asker("slack", here.to, here.user_id)
            answer = await self._account.reply(channel, role, text, event["thread_ts"], event_id)
        if answer["text"]:
            await self._answer_event(event, answer)
        return bool(answer["text"])

    async def _answer_event(self, event: Body, answer: ChatAnswer) -> None:
        message = {"channel": event["channel"], "thread_ts": event.get("thread_ts")}
        message |= _layout(answer["text"], answer["buttons"])
        if answer["private"]:
            await self._client.chat_postEphemeral(user=event["user"], **message)
        else:
            await self._client.chat_postMessage(**message)

    async def _send(self, message: Outgoing, file: bytes | None) -> Settlement:
        try:
            return await self._post(message, file)
        except SlackApiError as error:
            # Where Slack's answer is no JSON, the SDK gives aiohttp's response instead of its own.
            response = error.response
            status = getattr(response, "status_code", None) or response.status
            code = (getattr(response, "data", None) or {}).get("error", f"HTTP {status}")
            status = 502 if code in UNCLEAR else 503 if code in PASSING else status
            return settlement_of(status, f"Slack says {code}", float(response.headers.get("Retry-After", 0)))

    async def _post(self, message: Outgoing, file: bytes | None) -> Settlement:
        channel = message["chatId"]
        if message["isUser"]:
            channel = (await self._client.conversations_open(users=channel)).get("channel", {"id": channel})["id"]
        thread = str(message.get("threadId") or message.get("replyToId", "")) or None
        if file is not None:
            name = message["file"]["name"]
            await self._client.files_upload_v2(channel=channel, thread_ts=thread, file=file, filename=name, title=name)
            return {"result": "sent"}
        layout = _layout(message["text"], message["buttons"], message.get("mention"))
        if message["kind"] == "edit":
            sent = await self._client.chat_update(channel=channel, ts=message["messageId"], **layout)
        else:
            sent = await self._client.chat_postMessage(channel=channel, thread_ts=thread, **layout)
        return {"result": "sent", "messageId": str(sent["ts"])}


@asker_of.register
def _from_request(request: BoltRequest | AsyncBoltRequest) -> Asker:
    return _from_body(request.body)


def _from_body(body: Body) -> Asker:
    if event := body.get("event"):
        # What a message in a channel asks for goes in the thread under it.
        thread = event.get("thread_ts") or (None if event.get("channel_type") == "im" else event["ts"])
        return Asker("slack", f"channel:{event['channel']}", event["user"], thread_id=thread)
    if "command" in body:
        return Asker("slack", f"channel:{body['channel_id']}", body["user_id"], body.get("user_name"))
    if "channel" not in body:
        raise ValueError("this request is in no conversation; give an Asker")
    user, thread = body["user"], body.get("container", {}).get("thread_ts")
    return Asker("slack", f"channel:{body['channel']['id']}", user["id"], user.get("name"), thread)


def _plain(text: str) -> str:
    """Slack escapes these three, and nothing else."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _layout(text: str, buttons: list[list[Button]], ping: str | None = None) -> Body:
    """In rich text, a task's own words stay words. The `text` beside the blocks is what a notification shows."""
    pieces: list[Body] = [{"type": "user", "user_id": ping}] if ping else []
    pieces.append({"type": "text", "text": f" {text}" if ping else text})
    blocks: list[Body] = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": pieces}]}]
    blocks += [{"type": "actions", "elements": [_key(it) for it in row]} for row in buttons]
    preview = html.escape(text[:LONGEST_PREVIEW], quote=False)
    return {"text": preview, "blocks": blocks, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _key(button: Button) -> Body:
    does = {"url": button["url"]} if "url" in button else {"action_id": data_of(button)}
    return {"type": "button", "text": {"type": "plain_text", "text": button["label"]}, **does}
