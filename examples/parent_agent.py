"""A parent agent: gives a group's question to a subagent, is woken when it ends, and replies in that thread.

Usage: TASKBELL_URL=... TASKBELL_API_TOKEN=... python3 parent_agent.py TARGET QUESTION
"""

import json
import os
import sys
import threading
from typing import Any
from urllib.request import Request, urlopen


def call(method: str, path: str, body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['TASKBELL_API_TOKEN']}", "Content-Type": "application/json"}
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(f"{os.environ['TASKBELL_URL']}/v1/{path}", data, headers, method=method), timeout=60) as reply:
        return json.load(reply)


def subagent(task_id: str, question: str) -> None:
    """Stands in for a model: it counts the words."""
    call("POST", f"tasks/{task_id}/finish", {"status": "succeeded", "summary": f"{len(question.split())} words"})


def main(target: str, question: str) -> None:
    # `via` sends the result to this agent first, even before its first read of the inbox.
    new = {"runtime": "subagent", "task": question, "requesterOrigin": {"to": target}, "via": "session"}
    task = call("POST", "tasks", new)
    threading.Thread(target=subagent, args=(task["taskId"], question)).start()
    while True:
        for event in call("GET", f"agents/{task['agentId']}/inbox?wait=30s")["events"]:
            if event["task"]["taskId"] == task["taskId"]:
                result = event["task"].get("terminalSummary", "no result")
                call("POST", f"inbox/{event['id']}/ack", {"reply": f"My subagent reports: {result}."})
                return


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
