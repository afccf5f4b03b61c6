// Polls the server while the page can be seen, and handles what the visitor does.

import { h, patch, visible } from "./dom.js";
import { overview, summary } from "./overview.js";
import { moveCursor } from "./plot.js";
import { heading, tableView } from "./table.js";

const pollMillis = 2000;
const patienceMillis = 12000;
const typingMillis = 150;

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const main = part("main");
const chosen = () => new URLSearchParams(location.hash.slice(1)).get("table") ?? "";

/** What is on the page. @type {{view: View, table: string, at: Date} | undefined} */
let shown;
let filter = "";
let frozen = false;
/** The table that the visitor has just come from, "" for the overview. @type {string | undefined} */
let cameFrom;
let timer = 0;
let request = new AbortController();

/** Screen readers speak each change, so only a real one is made. @param {string} id @param {string} text */
function say(id, text) {
  if (part(id).textContent !== visible(text)) part(id).textContent = visible(text);
}

/** @param {Child} content */
function show(content) {
  const focused = document.activeElement;
  patch(main, h("main", content));
  // An element loses the focus when its row moves.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (cameFrom !== undefined) {
    const row = [...main.querySelectorAll(".tables tr")].find((tr) => cameFrom && tr.getAttribute("data-key") === cameFrom);
    scrollTo(0, 0);
    (row?.querySelector("a") ?? main.querySelector("h1"))?.focus();
    cameFrom = undefined;
  }
}

function render() {
  if (!shown) return;
  const { view, table } = shown;
  show(table ? tableView(view, table) : overview(view, filter));
  const state = table ? `${table}: ${view.table?.verdict.title ?? "Unknown"}` : summary(view);
  document.title = visible(`${state} · Lakeward`);
  say("spoken", state);
  say("scope", [
    view.pooled && `Whole pool of ${view.nodes.length}, as told by lane ${view.nodes.find((n) => n.self)?.lane}`,
    view.user && `Signed in as ${view.user}${view.restricted ? ", with only the tables that you may read" : ""}`,
  ].filter(Boolean).join(" · "));
}

/** @param {string} trouble is empty while the server answers */
function report(trouble) {
  say("connection", trouble && `${trouble} ${shown ? `This is how things stood at ${shown.at.toLocaleTimeString()}. ` : ""}Trying again…`);
  main.classList.toggle("stale", trouble !== "");
  part("pulse").className = trouble ? "bad" : frozen ? "warning" : "good";
  say("pulse", trouble ? "Disconnected" : frozen ? `Frozen at ${shown?.at.toLocaleTimeString()}` : "Live");
  if (trouble) document.title = "Disconnected · Lakeward";
}

/** @param {string} table @param {AbortSignal} signal @returns {Promise<string>} the trouble, if any */
async function load(table, signal) {
  // Not relative to the document's address: fetch refuses one that has a password in it.
  const address = `${location.origin}${location.pathname}status/data?${new URLSearchParams(table ? { table } : { filter })}`;
  let response, body;
  try {
    response = await fetch(address, { signal: AbortSignal.any([signal, AbortSignal.timeout(patienceMillis)]) });
    body = await response.json();
  } catch {
    return response && !response.ok ? `The server cannot be reached: HTTP ${response.status}.` : "The connection to the server is lost.";
  }
  if (response.ok) {
    shown = { view: body, table, at: new Date() };
    render();
  } else if (response.status === 403 && table) {
    shown = undefined;
    show(heading(table, body.error));
  } else if (response.status === 401) {
    return "The server no longer accepts your login; reload the page to sign in.";
  } else {
    return `The server is not serving: ${body.error}.`;
  }
  return "";
}

async function poll() {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  const trouble = await load(chosen(), signal);
  if (signal.aborted) return;
  report(trouble);
  if (!document.hidden && (!frozen || trouble)) timer = setTimeout(poll, pollMillis);
}

/** The clipboard needs HTTPS or localhost. Elsewhere the command is left selected. @param {Element} button */
async function copy(button) {
  const code = button.previousElementSibling;
  if (!code) return;
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

addEventListener("hashchange", () => {
  cameFrom = shown?.table ?? "";
  void poll();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !frozen) void poll();
});
part("freeze").addEventListener("click", () => {
  frozen = !frozen;
  part("freeze").setAttribute("aria-pressed", String(frozen));
  void poll();
});
main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  filter = target.value;
  clearTimeout(timer);
  request.abort();
  timer = setTimeout(poll, typingMillis);
});
main.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.hasAttribute("data-copy")) void copy(target);
});
for (const type of ["pointermove", "pointerleave", "keydown", "focusout"]) {
  main.addEventListener(type, (event) => moveCursor(event) && requestAnimationFrame(render), { capture: true });
}
addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && chosen()) location.hash = "";
  if (event.key === "/" && !chosen()) {
    event.preventDefault();
    document.getElementById("filter")?.focus();
  }
});

void poll();
