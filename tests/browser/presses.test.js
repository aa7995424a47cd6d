// An action is for the thing that the person saw.

import assert from "node:assert/strict";
import { atBothWidths, row, scenario, tabTo } from "./scenario.js";
import { clientOf, inChat } from "./scene.js";

/** Opens a question for each text. Returns their ids, and a way to read their answers. */
async function questions(world, texts) {
  const { start, ask, get, api } = await clientOf(world);
  const ids = [];
  for (const text of texts) ids.push(await ask(await start("deploy", 1, inChat), text));
  await row(world.page, "attention", texts.at(-1)).waitFor();
  const answers = () => Promise.all(ids.map(async (id) => (await get(`questions/${id}`)).answer));
  return { ids, answers, api };
}

const yes = (page, text) => row(page, "attention", text).getByRole("button", { name: "yes" });

async function middleOf(button) {
  await button.and(button.page().locator(":not([aria-disabled])")).waitFor();
  const { x, y, width, height } = await button.boundingBox();
  return [x + width / 2, y + height / 2];
}

atBothWidths("a double tap, or Enter twice, answers one question", async (world, page, { hasTouch }) => {
  const { answers } = await questions(world, ["First?", "Second?", "Third?"]);
  const spot = await middleOf(yes(page, "First?"));
  const tap = () => (hasTouch ? page.touchscreen.tap(...spot) : page.mouse.click(...spot));
  const second = await yes(page, "Second?").boundingBox();
  // The page's timers run only when the test lets them, so that a slow machine cannot make two taps of one.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 2000);
  await tap();
  await page.getByRole("status").getByText("Answered: yes").waitFor();
  await page.clock.runFor(600);
  assert.deepEqual(await yes(page, "Second?").boundingBox(), second);
  await tap();

  // A slower tap finds the second question in that place, which has only just got there.
  while (await page.getByText("First?").count()) await page.clock.runFor(100);
  assert.deepEqual((await yes(page, "Second?").boundingBox()).x, second.x);
  await tap();
  await page.getByRole("status").getByText("The page had just changed").waitFor();
  assert.deepEqual(await answers(), ["yes", undefined, undefined]);
  await page.clock.resume();

  await tabTo(yes(page, "Second?"));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await row(page, "attention", "Second?").waitFor({ state: "detached" });
  await page.keyboard.press("Enter");
  assert.match(await page.locator("li:focus").innerText(), /Third\?/);
  assert.deepEqual(await answers(), ["yes", "yes", undefined]);
});

scenario(
  "nothing moves under a pointer that rests on a button, and its press is told that it is late",
  async (world, page) => {
    const { ids, answers, api } = await questions(world, ["First?", "Second?"]);
    const spot = await middleOf(yes(page, "First?"));
    await page.mouse.move(...spot);
    await api(`questions/${ids[0]}/answer`, { answer: "no" });
    const other = await world.context.newPage();
    await other.goto(page.url());
    await row(other, "attention", "Second?").waitFor();
    await page.mouse.click(...spot);
    await page.getByRole("status").getByText("Too late").waitFor();
    assert.deepEqual(await answers(), ["no", undefined]);
  },
);

atBothWidths("a double tap pauses one job, and a press on a job that has changed is refused", async (world, page) => {
  const { record, get } = await clientOf(world);
  const run = (job, status) => record(job, 1, 0, { status }, { sourceId: job, notifyPolicy: "silent" });
  for (const job of ["alpha", "beta"]) await run(job, "failed");
  await page.getByRole("button", { name: "Pause beta" }).waitFor();
  await page.mouse.dblclick(...(await middleOf(page.getByRole("button", { name: "Pause alpha" }))));
  await row(page, "attention", "alpha").waitFor({ state: "detached" });
  const states = async () => [(await get("jobs/alpha")).state, (await get("jobs/beta")).state];
  assert.deepEqual(await states(), ["paused", "failing"]);

  // The page is kept from hearing that it has recovered.
  await page.route(/\/b\/\w+\/$/, () => {});
  await tabTo(page.getByRole("button", { name: "Pause beta" }));
  await run("beta", "succeeded");
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText("has changed since the page showed it").waitFor();
  assert.deepEqual(await states(), ["paused", "up"]);
});
