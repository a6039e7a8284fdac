// Signs in, shows the section that the address names, and keeps it up to date.

import { activity } from "./activity.js";
import { Failure, get, signIn, signOut, whoAmI } from "./api.js";
import { field, fill, h, notice } from "./dom.js";
import { queue } from "./queue.js";
import { remembered } from "./remembered.js";
import { undo } from "./undo.js";
import { number } from "./words.js";

// A section gives { element }, and may add go(id, filters), refresh() and key(name).
const SECTIONS = { waiting: () => queue(showCount), activity, remembered, undo };
const PAUSE = 1500;
const STALE = 30000;
const byId = (id) => document.getElementById(id);
const system = matchMedia("(prefers-color-scheme: dark)");
let me, section, shown;

async function start() {
  const code = location.hash.match(/^#\/sign-in\/(.*)/)?.[1];
  if (code) history.replaceState(null, "", "#/");
  const refused =
    code &&
    (await signIn(code).then(
      () => false,
      () => true,
    ));
  me = await whoAmI();
  section = shown = null;
  byId("bar").hidden = !me;
  byId("watching").hidden = !me?.watching;
  if (!me)
    return showSignIn(
      refused ? "That link was used already, or has expired. Press Enter in the terminal for another." : "",
    );
  fill(byId("name"), me.name);
  document.querySelector("[data-section=undo]").hidden = !me.undo;
  route();
  if (shown !== "waiting") await refresh();
}

function showSignIn(problem) {
  showCount(0);
  const key = h("input", { type: "password", name: "key", autocomplete: "current-password", required: true });
  const error = h("p.error", { role: "alert" }, problem);
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(key.value).then(start, (failure) => fill(error, failure.message));
  };
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    h("img", { src: "shield.svg", alt: "" }),
    h("h1", {}, "Sign in to AgentGuard"),
    h("p", {}, "Your answers are recorded under your name."),
    h("input", { autocomplete: "username", value: "AgentGuard reviewer", hidden: true }),
    field("Your reviewer key", key),
    error,
    h("button.primary", {}, "Sign in"),
    h(
      "p.small",
      {},
      "No key? Whoever runs AgentGuard can make you one with ",
      h("code", {}, "agentguard console add NAME"),
      ". If that is you, you can also open the link in its terminal.",
    ),
  );
  fill(byId("main"), form);
  key.focus();
}

function route() {
  if (location.hash.startsWith("#/sign-in/")) return start();
  if (!me) return;
  const [path, filters] = location.hash.slice(2).split("?");
  const [first, id] = path.split("/");
  const name = Object.hasOwn(SECTIONS, first) && (first !== "undo" || me.undo) ? first : "waiting";
  if (name !== shown) {
    [shown, section] = [name, SECTIONS[name]()];
    fill(byId("main"), section.element).focus({ preventScroll: true });
    scrollTo(0, 0);
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.dataset.section === name ? "page" : null;
    }
  }
  section.go?.(id, Object.fromEntries(new URLSearchParams(filters)));
}

function showCount(total) {
  fill(byId("count"), number(total)).hidden = !total;
  document.title = `${total ? `(${number(total)}) ` : ""}AgentGuard console`;
}

const refresh = async () => (section.refresh ? section.refresh() : showCount((await get("calls")).total));

/** Asks less often where answers are slow, so that an open page never keeps the service busy. */
async function watch() {
  let [after, again, last] = [0, false, Date.now()];
  for (;;) {
    const began = Date.now();
    try {
      if (me) {
        const { head, changed } = await get("news", { after });
        // An answer is recorded just before it takes effect, so each change is looked at twice.
        if (changed || again || began - last > STALE) {
          await refresh();
          last = began;
        }
        [after, again] = [head, changed];
      }
      byId("trouble").hidden = true;
    } catch (error) {
      fill(byId("trouble"), `${error.message} What you see may be out of date.`).hidden =
        error.status === 401;
    }
    await new Promise((resume) => setTimeout(resume, Math.min(PAUSE + 10 * (Date.now() - began), STALE)));
  }
}

function showTheme() {
  const theme = localStorage.getItem("theme");
  const dark = theme ? theme === "dark" : system.matches;
  if (theme) document.documentElement.style.colorScheme = theme;
  fill(byId("theme"), dark ? "Light" : "Dark").ariaLabel = `Switch to the ${dark ? "light" : "dark"} theme`;
  byId("theme").onclick = () => {
    localStorage.setItem("theme", dark ? "light" : "dark");
    showTheme();
  };
}

addEventListener("hashchange", route);
addEventListener("signed-out", () => me && start());
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Failure)) return;
  event.preventDefault();
  if (event.reason.status !== 401) notice(event.reason.message, "bad");
});
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=radio]), textarea, select");
  if (typing && event.key === "Escape") byId("main").focus({ preventScroll: true });
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (section?.key?.(event.key)) event.preventDefault();
});
byId("sign-out").onclick = () => signOut().then(start);
system.onchange = showTheme;
showTheme();
start().finally(watch);
