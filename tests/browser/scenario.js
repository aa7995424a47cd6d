// What the tests are written with. Each has a daemon and a browser profile of its own.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, World } from "./world.js";

export const browser = await launch();
after(() => browser.close());

export function scenario(name, play, options) {
  test(name, async () => {
    const world = await World.start(browser, options);
    try {
      await play(world, world.page, options);
      assert.deepEqual(world.complaints, []);
    } finally {
      await world.stop();
    }
  });
}

/** Plays once by touch on a phone, and once with a mouse at a desk. */
export function atBothWidths(name, play, options) {
  const phone = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
  scenario(`${name}, on a phone`, play, { ...options, ...phone });
  scenario(`${name}, at a desk`, play, { ...options });
}

export const press = (within, name) => within.getByRole("button", { name }).first().click();
export const row = (page, section, text) => page.locator(`#${section} li`, { hasText: text }).first();

/** Reaches `target` with Tab alone. */
export async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
    assert.ok(presses < 150, "Tab reaches it");
    await target.page().keyboard.press("Tab");
  }
}

/** Follows a link, or submits a form, by keyboard, and waits for the next page. */
export async function enter(target) {
  await tabTo(target);
  await Promise.all([target.page().waitForEvent("load"), target.page().keyboard.press("Enter")]);
}
