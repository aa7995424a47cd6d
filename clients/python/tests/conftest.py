"""Real processes for the tests: the daemon, the loopback platforms and Redis."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from support import ROOT, Platform, ServedDir

from taskbell import Bell
from taskbell.testing import TestChat

os.environ.setdefault("TASKBELL_BINARY", str(ROOT / "target/debug/taskbell"))
LOOPBACK = os.environ.get("TASKBELL_LOOPBACK", ROOT / "target/debug/examples/loopback")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.startswith("XDG_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
async def chat():
    async with TestChat() as chat:
        yield chat


@pytest.fixture
async def bell(tmp_path):
    async with await Bell.start(tmp_path / "state") as bell:
        yield bell


@pytest.fixture
async def served(tmp_path: Path):
    """A state dir whose daemon the test starts and kills."""
    served = ServedDir(tmp_path / "state")
    yield served
    served.kill()


@pytest.fixture
async def platform(request):
    """The loopback platform that the test's module names as PLATFORM."""
    command = [LOOPBACK, request.module.PLATFORM]
    process = await asyncio.create_subprocess_exec(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    yield Platform(json.loads(await process.stdout.readline()))
    await process.communicate(b"")
