"""A real Synapse on loopback, people played by matrix-nio, and the taskbell binary."""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import nio

LOOP = asyncio.new_event_loop()
PATIENCE = 120
UNLIMITED = {"per_second": 1000, "burst_count": 1000}
NUMBERS = itertools.count()


def eventually(what, probe):
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class Synapse:
    """It federates with nobody. `limited` leaves its limit on messages as it comes."""

    def __init__(self, folder, limited=False):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url, self.folder = f"http://127.0.0.1:{port}", folder
        config = {
            "server_name": "bell.test",
            "report_stats": False,
            "listeners": [
                {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
            ],
            "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
            "signing_key_path": "signing.key",
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "rc_registration": UNLIMITED,
            "rc_room_creation": UNLIMITED,
            "rc_joins": {"local": UNLIMITED},
            **({} if limited else {"rc_message": UNLIMITED}),
        }
        (folder / "synapse.yaml").write_text(json.dumps(config))
        self.command = [sys.executable, "-m", "synapse.app.homeserver", "--config-path", "synapse.yaml"]
        subprocess.run([*self.command, "--generate-keys"], cwd=folder, check=True, capture_output=True)
        self.start()

    def start(self):
        with (self.folder / "synapse.log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log, env={})
        eventually("Synapse to start", self.is_up)

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "synapse.log").read_text()[-2000:]
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/health").read()
        except OSError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()


class Person:
    def __init__(self, server, name):
        self.client = nio.AsyncClient(server.url)
        self.id = self.do(self.client.register(f"{name}{next(NUMBERS)}", "a long password")).user_id
        self.token = self.client.access_token

    def do(self, request):
        answer = LOOP.run_until_complete(request)
        assert not isinstance(answer, nio.ErrorResponse), answer
        return answer

    def open_room(self, *guests, **options):
        return self.do(self.client.room_create(invite=[guest.id for guest in guests], **options)).room_id

    def room_with(self, bot, *guests, **options):
        room = self.open_room(bot, *guests, **options)
        eventually("the bot to join", lambda: bot.id in self.members(room))
        return room

    def accept_invitation(self):
        (room,) = self.do(self.client.sync()).rooms.invite
        return self.do(self.client.join(room)).room_id

    def upgrade(self, room):
        """By the server's own call, which matrix-nio lacks. Returns the new room."""
        path, body = f"/_matrix/client/v3/rooms/{room}/upgrade", json.dumps({"new_version": "11"})
        answer = LOOP.run_until_complete(
            self.client.send("POST", path, body, {"Authorization": f"Bearer {self.token}"})
        )
        return LOOP.run_until_complete(answer.json())["replacement_room"]

    def members(self, room):
        return [member.user_id for member in self.do(self.client.joined_members(room)).members]

    def say(self, room, text, relation=None):
        content = {"msgtype": "m.text", "body": text, **({"m.relates_to": relation} if relation else {})}
        return self.do(self.client.room_send(room, "m.room.message", content)).event_id

    def press(self, room, message, label):
        """Reacts as the message's legend says."""
        legend = message["content"]["body"].splitlines()[-1].split(" · ")
        key = next(entry.split("\xa0")[0] for entry in legend if label in entry)
        relation = {"rel_type": "m.annotation", "event_id": message["event_id"], "key": key}
        self.do(self.client.room_send(room, "m.reaction", {"m.relates_to": relation}))

    def history(self, room, sender, kind="m.room.message"):
        """Oldest first."""
        events, start = [], None
        while (page := self.do(self.client.room_messages(room, start, limit=500))).chunk:
            events += [event.source for event in page.chunk]
            if not (start := page.end):
                break
        return [event for event in reversed(events) if event["sender"] == sender.id and event["type"] == kind]

    def wait_for(self, room, sender, text):
        def newest():
            return next((it for it in reversed(self.history(room, sender)) if text in it["content"]["body"]), None)

        return eventually(f"{text!r} in {room}", newest)

    def leave_for_good(self):
        LOOP.run_until_complete(self.client.close())


def in_thread(root):
    return {"rel_type": "m.thread", "event_id": root, "is_falling_back": True, "m.in_reply_to": {"event_id": root}}


def thread_of(event):
    relation = event["content"].get("m.relates_to", {})
    return relation["event_id"] if relation.get("rel_type") == "m.thread" else None


class Home:
    """A machine with taskbell on it, and nothing from the developer's environment."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TASKBELL_STATE_DIR": str(folder / "state"),
            "TASKBELL_CONFIG": str(folder / "config.toml"),
        }

    def configure(self, server, bot, allowed, more=""):
        account = f'homeserver = "{server.url}"\ntoken = "{bot.token}"\nallow = ["{allowed.id}"]\n'
        (self.folder / "config.toml").write_text(f'[server]\nlisten = "127.0.0.1:0"\n[matrix.default]\n{account}{more}')

    def start(self, *args, stderr=subprocess.DEVNULL):
        command, pipe = [os.environ["TASKBELL"], *args], subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.env, text=True, stdin=subprocess.DEVNULL, stdout=pipe, stderr=stderr
        )
        self.started.append(process)
        return process

    def ok(self, *args):
        process = self.start(*args, stderr=subprocess.PIPE)
        printed, complaint = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, printed + complaint
        return printed.strip()

    def json(self, *args):
        return json.loads(self.ok(*args, "--json"))

    def serve(self, until="connected"):
        log = self.folder / "daemon.log"
        with log.open("w") as file:
            daemon = self.start("serve", stderr=file)
        eventually(f"the daemon to be {until}", lambda: until in log.read_text())
        return daemon

    def held(self, task):
        """Waits until the task's notice is held, and returns why."""
        eventually("a held notice", lambda: self.json("tasks", "show", task)["deliveryStatus"] == "failed")
        return self.json("tasks", "show", task)["deliveries"][-1]["lastError"]

    def stop_all(self):
        for process in self.started:
            with process:
                process.kill()
