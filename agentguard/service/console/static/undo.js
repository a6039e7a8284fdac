// What coding agents overwrote or removed, and the way to bring it back.

import { newestOnly, send } from "./api.js";
import { badge, empty, field, fill, h, heading, notice } from "./dom.js";
import { ago, count, number } from "./words.js";

const SHOWN = 3;

export function undo() {
  const getChanges = newestOnly();
  const project = h("select", { onchange: () => load() });
  const chooser = field("Project", project);
  const list = h("ul.card.items", { tabindex: "-1" }, h("li", {}, empty("Looking at the files…")));

  async function load() {
    const { roots, root, changes } = await getChanges("changes", { root: project.value });
    fill(
      project,
      roots.map((value) => h("option", { value }, value)),
    ).value = root;
    chooser.hidden = !roots.length;
    const none = empty(
      "Nothing to undo",
      "When a coding agent overwrites or removes a file, you can bring it back here.",
    );
    fill(list, changes.map(item), !changes.length && h("li", {}, none));
  }

  async function bringBack(change, button) {
    button.disabled = true;
    const { restored, left, saved } = await send("POST", `changes/${change.id}/undo`, {
      files: change.files,
    }).finally(load);
    const told = [
      `Brought back ${count(restored, "file")}.`,
      saved && "What was there is saved, and listed here.",
      left.length && `Could not bring back: ${left.join(", ")}.`,
    ];
    notice(told.filter(Boolean).join(" "), left.length ? "bad" : "good");
    list.focus({ preventScroll: true });
  }

  function item(change) {
    const [files, actions] = [h("ul.files"), h("div.actions")];
    const all = [
      ...change.removed.map((path) => [path, ["Removed", "bad"]]),
      ...change.overwritten.map((path) => [path, ["Overwritten", "warn"]]),
    ];

    function draw(asking) {
      const shown = asking ? all : all.slice(0, SHOWN);
      const rest = change.files - shown.length;
      fill(
        files,
        shown.map(([path, kind]) => h("li", {}, badge(kind), h("code", {}, path))),
        rest > 0 && h("li.small", {}, `and ${number(rest)} more`),
      );
      const toggle = h("button", { onclick: () => draw(!asking).focus() }, asking ? "Cancel" : "Undo…");
      const confirm = h(
        "button.primary",
        { onclick: () => bringBack(change, confirm) },
        `Bring back ${count(change.files, "file")}`,
      );
      fill(actions, asking && confirm, toggle);
      return toggle;
    }

    draw(false);
    return h(
      "li",
      {},
      h(
        "div",
        {},
        h("p", {}, h("code.command", {}, change.call || "A delete")),
        h("p.small", {}, ago(change.time)),
        files,
      ),
      actions,
    );
  }

  load();
  const about = "Bring back files as they were before an agent's call. What is there now is saved first.";
  return { element: h("div.page.narrow", {}, heading("Undo", about), chooser, list) };
}
