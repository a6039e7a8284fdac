// How times, counts and decisions are put to a person.

import { h } from "./dom.js";

const UNITS = { day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const DECISIONS = {
  allow: ["Allowed", "plain"],
  escalate: ["Held", "warn"],
  redirect: ["Redirected", "info"],
  block: ["Blocked", "bad"],
};

export const number = (value) => value.toLocaleString();

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const moment = (seconds) => exact.format(seconds * 1000);

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  const unit = Object.keys(UNITS).find((name) => age >= UNITS[name]);
  const text = unit ? relative.format(-Math.floor(age / UNITS[unit]), unit) : "just now";
  return h("time", { title: moment(seconds) }, text);
}

/** "send_payment" as "Send payment". */
export function plain(name) {
  const words =
    name
      .split("__")
      .at(-1)
      .replace(/[_-]+|(?<=[a-z])(?=[A-Z])/g, " ")
      .trim() || name;
  return words[0].toUpperCase() + words.slice(1).toLowerCase();
}

/** Whom and where a remembered answer covers. */
export function whose({ user, tenant, workspace }) {
  return [user && `for ${user}`, tenant && `at ${tenant}`, workspace && `in ${workspace}`]
    .filter(Boolean)
    .join(" ");
}
