// All tables, trouble first; then who sends, and the nodes.

import { element, h, theirs } from "./dom.js";
import { ago, bytes, count, counted, rate, short, span } from "./format.js";
import { badge, budget, card, command, figures, firstRecord, gaps, gauge, link, note, silentLanes, streams, table } from "./parts.js";
import { spark, stepsFor } from "./plot.js";

/** @param {View} view */
export function summary(view) {
  if (view.troubled === 0 && silentLanes(view).length > 0) return "Part of the pool does not answer";
  if (view.total === 0) return view.restricted ? "No table that you may read has records yet" : "Ready for the first record";
  if (view.troubled > 0) return `${count(view.troubled)} of ${counted(view.total, "table")} need${view.troubled === 1 ? "s" : ""} attention`;
  if (view.waiting > 0) return `${count(view.waiting)} of ${counted(view.total, "table")} ${view.waiting === 1 ? "is" : "are"} waiting`;
  return view.total === 1 ? "The table is keeping up" : `All ${count(view.total)} tables are keeping up`;
}

/** @param {View} view @param {string} filter @returns {Child} */
export function overview(view, filter) {
  const tone = view.troubled > 0 ? view.tone : silentLanes(view).length > 0 ? "warning" : view.total > 0 && view.waiting === 0 ? "good" : "waiting";
  return [
    element(`div.headline.${tone}`, { "data-key": "headline" }, element("h1", { tabindex: -1 }, summary(view))),
    gaps(view),
    firstRecord(view.examples),
    view.total > 0 && [
      figures([
        ["Receiving", short(rate(view.received, view)), "records/s"],
        ["Uncommitted", count(view.pending_records), "records"],
        ["Oldest uncommitted", view.pending_records ? span(view.pending_age_seconds) : "–"],
        ["Streams", count(view.streams), "sending"],
      ]),
      tables(view, filter),
      streams(view),
    ],
    card(view.pooled ? "Nodes and budgets" : "Budgets", view.pooled && "Each node's own", view.nodes.map((n) => node(n, view))),
  ];
}

/** @param {View} view @param {string} filter */
function tables(view, filter) {
  const steps = stepsFor([view.received]);
  const rows = (view.rows ?? []).map((r) => ({
    key: r.name,
    tone: r.verdict.tone,
    cells: [
      link(r.name), verdict(r), [spark(r.received, steps), h("span.rate", short(rate(r.received, view)))],
      count(r.pending_records), r.pending_records ? span(r.pending_age_seconds) : "–", ago(r.last_commit, view),
    ],
  }));
  const search = element("input", {
    id: "filter", type: "search", value: filter, maxlength: 249, autocomplete: "off", spellcheck: "false",
    placeholder: "Filter by table, state or client", "aria-label": "Filter by table, state or client", "aria-keyshortcuts": "/",
  });
  return card("Tables", search,
    rows.length === 0 ? note("No table matches.")
      : h("div.scroll", table(".stacked.tables", ["Table", "State", ">Received/s", ">Uncommitted", ">Oldest", ">Last commit"], rows)),
    view.matches > rows.length && h("p.foot", `The first ${rows.length} of ${count(view.matches)}, trouble first. The filter finds the others.`));
}

/** @param {Row} row */
function verdict({ verdict: v, rescuing, catalog_trouble }) {
  return [
    badge(v.tone, v.title),
    rescuing !== undefined && h("span.tag.warning", `rescuing ${counted(rescuing, "column")}`),
    catalog_trouble && h("span.tag.warning", "catalog entry"),
    v.tone !== "good" && v.tone !== "quiet" && h("p.cause", theirs(v.cause ?? v.text)),
    command(v.command),
  ];
}

/** @type {Record<ServerNode["state"], [Tone, string]>} */
const states = { ready: ["good", "Ready"], draining: ["warning", "Draining"], down: ["bad", "Down"], silent: ["bad", "No answer"] };

/** @param {ServerNode} n @param {View} view */
function node(n, view) {
  const answered = n.state !== "silent";
  return element("div.node", { "data-key": n.lane },
    h("div.who",
      view.pooled && h("h3", `Lane ${n.lane}`, n.self && h("span.tag", "answered this poll")),
      badge(...states[n.state]),
      n.host && theirs(n.host),
      answered && h("span.muted", `started ${ago(n.started, view)} · ${counted(n.connections, "connection")} · ${bytes(n.bytes_per_second)}/s in`)),
    n.budgets?.map(budget),
    answered && gauge("CPU", n.cpu, `${Math.round(100 * n.cpu)}%`));
}
