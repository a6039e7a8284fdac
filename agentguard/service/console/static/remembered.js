// The answers that stand for later calls, and the way to take one back.

import { get, send } from "./api.js";
import { badge, empty, fill, h, heading, notice, search } from "./dom.js";
import { ago, plain, whose } from "./words.js";

const PAGE = 50;

export function remembered() {
  let [answers, words, most] = [[], "", PAGE];
  const list = h("ul.card.items", { tabindex: "-1" });
  const more = h("button", { hidden: true, onclick: () => draw((most += PAGE)) }, "Show more");
  const box = search("Search remembered answers", (typed) => draw((words = typed.toLowerCase())));

  function draw() {
    const found = answers.filter((each) =>
      [each.value, each.by, each.reason, whose(each)].join(" ").toLowerCase().includes(words),
    );
    const none = words
      ? empty("No match", "No remembered answer has those words.")
      : empty(
          "Nothing is remembered",
          "Approve a call for its conversation, or always, and the answer is listed here.",
        );
    fill(list, found.slice(0, most).map(item), !found.length && h("li", {}, none));
    more.hidden = found.length <= most;
  }

  async function load() {
    answers = (await get("remembered")).reverse();
    draw();
  }

  async function revoke(answer) {
    await send("DELETE", `remembered/${answer.id}`).finally(load);
    notice(`Revoked. ${answer.value} will be asked about again.`);
    list.focus({ preventScroll: true });
  }

  const item = (answer) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h(
          "p",
          {},
          h("strong", {}, answer.value),
          badge(answer.scope === "always" ? ["Always", "good"] : ["One conversation", "plain"]),
        ),
        h(
          "p",
          {},
          `Covers “${plain(answer.kind)}” actions ${whose(answer)}`,
          answer.conversation && `, in conversation ${answer.conversation}`,
        ),
        h(
          "p.small",
          {},
          `Approved by ${answer.by ?? "someone"}, `,
          ago(answer.created),
          answer.reason && [": ", h("q", {}, answer.reason)],
        ),
      ),
      h("button.danger", { onclick: () => revoke(answer) }, "Revoke"),
    );

  load();
  const about = "AgentGuard no longer asks about these. Each covers one value, for one kind of action.";
  return { element: h("div.page.narrow", {}, heading("Remembered answers", about), box, list, more) };
}
