// A ledger with something of everything in it, for the screenshots and the accessibility check.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHAT, eventually } from "./world.js";

export const ago = (minutes) => Math.round(Date.now() - minutes * 60_000);

/** Ways to put tasks in the ledger. Times are in minutes. */
export async function clientOf(world) {
  const token = await world.ok("token", "create", "scene", "--scope", "admin");
  const api = async (path, body, method = "POST") => {
    const json = Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const answer = await fetch(`${world.url}/v1/${path}`, {
      method,
      body: json,
      headers: { authorization: `Bearer ${token}` },
    });
    if (!answer.ok) throw new Error(await answer.text());
    return answer.json();
  };
  const described = (label, began, more) => ({ runtime: "cli", task: label, label, createdAt: ago(began), ...more });
  const start = async (...args) => (await api("tasks", described(...args))).taskId;
  const record = (label, began, took, finish, more) =>
    api("results", {
      task: described(label, began, more),
      finish: { status: "succeeded", endedAt: ago(began - took), ...finish },
    });
  const ask = async (task, text) => (await api(`tasks/${task}/questions`, { text, options: ["yes", "no"] })).questionId;
  return { api, get: (path) => api(path, undefined, "GET"), start, record, ask };
}

export const inChat = { requesterOrigin: { to: CHAT } };

/** Returns the addresses of the views. */
export async function fill(world) {
  const { api, start, record } = await clientOf(world);

  for (let age = 14; age > 0; age--) {
    const finish = age === 5 ? { status: "failed", error: "No space left on device" } : { summary: "41 GiB saved" };
    await record("backup", age * 20 + 40, age === 5 ? 2 : 9 + ((age * 7) % 5), finish, {
      runtime: "cron",
      sourceId: "backup",
    });
  }
  await api("jobs/backup", { expect: "0 3 * * *", timezone: "Europe/Warsaw", to: CHAT }, "PUT");

  const { flowId } = await api("flows", { goal: "Release 2.4", currentStep: "deploy" });
  const build = await start("Build and test", 52, { parentFlowId: flowId });
  await record("Linux", 51, 19, { summary: "1,204 tests passed" }, { parentTaskId: build });
  await record("macOS", 51, 27, { summary: "1,188 tests passed" }, { parentTaskId: build });
  await api(`tasks/${build}/finish`, { status: "succeeded", summary: "2 targets built", endedAt: ago(23) });
  const deploy = await start("deploy", 4, { parentFlowId: flowId, ...inChat });
  await api(`tasks/${deploy}/questions`, { text: "Deploy v2.4 to production?", options: ["yes", "no"] });

  const render = await start("Render the trailer", 31, { host: "gpu-1" });
  await api(`tasks/${render}/progress`, { summary: "frame 1,860 of 3,000" });
  const logTail =
    'epoch 11: loss 0.231\nepoch 12: loss 0.224\nTraceback (most recent call last):\n  File "train.py", line 88, in <module>\n' +
    "    save(config['checkpoint_dir'])\nKeyError: 'checkpoint_dir'";
  const failure = { status: "failed", exitCode: 1, logTail };
  const { taskId: train } = await record("train.py", 75, 62, failure, {
    task: "python3 train.py --epochs 40",
    host: "gpu-2",
    ...inChat,
  });
  writeFileSync(
    join(world.home, "page.png"),
    await world.page.screenshot({ clip: { x: 0, y: 0, width: 420, height: 120 } }),
  );
  await api(`tasks/${train}/files/sample.png`, readFileSync(join(world.home, "page.png")), "PUT");

  world.blocked.add(700100999);
  const stuck = await record(
    "Export the invoices",
    18,
    2,
    { summary: "4,210 rows" },
    { requesterOrigin: { to: "telegram:700100999" } },
  );
  await eventually("the refusal", async () => (await world.task(stuck.taskId)).deliveryStatus === "failed");
  return {
    now: "/",
    timeline: "/timeline",
    failed: `/tasks/${train}`,
    stuck: `/tasks/${stuck.taskId}`,
    asking: `/tasks/${deploy}`,
    parent: `/tasks/${build}`,
    jobs: "/jobs",
    job: "/job?name=backup",
  };
}
