import assert from "node:assert/strict";
import { once } from "node:events";
import { after, describe, it } from "node:test";
import { DelayedError, Queue, Worker } from "bullmq";
import { Bell } from "taskbell";
import { taskOf, track } from "taskbell/bullmq";
import { TestChat } from "taskbell/testing";
import { endless, freePort, scratch, startRedis, until } from "./support.js";

const redis = await startRedis();
const connection = { url: redis.url };

async function start(t, processor, workerOptions) {
  const warnings = [];
  const chat = await TestChat.start({ warn: (line) => warnings.push(line) });
  const queue = new Queue(crypto.randomUUID(), { connection });
  const worker = new Worker(queue.name, processor, { connection, ...workerOptions });
  track(chat.bell, queue, worker);
  t.after(async () => {
    await Promise.all([worker.close(), queue.close()]);
    await chat.close();
  });
  const add = (options, taskbell = chat.askedIn) => queue.add("Render", { taskbell }, options);
  const tasks = async () => (await chat.bell.api.call("GET", "tasks")).tasks;
  const taskThatIs = (status) => until(async () => (await tasks()).find((task) => task.status === status));
  return { chat, queue, worker, add, tasks, taskThatIs, warnings };
}

describe("a BullMQ job", { concurrency: 3 }, () => {
  after(redis.close);

  it("is one task through its retries, and only its end is announced", async (t) => {
    const { chat, add, tasks, taskThatIs, warnings } = await start(t, async (job) => {
      if (job.attemptsMade < 2) throw new Error("the GPU is busy");
      await job.updateProgress(50);
      return "third time lucky";
    });
    const job = await add({ attempts: 3, backoff: { type: "fixed", delay: 3_600_000 } });
    for (const attempt of [1, 2]) {
      await until(async () => (await job.isDelayed()) && (await taskThatIs("queued")).attempt === attempt);
      await chat.waitFor(new RegExp(`attempt ${attempt}|attempt ${attempt + 1}`, "i"));
      await job.promote();
    }
    await chat.waitFor("third time lucky");
    assert.deepEqual(
      (await tasks()).map((task) => [task.status, task.attempt, task.progress.done]),
      [["succeeded", 3, 50]],
    );
    assert.ok(chat.sent.some((it) => it.text.includes("the GPU is busy")));
    assert.ok(!chat.sent.some((it) => it.text.startsWith("❌")));
    assert.deepEqual(warnings, []);
  });

  it("fails with its cause after the last attempt", async (t) => {
    const { chat, add, taskThatIs } = await start(t, () => Promise.reject(new TypeError("bad seed")));
    await add({ attempts: 2 });
    assert.equal((await taskThatIs("failed")).attempt, 2);
    await chat.waitFor(/❌.*TypeError: bad seed/s);
  });

  it("fails when BullMQ gives it up early", async (t) => {
    const settings = { backoffStrategy: () => -1 };
    const { add, taskThatIs } = await start(t, () => Promise.reject(new Error("no use")), { settings });
    await add({ attempts: 5, backoff: { type: "custom" } });
    assert.equal((await taskThatIs("failed")).cause, "no use");
  });

  it("is queued again, and has not failed, when it puts itself off", async (t) => {
    const { add, taskThatIs } = await start(t, async (job, token) => {
      if (job.attemptsStarted > 1) return;
      await job.moveToDelayed(Date.now(), token);
      throw new DelayedError();
    });
    await add();
    assert.equal((await taskThatIs("succeeded")).attempt, 2);
  });

  it("is not tried again after Stop, and never runs if it was stopped while it waited", async (t) => {
    const processor = t.mock.fn((job) => endless(taskOf(job)));
    const { chat, add, taskThatIs } = await start(t, processor);
    const running = await add({ attempts: 3 });
    const card = await chat.waitFor("31");
    const waiting = await add({ attempts: 3 });
    await chat.bell.cancel((await taskThatIs("queued")).taskId);
    await chat.press(card, "Stop");
    await until(async () => (await running.isFailed()) && waiting.isFailed());
    assert.equal(processor.mock.callCount(), 1);
  });

  it("hears of Stop through BullMQ's own signal", async (t) => {
    let isRunning = false;
    const { chat, add, taskThatIs } = await start(t, async (_job, _token, signal) => {
      isRunning = true;
      await once(signal, "abort");
      throw new Error("aborted");
    });
    const job = await add({ attempts: 3 });
    await until(() => isRunning);
    await chat.bell.cancel((await taskThatIs("running")).taskId);
    await until(() => job.isFailed());
  });

  it("makes no second task when its id is repeated, and is cancelled when it is removed", async (t) => {
    const { queue, add, tasks, taskThatIs } = await start(t, () => {}, { autorun: false });
    await add({ jobId: "one" });
    await taskThatIs("queued");
    await add({ jobId: "one" });
    await queue.remove("one");
    await taskThatIs("cancelled");
    assert.equal((await tasks()).length, 1);
  });

  it("is done even if its options are refused", async (t) => {
    const { add, taskThatIs, warnings } = await start(t, async () => "ok");
    await add({}, { nonsense: true });
    await taskThatIs("succeeded");
    assert.match(warnings.join(), /nonsense/);
  });

  it("is done while the daemon is away, and recorded later", async (t) => {
    const unsentDir = scratch();
    const away = new Bell(`http://127.0.0.1:${await freePort()}`, "token", { unsentDir, warn() {} });
    const queue = new Queue("away", { connection });
    const worker = new Worker("away", async (job) => (job.attemptsMade ? "ok" : assert.fail()), { connection });
    track(away, worker);
    await Promise.all([once(worker, "completed"), queue.add("Render", {}, { attempts: 2 })]);
    await Promise.all([worker.close(), queue.close(), away.close()]);

    const bell = await Bell.start(scratch(), { unsentDir });
    t.after(() => bell.close());
    await until(async () => (await bell.tasks().next()).value?.status === "succeeded");
    assert.equal((await bell.tasks().next()).value.attempt, 2);
  });
});
