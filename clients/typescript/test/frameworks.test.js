// The same story in each real framework, against its loopback platform.
import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, it } from "node:test";
import { Client, Events, GatewayIntentBits, Partials } from "discord.js";
import { Bot } from "grammy";
import { Bell } from "taskbell";
import * as discord from "taskbell/discord.js";
import * as grammy from "taskbell/grammy";
import { endless, PNG, scratch, startPlatform, until } from "./support.js";

const [ADMIN, ANN, BOB] = [0, 1, 2];

/** What `/work NAME` does. */
const works = {
  endless,
  picture: (task) => task.attach("out.png", PNG).then(() => "Ask @everyone, or see https://example.org and /start"),
  quick(task) {
    task.buttons = [{ label: "Again", action: "again:1" }];
    return "All done";
  },
  ask: async (task) => `Got ${await task.ask("Which size?", ["S", "L"])} and ${await task.ask("Which tag?")}`,
};

/** Each starts a bot, and resolves with a way to stop it. `own` gets the presses that taskbell leaves to the bot. */
const bots = {
  async telegram(bell, platform, own, options) {
    const bot = new Bot(platform.token, { client: { apiRoot: platform.apiRoot } });
    grammy.mount(bell, bot, options);
    bot.command(
      "work",
      (ctx) => void bell.task(ctx.match, { ...grammy.askedIn(ctx), mention: "always" }, works[ctx.match]),
    );
    bot.on("callback_query:data", (ctx) => own.push(ctx.callbackQuery.data));
    await new Promise((onStart, reject) => bot.start({ onStart }).catch(reject));
    return () => bot.stop();
  },
  async discord(bell, platform, own, options) {
    const intents = [GatewayIntentBits.Guilds, GatewayIntentBits.DirectMessages];
    const client = new Client({ intents, partials: [Partials.Channel], rest: { api: `${platform.apiRoot}/api` } });
    discord.mount(bell, client, options);
    client.on(Events.InteractionCreate, (interaction) => {
      if (interaction.customId?.startsWith("again")) own.push(interaction.customId);
      if (interaction.commandName !== "work") return;
      const name = interaction.options.getString("args");
      void bell.task(name, { ...discord.askedIn(interaction), mention: "always" }, works[name]);
    });
    await Promise.all([once(client, Events.ClientReady), client.login(platform.token)]);
    return () => client.destroy();
  },
};

for (const [name, startBot] of Object.entries(bots)) {
  async function start(t, options) {
    const [warnings, own] = [[], []];
    const platform = await startPlatform(name);
    const bell = await Bell.start(scratch(), { warn: (line) => warnings.push(line) });
    const stopBot = await startBot(bell, platform, own, options);
    t.after(async () => {
      await bell.close();
      await stopBot();
      await platform.close();
    });
    /** The answer to a command in a group, which on Telegram is behind a button. */
    async function privately(chat, user, args) {
      const before = new Set((await platform.messages(chat)).map((it) => it.id));
      await platform.command(chat, "tasks", args, user);
      if (name === "telegram") {
        const offer = await platform.seen(chat, /./, (it) => !before.has(it.id) && /Show/.test(it.buttons[0]?.label));
        await platform.press(offer, "Show", user);
      }
      return platform.seen(chat, /./, (it) => !before.has(it.id) && it.private);
    }
    return { platform, bell, warnings, own, privately };
  }

  describe(`a bot on ${name}`, { concurrency: 3 }, () => {
    it("answers in the thread that asked, with a picture, and pings only the asker", async (t) => {
      const { platform, warnings } = await start(t);
      const [thread] = platform.threads;
      await platform.command(thread, "work", "picture", ANN);
      const notice = await platform.seen(thread, /Ask @everyone/);
      assert.deepEqual([notice.file.name, notice.file.isImage, notice.unfurls], ["out.png", true, false]);
      const { body } = (await platform.calls()).findLast((call) => JSON.stringify(call.body).includes("everyone"));
      if (name === "discord") {
        assert.deepEqual(body.allowed_mentions, { parse: [], users: [platform.users[ANN]] });
      } else {
        assert.equal(body.caption_entities[0].url, `tg://user?id=${platform.users[ANN]}`);
        assert.ok(notice.repliesTo);
      }

      const [dm] = platform.dms;
      await platform.command(dm, "work", "picture");
      assert.equal((await platform.seen(dm, /Ask @everyone/)).pings, false);
      assert.deepEqual(warnings, []);
    });

    it("shows a member only their own work, and lets an admin stop anyone's", async (t) => {
      const { platform, bell, privately, warnings } = await start(t);
      const [group] = platform.groups;
      await platform.command(group, "work", "endless", ANN);
      const card = await platform.seen(group, /31.*100 frames/);
      assert.match((await privately(group, ANN)).text, /endless/);
      assert.doesNotMatch((await privately(group, BOB)).text, /endless/);

      const shown = (await platform.messages(group)).length;
      await platform.press(card, "Stop", BOB);
      await until(async () => (await platform.messages(group)).length > shown);
      assert.equal((await bell.tasks().next()).value.status, "running");

      await platform.press(await privately(group, ADMIN), "Stop", ADMIN);
      await platform.seen(group, /cancelled/, (it) => !it.private);
      assert.deepEqual(warnings, []);
    });

    it("changes the board in place", async (t) => {
      const { platform } = await start(t);
      const [dm] = platform.dms;
      await platform.command(dm, "work", "endless");
      await platform.seen(dm, /31.*100 frames/);
      await platform.command(dm, "tasks");
      const board = await platform.seen(dm, /1 active/);
      await platform.command(dm, "work", "quick");
      await platform.seen(dm, /All done/);
      await platform.press(board, "Refresh");
      await platform.seen(dm, /quick/, (it) => it.id === board.id);
    });

    it("passes on a press and a reply as answers, and leaves the bot its own buttons", async (t) => {
      const { platform, own } = await start(t);
      const [dm] = platform.dms;
      await platform.command(dm, "work", "ask");
      await platform.press(await platform.seen(dm, /Which size/, (it) => it.buttons[1]?.label === "L"), "L");
      await platform.reply(await platform.seen(dm, /Which tag.*Reply/s), "v2");
      await platform.seen(dm, /Got L and v2/);

      await platform.command(dm, "work", "quick");
      await platform.press(await platform.seen(dm, /All done/), "Again");
      await until(() => own.length);
      assert.deepEqual(own, ["again:1"]);
    });

    it("takes the developer's word for a role", async (t) => {
      const { platform } = await start(t, { role: () => "none" });
      const [dm] = platform.dms;
      await platform.command(dm, "work", "quick");
      const notice = await platform.seen(dm, /All done/);
      await platform.command(dm, "tasks");
      const answer = await platform.seen(dm, /./, (it) => Number(it.id) > Number(notice.id));
      assert.doesNotMatch(answer.text, /quick/);
    });

    it("tells once through a rate limit and an outage, marks a repeat, and holds what is refused", async (t) => {
      const { platform, bell } = await start(t);
      await platform.command(platform.dms[0], "tasks");
      await platform.seen(platform.dms[0], /./);
      async function tell(fault, to, status) {
        await platform.fail(fault);
        const task = await bell.begin(fault, { requesterOrigin: { to }, via: "direct" });
        await task.succeed();
        await until(async () => (await bell.api.call("GET", `tasks/${task.id}`)).deliveryStatus === status);
        return (await platform.messages(to)).filter((it) => it.text.includes(fault));
      }
      assert.equal((await tell("rate-limited", platform.dms[1], "delivered")).length, 1);
      assert.equal((await tell("unavailable", platform.dms[2], "delivered")).length, 1);
      const [, ...repeats] = await tell("drop-reply", platform.groups[1], "delivered");
      assert.equal(repeats.length, name === "discord" ? 0 : 1);
      for (const repeat of repeats) assert.match(repeat.text, /repeat/);
      assert.deepEqual(await tell("not-in-channel", platform.groups[2], "failed"), []);
    });
  });
}
