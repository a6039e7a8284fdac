// Decisions over time, as stacked bars. The same numbers are in each bar's label.

import { h } from "./dom.js";
import { DECISIONS, number } from "./words.js";

const MOST_BARS = 60;
const DAY = 86400;

/** `slots` are [seconds, decision, count]. */
export function chart(slots, since, now, decisions) {
  const first = since || slots.reduce((least, [time]) => Math.min(least, time), now - 6 * DAY);
  const bars = periods(first, now);
  for (const [time, decision, count] of slots) {
    const bar = bars.findLast((each) => each.start <= time) ?? bars[0];
    bar.counts[decision] = (bar.counts[decision] ?? 0) + count;
  }
  const total = (bar) => decisions.reduce((sum, decision) => sum + (bar.counts[decision] ?? 0), 0);
  const top = Math.max(1, ...bars.map(total));
  const every = Math.ceil(bars.length / 7);
  const column = (bar, at) => {
    const parts = decisions.filter((decision) => bar.counts[decision]);
    const told = parts.map(
      (decision) => `${number(bar.counts[decision])} ${DECISIONS[decision][0].toLowerCase()}`,
    );
    const label = `${bar.label}: ${told.join(", ") || "none"}`;
    const piece = (decision) =>
      h(`i.${DECISIONS[decision][1]}`, { style: { height: `${(100 * bar.counts[decision]) / top}%` } });
    return h(
      "li",
      { title: label, "aria-label": label },
      parts.map(piece),
      (bars.length - 1 - at) % every === 0 && h("span", {}, bar.label),
    );
  };
  return h("div.chart", {}, h("span.small", {}, number(top)), h("ol", {}, bars.map(column)));
}

/** Hours for a day, and otherwise whole days of the reader's own time zone. */
function periods(first, now) {
  const hourly = now - first <= 1.5 * DAY;
  const days = Math.ceil((now - first) / DAY / MOST_BARS);
  const format = new Intl.DateTimeFormat(
    undefined,
    hourly ? { hour: "numeric" } : { month: "short", day: "numeric" },
  );
  const at = new Date(first * 1000);
  at.setHours(hourly ? at.getHours() : 0, 0, 0, 0);
  const made = [];
  do {
    made.push({ start: at / 1000, label: format.format(at), counts: {} });
    if (hourly) at.setTime(+at + 3600 * 1000);
    else at.setDate(at.getDate() + days);
  } while (at / 1000 <= now);
  return made;
}
