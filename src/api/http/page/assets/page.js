// Keeps the page current. The server renders everything; this fetches the same address again when something changes.

/** Milliseconds between fetches: at the least, while something runs, and otherwise. */
const REST = 400;
const TICK = 1500;
const IDLE = 5000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const offline = /** @type {HTMLElement} */ (document.querySelector("#offline"));
const said = /** @type {HTMLElement} */ (document.querySelector("#said"));

/** @type {EventSource | undefined} */
let stream;
let isStale = false;
let wake = () => {};
let saidTimer = 0;

function refreshSoon() {
  isStale = true;
  wake();
}

/**
 * Makes `old` like `fresh`. What is unchanged is left alone, with its focus, its scroll and what was typed in it.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const key = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element ? `#${node.id}` : "");
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    let match = next;
    const isKeyed = wanted instanceof Element && wanted.id !== "";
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

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  // Signed out, or the task has been pruned: the server's own page says so.
  if (answer.status === 401 || answer.status === 404) return location.reload();
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const fresh = page.querySelector("#main");
  if (!fresh) throw new Error(`the answer was ${answer.status}`);
  const hadFocus = main.contains(document.activeElement);
  morph(main, fresh);
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  document.title = page.title;
}

/** A browser keeps only six connections to a host, so a hidden tab gives its own up. */
function listen() {
  if (document.hidden) {
    stream?.close();
  } else if (!stream || stream.readyState === EventSource.CLOSED) {
    stream = new EventSource("/live");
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

main.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) return;
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  try {
    const answer = await fetch(form.action, { method: "POST", body, headers: { accept: "text/plain" } });
    if (answer.status !== 401) say(await answer.text(), !answer.ok);
  } catch {
    say("The daemon did not answer, so that may not have been done.", true);
  }
  refreshSoon();
});

document.addEventListener("visibilitychange", refreshSoon);

for (;;) {
  listen();
  if (!isStale) await pause(document.hidden ? 12 * IDLE : main.querySelector("[data-ticks]") ? TICK : IDLE);
  isStale = false;
  offline.hidden = await refresh().then(
    () => true,
    () => false,
  );
  await new Promise((resolve) => setTimeout(resolve, REST));
}
