"""Checks the calls that a loopback server wrote down: Telegram's by aiogram's types, and Slack's by slack_sdk's."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiogram import methods
from pydantic import BaseModel
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block, TaskCardBlock
from slack_sdk.models.views import View

TELEGRAM_METHODS = {name.lower(): getattr(methods, name) for name in methods.__all__}
# A file is sent beside the other fields.
UPLOADS = {"sendphoto": "photo", "senddocument": "document"}
WANTED = ["sendmessage", "editmessagetext", "senddocument", "chat.postMessage", "chat.update", "views.publish"]


def unknown_fields(value: object) -> Iterator[str]:
    """aiogram keeps a field that it does not know, where Telegram would ignore it."""
    if isinstance(value, BaseModel):
        yield from value.model_extra or {}
        for name in value.model_fields_set:
            yield from unknown_fields(getattr(value, name))
    elif isinstance(value, list):
        for item in value:
            yield from unknown_fields(item)


def check_telegram(method: str, body: dict[str, Any]) -> None:
    if method in UPLOADS:
        body = {**body, UPLOADS[method]: "attach://file"}
    if unknown := list(unknown_fields(TELEGRAM_METHODS[method].model_validate(body))):
        raise ValueError(f"unknown fields {unknown}")


def check_block(given: dict[str, Any]) -> None:
    """slack_sdk drops what it does not know, so a sound block comes back as it was."""
    block = Block.parse(given)
    if block is None or block.to_dict() != given:
        raise ValueError(f"slack_sdk reads {given} as {block and block.to_dict()}")
    for card in given.get("tasks", []):
        fields = {name: value for name, value in card.items() if name != "type"}
        if TaskCardBlock(**fields).to_dict() != card:
            raise ValueError(f"slack_sdk does not take the card {card}")
        if "details" in card:
            check_block(card["details"])


def check_slack(_method: str, body: dict[str, Any]) -> None:
    if "view" in body:
        View(**body["view"]).validate_json()
    for block in body.get("view", body).get("blocks", []):
        check_block(block)


def main(path: str) -> int:
    checks = {"telegram": check_telegram, "slack": check_slack}
    checked: Counter[str] = Counter()
    faults = []
    for line in sorted(set(Path(path).read_text(encoding="utf-8").split("\n")) - {""}):
        call = json.loads(line)
        if call["platform"] in checks and call["method"]:
            checked[call["method"]] += 1
            try:
                checks[call["platform"]](call["method"], call["body"] or {})
            except (ValueError, KeyError, SlackObjectFormationError) as fault:
                faults.append(f"{call['method']}: {fault!r:.1500}")
    faults += [f"no call of {method} was made" for method in WANTED if not checked[method]]
    print(*faults[:20], f"Telegram and Slack: {checked.total()} bodies, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
