import asyncio
import inspect
import os
import subprocess
from pathlib import Path

import aiohttp

ROOT = Path(__file__).parents[3]
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10\x08\x02\0\0\0"


async def until(look):
    """The first truthy value of `look`."""
    async with asyncio.timeout(60):
        while True:
            seen = look()
            if seen := await seen if inspect.isawaitable(seen) else seen:
                return seen
            await asyncio.sleep(0.05)


async def record(bell, lookup, **wanted):
    """The task, once the ledger has it with these fields."""

    async def look():
        tasks = (await bell.call("GET", "tasks"))["tasks"]
        named = (task for task in tasks if lookup in (task["taskId"], task.get("runId"), task.get("label")))
        return next((task for task in named if wanted.items() <= task.items()), None)

    return await until(look)


class ServedDir:
    def __init__(self, path):
        self.path, self.process = path, None

    def start(self, *flags):
        command = [os.environ["TASKBELL_BINARY"], "serve", "--child", "--state-dir", self.path, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.token = (self.path / "api-token").read_text().strip()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


class Platform:
    """The people of a loopback platform. The first of them is an admin."""

    ADMIN, ANN, BOB = range(3)

    def __init__(self, introduction):
        self.api_url, self.control = introduction["apiUrl"].rstrip("/"), introduction["control"]
        self.token, self.app_token = introduction["bots"][0]["token"], introduction["bots"][0]["appToken"]
        self.users, self.dms = introduction["users"], introduction["dms"]
        self.group, self.thread = introduction["groups"][0], introduction["threads"][0]

    async def request(self, method, path, body=None):
        async with aiohttp.request(method, f"{self.control}/{path}", json=body, raise_for_status=True) as response:
            return await response.json() if await response.read() else None

    async def command(self, chat, name, args="", user=ANN):
        await self.request("POST", "act", {"chat": chat, "command": name, "args": args, "user": user})

    async def press(self, message, label, user=ANN):
        label = next(button["label"] for button in message["buttons"] if label in button["label"])
        await self.request("POST", "act", {"message": message["id"], "press": label, "user": user})

    async def reply(self, message, text, user=ANN):
        await self.request("POST", "act", {"message": message["id"], "reply": text, "user": user})

    async def messages(self):
        return await self.request("GET", "messages")

    async def message(self, text, after=None, **wanted):
        """The first message with this text and these fields, once there is one."""

        async def look():
            messages = await self.messages()
            if after:
                messages = messages[[it["id"] for it in messages].index(after["id"]) + 1 :]
            return next((it for it in messages if text in it["text"] and wanted.items() <= it.items()), None)

        try:
            return await until(look)
        except TimeoutError:
            raise AssertionError(f"no {text!r} with {wanted} among {await self.messages()}") from None
