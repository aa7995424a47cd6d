"""The JSON that the client exchanges with the daemon, under the names of its OpenAPI description.

These are plain dicts, so a field that is not listed here is still there. The tests hold each type to `/openapi.json`.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict

Role = Literal["none", "member", "moderator"]
Status = Literal["queued", "running", "succeeded", "failed", "timed_out", "cancelled", "lost", "ended"]
Ending = Literal["succeeded", "failed", "timed_out", "aborted", "cancelled", "lost", "ended"]
Mention = Literal["always", "failures", "never"]
TextFormat = Literal["text", "markdown"]
Omission = Literal[
    "missing",
    "not_a_file",
    "unreadable",
    "empty",
    "too_large",
    "too_many",
    "bad_name",
    "outside",
    "not_kept",
    "refused",
]


class Origin(TypedDict, total=False):
    """The chat that a task reports to."""

    channel: str
    to: str
    accountId: str
    threadId: str
    replyToId: str


class TaskFields(TypedDict, total=False):
    """What a caller may say about a new task."""

    taskId: str
    runId: str
    task: str
    runtime: Literal["acp", "subagent", "cron", "cli"]
    sourceId: str
    requesterOrigin: Origin
    requesterUserId: str
    requesterSessionKey: str
    parentTaskId: str
    notifyPolicy: Literal["done_only", "state_changes", "silent", "failures_only"]
    via: Literal["direct", "session"]
    gather: bool
    mention: Mention
    timeoutMs: int
    worker: str
    metadata: Any


class NewTask(TaskFields, total=False):
    label: str
    status: Status
    leaseMs: int
    createdAt: int
    allowUnknownAccount: bool


class Progress(TypedDict, total=False):
    summary: str
    done: float
    total: float
    unit: str


class Figures(TypedDict):
    done: float
    total: NotRequired[float]
    unit: NotRequired[str]


class Button(TypedDict, total=False):
    """It has an `action` or a `url`."""

    label: Required[str]
    action: str
    url: str
    host: bool


class LeftOut(TypedDict):
    name: str
    reason: Omission


class Finish(TypedDict, total=False):
    status: Required[Ending]
    summary: str
    format: TextFormat
    error: str
    logTail: str
    endedAt: int
    buttons: list[Button]
    leftOut: list[LeftOut]
    fileFollows: bool


class Task(TypedDict, total=False):
    """A task as the ledger has it."""

    taskId: Required[str]
    task: Required[str]
    status: Required[Status]
    createdAt: Required[int]
    label: str
    runId: str
    parentTaskId: str
    requesterUserId: str
    requesterOrigin: Origin
    attempt: int
    progress: Figures
    progressSummary: str
    terminalSummary: str
    error: str
    cause: str
    startedAt: int
    endedAt: int
    metadata: Any


class NewQuestion(TypedDict):
    questionId: str
    text: str
    options: list[str]
    timeoutMs: int


class Question(TypedDict):
    questionId: str
    status: Literal["open", "answered", "expired", "withdrawn"]
    answer: NotRequired[str]
    error: NotRequired[str]


class Event(TypedDict):
    """What an agent's inbox holds."""

    id: str
    kind: Literal["result", "undelivered", "stall"]
    sessionKey: str
    text: str
    task: Task
    remaining: NotRequired[int]
    results: NotRequired[list[Task]]


class Declaration(TypedDict, total=False):
    """What a bot that does its own sending can do, and how it wants messages worded."""

    edits: bool
    buttons: bool
    files: bool
    maxText: int
    maxCaption: int
    command: str
    agent: str
    language: str
    mention: Mention
    detail: Literal["full", "status"]


class OutgoingFile(TypedDict):
    name: str
    mediaType: str


class Outgoing(TypedDict):
    """A message for the bot to send."""

    id: str
    kind: Literal["send", "edit", "file"]
    to: str
    chatId: str
    isUser: bool
    threadId: NotRequired[str | int]
    replyToId: NotRequired[str]
    messageId: NotRequired[str]
    text: str
    markdown: str
    buttons: list[list[Button]]
    mention: NotRequired[str]
    file: NotRequired[OutgoingFile]
    quiet: bool
    possibleRepeat: bool


class Settlement(TypedDict, total=False):
    """What came of sending it."""

    result: Required[Literal["sent", "retry", "refused", "unknown"]]
    messageId: str
    retryAfterMs: int
    reason: str


class ChatCommand(TypedDict, total=False):
    channel: Required[str]
    to: Required[str]
    userId: Required[str]
    accountId: str
    threadId: str
    userName: str
    role: Role
    text: str
    button: str
    replyToId: str
    messageId: str
    eventId: str


class StandIn(TypedDict):
    text: str
    buttons: list[list[Button]]


class ChatAnswer(TypedDict):
    """What to show a person. With an empty `text`, nothing."""

    text: str
    markdown: str
    buttons: list[list[Button]]
    replace: bool
    private: bool
    standIn: NotRequired[StandIn]
