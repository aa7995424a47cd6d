/** The plugin's life in a gateway: starting the daemon, putting the parts together, and keeping faults to itself. */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { listAgentIds } from "openclaw/plugin-sdk/agent-scope-runtime";
import type { OpenClawPluginApi, OpenClawPluginServiceContext } from "openclaw/plugin-sdk/plugin-entry";
import { Bell, usualStateDir } from "#taskbell";
import { Announcements } from "./announcements.js";
import { Chats } from "./chats.js";
import { Faults } from "./faults.js";
import type { Lifecycle } from "./gateway.js";
import { Inbox } from "./inbox.js";
import { Runs } from "./runs.js";
import { Schedules } from "./schedules.js";
import { Subagents } from "./subagents.js";

const START_AGAIN_MS = 30_000;
/** The longest that a shell command waits for the daemon to learn of its chat. */
const SHELL_PATIENCE_MS = 1000;

export interface Parts {
  bell: Bell;
  chats: Chats;
  runs: Runs;
  subagents: Subagents;
  schedules: Schedules;
  announcements: Announcements;
  inbox: Inbox;
}

export class Service {
  /** Missing until the daemon is up. */
  parts?: Parts;
  readonly faults: Faults;
  /** Where the plugin is installed. */
  readonly root: string;
  readonly #api: OpenClawPluginApi;
  readonly #context: OpenClawPluginServiceContext;
  readonly #binary: string;
  readonly #unsubscribe: () => void;
  #isStopped = false;
  /** The attempt to start that is under way, or was made last. */
  #starting: Promise<void>;

  constructor(api: OpenClawPluginApi, context: OpenClawPluginServiceContext) {
    this.#api = api;
    this.#context = context;
    this.root = api.rootDir ?? join(import.meta.dirname, "..");
    this.#binary = join(this.root, "bin/taskbell");
    this.faults = new Faults(join(usualStateDir(), "openclaw.faults"), api.logger);
    this.#starting = this.#start();
    this.#unsubscribe = api.runtime.events.onAgentEvent(({ stream, runId, sessionKey, data }) => {
      if (stream !== "lifecycle" || !sessionKey) return;
      const turn: Lifecycle = { ...data, runId, sessionKey };
      this.tell("follow a run", ({ subagents, schedules, announcements }) => {
        announcements.turned(turn);
        schedules.turned(turn);
        return subagents.turned(turn);
      });
    });
    // The agent's shell inherits this. A taskbell that the user has installed comes first.
    const path = process.env.PATH?.split(delimiter) ?? [];
    process.env.PATH = [...new Set([...path, dirname(this.#binary)])].join(delimiter);
  }

  /** Begins `work` in the background, in the order of the calls. If the daemon cannot be started, it is dropped. */
  tell(what: string, work: (parts: Parts) => unknown): void {
    void this.#starting.then(() => {
      const { parts } = this;
      return parts && this.faults.attempt(what, () => work(parts));
    });
  }

  /** The variables that make a `taskbell run` in the agent's shell belong to this session, and so to its chat. */
  async shellOf(sessionKey: string, senderId?: string): Promise<Record<string, string>> {
    const { parts } = this;
    if (parts) {
      parts.inbox.watch(sessionKey);
      const storing = this.faults.attempt("store a session's chat", () => parts.chats.store(sessionKey, senderId));
      await Promise.race([storing, sleep(SHELL_PATIENCE_MS)]);
    }
    return { TASKBELL_SESSION: sessionKey, TASKBELL_STATE_DIR: usualStateDir() };
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#unsubscribe();
    await this.#starting;
    await this.parts?.bell.close();
  }

  async #start(): Promise<void> {
    await this.faults.attempt("start the daemon", async () => {
      // An installer need not keep a file's mode.
      await chmod(this.#binary, 0o755).catch(() => {});
      const warn = (message: string) => this.#api.logger.warn(`taskbell: ${message}`);
      this.parts = this.#assemble(await Bell.start(undefined, { binary: this.#binary, warn }));
    });
    if (!this.parts) return this.#startLater();
    const { chats, runs, inbox } = this.parts;
    await this.faults.attempt("import the old tasks", () => this.#importOnce());
    await this.faults.attempt("register the accounts", () => chats.registerAll());
    await this.faults.attempt("attach the agents", () => inbox.watchAll(listAgentIds(this.#context.config)));
    await this.faults.attempt("look for runs that were lost", () => runs.recover());
  }

  #startLater(): void {
    const again = () => {
      if (!this.#isStopped) this.#starting = this.#start();
    };
    setTimeout(again, START_AGAIN_MS).unref();
  }

  #assemble(bell: Bell): Parts {
    const chats = new Chats(bell, this.#api.runtime);
    const runs = new Runs(bell, this.#context.stateDir, this.faults);
    const announcements = new Announcements();
    const inbox = new Inbox(bell, chats, runs, announcements, this.faults);
    const subagents = new Subagents(runs, chats, announcements, inbox, this.faults);
    const schedules = new Schedules(runs, chats, inbox, this.#context);
    return { bell, chats, runs, subagents, schedules, announcements, inbox };
  }

  /** Once only, since OpenClaw goes on writing rows for the runs that we now record ourselves. */
  async #importOnce(): Promise<void> {
    const mark = join(usualStateDir(), "openclaw.imported");
    if (existsSync(mark)) return;
    const flags = ["import", "openclaw", this.#context.stateDir];
    const env = { ...process.env, TASKBELL_URL: "" };
    const { stdout } = await promisify(execFile)(this.#binary, flags, { env }).catch((error) => {
      if (!error.stderr?.includes("holds no OpenClaw ledger")) throw error;
      return { stdout: error.stderr };
    });
    await writeFile(mark, stdout);
  }
}
