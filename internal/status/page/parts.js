// What the overview and a table's view share.

import { element, h, theirs } from "./dom.js";
import { ago, bytes, count, short } from "./format.js";

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  element("section.card", { "data-key": title, "aria-label": title }, h("div.head", h("h2", title), typeof aside === "string" ? h("span.muted", aside) : aside), content);

/** @param {Child[]} content */
export const note = (...content) => h("div.body", h("p.muted", content));

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/** @param {string} name */
export const link = (name) => element("a", { href: `#${new URLSearchParams({ table: name })}` }, theirs(name));

/** What is copied is what is shown. @param {string | undefined} line */
export const command = (line) =>
  line && h("div.command", h("code", theirs(line)), element("button", { type: "button", "data-copy": "", "aria-label": "Copy the command" }, "Copy"));

/** @param {[label: string, value: string, unit?: string][]} items */
export const figures = (items) =>
  h("dl.figures", items.map(([label, value, unit]) => h("div.card", h("dt", label), h("dd", value, unit && h("small", unit)))));

/**
 * A heading that starts with ">" is that of a column of numbers.
 * @param {string} classes @param {string[]} headings
 * @param {{key?: string, tone?: Tone, cells: Child[]}[]} rows
 */
export function table(classes, headings, rows) {
  const kinds = headings.map((text) => (text.startsWith(">") ? ".number" : ""));
  const labels = headings.map((text) => text.replace(/^>/, ""));
  return h(`table${classes}`,
    h("thead", h("tr", labels.map((label, i) => element(`th${kinds[i]}`, { scope: "col" }, label)))),
    h("tbody", rows.map((row) => element("tr", { "data-key": row.key ?? "" },
      row.cells.map((cell, i) => element(`td${kinds[i]}${row.tone && i === 0 ? `.${row.tone}` : ""}`, { "data-label": labels[i] }, cell))))));
}

/** @param {string} name @param {number} share @param {string} text */
export function gauge(name, share, text) {
  const tone = share >= 0.95 ? ".bad" : share >= 0.8 ? ".warning" : "";
  return h(`div.budget${tone}`, h("span", name), h("span.muted", text),
    element("svg", { "aria-hidden": "true" }, element("rect", { height: "100%", width: `${(100 * Math.min(share, 1)).toFixed(1)}%` })));
}

/** @param {Budget} b */
export const budget = (b) => gauge(b.name, b.used_bytes / b.limit_bytes, `${bytes(b.used_bytes)} of ${bytes(b.limit_bytes)}`);

/** @param {View} view */
export function streams(view) {
  const flows = view.flows ?? [];
  const rows = flows.map((f) => ({
    key: JSON.stringify([f.door, f.user, f.client, f.topic]),
    cells: [
      [f.client ? theirs(f.client) : h("span.muted", f.door ? "unnamed" : "all other clients"), f.user && h("span.muted", " as ", theirs(f.user))],
      link(f.topic), f.door, count(f.streams), short(f.records_per_second), `${bytes(f.bytes_per_second)}/s`,
      f.refused ? badge("bad", count(f.refused)) : "0", ago(f.last_sent, view),
    ],
  }));
  return card("Streams by client", `${view.pooled ? "Whole pool, last" : "Last"} minute`,
    rows.length === 0 ? note("No client has sent records in the last five minutes.")
      : h("div.scroll", table(".stacked.dense", ["Client", "Table", "Door", ">Streams", ">Records/s", ">Bytes", ">Refused", ">Last sent"], rows)),
    view.flow_matches > rows.length && h("p.foot", `The first ${rows.length} of ${count(view.flow_matches)}: those with refusals, then the busiest.`));
}

/** @param {Example[] | undefined} examples */
export const firstRecord = (examples) =>
  examples && card("Send a first record", "Any one of these will do",
    h("div.body", examples.map((e) => h("div", h("h3", e.door, h("span.tag", theirs(e.address))),
      command(e.command) ?? h("p.muted", "Point a Zerobus SDK at this address.")))));

/** @param {View} view */
export const silentLanes = (view) => [...new Set([...(view.silent_lanes ?? []), ...view.nodes.filter((n) => n.state === "silent").map((n) => n.lane)])];

/** Says what the figures leave out. @param {View} view */
export function gaps(view) {
  const lanes = silentLanes(view);
  return lanes.length > 0 && element("div.card.verdict.warning", { "data-key": "gaps" },
    badge("warning", `No answer from lane${lanes.length > 1 ? "s" : ""} ${lanes.join(", ")}`),
    h("p", "Records that wait there are missing from this page. If a node has died, another takes its lane over and commits them."));
}
