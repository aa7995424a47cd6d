// Keeps the page current. The server renders everything; this fetches the same address again when something changes.

/** Milliseconds between fetches: at the least, while something runs, and otherwise. */
const REST = 400;
const TICK = 1500;
const IDLE = 5000;
/** How long the page stands still: after a press, and at most while a pointer rests on a button or is held down. */
const AFTER_PRESS = 1200;
const WHILE_AIMING = 10_000;
/** How long a person needs to notice that a button has moved. */
const TO_NOTICE = 800;
const BUTTON = "main form[method=post] button";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const offline = /** @type {HTMLElement} */ (document.querySelector("#offline"));
const said = /** @type {HTMLElement} */ (document.querySelector("#said"));
/** What this browser's paths start with. It is half of its secret, and the cookie is the other. */
const root = main.dataset.root ?? "";
const path = location.pathname.slice(root.length) + location.search;

/** @type {EventSource | undefined} */
let stream;
let isStale = false;
let wake = () => {};
let saidTimer = 0;
let stillUntil = 0;
let actionsUnderWay = 0;
/** The buttons that have just moved, each with the timer that ends that. @type {Map<Element, number>} */
const moved = new Map();
/** The buttons of the rows that have been acted on, until the page shows what came of it. @type {Set<Element>} */
const spent = new Set();

function refreshSoon() {
  isStale = true;
  wake();
}

/** @param {number} time */
function sleep(time) {
  return new Promise((resolve) => setTimeout(resolve, time));
}

function standsStill() {
  return actionsUnderWay > 0 || performance.now() < stillUntil;
}

/** @param {Element} button */
function showReadiness(button) {
  button.ariaDisabled = moved.has(button) || spent.has(button) ? "true" : null;
  button.toggleAttribute("data-spent", spent.has(button));
}

/** Where each button is on the screen. */
function places() {
  const buttons = [...document.querySelectorAll(BUTTON)];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

/**
 * A press that was aimed at the page as it was `before` must not land on what has taken that place.
 * @param {Map<Element, DOMRect>} before
 */
function guardWhatMoved(before) {
  for (const [button, place] of places()) {
    const old = before.get(button);
    if (!old || Math.hypot(old.x - place.x, old.y - place.y) > 4) {
      const release = () => {
        moved.delete(button);
        showReadiness(button);
      };
      clearTimeout(moved.get(button));
      moved.set(button, setTimeout(release, TO_NOTICE));
    }
    showReadiness(button);
  }
}

/** What tells a node from its siblings, so that one row or form is never made into another. @param {Node} node */
function nameOf(node) {
  return node instanceof Element ? node.getAttribute("id") || node.getAttribute("data-key") || "" : "";
}

/**
 * Makes `old` like `fresh`. What is unchanged is left alone, with its focus, its scroll and what was typed in it.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  for (const name of old.getAttributeNames()) {
    // Without its `tabindex`, a row would lose the focus.
    if (!fresh.hasAttribute(name) && name !== "tabindex") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const key = (/** @type {Node} */ node) => `${node.nodeName}#${nameOf(node)}`;
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    let match = next;
    const isKeyed = nameOf(wanted) !== "";
    // Whatever stands before a row that stays has gone, or comes again later.
    while (isKeyed && match && key(match) !== key(wanted)) match = match.nextSibling;
    if (!match || key(match) !== key(wanted)) {
      old.insertBefore(wanted, next);
      continue;
    }
    while (next && next !== match) next = removed(next);
    if (match instanceof Element && wanted instanceof Element) morph(match, wanted);
    else if (match.nodeValue !== wanted.nodeValue) match.nodeValue = wanted.nodeValue;
    next = match.nextSibling;
  }
  while (next) next = removed(next);
}

/**
 * @param {ChildNode} node
 * @returns {ChildNode | null} What followed it.
 */
function removed(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}

/**
 * If the focus goes with its row, it passes to a row nearby and never to a button, which a second Enter would press.
 * @param {Element} fresh
 */
function show(fresh) {
  const hadFocus = main.contains(document.activeElement);
  const row = document.activeElement?.closest("main li");
  const heirs = [row, row?.nextElementSibling, row?.previousElementSibling, main];
  spent.clear();
  morph(main, fresh);
  const heir = heirs.find((it) => it?.isConnected);
  if (hadFocus && !main.contains(document.activeElement) && heir instanceof HTMLElement) {
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
}

/** @returns {Promise<Document | undefined>} Nothing if the daemon does not answer. */
async function fetchPage() {
  try {
    const answer = await fetch(root + path, { signal: AbortSignal.timeout(10_000) });
    // Signed out, or the task has been pruned: the server's own page says so.
    if (answer.status === 401 || answer.status === 404) location.reload();
    return new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    return undefined;
  }
}

async function refresh() {
  while (standsStill()) await sleep(100);
  const pressed = stillUntil;
  const page = await fetchPage();
  // What was fetched may be older than a press that came meanwhile.
  if (standsStill() || pressed !== stillUntil) return refreshSoon();
  const [fresh, before] = [page?.querySelector("#main"), places()];
  offline.hidden = Boolean(fresh);
  if (page && fresh) {
    show(fresh);
    document.title = page.title;
  }
  guardWhatMoved(before);
}

/** A browser keeps only six connections to a host, so a hidden tab gives its own up. */
function listen() {
  if (document.hidden) {
    stream?.close();
  } else if (!stream || stream.readyState === EventSource.CLOSED) {
    stream = new EventSource(`${root}/live`);
    for (const event of ["open", "message", "error"]) stream.addEventListener(event, refreshSoon);
  }
}

/** @param {number} patience */
function pause(patience) {
  return new Promise((resolve) => {
    wake = () => resolve(undefined);
    setTimeout(wake, patience);
  });
}

/**
 * @param {string} text
 * @param {boolean} isRefusal
 */
function say(text, isRefusal) {
  said.textContent = text;
  said.classList.toggle("refused", isRefusal);
  clearTimeout(saidTimer);
  saidTimer = setTimeout(() => said.replaceChildren(), isRefusal ? 15_000 : 5000);
}

/** @param {number} time */
function standStill(time) {
  stillUntil = performance.now() + time;
}

/** @param {Event} event */
function buttonOf(event) {
  return event.target instanceof Element ? event.target.closest(BUTTON) : null;
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<boolean>} Whether it was done.
 */
async function act(form) {
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  try {
    const request = { method: "POST", body, headers: { accept: "text/plain" }, signal: AbortSignal.timeout(30_000) };
    const answer = await fetch(form.action, request);
    if (answer.status !== 401) say(await answer.text(), !answer.ok);
    return answer.ok;
  } catch {
    say("The daemon did not answer, so that may not have been done.", true);
    return false;
  }
}

main.addEventListener("pointerdown", () => standStill(WHILE_AIMING));
for (const event of ["pointerup", "pointercancel"]) main.addEventListener(event, () => standStill(AFTER_PRESS));
main.addEventListener("pointerover", (event) => {
  const button = buttonOf(event);
  if (button && !spent.has(button) && !moved.has(button)) standStill(WHILE_AIMING);
});
main.addEventListener("pointerout", (event) => buttonOf(event) && standStill(AFTER_PRESS));

main.addEventListener("click", (event) => {
  const button = buttonOf(event);
  if (!button) return;
  // A key presses the button that has the focus, wherever that has moved to.
  const isMisaimed = moved.has(button) && event.detail > 0;
  if (isMisaimed || spent.has(button)) event.preventDefault();
  if (isMisaimed) say("The page had just changed, so nothing was done. Look, and press again.", true);
});

main.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) return;
  const buttons = [...(form.closest("li, .heading, .card") ?? form).querySelectorAll("button")];
  for (const button of buttons) spent.add(button);
  buttons.forEach(showReadiness);
  actionsUnderWay++;
  const isDone = await act(form);
  actionsUnderWay--;
  standStill(AFTER_PRESS);
  if (!isDone) for (const button of buttons) spent.delete(button);
  buttons.forEach(showReadiness);
  refreshSoon();
});

// Of the two ways to give a span of time, the one that was touched last counts.
main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) || !target.closest(".span")) return;
  for (const name of target.name === "span" ? ["from", "to"] : ["span"]) {
    /** @type {HTMLInputElement} */ (target.form?.elements.namedItem(name)).value = "";
  }
});

/** Takes the key out of the address, so that one can bookmark it or pass it on. The door's script puts it back. */
function hideKey() {
  try {
    localStorage.setItem("root", root);
    history.replaceState(null, "", path + location.hash);
  } catch {
    // With nowhere to keep it, it stays.
  }
}

/** Before a link or a form leads away, so that Back returns to the same place without a detour. @param {Event} event */
function showKey(event) {
  const leaving = event.type === "click" ? "a:not([href^='#'])" : "form[role=search]";
  if (event.target instanceof Element && event.target.closest(leaving)) {
    history.replaceState(null, "", root + path);
    setTimeout(hideKey, 2000);
  }
}

for (const event of ["click", "submit"]) document.addEventListener(event, showKey);
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of document.forms) form.reset();
  hideKey();
});
document.addEventListener("visibilitychange", refreshSoon);

hideKey();
// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store is missing over plain HTTP.
document.cookie = `taskbell-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/b; max-age=2592000; samesite=lax`;

// The second tap on a link arrives on the page that it led to.
guardWhatMoved(new Map());
for (;;) {
  listen();
  if (!isStale) await pause(document.hidden ? 12 * IDLE : main.querySelector("[data-ticks]") ? TICK : IDLE);
  isStale = false;
  await refresh();
  await sleep(REST);
}
