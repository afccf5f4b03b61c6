// Plots are SVG that stretches, with their labels in HTML beside it.

import { element, h } from "./dom.js";
import { span } from "./format.js";

/** @typedef {{name: string, ink: string, values: number[] | undefined, bars?: boolean}} Series */

const height = 100;
const stepsMin = 12;

/** For each plot that is pointed at, how many steps before the last. @type {Map<string, number>} */
const cursors = new Map();

/** How many steps show all that the series have. @param {(number[] | undefined)[]} series */
export function stepsFor(series) {
  const used = series.map((values) => (values ? values.length - values.findIndex((v) => v > 0) : 0));
  return Math.max(stepsMin, Math.ceil(Math.max(...used) / 6) * 6);
}

/** @param {number[] | undefined} values @param {number} steps @returns {number[]} */
const latest = (values, steps) => values?.slice(-steps) ?? Array(steps).fill(0);

/** A round number that is at least n. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n || 1));
  return ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((m) => m * power >= n) ?? 10) * power;
}

/** @param {number[]} values @param {number} top @param {string} ink @param {boolean} filled */
function line(values, top, ink, filled) {
  const path = values.map((v, i) => `${i ? "L" : "M"}${i + 0.5} ${(height * (1 - v / top)).toFixed(1)}`).join("");
  return [filled && element(`path.area.${ink}`, { d: `${path}V${height}H0.5Z` }), element(`path.stroke.${ink}`, { d: path })];
}

/** @param {number[] | undefined} values @param {number} steps */
export function spark(values, steps) {
  const shown = latest(values, steps);
  return values && element("svg.spark", { viewBox: `0 0 ${steps} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    line(shown, Math.max(...shown), "received", true));
}

/**
 * Bars are stacked. The legend has the values under the cursor, or else the latest.
 * @param {string} name @param {Series[]} series @param {number} steps @param {number} stepSeconds
 * @param {(value: number) => string} label
 */
export function plot(name, series, steps, stepSeconds, label) {
  const shown = series.map((s) => ({ ...s, values: latest(s.values, steps) }));
  /** @type {number[]} */
  const stack = Array(steps).fill(0);
  const stacked = shown.filter((s) => s.bars).map((s) => ({ ...s, tops: s.values.map((v, i) => (stack[i] += v)) }));
  const top = ceiling(Math.max(...stack, ...shown.flatMap((s) => s.values)));
  const back = Math.min(cursors.get(name) ?? 0, steps - 1);
  const at = steps - 1 - back;
  const when = back ? `${span(back * stepSeconds)} ago` : `last ${span(stepSeconds)}`;
  /** @param {number} v */
  const y = (v) => (height * (1 - v / top)).toFixed(1);
  return [
    h("p.legend", shown.map((s) => h(`span.key.${s.ink}`, `${s.name} `, h("b", s.values[at] ? label(s.values[at]) : "–"))), h("span", when)),
    h("div.plot",
      h("div.y", [top, top / 2, 0].map((v) => h("span", v ? label(v) : "0"))),
      element("svg", {
        viewBox: `0 0 ${steps} ${height}`, preserveAspectRatio: "none", tabindex: 0, "data-plot": name, role: "slider", "aria-label": name,
        "aria-valuemin": 0, "aria-valuemax": steps - 1, "aria-valuenow": at,
        "aria-valuetext": `${when}: ${shown.map((s) => `${s.name} ${label(s.values[at])}`).join(", ")}`,
      },
      [0, height / 2, height].map((level) => element("line.rule", { x1: 0, x2: steps, y1: level, y2: level })),
      stacked.map((s) => element(`path.bars.${s.ink}`, {
        d: s.values.map((v, i) => (v ? `M${i + 0.15} ${y(s.tops[i] - v)}V${y(s.tops[i])}h0.7V${y(s.tops[i] - v)}Z` : "")).join(""),
      })),
      shown.filter((s) => !s.bars).map((s) => line(s.values, top, s.ink, stacked.length === 0)),
      cursors.has(name) && element("rect.cursor", { x: at, y: 0, width: 1, height })),
      h("div.x", h("span", `${span(steps * stepSeconds)} ago`), h("span", "now"))),
  ];
}

/** Moves a plot's cursor with the pointer or the arrow keys, and says whether it moved. @param {Event} event */
export function moveCursor(event) {
  const svg = event.target instanceof Element ? event.target.closest("[data-plot]") : null;
  const name = svg?.getAttribute("data-plot");
  if (!svg || !name) return false;
  const last = Number(svg.getAttribute("aria-valuemax"));
  const before = cursors.get(name);
  let back;
  if (event instanceof KeyboardEvent) {
    back = { ArrowLeft: (before ?? 0) + 1, ArrowRight: (before ?? 0) - 1, Home: last, End: 0 }[event.key];
    if (back === undefined || event.altKey || event.metaKey) return false;
    event.preventDefault();
  } else if (event instanceof PointerEvent && event.type === "pointermove") {
    const box = svg.getBoundingClientRect();
    back = Math.floor(((box.right - event.clientX) / box.width) * (last + 1));
  } else {
    return cursors.delete(name);
  }
  cursors.set(name, Math.max(0, Math.min(back, last)));
  return cursors.get(name) !== before;
}
