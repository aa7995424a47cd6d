"""Background work that reports how it ended, in the chat that asked. See docs/python.md."""

from taskbell._account import Account, action_of, data_of
from taskbell._api import Away, Refused, TaskbellError
from taskbell._asker import Asker
from taskbell._bell import Bell
from taskbell._task import Cancelled, Task, Unanswered

__all__ = [
    "Account",
    "Asker",
    "Away",
    "Bell",
    "Cancelled",
    "Refused",
    "Task",
    "TaskbellError",
    "Unanswered",
    "action_of",
    "data_of",
]
