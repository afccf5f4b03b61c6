// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const short = (n) => compact.format(n < 1 ? Number(n.toFixed(2)) : n);

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; n >= 1000 && unit < units.length - 1; unit++) n /= 1024;
  return `${Number(n.toFixed(unit > 0 && n < 100 ? 1 : 0))} ${units[unit]}`;
}

/** @param {number} seconds */
export function span(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/** Both times are the server's, so the visitor's clock may be wrong. @param {string | undefined} time @param {View} view */
export function ago(time, view) {
  if (!time) return "–";
  const seconds = Math.floor((Date.parse(view.now) - Date.parse(time)) / 1000);
  return seconds < 2 ? "just now" : `${span(seconds)} ago`;
}

/** The rate of a series' last two steps. @param {number[] | undefined} series @param {View} view */
export function rate(series, view) {
  const [before = 0, last = 0] = series?.slice(-2) ?? [];
  return (before + last) / (2 * view.step_seconds);
}
