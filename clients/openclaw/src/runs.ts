/** The runs of OpenClaw that are going on, each with its task: recording them, stopping them, and losing them. */
import { randomUUID } from "node:crypto";
import type { Bell, Models, Task, TaskOptions, TaskRecord } from "#taskbell";
import type { Faults } from "./faults.js";
import { abort } from "./gateway.js";
import { Recent } from "./recent.js";

/** The `taskKind` of a run of OpenClaw's own, which OpenClaw announces itself. */
export const KIND = "openclaw";
/** Names this process, and is the same for a plugin that is reloaded in it. */
const BOOT = `${process.pid}@${Math.round(performance.timeOrigin)}`;

export type Description = TaskOptions & { task: string };

export interface Run {
  /** What OpenClaw's events know it by: a sub-agent's session, or a job. */
  name: string;
  taskId: string;
  task: Promise<Task | undefined>;
  /** The session that does it, once that is known. */
  sessionKey?: string;
}

type Metadata = { gateway: string; boot: string; name: string };

export class Runs {
  readonly #active = new Map<string, Run>();
  /** By task, what came of stopping it, in words. */
  readonly #stops = new Recent<Promise<string>>();

  constructor(
    private readonly bell: Bell,
    private readonly gateway: string,
    private readonly faults: Faults,
  ) {}

  get(name: string): Run | undefined {
    return this.#active.get(name);
  }

  inSession(sessionKey: string | undefined): Run | undefined {
    return sessionKey ? [...this.#active.values()].find((run) => run.sessionKey === sessionKey) : undefined;
  }

  /** The run is known at once, though it may take a moment to learn what to record of it. */
  begin(name: string, describe: () => Promise<Description>, taskId: string = randomUUID()): Run {
    const metadata: Metadata = { gateway: this.gateway, boot: BOOT, name };
    const createdAt = Date.now();
    const task = this.faults.attempt("record a run", async () => {
      const options = await describe();
      const begun = await this.bell.begin(options.task, { ...options, taskId, createdAt, taskKind: KIND, metadata });
      if (begun.signal.aborted) void this.#stop(run);
      begun.signal.addEventListener("abort", () => this.stopped(taskId));
      return begun;
    });
    const run: Run = { name, taskId, task };
    this.#active.set(name, run);
    return run;
  }

  async finish(run: Run, ending: Models["Finish"]): Promise<void> {
    if (this.#active.get(run.name) !== run) return;
    this.#active.delete(run.name);
    const endedAt = Date.now();
    await (await run.task)?.finish({ endedAt, ...ending });
  }

  /** Stops the run of a task that was cancelled, once, and says whether it did. Of one that OpenClaw ended, nothing. */
  stopped(taskId: string): Promise<string> | undefined {
    const run = [...this.#active.values()].find((it) => it.taskId === taskId);
    return run ? this.#stop(run) : this.#stops.get(taskId);
  }

  /** What an earlier process of this gateway left running is lost. What this one did before a reload is taken up again. */
  async recover(): Promise<void> {
    const left: TaskRecord[] = [];
    for await (const task of this.bell.tasks({ status: "running" })) if (task.taskKind === KIND) left.push(task);
    for (const { taskId, task, metadata, childSessionKey } of left) {
      const { gateway, boot, name } = (metadata ?? {}) as Metadata;
      if (gateway !== this.gateway) continue;
      const run = this.begin(name, async () => ({ task, label: undefined }), taskId);
      run.sessionKey = childSessionKey ?? undefined;
      if (boot !== BOOT) await this.finish(run, { status: "lost", error: "OpenClaw's gateway stopped while it ran." });
    }
  }

  #stop(run: Run): Promise<string> {
    const stop = this.#stops.get(run.taskId) ?? this.#abort(run);
    this.#stops.set(run.taskId, stop);
    return stop;
  }

  async #abort(run: Run): Promise<string> {
    const { sessionKey } = run;
    const wasRunning = sessionKey && (await this.faults.attempt("stop a run", () => abort(sessionKey)));
    await this.faults.attempt("record a run", () => this.finish(run, { status: "cancelled" }));
    if (wasRunning === undefined) return "OpenClaw could not stop it, so it may still be running.";
    return wasRunning ? "OpenClaw has stopped it." : "OpenClaw found nothing of it to stop.";
  }
}
