/** A task, as the work that does it sees it. */
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import { inspect } from "node:util";
import { type Api, pause, RETRY_MS, route } from "./api.js";
import { Cancelled, messageOf, Refused, Unanswered } from "./errors.js";
import type { Button, Models, TaskOptions, TaskRecord } from "./models.js";
import type { Report, Reports } from "./reports.js";

const LEASE_MS = 30_000;
const PROGRESS_EVERY_MS = 300;
/** The daemon refuses a file with more bytes, so there is no use in reading on. */
const LARGEST_FILE = 10 << 20;
/** This many characters of each text fit in one request, however they are encoded. */
const SAFE_LENGTH = 40_000;

/** What a task needs of its Bell. */
export interface Link {
  api: Api;
  reports: Reports;
  warn(message: string): void;
  closed: AbortSignal;
}

export type QuestionOptions = Omit<Models["NewQuestion"], "text">;

export class Task {
  readonly id: string;
  /** Buttons of the bot's own, for the notice of its result. */
  buttons: Button[] = [];
  /** How its result is written. */
  format: Models["TextFormat"] = "text";

  readonly #link: Link;
  readonly #new: Models["NewTask"];
  readonly #cancel = new AbortController();
  /** Aborts when this process lets go of the task. */
  readonly #held = new AbortController();
  #lastReport: Promise<unknown> = Promise.resolve();
  #unsentProgress?: Models["Progress"];
  #sendingProgress?: Promise<void>;

  /** Use `bell.task`, `bell.begin` or `bell.enqueue`. */
  constructor(link: Link, title: string, options: TaskOptions) {
    this.#link = link;
    this.id = options.taskId ?? randomUUID();
    this.#new = { runtime: "cli", task: title, label: title, createdAt: Date.now(), ...options, taskId: this.id };
    setMaxListeners(0, this.#held.signal);
  }

  /** Aborts, with a {@link Cancelled}, when somebody stops the task or its time runs out. */
  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  /** Records the task as waiting for a worker. */
  async enqueue(): Promise<void> {
    await this.#create({ status: "queued" });
  }

  /** Records that it runs, and keeps its lease until it is finished or requeued. */
  async start(): Promise<void> {
    const leaseMs = this.#new.leaseMs ?? LEASE_MS;
    const record = await this.#create({ leaseMs });
    if (!record || record.status === "queued") await this.#report({ path: this.#path("start"), json: { leaseMs } });
    void this.#keepAlive(leaseMs);
  }

  /**
   * Says how far the work has got, in words or in numbers. It may be called in a tight loop.
   * @throws {Cancelled} if the task has been stopped.
   */
  progress(summary: string): Promise<void>;
  progress(done: number, total?: number, unit?: string): Promise<void>;
  async progress(done: string | number, total?: number, unit?: string): Promise<void> {
    this.#unsentProgress = typeof done === "string" ? { summary: done } : { done, total, unit };
    this.#sendingProgress ??= this.#keepSendingProgress();
    // A loop that awaits nothing else would never let a request out, or a cancel in.
    await nextTurn();
    this.signal.throwIfAborted();
  }

  /** Sends a file with the result: the one at `path`, or `content` under that name. The notice names one that cannot go. */
  async attach(path: string, content?: Uint8Array | string): Promise<void> {
    const name = basename(path);
    const bytes = content === undefined ? read(path) : Buffer.from(content).subarray(0, LARGEST_FILE + 1);
    const report = Promise.resolve(bytes).then((file) =>
      typeof file === "string"
        ? { path: this.#path("left-out"), json: { files: [{ name, reason: file }] } }
        : { path: this.#path(route`files/${name}`), file: file.toString("base64") },
    );
    await this.#report(report).catch(this.#warn);
  }

  /**
   * Asks the chat, and resolves with the answer: one of `options`, or any text if there are none.
   * @throws {Unanswered} if the time runs out, or no chat can answer.
   */
  async ask(text: string, options: string[] = [], more: QuestionOptions = {}): Promise<string> {
    const { api } = this.#link;
    const { signal } = this.#held;
    const questionId = randomUUID();
    const body = { questionId, text, options, freeText: options.length === 0, ...more };
    await this.#lastReport;
    await this.#link.reports.allSent(signal);
    let question = await api.insist<Models["Question"]>("POST", this.#path("questions"), { body, signal });
    while (question.status === "open") {
      question = await api.insist("GET", route`questions/${question.questionId}`, { wait: 30, signal });
    }
    if (typeof question.answer === "string") return question.answer;
    if (question.reason === "task_ended") this.#hear(await api.insist("GET", route`tasks/${this.id}`, { signal }));
    this.signal.throwIfAborted();
    throw new Unanswered(question);
  }

  /** Asks the chat for a yes or a no. */
  async confirm(text: string, more: QuestionOptions = {}): Promise<boolean> {
    return (await this.ask(text, ["Yes", "No"], more)) === "Yes";
  }

  /** Ends it well. A `result` that is a string is what the chat is told. */
  succeed(result?: unknown): Promise<void> {
    const summary = typeof result === "string" ? result : undefined;
    return this.finish({ status: "succeeded", summary, format: this.format });
  }

  /** Ends it with what was thrown. The chat gets the cause, and `/tasks logs` has the stack. */
  fail(error: unknown): Promise<void> {
    if (error instanceof Cancelled) return this.finish({ status: "cancelled" });
    const logTail = error instanceof Error ? stackOf(error) : undefined;
    const cause = causeOf(error);
    return this.finish({ status: "failed", error: cause, cause, logTail });
  }

  /** Ends it in any way that the API has. */
  async finish(ending: Models["Finish"]): Promise<void> {
    const json = { endedAt: Date.now(), buttons: this.buttons, ...ending };
    const cut = (text: unknown) => (typeof text === "string" ? text.slice(0, SAFE_LENGTH) : undefined);
    const { status, endedAt, summary, error, cause } = json;
    const otherwise = { status, endedAt, summary: cut(summary), error: cut(error), cause: cut(cause) };
    await this.#letGo();
    await this.#report({ path: this.#path("finish"), json, otherwise });
  }

  /** Puts it back in the queue for another attempt, because of `error` if there was one. Only its card shows that. */
  async requeue(error?: unknown): Promise<void> {
    await this.#letGo();
    const reason = error === undefined ? undefined : causeOf(error).slice(0, SAFE_LENGTH);
    await this.#report({ path: this.#path("requeue"), json: { reason } });
  }

  #create(state: TaskOptions): Promise<TaskRecord | undefined> {
    const json = { ...this.#new, ...state };
    return this.#report({ path: "tasks", json, otherwise: { ...json, allowUnknownAccount: true } });
  }

  /** Reports go in the order of the calls, whether or not the caller awaits each. */
  #report(report: Report | Promise<Report>): Promise<TaskRecord | undefined> {
    const sent = this.#lastReport.then(async () => this.#hear(await this.#link.reports.send(await report)));
    this.#lastReport = sent.catch(() => {});
    return sent;
  }

  #hear(record: TaskRecord | undefined): TaskRecord | undefined {
    // Work that was called lost goes on, since its result is still announced.
    if (record?.status === "cancelled") this.#cancel.abort(new Cancelled("the task was cancelled"));
    if (record?.status === "timed_out") this.#cancel.abort(new Cancelled("the task timed out"));
    return record;
  }

  /** Waiting for the task's end is both the pause between heartbeats and the way to hear of a cancel at once. */
  async #keepAlive(leaseMs: number): Promise<void> {
    const { api, closed } = this.#link;
    const { signal } = this.#held;
    const wait = Math.ceil(leaseMs / 3000);
    const release = () => this.#held.abort(closed.reason);
    closed.addEventListener("abort", release, { signal });
    while (!signal.aborted && !closed.aborted) {
      try {
        const record = this.#hear(await api.call("GET", route`tasks/${this.id}`, { wait, signal }));
        if (record?.endedAt) return;
        await api.call("POST", this.#path("heartbeat"), { signal });
      } catch {
        // The daemon is away, or has yet to be told of this task.
        await pause(RETRY_MS, signal).catch(() => {});
      }
    }
  }

  async #keepSendingProgress(): Promise<void> {
    const { signal } = this.#held;
    do {
      const body = this.#unsentProgress;
      this.#unsentProgress = undefined;
      try {
        this.#hear(await this.#link.api.call("POST", this.#path("progress"), { body, signal: this.#link.closed }));
      } catch (error) {
        if (error instanceof Refused && error.code !== "not_found") this.#warn(error);
        else this.#unsentProgress ??= body;
      }
      await pause(PROGRESS_EVERY_MS, signal).catch(() => {});
    } while (this.#unsentProgress && !signal.aborted);
    this.#sendingProgress = undefined;
  }

  async #letGo(): Promise<void> {
    this.#held.abort(new Cancelled("the task has ended"));
    await this.#sendingProgress;
    const json = this.#unsentProgress;
    this.#unsentProgress = undefined;
    if (json) await this.#report({ path: this.#path("progress"), json }).catch(this.#warn);
  }

  #path(rest: string): string {
    return route`tasks/${this.id}/` + rest;
  }

  readonly #warn = (error: unknown): void => this.#link.warn(`task ${this.id}: ${messageOf(error)}`);
}

/** The file's bytes, or why there are none. */
async function read(path: string): Promise<Buffer | Models["Omission"]> {
  try {
    if (!(await stat(path)).isFile()) return "not_a_file";
    return await buffer(createReadStream(path, { end: LARGEST_FILE }));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT" ? "missing" : "unreadable";
  }
}

/** The error, and then each that led to it. */
function chainOf(error: unknown): unknown[] {
  const chain = [error];
  while (error instanceof Error && error.cause !== undefined && !chain.includes(error.cause)) {
    error = error.cause;
    chain.push(error);
  }
  return chain;
}

/** Such as "TypeError: fetch failed: connect ECONNREFUSED". */
function causeOf(error: unknown): string {
  const words = chainOf(error).map((it) =>
    it instanceof Error || typeof it === "string" ? messageOf(it) : inspect(it),
  );
  const kind = error instanceof Error && (error.name !== "Error" || !error.message) ? error.name : "";
  return [kind, ...words].filter(Boolean).join(": ");
}

/** Only the stacks, since an error's other fields may hold a request with its credentials. */
function stackOf(error: Error): string {
  const errors = chainOf(error).filter((it) => it instanceof Error);
  return errors.map((it) => it.stack).join("\nCaused by: ");
}
