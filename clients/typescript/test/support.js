// Real processes for the tests: the daemon, a loopback platform and Redis.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const built = (path) => fileURLToPath(new URL(`../../../target/debug/${path}`, import.meta.url));
process.env.TASKBELL_BINARY ??= built("taskbell");
const LOOPBACK = process.env.TASKBELL_LOOPBACK ?? built("examples/loopback");

/** A picture of one pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

const scratches = mkdtempSync(join(tmpdir(), "taskbell-test-"));
process.on("exit", () => rmSync(scratches, { recursive: true, force: true, maxRetries: 5 }));
export const scratch = () => mkdtempSync(join(scratches, "x"));

/** Resolves with what `look` gives, once that is something. */
export async function until(look, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const found = await look();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`this never came true: ${look}`);
    await sleep(50);
  }
}

/** Work that goes on until it is stopped, or until nothing else keeps the process alive. */
export async function endless(task) {
  for (;;) {
    await task.progress(31, 100, "frames");
    await sleep(20, undefined, { ref: false });
  }
}

export async function stop(child, signal = "SIGTERM") {
  if (child.kill(signal)) await once(child, "exit");
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs the `taskbell` command on a state dir, and gives its output. */
export function taskbell(stateDir, ...args) {
  const flags = ["--state-dir", stateDir, "--config", "/dev/null"];
  return execFileSync(process.env.TASKBELL_BINARY, [...flags, ...args], { encoding: "utf8" });
}

export async function startRedis() {
  const port = await freePort();
  const flags = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", scratch()];
  const child = spawn(process.env.REDIS_SERVER ?? "redis-server", flags);
  for await (const line of createInterface(child.stdout)) {
    if (line.includes("Ready to accept")) return { url: `redis://127.0.0.1:${port}`, close: () => stop(child) };
  }
  throw new Error("Redis did not start");
}

/** A loopback platform, and the people on it. The first of them is an admin of every group. */
export async function startPlatform(name) {
  const child = spawn(LOOPBACK, [name], { stdio: ["pipe", "pipe", "inherit"] });
  const [line] = await once(createInterface(child.stdout), "line");
  const about = JSON.parse(line);
  const call = async (path, body) => {
    const post = body && {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    const response = await fetch(`${about.control}/${path}`, post);
    return JSON.parse((await response.text()) || "null");
  };
  const messages = async (chat) => (await call("messages")).filter((it) => !chat || it.chat === chat);
  const has = (message, text) => message.text.search(text) >= 0;
  return {
    ...about,
    apiRoot: about.apiUrl.replace(/\/$/, ""),
    token: about.bots[0].token,
    messages,
    calls: () => call("calls"),
    connected: () => call("connected"),
    fail: (fault) => call(`faults/${fault}`, {}),
    say: (chat, say, user) => call("act", { chat, say, user }),
    command: (chat, command, args, user) => call("act", { chat, command, args, user }),
    reply: (message, reply, user) => call("act", { message: message.id, reply, user }),
    press(message, label, user) {
      const press = message.buttons.find((it) => it.label.includes(label)).label;
      return call("act", { message: message.id, press, user });
    },
    /** The first message in `chat` whose text matches, and which passes `test`. */
    async seen(chat, text, test = () => true, timeoutMs = undefined) {
      const look = async () => (await messages(chat)).find((it) => has(it, text) && test(it));
      return until(look, timeoutMs).catch(async () => {
        throw new Error(`${chat} never showed ${text}: ${JSON.stringify(await messages(chat), null, 1)}`);
      });
    },
    close: () => stop(child),
  };
}
