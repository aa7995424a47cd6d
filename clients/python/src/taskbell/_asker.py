"""Who asked for something, and where."""

from dataclasses import dataclass
from functools import singledispatch

from taskbell.models import NewTask, Origin


@dataclass(frozen=True)
class Asker:
    """A person in a conversation, and the message that they wrote. `to` is the bot's own address for the chat."""

    channel: str
    to: str
    user_id: str
    user_name: str | None = None
    thread_id: str | None = None
    message_id: str | None = None


@singledispatch
def asker_of(event: object) -> Asker:
    """Reads a framework's event. Each framework's module registers its own kinds."""
    if isinstance(event, Asker):
        return event
    raise TypeError(
        f"asked_in cannot be a {type(event).__name__}; give an Asker, or import your framework's module of taskbell"
    )


def fields_for(event: object, account: str) -> NewTask:
    """What makes a task the asker's own, with a live card in their chat."""
    if event is None:
        return {}
    asker = asker_of(event)
    origin: Origin = {"channel": asker.channel, "to": asker.to, "accountId": account}
    if asker.thread_id:
        origin["threadId"] = asker.thread_id
    if asker.message_id:
        origin["replyToId"] = asker.message_id
    return {
        "requesterOrigin": origin,
        "requesterUserId": asker.user_id,
        "notifyPolicy": "state_changes",
        # The bot may have yet to declare its account.
        "allowUnknownAccount": True,
    }
