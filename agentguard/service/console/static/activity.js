// Every decision, with filters and trends. The filters are in the address, so that a view can be shared.

import { newestOnly, query } from "./api.js";
import { chart } from "./chart.js";
import { badge, empty, field, fill, h, heading, search } from "./dom.js";
import { DECISIONS, moment, number, plain } from "./words.js";

const PERIODS = [
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["0", "All time"],
];
const STOPPED = ["escalate", "redirect", "block"];
const WOULD = { escalate: "Would be held", redirect: "Would be redirected", block: "Would be blocked" };
const ANSWERS = {
  approved: "Approved",
  used: "Approved",
  denied: "Denied",
  forgotten: "Withdrawn",
  pending: "Waiting",
};
const OUTCOMES = {
  executed: "Ran",
  failed: "Ran and failed",
  interrupted: "Interrupted",
  running: "Running",
};

export function activity() {
  const [getPage, getTrends] = [newestOnly(), newestOnly()];
  let filters, last;

  const set = (changes) => location.replace(`#/activity?${query({ ...filters, ...changes })}`);
  const select = (name) => h("select", { onchange: ({ target }) => set({ [name]: target.value }) });
  const controls = {
    days: select("days"),
    decision: select("decision"),
    tool: select("tool"),
    code: select("code"),
  };
  const user = search("Anyone", (name) => set({ user: name }));
  user.ariaLabel = null;
  const [trends, scope, body] = [h("div.trends"), h("p.small.scope-note"), h("tbody")];
  const more = h("button", { hidden: true, onclick: () => load(last) }, "Show older");
  const titles = ["When", "Action", "Who asked", "Decision", "What happened"];
  const element = h(
    "div.page",
    {},
    heading("Activity", "Every call that AgentGuard has judged, newest first."),
    h(
      "div.filters",
      {},
      field("Period", controls.days),
      field("Decision", controls.decision),
      field("Action", controls.tool),
      field("Reason", controls.code),
      field("Who asked", user),
    ),
    scope,
    trends,
    h(
      "div.card",
      {},
      h(
        "table",
        {},
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            titles.map((title) => h("th", { scope: "col" }, title)),
          ),
        ),
        body,
      ),
    ),
    more,
  );

  function offer(name, options) {
    const chosen = filters[name] ?? "";
    const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, plain(chosen)]];
    fill(
      controls[name],
      all.map(([value, label]) => h("option", { value }, label)),
    ).value = chosen;
  }

  function asked() {
    const { days, decision, ...rest } = filters;
    const start = new Date();
    if (days === "1") start.setHours(start.getHours() - 23, 0, 0, 0);
    else start.setHours(24 * (1 - days), 0, 0, 0);
    const which = decision?.startsWith("would-") ? { would: decision.slice(6) } : { decision };
    return { ...rest, ...which, since: Number(days) > 0 ? start / 1000 : 0 };
  }

  async function load(before) {
    const mine = filters;
    more.disabled = true;
    const page = await getPage("activity", { ...asked(), before }).finally(() => (more.disabled = false));
    if (mine !== filters) return;
    if (!before)
      fill(
        body,
        !page.calls.length &&
          h("tr", {}, h("td", { colspan: 5 }, empty("No calls", "Nothing matches these filters."))),
      );
    body.append(...page.calls.map(row));
    [last, more.hidden] = [page.calls.at(-1)?.number, !page.more];
  }

  async function loadTrends() {
    const found = await getTrends("trends", asked());
    const named = (pairs) =>
      pairs.map(([name]) => [name, plain(name)]).sort((a, b) => a[1].localeCompare(b[1]));
    offer("tool", [["", "Any"], ...named(found.tools)]);
    offer("code", [["", "Any"], ...named(found.codes)]);
    const totals = {};
    for (const [, decision, count] of found.slots) totals[decision] = (totals[decision] ?? 0) + count;
    const figure = ([decision, [label, tone]]) =>
      h("div", {}, h("dt", {}, h(`i.dot.${tone}`), label), h("dd", {}, number(totals[decision] ?? 0)));
    const drawn = filters.decision === "allow" ? Object.keys(DECISIONS) : STOPPED;
    const title = `${drawn === STOPPED ? "Stopped calls" : "Calls"} over time`;
    const watched = found.watched > 0 && ` (${number(found.watched)} were only watched, and ran)`;
    const ranking = (title, name, pairs) =>
      h(
        "div",
        {},
        h("h2", {}, title),
        !pairs.length && h("p.small", {}, "None."),
        pairs
          .slice(0, 4)
          .map(([value, count]) =>
            h(
              "button.rank",
              { onclick: () => set({ [name]: value }) },
              h("span", {}, plain(value)),
              h("span", {}, number(count)),
            ),
          ),
      );
    fill(
      trends,
      h(
        "section.card",
        {},
        h("dl.totals", {}, Object.entries(DECISIONS).map(figure)),
        h("h2", {}, title, watched),
        chart(found.slots, asked().since, found.now, drawn),
      ),
      h(
        "section.card.rankings",
        {},
        ranking("Stopped most", "tool", found.stopped),
        ranking("Commonest reasons", "code", found.codes),
      ),
    );
  }

  return {
    element,
    go(_, given) {
      filters = { days: "7", ...given };
      const would = Object.entries(WOULD).map(([decision, label]) => [`would-${decision}`, label]);
      offer("days", PERIODS);
      offer("decision", [
        ["", "Any"],
        ...Object.entries(DECISIONS).map(([value, [label]]) => [value, label]),
        ...would,
      ]);
      for (const name of ["tool", "code"]) if (!controls[name].length) offer(name, [["", "Any"]]);
      if (document.activeElement !== user) user.value = filters.user ?? "";
      const clear = h("button.quiet", { onclick: () => set({ conversation: "" }) }, "Show all");
      fill(scope, filters.conversation && ["Only conversation ", h("b", {}, filters.conversation), clear]);
      trends.hidden = Boolean(filters.user || filters.conversation);
      load().then(loadTrends);
    },
  };
}

function row(call) {
  const name = call.title?.headline ?? plain(call.tool ?? "unreadable call");
  const { status, by } = call.answer ?? {};
  const happened = [
    status && `${ANSWERS[status] ?? plain(status)}${by ? ` by ${by}` : ""}`,
    call.remembered && "A remembered answer applied",
    OUTCOMES[call.outcome],
  ];
  return h(
    "tr",
    {},
    h("td.when", {}, moment(call.time)),
    h(
      "td.what",
      {},
      call.call ? h("a", { href: `#/call/${call.call}` }, name) : name,
      call.title?.hint && h("code", {}, call.title.hint),
      h("span.small", {}, call.codes.map(plain).join(" · ")),
    ),
    h("td", {}, call.user ?? call.agent),
    h("td", {}, badge(WOULD[call.would] ? [WOULD[call.would], "info"] : DECISIONS[call.decision])),
    h("td", {}, happened.filter(Boolean).join(" · ")),
  );
}
