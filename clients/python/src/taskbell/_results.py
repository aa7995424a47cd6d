"""Getting a result and its files to the daemon, now or when it is back."""

import asyncio
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from taskbell._api import Api, Refused, TaskbellError, log, segment
from taskbell.models import Finish, NewTask

RESEND = 10
"""Seconds between looks for receipts to send."""


@dataclass
class Result:
    task: NewTask
    finish: Finish
    files: dict[str, bytes]

    async def send(self, api: Api) -> None:
        """Safe to repeat. The files go first, so that a picture can share a message with its notice."""
        if self.files:
            await api.call("POST", "tasks", self.task)
        for name, content in self.files.items():
            try:
                await api.call("PUT", f"tasks/{segment(self.task['taskId'])}/files/{segment(name)}", content)
            except Refused as error:
                log.warning("%s", error)
        try:
            await api.call("POST", "results", {"task": self.task, "finish": self.finish})
        except Refused as error:
            if error.code not in ("invalid", "too_large") or not self._concede():
                raise
            log.error("a result is sent without a part that was refused: %s", error)
            await self.send(api)

    def _concede(self) -> bool:
        """Gives up the buttons, or else moves the summary to a file. Says whether there was either."""
        if self.finish.pop("buttons", None):
            return True
        if summary := self.finish.pop("summary", None):
            self.files["summary.txt"] = summary.encode(errors="replace")
        return bool(summary)


class Receipts:
    """Results that wait on disk, in the form in which a daemon finds them in its state dir."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "tasks/receipts"

    def keep(self, result: Result) -> None:
        for folder in reversed([self._folder, *self._folder.parents[:2]]):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._folder / f"{segment(result.task['taskId'])}.json"
        files = []
        for number, (name, content) in enumerate(result.files.items()):
            copy = path.with_suffix(".files") / str(number)
            copy.parent.mkdir(mode=0o700, exist_ok=True)
            _write_durably(copy, content)
            files.append({"name": name, "path": str(copy)})
        finish = {**result.finish, "fileFollows": len(files) == 1}
        _write_durably(path, json.dumps({"task": result.task, "finish": finish, "files": files}).encode())

    async def keep_sending(self, api: Api) -> None:
        """For a daemon that cannot see this folder."""
        while True:
            for path in await asyncio.to_thread(lambda: sorted(self._folder.glob("*.json"))):
                try:
                    result = await asyncio.to_thread(_read, path)
                    await result.send(api)
                    await asyncio.to_thread(_remove, path)
                except FileNotFoundError:
                    continue  # Another process has just sent it.
                except (TaskbellError, OSError, ValueError) as error:
                    log.warning("a result waits in %s: %s", path, error)
            await asyncio.sleep(RESEND)


def _write_durably(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".draft", delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def _read(path: Path) -> Result:
    receipt = json.loads(path.read_bytes())
    del receipt["finish"]["fileFollows"]
    files = {file["name"]: Path(file["path"]).read_bytes() for file in receipt["files"]}
    return Result(receipt["task"], receipt["finish"], files)


def _remove(path: Path) -> None:
    path.unlink()
    shutil.rmtree(path.with_suffix(".files"), ignore_errors=True)
