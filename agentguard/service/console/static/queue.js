// The calls that wait, beside the one that is open. Only the person ever changes which one that is.

import { get, newestOnly } from "./api.js";
import { callView } from "./call.js";
import { empty, fill, h, search } from "./dom.js";
import { ago, number } from "./words.js";

const wide = matchMedia("(min-width: 56rem)");

export function queue(showCount) {
  const view = { words: "", newest: false, offset: 0 };
  const [getPage, getCall] = [newestOnly(), newestOnly()];
  let page, openId, open;

  const change = (changes) =>
    load(Object.assign(view, { offset: 0 }, changes)).then(() => rows.scrollTo(0, 0));
  const box = search("Search waiting calls", (words) => change({ words }));
  const order = h(
    "select",
    { "aria-label": "Order", onchange: () => change({ newest: order.selectedIndex === 1 }) },
    ["Oldest first", "Newest first"].map((label) => h("option", {}, label)),
  );
  const rows = h("ul.rows", { "aria-label": "Waiting calls" });
  const place = h("span");
  const turn = (label, by) =>
    h("button.quiet", { onclick: () => change({ offset: view.offset + by * page.size }) }, label);
  const [previous, next] = [turn("Previous", -1), turn("Next", 1)];
  const pager = h("div.pager", { hidden: true }, place, previous, next);
  const keys = h(
    "p.keys",
    {},
    [
      ["J", "next"],
      ["K", "previous"],
      ["A", "approve"],
      ["D", "deny"],
    ].map(([key, does]) => h("span", {}, h("kbd", {}, key), does)),
  );
  const detail = h("div.detail");
  const element = h(
    "div.queue",
    {},
    h("section.list", { "aria-label": "Queue" }, h("div.tools", {}, box, order), rows, pager, keys),
    detail,
  );

  async function load() {
    page = await getPage("calls", view);
    if (view.offset && !page.calls.length) return change({ offset: Math.max(view.offset - page.size, 0) });
    if (!element.isConnected) return;
    if (!view.words) showCount(page.total);
    const focused = rows.contains(document.activeElement) && document.activeElement.hash;
    fill(rows, page.calls.map(row), !page.total && h("li", {}, nothing()));
    markOpen();
    links()
      .find((link) => link.hash === focused)
      ?.focus({ preventScroll: true });
    element.classList.toggle("clear", !page.total && !view.words);
    pager.hidden = page.total <= page.size;
    fill(
      place,
      `${number(view.offset + 1)}–${number(view.offset + page.calls.length)} of ${number(page.total)}`,
    );
    [previous.disabled, next.disabled] = [!view.offset, view.offset + page.size >= page.total];
    if (!openId) openFirst();
  }

  const nothing = () =>
    view.words
      ? empty("No match", "No waiting call has those words.")
      : empty("Nothing is waiting", "When an agent needs your decision, its call appears here by itself.");

  const links = () => [...rows.querySelectorAll("a")];

  function markOpen() {
    for (const link of links()) link.ariaCurrent = link.hash === `#/call/${openId}` ? "true" : null;
  }

  function openFirst() {
    if (wide.matches && page.calls.length) location.replace(`#/call/${page.calls[0].id}`);
  }

  async function show(id) {
    const call = await getCall(`calls/${encodeURIComponent(id)}`).catch((error) => error);
    if (id !== openId) return;
    const within = detail.contains(document.activeElement) || document.activeElement === document.body;
    open = call instanceof Error ? null : callView(call, answered);
    const back = h("a.back", { href: "#/" }, "← All waiting calls");
    fill(detail, back, open?.element ?? empty("This call cannot be shown", call.message));
    if (within || !wide.matches) detail.querySelector("h1")?.focus({ preventScroll: true });
    detail.scrollTo(0, 0);
    scrollTo(0, 0);
  }

  async function answered(id) {
    const at = page?.calls.findIndex((call) => call.id === id) ?? -1;
    await load();
    if (id !== openId || !element.isConnected) return;
    if (at < 0 || !wide.matches) return show(id);
    const following = page.calls[at] ?? page.calls.at(-1);
    location.replace(following ? `#/call/${following.id}` : "#/");
  }

  function step(by) {
    const all = links();
    const link = all[all.findIndex((each) => each.ariaCurrent) + by];
    link?.focus();
    link?.click();
  }

  return {
    element,
    go(id) {
      [openId, open] = [id, null];
      element.classList.toggle("open", Boolean(id));
      detail.querySelector("form")?.toggleAttribute("inert", true);
      markOpen();
      if (id) show(id);
      else fill(detail);
      if (!page || !id) load();
    },
    async refresh() {
      await load();
      const [id, before] = [openId, open];
      if (
        before?.live &&
        (await get(`calls/${id}`).catch(() => ({}))).status !== before.status &&
        open === before
      ) {
        await show(id);
      }
    },
    key(name) {
      const does = {
        j: () => step(1),
        k: () => step(-1),
        a: open?.toApprove,
        d: open?.toDeny,
        "/": () => box.focus(),
      }[name];
      does?.();
      return Boolean(does);
    },
  };
}

const row = (call) =>
  h(
    "li",
    {},
    h(
      "a.row",
      { href: `#/call/${call.id}` },
      h("strong", {}, call.headline),
      call.hint ? h("code", {}, call.hint) : h("span.why", {}, call.why),
      h("span.small", {}, call.who && [h("bdi", {}, call.who), " · "], ago(call.time)),
    ),
  );
