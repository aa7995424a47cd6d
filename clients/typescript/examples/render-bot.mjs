import { Queue, Worker } from "bullmq";
import { Bot } from "grammy";
import { PNG } from "pngjs";
import { Bell } from "taskbell";
import { taskOf, track } from "taskbell/bullmq";
import { askedIn, mount } from "taskbell/grammy";

const { BOT_TOKEN = "", BOT_API_ROOT, REDIS_URL = "redis://localhost" } = process.env;
const bot = new Bot(BOT_TOKEN, { client: { apiRoot: BOT_API_ROOT } });
const bell = await Bell.start("bot-state");
mount(bell, bot); // /tasks, Stop, and sending through this bot

const connection = { url: REDIS_URL };
const queue = new Queue("renders", { connection, defaultJobOptions: { attempts: 3 } });
const worker = new Worker("renders", render, { connection });
track(bell, queue, worker); // every job is a task

async function render(job) {
  const { size } = job.data;
  const picture = new PNG({ width: size, height: size });
  for (let y = 0; y < size; y++) {
    for (let x = 0; x < size; x++) picture.data.set([x ^ y, x, y, 255], 4 * (y * size + x));
    await new Promise((done) => setTimeout(done, 20)); // stands for slow work
    await taskOf(job).progress(y + 1, size, "rows"); // throws if someone pressed Stop
  }
  await taskOf(job).attach("render.png", PNG.sync.write(picture));
  return `Here it is, at ${size} × ${size}.`;
}

bot.command("render", async (ctx) => {
  const size = Math.min(Number.parseInt(ctx.match, 10) || 512, 2048);
  await queue.add("Render", { size, taskbell: askedIn(ctx) });
});
await bot.start();
