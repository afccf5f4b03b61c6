// One table: its verdict, then the evidence.

import { element, h, theirs } from "./dom.js";
import { ago, bytes, count, counted, rate, short, span } from "./format.js";
import { badge, budget, card, command, figures, firstRecord, gaps, note, streams, table } from "./parts.js";
import { plot, stepsFor } from "./plot.js";

/** @param {string} name @param {Child} [about] */
export const heading = (name, about) =>
  element("div", { "data-key": "heading" }, element("a", { href: "#" }, "← All tables"), element("h1", { tabindex: -1 }, theirs(name)), h("p.muted", about));

/** @param {View} view @param {string} name @returns {Child} */
export function tableView(view, name) {
  const t = view.table;
  if (!t) return heading(name, "There is no topic of this name, and nothing has been sent to it lately.");
  const v = t.verdict;
  return [
    heading(name, t.version >= 0 ? [theirs(t.location), ` · version ${t.version}`, t.catalog_entry && [" · ", theirs(t.catalog_entry)]] : "The table has no commit yet."),
    gaps(view),
    element(`section.card.verdict.${v.tone}`, { "data-key": "verdict", "aria-label": "Verdict" },
      badge(v.tone, v.title), h("p", v.text), v.cause && h("p.cause", h("code", theirs(v.cause))), command(v.command)),
    firstRecord(view.examples),
    t.intake.exists || t.version >= 0 ? [
      figures([
        ["Receiving", short(rate(t.intake.received, view)), "records/s"],
        ["Uncommitted", count(t.pending_records), t.intake.held_bytes ? `and ${bytes(t.intake.held_bytes)} in transactions` : "records"],
        ["Oldest uncommitted", t.pending_records ? span(t.pending_age_seconds ?? 0) : "–"],
        ["Last commit", ago(t.last_commit, view)],
      ]),
      plots(t, view), refusals(t, view), rejections(t, view), rescues(t),
      element("div.pair", { "data-key": "shape" }, schema(t), commits(t, view)),
      streams(view), more(t, view),
    ] : refusals(t, view),
  ];
}

/** @param {Entry} t @param {View} view */
function plots({ intake, output }, view) {
  const step = view.step_seconds;
  const steps = stepsFor([intake.received, output.lag_seconds]);
  /** @param {number[] | undefined} values */
  const perSecond = (values) => values?.map((v) => v / step);
  return element("div.pair", { "data-key": "plots" },
    card("Throughput", "Records a second", h("div.body", plot("Throughput", [
      { name: "Received", ink: "received", values: perSecond(intake.received) },
      { name: "Committed", ink: "committed", values: perSecond(output.committed), bars: true },
      { name: "Rejected", ink: "rejected", values: perSecond(output.rejected), bars: true },
    ], steps, step, short))),
    card("Commit lag", "From the WAL to the table", h("div.body",
      plot("Commit lag", [{ name: "Longest wait", ink: "lag", values: output.lag_seconds, bars: true }], steps, step, span))));
}

/** @param {Entry} t @param {View} view */
const refusals = (t, view) =>
  t.intake.refusals && card("Refused batches", "Not stored. The latest for each reason",
    table(".stacked", ["Reason", "Client", ">Batches", ">Last"], t.intake.refusals.map((r) => ({
      cells: [[h("b", r.reason.replaceAll("_", " ")), h("p", theirs(r.message))], theirs(r.client || "–"), count(r.count), ago(r.time, view)],
    }))));

/** @param {Entry} t @param {View} view */
const rejections = (t, view) =>
  t.output.rejections && card("Rejected records", h("span.muted", "The latest for each reason. All are in ", theirs(`${t.name}~rejected`)),
    table(".stacked", ["Reason", "Record", ">Offset", ">When"], t.output.rejections.map((r) => ({
      cells: [theirs(r.reason), [r.value && h("code", theirs(r.value)), h("span.tag", bytes(r.size_bytes))], String(r.offset), ago(r.time, view)],
    }))));

/** @param {Entry} t */
const rescues = (t) =>
  t.rescuing && card("Rescued columns", "Values that do not fit are kept in _rescued",
    table(".stacked", ["Column", "To mend it", "Type", ">Values"], t.rescuing.map((r) => ({
      key: r.column, cells: [h("code", theirs(r.column)), command(r.command), h("code", theirs(`${r.type} → ${r.wants}`)), count(r.values)],
    }))));

/** @param {Entry} t */
function schema({ output: { columns = [], column_count = 0 } }) {
  const rows = columns.map((c) => ({
    cells: [h("code", h("span.indent", "  ".repeat(Math.min(c.depth ?? 0, 12))), theirs(c.name)), h("code.muted", theirs(c.type), c.required && " not null")],
  }));
  return card("Schema", column_count > 0 && counted(column_count, "field"),
    rows.length === 0 ? note("The server has not read or made a schema for this table yet.")
      : element("div.scroll.short", { tabindex: 0, role: "group", "aria-label": "Columns" }, table(".dense", ["Column", "Type"], rows)),
    column_count > rows.length && h("p.foot", `The first ${count(rows.length)}.`));
}

/** @param {Entry} t @param {View} view */
function commits({ output: { commits = [] } }, view) {
  const rows = commits.map((c) => ({
    cells: [String(c.version), ago(c.time, view), count(c.rows), count(c.rescued), count(c.rejected), bytes(c.size_bytes), span(c.lag_seconds)],
  }));
  return card("Recent commits", false,
    rows.length === 0 ? note("None since the server started.")
      : h("div.scroll", table(".dense", ["Version", ">When", ">Rows", ">Rescued", ">Rejected", ">Size", ">Lag"], rows)));
}

/** @param {Entry} t @param {View} view */
function more(t, view) {
  const { quota_bytes, backlog_bytes = 0 } = t.intake;
  const lines = [
    quota_bytes !== undefined && budget({ name: view.pooled ? "Backlog on the fullest node" : "Backlog", used_bytes: backlog_bytes, limit_bytes: quota_bytes }),
    t.watermark && h("p", `The watermark is at ${t.watermark}.`),
    t.watermark_notice && h("p", badge("warning", "Watermark"), " ", theirs(t.watermark_notice)),
    t.catalog_trouble && h("p", badge("warning", "Catalog entry"), " ", theirs(t.catalog_trouble)),
  ];
  return lines.some(Boolean) && card(lines.slice(1).some(Boolean) ? "Quota and notices" : "Quota", false, h("div.body", lines));
}
