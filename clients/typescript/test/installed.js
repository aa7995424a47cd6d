// Runs the example in the folder INSTALLED, where the packages were installed, with nothing but Node on the PATH.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, startPlatform, startRedis, stop } from "./support.js";

const example = new URL("../examples/render-bot.mjs", import.meta.url);

test("the manual opens with the example, which is under 40 lines", () => {
  const source = readFileSync(example, "utf8");
  const manual = readFileSync(new URL("../../../docs/typescript.md", import.meta.url), "utf8");
  assert.equal(manual.match(/```js\n(.*?)```/s)[1], source);
  assert.ok(source.split("\n").length < 40);
});

test("the installed example queues, shows a bar, stops and sends a picture", async (t) => {
  const [telegram, redis] = await Promise.all([startPlatform("telegram"), startRedis()]);
  const cwd = process.env.INSTALLED;
  copyFileSync(example, join(cwd, "bot.mjs"));
  const env = {
    PATH: "",
    HOME: scratch(),
    BOT_TOKEN: telegram.token,
    BOT_API_ROOT: telegram.apiRoot,
    REDIS_URL: redis.url,
  };
  const bot = spawn(process.execPath, ["bot.mjs"], { cwd, env, stdio: "inherit" });
  t.after(() => stop(bot).then(() => Promise.all([telegram.close(), redis.close()])));

  const [ann, bob] = telegram.dms;
  await telegram.command(ann, "render", "2048");
  const card = await telegram.seen(ann, /2,?048 rows/);
  assert.match(card.text, /[▰▱█░]/);
  await telegram.command(bob, "render", "16");
  await telegram.seen(bob, /queued/);
  await telegram.command(bob, "tasks");
  await telegram.seen(bob, /1 active/);

  await telegram.press(card, "Stop");
  await telegram.seen(ann, /cancelled/);
  const { file } = await telegram.seen(bob, /Here it is, at 16 × 16/);
  assert.deepEqual([file.name, file.isImage], ["render.png", true]);
});
