// The real daemon with a stand-in for Telegram, and a real browser that is signed in to it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const TASKBELL = process.env.TASKBELL;
export const CHAT = "telegram:700100200";

export async function eventually(what, probe) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export function launch() {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? places.find(existsSync),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

export async function listening(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

export class World {
  home = mkdtempSync(join(tmpdir(), "taskbell-"));
  env = { HOME: this.home, PATH: process.env.PATH, TASKBELL_CONFIG: join(this.home, "config.toml") };
  /** What Telegram has taken, and the chats for which it refuses. */
  posted = [];
  blocked = new Set();
  children = [];
  /** What the browser has complained of, such as a breach of the content security policy. */
  complaints = [];

  static async start(browser, options = {}) {
    const world = new World();
    world.telegram = await listening((request, response) => world.answer(request, response));
    await world.serve(0);
    world.context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    world.page = await world.context.newPage();
    world.page.on("pageerror", (error) => world.complaints.push(error.message));
    world.page.on("console", (line) => /Content Security/.test(line.text()) && world.complaints.push(line.text()));
    world.link = await world.ok("web");
    world.url = new URL(world.link).origin;
    await world.page.goto(world.link);
    return world;
  }

  async answer(request, response) {
    const [method, body] = [request.url.split("/").at(-1).toLowerCase(), await text(request)];
    const chat = Number(body.match(/chat_id\D+(\d+)/)?.[1]);
    let answer = { ok: true, result: true };
    if (method === "getme") answer.result = { id: 1, is_bot: true, first_name: "Bell", username: "bell_bot" };
    if (method === "getmycommands") answer.result = [];
    if (method === "getupdates") answer.result = await sleep(200, []);
    if (this.blocked.has(chat)) {
      response.statusCode = 403;
      answer = { ok: false, error_code: 403, description: "Forbidden: bot was blocked by the user" };
    } else if (/^(send|edit)/.test(method)) {
      answer.result = { message_id: this.posted.push({ chat, body }), date: 1, chat: { id: chat, type: "private" } };
    }
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
  }

  async serve(port) {
    writeFileSync(
      this.env.TASKBELL_CONFIG,
      `[server]\nlisten = "127.0.0.1:${port}"\n[telegram.default]\ntoken = "1:test-token"\nallow = [700100200]\n` +
        `api_url = "http://127.0.0.1:${this.telegram.address().port}"\n`,
      { mode: 0o600 },
    );
    this.daemon = this.spawn("serve");
    let log = "";
    this.daemon.stderr.on("data", (more) => {
      log += more;
    });
    await eventually("the daemon", () => log.includes("serving"));
  }

  spawn(...args) {
    const child = spawn(TASKBELL, args, { env: this.env, cwd: this.home });
    this.children.push(child);
    child.exited = once(child, "exit").then(([code]) => code);
    return child;
  }

  async ok(...args) {
    return (await promisify(execFile)(TASKBELL, args, { env: this.env, cwd: this.home })).stdout.trim();
  }

  async task(id) {
    return JSON.parse(await this.ok("tasks", "show", id, "--json"));
  }

  async stop() {
    await this.context.close();
    for (const child of this.children) child.kill();
    await Promise.all(this.children.map((child) => child.exited));
    this.telegram.close().closeAllConnections();
    rmSync(this.home, { recursive: true });
  }
}
