// The page, in Chromium. With SCREENSHOTS set to a folder, each view is saved there.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { browser, press, row, scenario } from "./scenario.js";
import { fill } from "./scene.js";
import { CHAT, eventually, listening } from "./world.js";

scenario("a link signs one browser in, until it signs out", async (world, page) => {
  await page.getByText("No tasks yet").waitFor();
  assert.equal(page.url(), `${world.url}/`);
  assert.doesNotMatch(await page.evaluate("document.cookie"), /tb_/);
  await world.ok("tasks", "create", "--task", "private");

  const stranger = await browser.newPage();
  await stranger.goto(world.link);
  await stranger.getByText("That link has been used").waitFor();
  await stranger.goto(world.url);
  assert.doesNotMatch(await stranger.content(), /private/);
  await stranger.close();

  await press(page, "Sign out");
  await page.getByText("taskbell web").waitFor();
});

scenario("what another port of the host receives signs nobody in", async (world, page) => {
  await world.ok("tasks", "create", "--task", "private");
  const received = [];
  const other = await listening((request, response) => {
    received.push(request.headers);
    response.setHeader("content-type", "text/html").end("another server");
  });
  try {
    await page.evaluate((port) => location.assign(`//127.0.0.1:${port}/b/`), other.address().port);
    await page.waitForURL(/\/b\/$/);
  } finally {
    other.close().closeAllConnections();
  }
  const [{ cookie, referer }] = received;
  assert.match(cookie, /tb_/);
  assert.equal(referer, undefined);
  for (const path of ["/", "/b/", "/timeline", "/live", "/v1/tasks"]) {
    assert.equal((await fetch(world.url + path, { headers: { cookie } })).status, 401, path);
  }
  // The browser itself still gets in by a plain address, or by another browser's.
  for (const path of ["/timeline", `/b/${"0".repeat(32)}/timeline`]) {
    await page.goto(world.url + path);
    await row(page, "timeline", "private").waitFor();
    await page.waitForURL(`${world.url}/timeline`);
  }
});

scenario("a task appears, shows its progress and its log, and ends, with no reload", async (world, page) => {
  // With its long timers off, only the stream can make the page fetch again.
  await page.addInitScript(() => {
    const later = setTimeout;
    globalThis.setTimeout = (then, wait) => (wait < 1000 ? later(then, wait) : 0);
  });
  await page.reload();
  await page.evaluate("window.wasNotReloaded = true");
  const job = world.spawn(
    "run",
    "--label",
    "render",
    "--",
    "sh",
    "-c",
    "echo frame 3/10; read go; echo Error: no GPU; exit 3",
  );
  await row(page, "running", "frame 3/10").waitFor();
  assert.equal(await page.getByRole("progressbar").getAttribute("value"), "30");

  const detail = await world.context.newPage();
  await detail.goto(world.url + (await page.getByRole("link", { name: "render" }).getAttribute("href")));
  await detail.locator("#log").getByText("frame 3/10").waitFor();
  job.stdin.end("go\n");
  await detail.locator("#log").getByText("Error: no GPU").waitFor();
  await detail.locator("#result").getByText("Error: no GPU").waitFor();
  await row(page, "attention", "Error: no GPU").waitFor();
  await page.getByText("Nothing is running.").waitFor();
  assert.equal(await page.title(), "(1) Now · taskbell");
  assert.ok(await page.evaluate("window.wasNotReloaded"));
});

scenario("cancel asks first, and stops the work", async (world, page) => {
  const job = world.spawn("run", "--label", "long", "--job", "long", "--", "sleep", "600");
  page.once("dialog", (dialog) => dialog.dismiss());
  await press(page, "Cancel long");
  assert.equal((await world.task("long")).status, "running");
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Cancel long");
  assert.notEqual(await job.exited, 0);
  await row(page, "ended", "cancelled").waitFor();
});

scenario("questions are answered by keyboard, and typing outlives an update", async (world, page) => {
  const confirmed = world.spawn("confirm", "--to", CHAT, "Deploy?");
  await page.getByText("Deploy?").first().waitFor();
  const focused = () => page.evaluate("document.activeElement.textContent");
  for (let presses = 0; (await focused()) !== "yes"; presses++) {
    assert.ok(presses < 12, "Tab reaches the answer");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  assert.equal(await confirmed.exited, 0);

  const asked = world.ok("ask", "--to", CHAT, "Which branch?");
  await page.getByLabel("Your answer").pressSequentially("rele");
  await world.ok("tasks", "create", "--task", "meanwhile");
  await row(page, "running", "meanwhile").waitFor();
  await page.keyboard.type("ase/2.4\n");
  assert.equal(await asked, "release/2.4");
});

scenario("an undelivered result is retried, redirected or dismissed", async (world, page) => {
  const ids = {};
  for (const [label, chat] of Object.entries({ first: 801, second: 802, third: 803 })) {
    world.blocked.add(chat);
    ids[label] = await world.ok("send", "--to", `telegram:${chat}`, "--label", label, "done");
    await row(page, "attention", label).getByText("bot was blocked").waitFor();
  }
  world.blocked.delete(801);
  await press(page, "Retry first");
  await eventually("the retry", () => world.posted.some(({ chat, body }) => chat === 801 && body.includes("first")));

  const elsewhere = row(page, "attention", "second").getByLabel("Another chat");
  await elsewhere.fill("telegram:nobody");
  await elsewhere.press("Enter");
  await page.getByRole("status").getByText("is not a target").waitFor();
  await elsewhere.fill(CHAT);
  await elsewhere.press("Enter");
  await eventually("the redirect", () =>
    world.posted.some(({ chat, body }) => chat === 700100200 && body.includes("second")),
  );

  await press(page, "Dismiss third");
  await page.getByText("no result is stuck").waitFor();
  assert.equal((await world.task(ids.third)).deliveryStatus, "dismissed");
  await page.goto(`${world.url}/tasks/${ids.first}`);
  assert.match(await page.locator(".attempts").innerText(), /bot was blocked[\s\S]*Confirmed/);
});

scenario("a late job is paused and resumed", async (world, page) => {
  await world.ok("jobs", "expect", "../night ly", "1s", "--grace", "1s", "--to", CHAT);
  await row(page, "attention", "late").getByRole("link").click();
  await page.getByLabel("How long").selectOption("For an hour");
  await press(page, "Pause");
  await page.getByText("paused, resumes in").waitFor();
  await press(page, "Resume");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  assert.notEqual(JSON.parse(await world.ok("jobs", "show", "../night ly", "--json")).state, "paused");
});

scenario("a search and its filters are in the address", async (world, page) => {
  await fill(world);
  await page.getByRole("link", { name: "Timeline", exact: true }).click();
  await page.getByRole("searchbox").fill("SPACE left");
  await page.getByLabel("Status").selectOption("failed");
  await press(page, "Search");
  await page.waitForURL(/q=SPACE\+left&status=failed/);
  await page.reload();
  assert.deepEqual(await page.locator("#timeline .name").allInnerTexts(), ["backup"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "SPACE left");
});

scenario("hostile text and files stay text", async (world, page) => {
  const hostile = `"'><img src=x onerror=alert(1)><script>alert(2)</script>`;
  writeFileSync(join(world.home, "page.html"), "<script>alert(3)</script>");
  page.on("dialog", (dialog) => world.complaints.push(dialog.message()));
  const flags = ["--label", hostile, "--job", hostile, "--to", CHAT];
  await world.ok("run", ...flags, "--attach", "page.html", "--", "echo", hostile);
  world.spawn("ask", "--to", CHAT, "--option", hostile, "--option", "no", hostile);
  await page.getByRole("button", { name: hostile, exact: true }).waitFor();
  const [task, job] = [`/tasks/${encodeURIComponent(hostile)}`, encodeURIComponent(hostile)];
  for (const path of [
    "/",
    "/jobs",
    `/job?name=${job}`,
    `/timeline?q=${job}&job=${job}`,
    `${task}/log`,
    `${task}x`,
    task,
  ]) {
    await page.goto(world.url + path);
    assert.ok((await page.locator("body").innerText()).includes("<img src=x"), path);
    assert.equal(await page.locator("img[src=x], script:not([src])").count(), 0, path);
  }
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "page.html" }).click(),
  ]);
  assert.equal(download.suggestedFilename(), "page.html");
});

scenario("it says when the daemon is gone, and goes on when it is back", async (world, page) => {
  world.daemon.kill("SIGKILL");
  await page.getByRole("alert").getByText("taskbell serve").waitFor();
  await world.ok("tasks", "create", "--task", "while it was down");
  await world.serve(new URL(world.url).port);
  await row(page, "running", "while it was down").waitFor();
  await page.getByRole("alert").waitFor({ state: "hidden" });
});

scenario(
  "its buttons work without the script",
  async (world, page) => {
    await world.ok("tasks", "create", "--task", "plain");
    await page.reload();
    await page.getByRole("link", { name: "plain" }).click();
    await page.getByRole("heading", { name: "plain" }).waitFor();
    await press(page, "Cancel");
    await page.getByText("cancelled by an operator after").waitFor();
  },
  { javaScriptEnabled: false },
);

/** Looks at a view on a desktop in the light, and on a phone in the dark. */
async function inspect(world, name, path) {
  const { page } = world;
  for (const [width, colorScheme] of [
    [1280, "light"],
    [360, "dark"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await page.goto(world.url + path);
    assert.ok((await page.evaluate("document.documentElement.scrollWidth")) <= width, `${name} fits ${width}`);
    await page.evaluate(axe.source);
    const { violations, passes } = await page.evaluate("axe.run()");
    const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    assert.deepEqual(faults, [], `${name} at ${width}`);
    assert.ok(passes.some(({ id }) => id === "color-contrast"));
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true });
  }
}

scenario("every view fits a phone and passes axe, also with a very long name", async (world) => {
  await inspect(world, "empty", "/");
  const views = { ...(await fill(world)), missing: "/tasks/none" };
  for (const [name, path] of Object.entries(views)) await inspect(world, name, path);
  const long = await world.ok("tasks", "create", "--task", "long", "--job", "x".repeat(400));
  for (const path of [`/tasks/${long}`, "/", "/timeline", "/jobs"]) await inspect(world, "long", path);
});
