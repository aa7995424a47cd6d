// The page hides nothing. Links and forms are worked by keyboard.

import assert from "node:assert/strict";
import { atBothWidths, enter, row, tabTo } from "./scenario.js";
import { ago, clientOf, inChat } from "./scene.js";
import { CHAT, eventually } from "./world.js";

const link = (page, name) => page.getByRole("link", { name }).first();
const names = (page, list = "timeline") => page.locator(`#${list} a.name`).allInnerTexts();
const each = (count, make) => Promise.all(Array.from({ length: count }, (_, nth) => make(nth)));
const failed = (error) => ({ status: "failed", error });

/** The names on this page and on all that follow it. */
async function toTheEnd(page, list) {
  const all = await names(page, list);
  while (await page.locator("#next").count()) {
    await page.locator("#next").focus();
    await enter(page.locator("#next"));
    all.push(...(await names(page, list)));
  }
  return all;
}

async function search(page, words) {
  await tabTo(page.getByRole("searchbox"));
  await page.getByRole("searchbox").fill(words);
  await enter(page.getByRole("searchbox"));
  return names(page);
}

atBothWidths("each list has its true count and leads to the rest, and repeats are one row", async (world, page) => {
  const { record } = await clientOf(world);
  await record("migrate", 50, 1, failed("column is missing"));
  await each(101, (nth) => record("poll", 40 - nth / 10, 0, failed("no route"), { sourceId: "poll" }));
  await each(12, (nth) => record("thumbnail", 20 - nth, 0, failed("bad image")));
  world.blocked.add(801);
  const stuck = { requesterOrigin: { to: "telegram:801" } };
  await each(53, (nth) => record(`report ${nth}`, 10, 0, failed(`cause ${nth}`), stuck));
  await each(70, (nth) => record(`step ${nth}`, 30, 0, {}));
  await link(page, "All 53 undelivered results").waitFor();
  await row(page, "attention", "migrate").getByText("column is missing").waitFor();
  assert.match(await row(page, "attention", "poll").innerText(), /no route[\s\S]*failed \d+ times in a row/);
  assert.match(await row(page, "attention", "thumbnail").innerText(), /12 times/);
  const rows = (await names(page, "attention")).filter((name) => !/^report|801/.test(name));
  assert.deepEqual(rows, ["thumbnail", "migrate", "poll"]);

  await enter(link(page, "All 53 undelivered results"));
  assert.match(await row(page, "list", "report").innerText(), /report (\d+)\s+cause \1\s+Not delivered/);
  const undelivered = await toTheEnd(page, "list");
  assert.deepEqual([undelivered.length, new Set(undelivered).size], [53, 53]);

  await page.goto(`${world.url}/timeline?span=1h&q=e`);
  const total = await page.locator("#count").innerText();
  const found = await toTheEnd(page);
  const steps = found.filter((name) => /^(step|report|migrate)/.test(name));
  assert.deepEqual([steps.length, new Set(steps).size], [124, 124]);
  assert.match(total, /^1–\d+ of 2\d\d tasks$/);
  await page.goto(`${world.url}/timeline?q=poll`);
  assert.match(await row(page, "timeline", "poll").innerText(), /101 runs · 101 failed/);
  await enter(link(page, "poll"));
  assert.equal((await toTheEnd(page)).length, 101);
});

atBothWidths("the page says what the chat says, and Seen works on it", async (world, page) => {
  const { api, get, record, start, ask } = await clientOf(world);
  const tree = await start("tree", 5, inChat);
  await record("child", 4, 1, {}, { parentTaskId: tree });
  await each(5, () => start("child", 4, { parentTaskId: tree }));
  await api(`tasks/${tree}/cancel`, {});
  await page.goto(`${world.url}/tasks/${tree}`);
  const brood = "1/6 done, 5 cancelled";
  assert.ok((await page.locator(".heading").innerText()).includes(brood));
  await eventually("the same in the chat", () => world.posted.some(({ body }) => body.includes(brood)));

  const asking = await start("deploy", 1, inChat);
  await api(`questions/${await ask(asking, "Staging?")}/answer`, { answer: "yes" });
  for (const text of ["Canary?", "Production?"]) await ask(asking, text);
  await page.goto(`${world.url}/tasks/${asking}`);
  assert.deepEqual(await page.locator("#question .asked").allInnerTexts(), ["Canary?", "Production?"]);
  assert.match(await page.locator("#asked").innerText(), /Staging\?\s+Answered outside the chat: Yes/);

  const { taskId: slow } = await record("slow", 3, 1, { status: "timed_out" });
  await record("held up", 2, 1, { terminalOutcome: "blocked" });
  await api("jobs/nightly", { expect: "1s", graceMs: 1000, to: CHAT }, "PUT");
  await page.goto(`${world.url}/timeline?status=alert`);
  await row(page, "timeline", "nightly").waitFor();
  await page.goto(`${world.url}/timeline?status=failed`);
  assert.deepEqual(await names(page), ["held up", "slow"]);

  await page.goto(world.url);
  for (const name of ["slow", "nightly"]) {
    await tabTo(page.getByRole("button", { name: `Seen ${name}` }));
    await page.keyboard.press("Enter");
    await row(page, "attention", name).waitFor({ state: "detached" });
  }
  assert.equal((await get(`tasks/${slow}`)).seen.by, "an operator");
  await page.goto(`${world.url}/jobs`);
  assert.match(await row(page, "jobs", "nightly").innerText(), /late · seen/);
});

atBothWidths(
  "a span is on the reader's clock, and stays in the address",
  async (world, page) => {
    const { api } = await clientOf(world);
    const day = new Date(ago(48 * 60)).toISOString().slice(0, 10);
    const at = (time) => Date.parse(`${day}T${time}+05:45`);
    for (const [label, began, ended] of [
      ["before", "01:00", "01:59"],
      ["across", "00:10", "05:00"],
      ["within", "02:30", "02:45"],
      ["after", "04:00", "04:10"],
    ]) {
      const task = { runtime: "cli", task: label, createdAt: at(began) };
      await api("results", { task, finish: { status: "succeeded", endedAt: at(ended) } });
    }
    await enter(link(page, /^Timeline$/));
    const [from, to, length] = ["From", "To", "Time"].map((name) => page.getByLabel(name, { exact: true }));
    await from.fill(`${day}T02:00`);
    await to.fill(`${day}T04:00`);
    await enter(page.getByRole("button", { name: "Search" }));
    assert.deepEqual(await names(page), ["within", "across"]);
    assert.match(await row(page, "timeline", "within").innerText(), /02:30–02:45/);
    const marks = await page.locator(".axis text").allTextContents();
    assert.deepEqual(marks, ["02:00", "02:30", "03:00", "03:30", "04:00"]);
    assert.equal(await row(page, "timeline", "within").locator("rect").getAttribute("x"), "25.00%");
    assert.equal(new URL(page.url()).searchParams.get("from"), `${day}T02:00`);

    await length.selectOption("Last hour");
    await enter(page.getByRole("button", { name: "Search" }));
    await page.getByText("No task fits").waitFor();
    await page.goBack();
    await row(page, "timeline", "within").waitFor();
    assert.deepEqual([await length.inputValue(), await from.inputValue()], ["", `${day}T02:00`]);

    await to.fill(`${day}T01:00`);
    await enter(page.getByRole("button", { name: "Search" }));
    const beside = async (field) => page.locator(`#${await field.getAttribute("aria-describedby")}`).innerText();
    assert.equal(await beside(to), "The end must be after the start.");
    await page.goto(`${world.url}/timeline?from=teatime`);
    assert.match(await beside(from), /teatime.* is not a date and time/);
    await page.goto(`${world.url}/timeline?span=ages`);
    assert.match(await beside(length), /ages/);
    // An address from a reader in another zone means the same times.
    await page.goto(`${world.url}/timeline?from=${day}T00:00&zone=UTC`);
    assert.equal(await from.inputValue(), `${day}T05:45`);
  },
  { timezoneId: "Asia/Kathmandu" },
);

atBothWidths("a search finds what was typed, and an id obeys the filters", async (world, page) => {
  const { api, record } = await clientOf(world);
  const { taskId } = await record("Cafe\u0301 menu", 3, 1, {});
  const { flowId } = await api("flows", { goal: "Spring release" });
  await record("Kraków", 2, 1, failed("KeyError: 'depot'"), { parentFlowId: flowId });
  await enter(link(page, /^Timeline$/));
  for (const words of ["Café", taskId.slice(0, 8)]) assert.deepEqual(await search(page, words), ["Cafe\u0301 menu"]);
  for (const words of ["krakow", "“depot”", "spring"]) assert.deepEqual(await search(page, words), ["Kraków"]);
  await page.getByLabel("Status").selectOption("failed");
  assert.deepEqual(await search(page, taskId), []);
  await page.goBack();
  await row(page, "timeline", "Kraków").waitFor();
  const form = [page.getByLabel("Status").inputValue(), page.getByRole("searchbox").inputValue()];
  assert.deepEqual(await Promise.all(form), ["", "spring"]);
});

atBothWidths("every link leads somewhere, and every error is a page", async (world, page) => {
  const { api, record } = await clientOf(world);
  const cause = `The volume ${"/very/long/path".repeat(12)} is full`;
  const run = (...args) => record("backup", ...args, { sourceId: "backup" });
  const { taskId: old } = await run(30 * 24 * 60, 7, {});
  await record("step", 3, 1, {}, { parentTaskId: old });
  await run(60, 45, { ...failed(cause), cause, logTail: "a line\n".repeat(2000) });
  await api("jobs/backup", { expect: "0 3 * * *", to: CHAT }, "PUT");
  await world.ok("tasks", "maintenance", "--apply");

  await page.goto(`${world.url}/job?name=backup`);
  assert.match(await page.locator("#details").innerText(), /Due\s+[^\n]*\d\d:\d\d, in /);
  const shown = page.locator("#runs").getByText(cause);
  assert.ok(await shown.evaluate((it) => it.scrollWidth <= it.clientWidth));
  await page.locator(".plot a").first().click();
  await page.locator("#result").getByText(cause).waitFor();
  await page.locator("#log").getByText("This log was cut").waitFor();
  await page.goBack();
  const ping = await page.locator("#ping").innerText();
  await enter(row(page, "runs", "pruned").getByRole("link"));
  assert.match(await page.locator("main").innerText(), /has been pruned[\s\S]*succeeded[\s\S]*Took\s+7m/);
  assert.equal((await fetch(ping)).status, 200);

  const links = new Set([`${await page.locator("main").getAttribute("data-root")}/`]);
  for (const path of links) {
    const answer = await page.request.get(world.url + path);
    assert.equal(answer.status(), 200, path);
    for (const [, to] of (await answer.text()).matchAll(/href="(\/b\/[^"]*)"/g))
      links.add(to.replaceAll(/&(amp|#38);/g, "&"));
  }
  assert.ok(links.size > 8);

  for (const path of ["/nowhere", "/tasks/none", `/tasks/${old}/files/a`, "/job?name=none", "/job", "/act"]) {
    await page.goto(world.url + path);
    assert.match(await page.locator("h1").innerText(), /Not found|That did not work/, path);
  }
  await enter(link(page, "Back to the first page"));
  await page.locator("#attention").waitFor();
});
