import { createHash } from "node:crypto";
import { setMaxListeners } from "node:events";
import { devNull } from "node:os";
import { join, resolve } from "node:path";
import { Account, type Host } from "./account.js";
import { Api, type Locator, route } from "./api.js";
import { binaryPath, Daemon, usualStateDir } from "./daemon.js";
import { Cancelled } from "./errors.js";
import type { InboxEvent, Models, TaskOptions, TaskRecord } from "./models.js";
import { Reports } from "./reports.js";
import { type Link, Task } from "./task.js";

export interface BellOptions {
  /** Where reports wait while the daemon is away. By default that is under the state dir. */
  unsentDir?: string;
  /** Takes what went wrong in the background, and the daemon's log. By default that goes to stderr. */
  warn?: (message: string) => void;
}

export interface StartOptions extends BellOptions {
  /** A config file for the daemon. */
  config?: string;
  /** The `taskbell` program, in place of the one that was installed with this package. */
  binary?: string;
}

/** A connection to taskbell. */
export class Bell {
  /** Any route of the HTTP API. */
  readonly api: Api;
  readonly warn: (message: string) => void;
  readonly #locator: Locator;
  readonly #link: Link;
  readonly #closing = new AbortController();
  readonly #accounts: Account[] = [];

  /** Uses a daemon that runs elsewhere. */
  constructor(url: string, token: string, options?: BellOptions);
  /** @internal */
  constructor(daemon: Locator, token: undefined, options: BellOptions);
  constructor(where: string | Locator, token = "", options: BellOptions = {}) {
    this.#locator = typeof where === "string" ? fixed(where, token) : where;
    this.api = new Api(this.#locator);
    this.warn = options.warn ?? warnOnStderr;
    const digest = createHash("sha256").update(String(where)).digest("hex").slice(0, 16);
    const reports = new Reports(this.api, options.unsentDir ?? join(usualStateDir(), `unsent-${digest}`), this.warn);
    this.#link = { api: this.api, reports, warn: this.warn, closed: this.#closing.signal };
    setMaxListeners(0, this.#closing.signal);
  }

  /**
   * Runs the daemon on `stateDir` as a child of this process, or joins the one that is up there.
   * With no `stateDir` it shares the state and the config of the `taskbell` command.
   */
  static async start(stateDir?: string, options: StartOptions = {}): Promise<Bell> {
    const dir = resolve(stateDir ?? usualStateDir());
    const config = options.config ?? (stateDir === undefined ? undefined : devNull);
    const daemon = new Daemon(options.binary ?? binaryPath(), dir, config, options.warn ?? warnOnStderr);
    await daemon.address();
    return new Bell(daemon, undefined, { unsentDir: join(dir, "unsent"), ...options });
  }

  /**
   * Does `work` as a task. A string that it returns is the result, and what it throws is the failure.
   * It resolves with what `work` returns, or with nothing if the task was stopped.
   */
  async task<T>(title: string, options: TaskOptions, work: (task: Task) => T | Promise<T>): Promise<T | undefined> {
    const task = await this.begin(title, options);
    let result: T;
    try {
      task.signal.throwIfAborted();
      result = await work(task);
    } catch (error) {
      await task.fail(task.signal.aborted ? task.signal.reason : error);
      if (task.signal.aborted || error instanceof Cancelled) return undefined;
      throw error;
    }
    await task.succeed(result);
    return result;
  }

  /** Starts a task that the caller must end. With the `taskId` of a queued one, it starts that. */
  async begin(title: string, options: TaskOptions = {}): Promise<Task> {
    const task = new Task(this.#link, title, options);
    await task.start();
    return task;
  }

  /** Records a task that waits for a worker, which takes it up by its `id`. */
  async enqueue(title: string, options: TaskOptions = {}): Promise<Task> {
    const task = new Task(this.#link, title, options);
    await task.enqueue();
    return task;
  }

  /** The tasks that match, newest first. The filters are those of `GET /v1/tasks`, such as `status`. */
  async *tasks(filters: Record<string, string> = {}): AsyncGenerator<TaskRecord> {
    const query = new URLSearchParams(filters);
    for (;;) {
      const page = await this.api.call<Models["Page"]>("GET", `tasks?${query}`);
      yield* page.tasks;
      if (!page.nextCursor) return;
      query.set("cursor", page.nextCursor);
    }
  }

  /** Cancels a task and its descendants. */
  cancel(taskId: string): Promise<Models["Cancellation"]> {
    return this.api.call("POST", route`tasks/${taskId}/cancel`);
  }

  /** Sends for an account, on any platform, until this Bell is closed. */
  host(host: Host): Account {
    const account = new Account(this.#link, host);
    this.#accounts.push(account);
    return account;
  }

  /** The results that `agent` is to answer, until this Bell is closed. Each comes again until it is acknowledged. */
  async *inbox(agent = "main"): AsyncGenerator<InboxEvent> {
    const { signal } = this.#closing;
    try {
      for (;;) {
        const inbox = await this.api.insist<Models["Inbox"]>("GET", route`agents/${agent}/inbox`, { wait: 25, signal });
        yield* inbox.events;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** Acknowledges an event. The chat gets `reply`, or with none, nothing. */
  async acknowledge(event: InboxEvent, reply?: string, format?: Models["TextFormat"]): Promise<void> {
    await this.#link.reports.send({ path: route`inbox/${event.id}/ack`, json: { reply, format } });
  }

  /** Stops sending, and ends the daemon if it is our child. What is still owed is sent after the next start. */
  async close(): Promise<void> {
    this.#closing.abort(new Cancelled("the Bell was closed"));
    await Promise.all([this.#link.reports.close(), ...this.#accounts.map((account) => account.done)]);
    await this.#locator.close?.();
  }
}

function fixed(url: string, token: string): Locator {
  // Checked here, since a request that cannot be made would pass for a daemon that is away.
  if (!/^https?:\/\/./.test(url)) throw new TypeError("the daemon's address must start with http:// or https://");
  if (!/^[!-~]+$/.test(token.trim())) throw new TypeError("give the token as `taskbell token create` printed it");
  const address = { url: url.replace(/\/+$/, ""), token: token.trim() };
  return { address: async () => address };
}

function warnOnStderr(message: string): void {
  console.warn(`taskbell: ${message}`);
}
