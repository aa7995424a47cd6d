"""A parent agent: gives each of a group's questions to a subagent, and replies once, when the last has ended.

Usage: TASKBELL_URL=... TASKBELL_API_TOKEN=... python3 parent_agent.py TARGET QUESTION...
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


def subagent(task: Any) -> None:
    """Stands in for a model: it counts the words."""
    summary = f"{len(task['task'].split())} words"
    call("POST", f"tasks/{task['taskId']}/finish", {"status": "succeeded", "summary": summary})


def report(task: Any) -> str:
    return f"My subagent reports: {task.get('terminalSummary') or task.get('error') or task['status']}."


def main(target: str, questions: list[str]) -> None:
    # One parent makes the tasks siblings. In a bot, the `replyToId` of the person's message does that too.
    # `via` sends their results to this agent first, even before its first read of the inbox.
    ask = {"runtime": "subagent", "task": "Answer", "requesterOrigin": {"to": target}, "via": "session"}
    parent = call("POST", "tasks", ask | {"notifyPolicy": "silent"})
    child = {"runtime": "subagent", "parentTaskId": parent["taskId"]}
    for task in [call("POST", "tasks", child | {"task": question}) for question in questions]:
        threading.Thread(target=subagent, args=(task,)).start()
    call("POST", f"tasks/{parent['taskId']}/finish", {"status": "succeeded"})
    while True:
        for event in call("GET", f"agents/{parent['agentId']}/inbox?wait=30s")["events"]:
            if event["task"].get("parentTaskId") != parent["taskId"]:
                continue
            if event["remaining"] > 0:
                call("POST", f"inbox/{event['id']}/ack")
                continue
            reply = "\n".join(map(report, [*event.get("results", []), event["task"]]))
            call("POST", f"inbox/{event['id']}/ack", {"reply": reply})
            return


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
