// One held call: what was asked, what the agent wants to do, why it was held, and the answer.

import { send } from "./api.js";
import { badge, fill, h, notice } from "./dom.js";
import { ago, DECISIONS, moment, number, plain, whose } from "./words.js";

// So that a double click, or a key held down, cannot answer the next call unseen.
const SETTLING = 600;
const LONG = 400;
const SCOPES = { "": "Just this once", conversation: "For this conversation", always: "Always" };
const WHY = {
  watched: "Why it would be stopped",
  block: "Why it was blocked",
  redirect: "Why it was redirected",
};
const CODE = /^(command|cmd|script|code|sql|patch)s?$/i;
const STATES = {
  pending: [["Needs your decision", "warn"]],
  approved: [["Approved", "good"], "The agent can run this call when it tries again."],
  used: [["Approved", "good"], "The agent has been allowed to run this call."],
  denied: [["Denied", "bad"], "The agent cannot run this call."],
  expired: [
    ["No longer waiting", "plain"],
    "This call was settled or has expired. If the agent tries again, it is judged afresh.",
  ],
  watched: [
    ["Watched only", "info"],
    "AgentGuard was only watching, so this call ran. Enforcing would have stopped it.",
  ],
  block: [DECISIONS.block, "This call did not run, and cannot be approved."],
  redirect: [DECISIONS.redirect, "The agent was given a safer call to make instead."],
};

export function callView(call, answered) {
  const form = call.status === "pending" ? decision(call, answered) : null;
  const element = h(
    "article.call",
    {},
    h(
      "header",
      {},
      h("p.small", {}, badge(STATES[call.status][0]), asker(call), ago(call.time)),
      h("h1", { tabindex: "-1" }, call.headline),
    ),
    !form && outcome(call, answered),
    h(
      call.facts.some(([, text]) => text.length > LONG) ? "div.columns.long" : "div.columns",
      {},
      request(call),
      part(
        "What the agent wants to do",
        call.facts.length ? facts(call.facts) : h("p", {}, `${plain(call.tool)}, with no details.`),
      ),
    ),
    part(WHY[call.status] ?? "Why it was held", call.reasons.map(reason)),
    technical(call),
    form,
  );
  return {
    element,
    status: call.status,
    live: ["pending", "approved", "denied"].includes(call.status),
    toApprove: () => form?.querySelector(".primary").focus(),
    toDeny: () => form?.querySelector("[name=note]").focus(),
  };
}

const part = (title, ...content) => h("section", {}, h("h2", {}, title), content);

const facts = (pairs) =>
  h(
    "dl",
    {},
    pairs.map(([label, text]) => [
      h("dt", {}, label),
      h(CODE.test(label) ? "dd.code" : "dd", {}, shortened(text)),
    ]),
  );

/** So that one long value cannot push the others, or the reasons, out of view. */
function shortened(text) {
  if (!(text.length > 2 * LONG)) return text;
  const onclick = ({ target }) => fill(target.parentElement, text);
  return [
    text.slice(0, LONG),
    "…",
    h("button", { onclick }, `Show the other ${number(text.length - LONG)} characters`),
  ];
}

function asker({ who }) {
  const about = [who.role, who.tenant].filter(Boolean).join(", ");
  const user = who.user && h("span", {}, "Asked by ", h("b", {}, who.user), about && ` (${about})`);
  return [user, who.agent && h("span", {}, "Agent ", h("b", {}, who.agent))];
}

function request(call) {
  const said = call.request
    ? h("blockquote", { dir: "auto" }, call.request)
    : h("p.small", {}, "AgentGuard was not shown the request.");
  return part(["What ", call.who.user ? h("bdi", {}, call.who.user) : "the user", " asked"], said);
}

function reason({ lines, passage }) {
  const line = ([why, detail]) => h("p", {}, why, detail && h("span.detail-text", {}, detail));
  return h("div.reason", {}, lines.map(line), passage && quotation(passage));
}

function quotation({ origin, cut, more, parts }) {
  const marked = ([text, marks]) => (marks ? h(marks > 1 ? "mark.inner" : "mark", {}, text) : text);
  return h(
    "figure",
    {},
    h("figcaption", {}, `From ${origin || "the conversation"}`),
    h("blockquote", { dir: "auto" }, cut && "…", parts.map(marked), more && "…"),
  );
}

function technical(call) {
  const { run, state, target } = call.who;
  const related =
    call.conversation && `#/activity?${new URLSearchParams({ conversation: call.conversation, days: 0 })}`;
  const pairs = [
    ["Tool", call.tool],
    ["Findings", call.codes.join(", ")],
    ["Conversation", related && h("a", { href: related }, call.conversation)],
    ["Folder", call.folder],
    ["Run", run],
    ["State", state],
    ["Target", target],
    ["Held", moment(call.time)],
    ["Expires", call.expires && moment(call.expires)],
    ["Link", h("a", { href: `#/call/${call.id}` }, call.id)],
  ];
  return h("details", {}, h("summary", {}, "Technical details"), facts(pairs.filter(([, text]) => text)));
}

function outcome(call, answered) {
  const [[label, tone], meaning] = STATES[call.status];
  const scope = call.remember ? `, ${SCOPES[call.remember].toLowerCase()}` : "";
  const withdraw = async () => {
    await send("DELETE", `calls/${call.id}/answer`);
    notice("Answer withdrawn. If the agent tries again, you will be asked.");
    await answered(call.id);
  };
  return h(
    `div.outcome.${tone}`,
    {},
    h(
      "p",
      {},
      call.how && h("b", {}, `${label} by ${call.by ?? "someone"}${scope}. `),
      meaning,
      call.reason && h("q", {}, call.reason),
    ),
    ["approved", "denied"].includes(call.status) &&
      h("button", { onclick: withdraw }, "Withdraw this answer"),
  );
}

function decision(call, answered) {
  const offered = (scope) => call.offers.filter((offer) => offer.scope === scope);
  const scopes = Object.keys(SCOPES).filter((scope) => !scope || offered(scope).length);
  const scope = () => form.querySelector(":checked")?.value ?? "";
  const covers = h("p.small.covers", { "aria-live": "polite" });
  const explain = () => fill(covers, coverage(call, scope(), offered(scope())));
  const choice = (value) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "scope", value, checked: !value, onchange: explain }),
      SCOPES[value],
    );
  const note = h("input", {
    name: "note",
    maxlength: 2000,
    autocomplete: "off",
    "aria-label": "Note",
    placeholder: "Add a note. If you deny, the agent reads it.",
  });
  const approve = h(
    "button.primary",
    { type: "button", disabled: true, onclick: () => answer("approve") },
    "Approve",
  );
  const deny = h("button.danger", { type: "button", disabled: true, onclick: () => answer("deny") }, "Deny");
  const enable = (on) => (approve.disabled = deny.disabled = !on);

  async function answer(word) {
    enable(false);
    const remember = (word === "approve" && scope()) || null;
    await send("POST", `calls/${call.id}/${word}`, { note: note.value, remember }).finally(() =>
      enable(true),
    );
    enable(false);
    notice(`${word === "approve" ? "Approved" : "Denied"}: ${call.headline}`);
    await answered(call.id);
  }

  const form = h(
    "form.decision",
    { "aria-label": "Your decision", onsubmit: (event) => event.preventDefault() },
    h(
      "div.scope",
      {},
      scopes.length > 1 &&
        h("div.choices", { role: "radiogroup", "aria-label": "What an approval covers" }, scopes.map(choice)),
      covers,
    ),
    h("div.answer", {}, note, deny, approve),
  );
  form.addEventListener(
    "keydown",
    (event) => event.repeat && event.target.type === "button" && event.preventDefault(),
  );
  setTimeout(() => enable(true), SETTLING);
  explain();
  return form;
}

function coverage(call, scope, offers) {
  if (!scope)
    return call.offers.length
      ? "Approving lets this exact call run, one time."
      : "A call like this needs a person every time, so approving covers only this one.";
  const values = [...new Set(offers.map((offer) => offer.value))].map((value, at) => [
    at > 0 && ", ",
    h("b", {}, value),
  ]);
  const when = scope === "always" ? "from now on" : "in this conversation";
  const partly =
    offers.length < call.codes.length && " A later call may still be held for the other reasons.";
  return ["Stop asking about ", values, ` ${when}, for this kind of action ${whose(offers[0])}.`, partly];
}
