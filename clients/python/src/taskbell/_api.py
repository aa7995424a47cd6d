"""Requests to the daemon, and their errors."""

import json
import logging
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

log = logging.getLogger("taskbell")

TIMEOUT = 10
"""Seconds that the daemon has to answer."""
WAIT = 25
"""Seconds that a long poll lasts."""
RETRY = 1
"""Seconds between attempts to reach a daemon that is away."""


class TaskbellError(Exception):
    """Anything that goes wrong between the client and the daemon."""


class Away(TaskbellError):
    """The daemon is away, so the request may or may not have been carried out."""


class Refused(TaskbellError):
    """The daemon refused a request, and `detail` says what to do."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


def segment(name: str) -> str:
    """`name` as one part of a path."""
    return quote(name, safe="", errors="replace")


class Api:
    """The daemon at an address with a token, or the one in a state dir, whose address changes when it restarts."""

    def __init__(self, where: tuple[str, str] | Path) -> None:
        self._where = where
        self._found: tuple[str, str] | None = None
        self._session: aiohttp.ClientSession | None = None
        self.is_closed = False

    async def call(self, method: str, path: str, body: object = None, *, wait: int = 0) -> Any:
        """The JSON that `/v1/{path}` answers. With `wait`, it is a long poll of so many seconds."""
        return json.loads(await self.fetch(method, path, body, wait=wait))

    async def fetch(self, method: str, path: str, body: object = None, *, wait: int = 0) -> bytes:
        """The same for an answer in bytes. A `body` in bytes is sent as it is."""
        is_file = isinstance(body, bytes)
        try:
            url, token = self._address()
            async with self._connect().request(
                method,
                URL(f"{url}/v1/{path}" + (f"?wait={wait}s" if wait else ""), encoded=True),
                headers={"Authorization": f"Bearer {token}"},
                data=body if is_file else None,
                json=None if is_file else body,
                timeout=aiohttp.ClientTimeout(total=TIMEOUT + wait + (120 if is_file else 0)),
                allow_redirects=False,
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            self._found = None
            # Not chained, since some of aiohttp's errors hold the request's headers.
            raise Away(f"taskbell's daemon cannot be reached: {str(error) or 'it timed out'}") from None
        if response.status < 300:
            return content
        if response.status == 401:
            self._found = None
        if response.content_type != "application/problem+json":
            raise Away(f"something other than taskbell's daemon answered, with HTTP {response.status}")
        problem = json.loads(content)
        if problem["code"] in ("unavailable", "too_slow"):
            raise Away(problem["detail"])
        raise Refused(response.status, problem["code"], problem["detail"])

    async def is_up(self) -> bool:
        try:
            await self.call("GET", "tasks?limit=1")
        except TaskbellError:  # The address that a killed daemon left may be another's by now.
            return False
        return True

    async def close(self) -> None:
        self.is_closed = True
        if self._session:
            await self._session.close()

    def _address(self) -> tuple[str, str]:
        if not isinstance(folder := self._where, Path):
            return folder
        if not self._found:
            self._found = (folder / "api-url").read_text().strip(), (folder / "api-token").read_text().strip()
        return self._found

    def _connect(self) -> aiohttp.ClientSession:
        if self.is_closed:
            raise Away("this Bell is closed")
        if not self._session:
            # Long polls must not queue, and the daemon closes a connection that is idle for ten seconds.
            self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=5))
        return self._session
