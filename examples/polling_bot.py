"""A Telegram bot that does its own polling, and leaves /tasks and the notices to taskbell.

It has one command of its own, /count TEXT. In taskbell's config, its account has `receive = "api"`.

Usage: TELEGRAM_BOT_TOKEN=... TASKBELL_URL=... TASKBELL_API_TOKEN=... python3 polling_bot.py
"""

import json
import os
import sys
import time
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]
TELEGRAM_URL = os.environ.get("TELEGRAM_API_URL", "https://api.telegram.org").rstrip("/")


def post(url: str, body: Json, headers: dict[str, str]) -> Any:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    with urlopen(request, timeout=60) as response:
        return json.load(response)


def telegram(method: str, **body: object) -> Any:
    given = {name: value for name, value in body.items() if value is not None}
    return post(f"{TELEGRAM_URL}/bot{os.environ['TELEGRAM_BOT_TOKEN']}/{method}", given, {})["result"]


def taskbell(path: str, **body: object) -> Any:
    authorization = {"Authorization": f"Bearer {os.environ['TASKBELL_API_TOKEN']}"}
    return post(f"{os.environ['TASKBELL_URL']}/v1/{path}", body, authorization)


def conversation(message: Json) -> Json:
    topic = message["message_thread_id"] if message.get("is_topic_message") else None
    return {"channel": "telegram", "to": str(message["chat"]["id"]), "threadId": topic}


def show(answer: Json, message: Json) -> None:
    """Puts taskbell's answer in the conversation of `message`, or in its place."""
    rows = [
        [{"text": button["label"], "callback_data": button["action"]} for button in row] for row in answer["buttons"]
    ]
    content = {
        "chat_id": message["chat"]["id"],
        "text": answer["text"],
        # As code, a task's text can mention nobody. Telegram counts in UTF-16 units.
        "entities": [{"type": "pre", "offset": 0, "length": len(answer["text"].encode("utf-16-le")) // 2}],
        "reply_markup": {"inline_keyboard": rows},
    }
    if answer["replace"]:
        telegram("editMessageText", message_id=message["message_id"], **content)
    elif answer["text"]:
        telegram("sendMessage", message_thread_id=conversation(message)["threadId"], **content)


def count(message: Json, text: str) -> None:
    """Stands in for slow work. taskbell tells the chat how it ended, in reply to the message that asked."""
    origin = {**conversation(message), "replyToId": message["message_id"]}
    asker = message["from"]["id"]
    task = taskbell("tasks", runtime="cli", task="Count words", requesterOrigin=origin, requesterUserId=asker)
    taskbell(f"tasks/{task['taskId']}/finish", status="succeeded", summary=f"{len(text.split())} words")


def on_message(message: Json, event_id: str) -> None:
    text = message.get("text") or message.get("caption", "")
    word, _, rest = text.partition(" ")
    command = word.partition("@")[0]
    asked = {"userId": message["from"]["id"], "messageId": message["message_id"], "eventId": event_id}
    if command == "/count":
        count(message, rest)
    elif command == "/tasks":
        show(taskbell("chat/commands", text=rest, **asked, **conversation(message)), message)
    elif text and "reply_to_message" in message:
        # It may answer a task's question, or go on with an agent.
        reply = {"text": text, "replyToId": message["reply_to_message"]["message_id"]}
        show(taskbell("chat/commands", **reply, **asked, **conversation(message)), message)


def on_press(press: Json, event_id: str) -> None:
    asked = {"userId": press["from"]["id"], "eventId": event_id}
    answer = taskbell("chat/commands", button=press["data"], **asked, **conversation(press["message"]))
    telegram(
        "answerCallbackQuery", callback_query_id=press["id"], text=answer["text"][:100] if answer["private"] else None
    )
    if not answer["private"]:
        show(answer, press["message"])


def main() -> None:
    offset = 0
    while True:
        try:
            for update in telegram("getUpdates", offset=offset, timeout=30):
                offset = update["update_id"] + 1
                if "from" in update.get("message", {}):
                    on_message(update["message"], str(update["update_id"]))
                elif "callback_query" in update:
                    on_press(update["callback_query"], str(update["update_id"]))
        except OSError as error:
            print(f"a request failed: {error}", file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    main()
