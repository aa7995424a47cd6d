import assert from "node:assert/strict";
import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Refused, Unanswered } from "taskbell";
import { TestChat } from "taskbell/testing";
import { endless, PNG, scratch, until } from "./support.js";

async function start(t, options) {
  const warnings = [];
  const chat = await TestChat.start({ warn: (line) => warnings.push(line), ...options });
  t.after(() => chat.close());
  const record = (id) => chat.bell.api.call("GET", `tasks/${id}`);
  const run = (work, more) => chat.bell.task("Render", { ...chat.askedIn, ...more }, work);
  return { chat, bell: chat.bell, warnings, record, run };
}

describe("a task", { concurrency: 4 }, () => {
  it("tells its result in one message with its picture and the bot's own button", async (t) => {
    const { chat, run, warnings } = await start(t);
    const path = join(scratch(), "out put.png");
    writeFileSync(path, PNG);
    const result = await run((task) => {
      task.attach(path);
      task.buttons = [{ label: "Again", action: "again:1" }];
      return "100 frames";
    });
    assert.equal(result, "100 frames");
    const notice = await chat.waitFor("100 frames");
    assert.deepEqual([notice.file.name, notice.bytes], ["out put.png", PNG]);
    assert.ok(notice.buttons.flat().some((button) => button.host && button.action === "again:1"));
    assert.deepEqual(warnings, []);
  });

  it("reports what is thrown once, with its cause, and throws it on", async (t) => {
    const { chat, run } = await start(t);
    const error = new RangeError("no room", { cause: new Error("the GPU is full") });
    error.request = { password: "hunter2" };
    await assert.rejects(
      run(() => Promise.reject(error)),
      error,
    );
    const { text } = await chat.waitFor("RangeError: no room: the GPU is full");
    assert.equal(text.match(/no room/g).length, 1, text);
    const { value: task } = await chat.bell.tasks().next();
    const log = await chat.command(`/tasks logs ${task.taskId}`);
    assert.match(log.text, /Caused by: Error: the GPU is full/);
    assert.doesNotMatch(log.text, /hunter2/);
  });

  it("shows a bar, and ends when Stop is pressed", async (t) => {
    const { chat, run } = await start(t);
    const running = run(endless);
    await chat.press(await chat.waitFor(/31.*100 frames/), "Stop");
    assert.equal(await running, undefined);
    await chat.waitFor(/cancelled/);
  });

  it("aborts its signal at its timeout, though it reports no progress", async (t) => {
    const config = join(scratch(), "config.toml");
    writeFileSync(config, '[tasks]\nsweep_interval = "1s"\n');
    const { bell } = await start(t, { config });
    const task = await bell.begin("Render", { timeoutMs: 1000 });
    await until(() => task.signal.aborted);
    assert.match(task.signal.reason.message, /timed out/);
  });

  it("keeps its lease for longer than one that nobody holds", async (t) => {
    const config = join(scratch(), "config.toml");
    writeFileSync(config, '[tasks]\nsweep_interval = "1s"\nlost_grace = "2s"\n');
    const { bell, record } = await start(t, { config });
    const held = await bell.begin("Held", { leaseMs: 6000 });
    const dropped = await bell.api.call("POST", "tasks", { body: { runtime: "cli", task: "x", leaseMs: 8000 } });
    await until(async () => (await record(dropped.taskId)).status === "lost");
    assert.equal((await record(held.id)).status, "running");
  });

  it("sends few of a tight loop's values, and the last", async (t) => {
    const { bell, record } = await start(t);
    const calls = t.mock.method(bell.api, "call");
    const task = await bell.begin("Count");
    const began = Date.now();
    for (let done = 1; done <= 20_000; done++) await task.progress(done, 20_000);
    await task.succeed();
    const sent = calls.mock.calls.filter((call) => call.arguments[1].endsWith("/progress"));
    assert.ok(sent.length <= 2 + (Date.now() - began) / 250, `${sent.length} requests`);
    assert.equal((await record(task.id)).progress.done, 20_000);
  });

  it("asks with buttons and for text, and hears that nobody answered", async (t) => {
    const { chat, run } = await start(t);
    const running = run(async (task) => {
      const answers = [await task.confirm("Go on?"), await task.ask("Which tag?")];
      await assert.rejects(task.ask("Anyone?", [], { timeoutMs: 1000 }), Unanswered);
      return answers;
    });
    await chat.press(await chat.waitFor(/^🙋.*Go on\?/s), "Yes");
    await chat.reply(await chat.waitFor(/Which tag\?.*Reply/s), "v2");
    assert.deepEqual(await running, [true, "v2"]);
  });

  it("stops waiting for an answer when it is cancelled", async (t) => {
    const { chat, bell, run } = await start(t);
    const taskId = crypto.randomUUID();
    const running = run((task) => task.confirm("Go on?"), { taskId });
    await chat.waitFor("Go on?");
    await bell.cancel(taskId);
    assert.equal(await running, undefined);
  });

  it("names the files that cannot go, and keeps a result that is too long", async (t) => {
    const { chat, run, warnings } = await start(t);
    const huge = join(scratch(), "model.pt");
    writeFileSync(huge, "");
    truncateSync(huge, 5 * 2 ** 30);
    await run(async (task) => {
      await task.attach(huge);
      await task.attach("/no/such/loss.png");
      return `The start. ${"word ".repeat(60_000)}`;
    });
    assert.match((await chat.waitFor("The start.")).text, /model\.pt.*loss\.png/s);
    assert.match(warnings.join("\n"), /not all as given.*summary/);
  });

  it("is refused before its work begins if its options are wrong", async (t) => {
    const { run } = await start(t);
    const work = t.mock.fn();
    await assert.rejects(run(work, { lable: "x" }), (error) => error instanceof Refused && /lable/.test(error.message));
    assert.equal(work.mock.callCount(), 0);
  });

  it("can go to the agent's inbox, whose reply the chat gets", async (t) => {
    const { chat, bell, run } = await start(t);
    const inbox = bell.inbox();
    const next = inbox.next();
    // The agent must be attached first, and any read shows that it is.
    await bell.api.call("GET", "agents/main/inbox");
    await run(() => "42", { via: "session", notifyPolicy: "done_only" });
    const { value: event } = await next;
    await bell.acknowledge(event, `The answer is ${event.task.terminalSummary}.`);
    await chat.waitFor("The answer is 42.");
    assert.equal(chat.sent.length, 1);
  });
});
