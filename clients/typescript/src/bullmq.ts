/** Every job of a BullMQ queue as a task, with its retries. */
import { createHash } from "node:crypto";
import { type Job, type Queue, UnrecoverableError, type Worker } from "bullmq";
import type { Bell } from "./bell.js";
import { messageOf } from "./errors.js";
import type { TaskOptions } from "./models.js";
import type { Task } from "./task.js";

/** What a processor throws to put its job off, which is no failure. */
const POSTPONEMENTS = ["DelayedError", "WaitingError", "WaitingChildrenError", "RateLimitError"];

const running = new WeakMap<Job, Task>();

/**
 * Tracks the jobs that these queues add and these workers do. A job's `data.taskbell` holds the options of its task,
 * such as `askedIn(ctx)`. One without is recorded, and announced nowhere.
 */
export function track(bell: Bell, ...parts: (Queue | Worker)[]): void {
  for (const part of parts) {
    if ("add" in part) trackQueue(bell, part);
    else trackWorker(bell, part);
  }
}

/** The task of a job, for the processor that is doing it. */
export function taskOf(job: Job): Task {
  const task = running.get(job);
  if (!task) throw new Error("this job has no task; give its worker to track(bell, worker)");
  return task;
}

function trackQueue(bell: Bell, queue: Queue): void {
  async function enqueue(added: Job): Promise<void> {
    // A job that repeats another's id was not added, and the stored one is the real one.
    const job = await queue.getJob(String(added.id));
    if (job) await bell.enqueue(job.name, optionsOf(job));
  }
  async function withdraw(removed: Job | string): Promise<void> {
    // An id alone does not give the task's, since a later job may have it too.
    const name = nameOf(queue.qualifiedName, typeof removed === "string" ? removed : removed.id);
    for await (const task of bell.tasks({ status: "queued" })) {
      if (task.task === name) return void (await bell.cancel(task.taskId));
    }
  }
  queue.on("waiting", (job) => enqueue(job).catch(warning(bell)));
  queue.on("removed", (job) => withdraw(job).catch(warning(bell)));
}

function trackWorker(bell: Bell, worker: Worker): void {
  // Events alone could not keep a job from running, or from being tried again, once somebody has stopped it.
  // biome-ignore lint/complexity/useLiteralKeys: the method is protected
  const runProcessor = worker["callProcessJob"].bind(worker);
  // biome-ignore lint/complexity/useLiteralKeys: as above
  worker["callProcessJob"] = async (job, token, signal) => {
    const task = await bell.begin(job.name, optionsOf(job)).catch((error) => {
      // Options that the daemon refuses are no reason not to do the job.
      warning(bell)(error);
      return bell.begin(job.name || "job", optionsOf(job, {}));
    });
    running.set(job, task);
    task.signal.addEventListener("abort", () => worker.cancelJob(String(job.id), messageOf(task.signal.reason)));
    try {
      task.signal.throwIfAborted();
      const result = await runProcessor(job, token, signal);
      await task.succeed(result).catch(warning(bell));
      return result;
    } catch (error) {
      await reportFailure(task, job, error).catch(warning(bell));
      throw task.signal.aborted ? new UnrecoverableError(messageOf(task.signal.reason)) : error;
    }
  };

  worker.on("progress", (job, progress) => {
    const task = running.get(job);
    // The processor hears of a cancel from its signal.
    if (typeof progress === "number") task?.progress(progress, 100).catch(() => {});
    if (typeof progress === "string") task?.progress(progress).catch(() => {});
  });
  // BullMQ can give a job up outside its processor too, as when it has stalled too often.
  worker.on("failed", (job, error) => {
    if (!job?.finishedOn) return;
    const task = running.get(job) ?? bell.enqueue(job.name, optionsOf(job));
    Promise.resolve(task)
      .then((it) => it.fail(error))
      .catch(warning(bell));
  });
}

/** This comes before BullMQ hears of the failure, so that it cannot overtake the next attempt on another worker. */
function reportFailure(task: Task, job: Job, error: unknown): Promise<void> {
  const name = error instanceof Error ? error.name : "";
  if (task.signal.aborted) return task.fail(task.signal.reason);
  if (POSTPONEMENTS.includes(name)) return task.requeue();
  const isLast = name === "UnrecoverableError" || job.attemptsMade + 1 >= (job.opts.attempts ?? 1);
  return isLast ? task.fail(error) : task.requeue(error);
}

/** Every process works out the same id for a job, so it does not matter which tells the daemon first. */
function optionsOf(job: Job, given: TaskOptions = job.data?.taskbell): TaskOptions {
  const name = nameOf(job.queueQualifiedName, job.id);
  const digest = createHash("sha256").update(`${name}:${job.timestamp}`).digest("hex");
  const taskId = digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
  return { taskKind: "bullmq", createdAt: job.timestamp, ...given, task: name, taskId };
}

function nameOf(queue: string, jobId: string | undefined): string {
  return `${queue}:${jobId}`;
}

function warning(bell: Bell): (error: unknown) => void {
  return (error) => bell.warn(`cannot track a job: ${messageOf(error)}`);
}
