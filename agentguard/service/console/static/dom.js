// Builds the page. Every string becomes a text node, so nothing from a conversation can become markup.

const TAGS = "[\\u{E0020}-\\u{E007E}]+";
const UNSEEN = "(?![\\n\\t])[\\p{Cc}\\p{Cf}\\p{Cs}\\p{Zl}\\p{Zp}\\p{Default_Ignorable_Code_Point}]";
const FOREIGN = "[\\p{sc=Cyrillic}\\p{sc=Greek}]";
const LOOKALIKE = `(?<=[A-Za-z])${FOREIGN}+|(?<!${FOREIGN})${FOREIGN}+(?=[A-Za-z])`;
// Emoji and several scripts need their joiners, which hide nothing there.
const JOINER = "(?<=[^\\0-\\u052F\\u200B-\\u200F\\uFE0F]\\uFE0F?)[\\u200C\\u200D]|(?<=\\p{Emoji})\\uFE0F";
const ODD = new RegExp(
  `(${JOINER}|\\r(?=\\n))|(${TAGS})|(${LOOKALIKE})|(\\s{200,}|(?:\\n[ \\t\\r]*){5,})|${UNSEEN}`,
  "gu",
);

/** Text in which whatever could hide or disguise something is spelled out. */
function visible(text) {
  const parts = [];
  let at = 0;
  for (const match of text.matchAll(ODD)) {
    const [found, harmless, tags, lookalike, gap] = match;
    if (harmless) continue;
    parts.push(text.slice(at, match.index));
    at = match.index + found.length;
    const mark = document.createElement("span");
    mark.className = lookalike ? "lookalike" : "unseen";
    mark.title = lookalike ? "Letters from another alphabet" : "This would not be visible";
    if (lookalike) mark.textContent = found;
    else if (tags) mark.textContent = `hidden: ${[...tags].map(untagged).join("")}`;
    else if (gap) mark.textContent = gap.includes("\n") ? "blank lines" : "blank space";
    else mark.textContent = `U+${found.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    parts.push(mark, gap?.includes("\n") ? "\n" : "");
  }
  return [...parts, text.slice(at)];
}

const untagged = (tag) => String.fromCodePoint(tag.codePointAt(0) - 0xe0000);

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .flatMap((child) => (child instanceof Node ? child : visible(String(child))));

/** Replaces an element's children. It leaves out null, false and empty text. */
export function fill(element, ...children) {
  const made = document.createDocumentFragment();
  for (const node of nodes(children)) made.append(node);
  element.replaceChildren(made);
  return element;
}

/** h("a.row", { href, onclick }, "text", child) */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export const empty = (title, ...more) => h("div.empty", {}, h("h2", {}, title), h("p", {}, more));

export const badge = ([label, tone]) => h(`span.badge.${tone}`, {}, label);

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const heading = (title, about) => h("div.heading", {}, h("h1", {}, title), h("p", {}, about));

/** A search box that waits for a pause in the typing. */
export function search(label, changed, value = "") {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => changed(target.value.trim()), 200);
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
}

let noticeTimer;

/** Says what has just happened, to the eye and to a screen reader. */
export function notice(text, tone = "good") {
  const place = document.getElementById("notice");
  fill(place, h(`p.${tone}`, {}, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(place), tone === "good" ? 5000 : 12000);
}
