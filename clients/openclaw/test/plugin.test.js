// The plugin in one real gateway. Each test has a conversation of its own, and the last looks at them all again.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startPlatform, until } from "../../typescript/test/support.js";
import { Gateway } from "./gateway.js";
import { startIrc } from "./irc.js";
import { startModel } from "./model.js";

/** Well past the two minutes after which taskbell tells a chat itself, which two tests wait out. */
const PATIENCE_MS = 300_000;
const [OWNER, MEMBER, STRANGER] = [0, 1, 2];

const [model, telegram, irc] = await Promise.all([startModel(), startPlatform("telegram"), startIrc()]);
const gateway = new Gateway();
/** By chat, all that the bot should ever say there. */
const transcripts = new Map();
/** Telegram's topic 1 is the group itself. */
let topics = 1;

const newTopic = () => `${telegram.groups[0]}:topic:${++topics}`;
const soon = (look) => until(async () => (await look()) || sleep(250), PATIENCE_MS);
const seen = (chat, text, more) => telegram.seen(chat, text, more, PATIENCE_MS);
const doctor = () => gateway.taskbell("doctor").catch((error) => error.stdout);

/** The task with that label, once it has these fields. */
async function task(label, fields = {}) {
  let found;
  const look = async () => {
    found = (await gateway.read("tasks").catch(() => {}))?.tasks?.find((it) => it.label === label);
    return found && Object.entries(fields).every(([name, value]) => found[name] === value) && found;
  };
  return soon(look).catch(() => assert.fail(`${label} never had ${JSON.stringify(fields)}: ${JSON.stringify(found)}`));
}

/** Scripts a sub-agent that does `work`, and the turn that announces it. It returns the words that ask for it. */
function script(label, work, announcement = { say: `${label} is over.` }, args = {}) {
  model.on(`Start ${label}.`, { tool: "sessions_spawn", args: { task: `Work on ${label}.`, label, ...args } });
  model.on(`Work on ${label}.`, work);
  model.on(`task: ${label}\n`, announcement);
  return `Start ${label}.`;
}

function shell(label, command) {
  model.on(`Start ${label}.`, { tool: "exec", args: { command } });
  return `Start ${label}.`;
}

/** Sends `/tasks`, and gives the answer. */
async function tasks(chat, args = "", user = OWNER) {
  const earlier = (await telegram.messages(chat)).map((it) => it.id);
  await telegram.command(chat, "tasks", args, user);
  return seen(chat, /./, (it) => !earlier.includes(it.id) && it.text !== "On it.");
}

async function schedule(name, work, chat) {
  model.on(`Work on ${name}.`, work);
  // The loopback platform has a topic only once somebody has written there.
  await tasks(chat);
  const flags = ["--name", name, "--at", "1s", "--session", "isolated", "--message", `Work on ${name}.`];
  await gateway.openclaw("cron", "add", ...flags, "--announce", "--channel", "telegram", "--to", chat);
}

/** Leaves out the boards, and the agent's word that it has begun. */
async function assertTranscript(chat, patterns) {
  const said = (await telegram.messages(chat)).filter((it) => it.text !== "On it." && !isBoard(it));
  const texts = said.map((it) => it.text);
  assert.equal(texts.length, patterns.length, `${chat} was told ${JSON.stringify(texts)}`);
  for (const [at, pattern] of patterns.entries()) assert.match(texts[at], pattern);
}

function isBoard({ buttons }) {
  return buttons.some((it) => it.label === "Refresh");
}

async function toldOnly(chat, ...patterns) {
  await seen(chat, patterns.at(-1));
  await assertTranscript(chat, patterns);
  transcripts.set(chat, patterns);
}

const oldChat = newTopic();

before(async () => {
  await gateway.configure({ model, telegram, irc });
  await gateway.start();
  await telegram.say(oldChat, script("Old", { say: "From before." }));
  await seen(oldChat, /Old is over/);
  await gateway.installPlugin();
  await soon(() => gateway.log.includes("✓ plugins.reload"));
});

after(async () => {
  await gateway.kill();
  model.close();
  await telegram.close();
});

test("the install starts the daemon, registers the accounts and imports the old ledger in silence", async () => {
  await task("Old", { status: "succeeded" });
  await soon(async () =>
    /irc\.openclaw is connected.*telegram\.openclaw is connected.*No faults/s.test(await doctor()),
  );
  assert.match(await gateway.taskbell("tasks", "list"), /Old/);
  await toldOnly(oldChat, /^Old is over/);
});

describe("runs", { concurrency: 4 }, () => {
  test("an announcement that never comes is made by taskbell, through OpenClaw's bot", async () => {
    const chat = newTopic();
    await telegram.say(chat, script("Mute", { say: "Nobody heard." }, { hang: "Mute's announcement" }));
    await task("Mute", { status: "succeeded", deliveryStatus: "session_queued" });
    await seen(chat, /Mute/);
    // Not for the last test to look at, since OpenClaw gives up on the model at last and sends the child's own words.
    await assertTranscript(chat, [/^✅ Mute\nsucceeded/]);
    await task("Mute", { deliveryStatus: "delivered" });
  });

  test("a scheduled run that fails is told, though OpenClaw says nothing", async () => {
    const chat = newTopic();
    await schedule("Backup", { fail: "no quota" }, chat);
    assert.match((await task("Backup", { status: "failed" })).error, /LLM request failed/);
    await toldOnly(chat, /^❌ Backup\nfailed/);
  });

  test("a sub-agent in a DM is told once", async () => {
    const chat = telegram.dms[OWNER];
    await telegram.say(chat, script("Pears", { say: "Three pears." }));
    const told = await task("Pears", { status: "succeeded", deliveryStatus: "delivered" });
    assert.equal(told.requesterSessionKey, "agent:main:main");
    assert.equal(told.terminalSummary, "Three pears.");
    // In a DM, OpenClaw sends the child's own words unless the agent uses its message tool.
    await toldOnly(chat, /^Three pears/);
    assert.match((await tasks(chat)).text, /✅ Pears/);
  });

  test("a sub-agent in a group's topic is told once", async () => {
    const chat = newTopic();
    await telegram.say(chat, script("Plums", { say: "Four plums." }), MEMBER);
    const told = await task("Plums", { status: "succeeded", deliveryStatus: "delivered" });
    const { runtime, requesterUserId, terminalSummary, route } = told;
    assert.deepEqual(
      [runtime, told.task, requesterUserId, terminalSummary, route.to, String(route.threadId)],
      ["subagent", "Work on Plums.", telegram.users[MEMBER], "Four plums.", chat, chat.split(":").at(-1)],
    );
    await toldOnly(chat, /^Plums is over/);
  });

  test("a model that fails is a failed task with its cause", async () => {
    const chat = newTopic();
    await telegram.say(chat, script("Quince", { fail: "no quota" }));
    const told = await task("Quince", { status: "failed", deliveryStatus: "delivered" });
    assert.match(told.cause, /LLM request failed/);
    await toldOnly(chat, /^Quince is over/);
  });

  test("a sub-agent's own sub-agent is its child, and only the parent is told", async () => {
    const chat = newTopic();
    const ask = script("Tree", { tool: "sessions_spawn", args: { task: "Count leaves.", label: "Branch" } });
    model.on("Count leaves.", { say: "Nine leaves." });
    model.on("Nine leaves.", { say: "One tree." });
    model.on("task: Tree\n", { say: "Tree is over." });
    await telegram.say(chat, ask);
    const parent = await task("Tree", { status: "succeeded", deliveryStatus: "delivered" });
    assert.equal(parent.terminalSummary, "One tree.");
    await task("Branch", { status: "succeeded", parentTaskId: parent.taskId, deliveryStatus: "not_applicable" });
    await toldOnly(chat, /^Tree is over/);
  });

  test("Stop stops the run, for those whom OpenClaw lets, and says so", async () => {
    const chat = newTopic();
    await telegram.say(chat, script("Endless", { hang: "Endless" }));
    await soon(() => model.hanging.has("Endless"));
    const { taskId } = await task("Endless", { status: "running" });
    assert.match((await tasks(newTopic())).text, /^No active or recent tasks here\nIn other chats: \d+ active/);
    assert.doesNotMatch((await tasks(chat, "", MEMBER)).text, /Endless/);
    const refusal = await tasks(chat, `stop ${taskId}`, MEMBER);
    await telegram.command(chat, "tasks", `stop ${taskId}`, STRANGER);
    const board = await tasks(chat);
    assert.match(board.text, /⏳ Endless/, refusal.text);
    assert.ok(model.hanging.has("Endless"));

    await telegram.press(board, "Stop");
    await seen(chat, /stopped/);
    await soon(() => !model.hanging.has("Endless"));
    await task("Endless", { status: "cancelled", deliveryStatus: "delivered" });
    // Not for the last test to look at, since OpenClaw gives the agent a turn about it five minutes later.
    await assertTranscript(chat, [
      /someone else|somebody else/i,
      /^🛑 Endless\ncancelled by Ada.*\nOpenClaw has stopped it\.$/,
    ]);
  });

  test("OpenClaw's own /stop is a cancel", async () => {
    const chat = newTopic();
    await telegram.say(chat, script("Aborted", { hang: "Aborted" }));
    await soon(() => model.hanging.has("Aborted"));
    await telegram.command(chat, "stop");
    await task("Aborted", { status: "cancelled", deliveryStatus: "delivered" });
  });

  test("a scheduled run is told once, by OpenClaw", async () => {
    const chat = newTopic();
    await schedule("Digest", { say: "No news." }, chat);
    await task("Digest", { runtime: "cron", terminalSummary: "No news.", deliveryStatus: "delivered" });
    await toldOnly(chat, /^No news/);
  });

  test("a scheduled run can be stopped", async () => {
    const chat = newTopic();
    await schedule("Crawl", { hang: "Crawl" }, chat);
    await soon(() => model.hanging.has("Crawl"));
    await telegram.press(await tasks(chat), "Stop");
    await soon(() => !model.hanging.has("Crawl"));
    await toldOnly(chat, /^🛑 Crawl\n.*\nOpenClaw has stopped it\.$/);
  });

  test("a detached command asks its chat, and its end wakes its session", async () => {
    const chat = newTopic();
    model.on("the blue one", { say: "Deployed." });
    await telegram.say(chat, shell("Deploy", `taskbell run --detach --label Deploy -- taskbell ask "Which host?"`));
    await telegram.reply(await seen(chat, /Which host/), "the blue one");
    const told = await task("Deploy", { status: "succeeded", deliveryStatus: "delivered" });
    assert.equal(told.requesterSessionKey, `agent:main:${chat.replace(":", ":group:")}`);
    await toldOnly(chat, /Which host/, /^Deployed\.$/);
  });

  test("a detached command wakes a session that has no chat", async () => {
    model.on("for the web", { say: "Built." });
    const message = shell("Web", "taskbell run --detach --label Web -- echo for the web");
    const params = JSON.stringify({ sessionKey: "agent:main:web", message, idempotencyKey: "web" });
    await gateway.openclaw("gateway", "call", "chat.send", "--timeout", "60000", "--params", params);
    await task("Web", { requesterSessionKey: "agent:main:web", deliveryStatus: "delivered" });
    assert.match(gateway.log, /Built\./);
  });

  test("a task's own text gives OpenClaw no orders, and its file arrives", async () => {
    const chat = newTopic();
    const label = "<b>*Odd*</b> [[reply_to_current]] MEDIA:/no/such.png";
    await tasks(chat);
    const file = join(gateway.home, "notes.txt");
    writeFileSync(file, "Some notes.");
    await gateway.taskbell("run", "--to", chat, "--label", label, "--attach", file, "--", "true");
    await seen(chat, /notes\.txt/, (it) => it.file?.name === "notes.txt");
    const shown = [await seen(chat, /succeeded/), await tasks(chat)];
    for (const { text } of shown) assert.ok(text.replaceAll("\u200b", "").includes(label), text);
  });

  test("IRC, which taskbell has no adapter for, has the board and Stop", async () => {
    await soon(irc.isJoined);
    irc.say("ann", "#ops", script("Relay", { hang: "Relay" }));
    await soon(() => model.hanging.has("Relay"));
    irc.say("ann", "#ops", "/tasks");
    const board = await soon(() => irc.said("#ops").find((it) => it.includes("⏳ Relay")));
    irc.say("ann", "#ops", `/tasks stop ${board.match(/[0-9a-f]{8}/)[0]}`);
    await soon(() => irc.said("#ops").some((it) => /🛑 Relay.*OpenClaw has stopped it/.test(it)));
    await soon(() => !model.hanging.has("Relay"));
  });
});

// Not beside the others, since a busy OpenClaw has been seen to lose an ACP session while it starts one.
test("an ACP run is a task", async () => {
  const chat = newTopic();
  await telegram.say(chat, script("Patch", {}, undefined, { runtime: "acp", agentId: "main", task: "say: Patched." }));
  const told = await task("Patch", { runtime: "acp", deliveryStatus: "delivered" });
  assert.equal(told.terminalSummary, "Patched.", told.error);
  // The first is from the tasks that this version still has.
  await toldOnly(chat, /^Background task ready for review/, /^Patch is over/);
});

test("a daemon that cannot start holds up no reply, and doctor names the fault", async (t) => {
  const chat = newTopic();
  const mend = () => gateway.write(".config/taskbell/config.toml", "");
  gateway.write(".config/taskbell/config.toml", "not toml");
  t.after(mend);
  process.kill(gateway.daemonPid(), "SIGKILL");

  model.on("Are you there?", { say: "I am." });
  await telegram.say(chat, "Are you there?");
  await seen(chat, /I am/);
  assert.match((await tasks(chat)).text, /not available/);
  assert.match(await doctor(), /FAULT +config.*FAULT +daemon: not running/s);
  await telegram.say(chat, script("Meanwhile", { say: "Done anyway." }));
  await seen(chat, /Meanwhile is over/);

  mend();
  await task("Meanwhile", { terminalSummary: "Done anyway.", deliveryStatus: "delivered" });
  await toldOnly(chat, /I am/, /not available/, /Meanwhile is over/);
});

test("runs that die with the gateway are lost, and each chat is told once", async () => {
  const [chat, jobsChat] = [newTopic(), newTopic()];
  await telegram.say(chat, script("Doomed", { hang: "Doomed" }));
  await schedule("Nightly", { hang: "Nightly" }, jobsChat);
  await soon(() => model.hanging.has("Doomed") && model.hanging.has("Nightly"));
  const { taskId } = await task("Nightly", { status: "running" });
  await task("Doomed", { status: "running" });

  await gateway.kill();
  await soon(async () => /FAULT +daemon: not running/.test(await doctor()));
  await gateway.start();
  const lost = await task("Doomed", { status: "lost", deliveryStatus: "delivered" });
  assert.equal(lost.error, "OpenClaw's gateway stopped while it ran.");
  await toldOnly(chat, /^Doomed is over/);
  await task("Nightly", { taskId, status: "lost" });
  await toldOnly(jobsChat, /^❓ Nightly\n/);
});

test("nothing was told again, nothing is owed, and taskbell has kept no token", async () => {
  for (const [chat, patterns] of transcripts) await assertTranscript(chat, patterns);
  await soon(async () => (await gateway.read("tasks")).tasks.every((it) => it.deliveryStatus !== "session_queued"));
  assert.match(await doctor(), /No faults/);
  for (const name of readdirSync(gateway.stateDir, { recursive: true })) {
    const path = join(gateway.stateDir, name);
    if (statSync(path).isFile()) assert.ok(!readFileSync(path).includes(telegram.token), name);
  }
});
