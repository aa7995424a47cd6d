"""The bundled daemon, as a child of this process."""

import asyncio
import importlib.metadata
import os
import subprocess
from pathlib import Path

from taskbell._api import RETRY, Api, TaskbellError, log

RIVAL_WAIT = 5
"""Seconds to wait for another process's daemon, if that got the state dir first."""


def bundled_binary() -> str:
    """The wheel's own `taskbell` command, unless TASKBELL_BINARY names another."""
    if named := os.environ.get("TASKBELL_BINARY"):
        return named
    for file in importlib.metadata.files("taskbell") or ():
        if file.name == "taskbell":
            return str(file.locate())
    raise TaskbellError("this install of taskbell has no daemon; install the wheel, or set TASKBELL_BINARY")


class Daemon:
    """Sees to it that some daemon serves a state dir."""

    def __init__(self, api: Api, state_dir: Path, config: Path | None) -> None:
        self._api, self._state_dir, self._config = api, state_dir, config
        self._child: subprocess.Popen[bytes] | None = None

    async def ensure(self) -> None:
        """Joins the daemon that is up, or starts one."""
        if await self._api.is_up() or await asyncio.to_thread(self._spawn):
            return
        for _ in range(RIVAL_WAIT // RETRY):
            await asyncio.sleep(RETRY)
            if await self._api.is_up():
                return
        raise TaskbellError(f"the daemon for {self._state_dir} did not start, and has said why on stderr")

    async def keep_up(self) -> None:
        """Replaces the daemon whenever it has gone."""
        while True:
            await asyncio.sleep(RETRY)
            if not self._child or self._child.poll() is not None:
                try:
                    await self.ensure()
                except (TaskbellError, OSError) as error:
                    log.error("%s", error)

    async def stop(self) -> None:
        """Stops the daemon if it is our child."""
        if self._child:
            self._child.terminate()
            while self._child.poll() is None:  # noqa: ASYNC110 (at exit, no thread can be started to wait)
                await asyncio.sleep(0.01)
            self._close_pipes()

    def _spawn(self) -> bool:
        """Whether the new child is ready, which it shows by printing its address."""
        command = [bundled_binary(), "serve", "--child", "--state-dir", str(self._state_dir)]
        # The user's own settings are for their own daemon.
        env = {name: value for name, value in os.environ.items() if not name.startswith("TASKBELL_")}
        env["TASKBELL_LOG"] = os.environ.get("TASKBELL_LOG", "warn")
        if self._config:
            command += ["--config", str(self._config)]
        else:
            env["XDG_CONFIG_HOME"] = str(self._state_dir)
        self._close_pipes()
        # In a session of its own it outlasts a Ctrl-C, and so hears how the interrupted tasks ended.
        self._child = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        return bool(self._child.stdout and self._child.stdout.readline())

    def _close_pipes(self) -> None:
        if self._child and self._child.stdin and self._child.stdout:
            self._child.stdin.close()
            self._child.stdout.close()
