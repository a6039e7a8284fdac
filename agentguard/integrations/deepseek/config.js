const isText = (value) => typeof value === "string" && value !== "";
const isSwitch = (value) => typeof value === "boolean";

/** Each key's default, its test, and what the test wants. */
const KEYS = {
  command: [["agentguard"], (v) => Array.isArray(v) && v.length > 0 && v.every(isText), "a list of words"],
  policy: [undefined, isText, "a file's path"],
  intent: [undefined, isText, "off, default, a model's name or a probe file"],
  dialect: [undefined, (v) => ["posix", "powershell", "cmd"].includes(v), "posix, powershell or cmd"],
  redact: [true, isSwitch, "true or false"],
  trashTools: [true, isSwitch, "true or false"],
  promptSection: [true, (v) => isSwitch(v) || isText(v), "true, false or your own text"],
};

export function readConfig(given) {
  if (typeof given !== "object" || Array.isArray(given)) throw new Error("The configuration must be a mapping.");
  for (const [key, value] of Object.entries(given)) {
    if (!Object.hasOwn(KEYS, key)) {
      throw new Error(`Unknown configuration key ${JSON.stringify(key)}. Use: ${Object.keys(KEYS).join(", ")}.`);
    }
    const [, fits, wanted] = KEYS[key];
    if (value !== undefined && !fits(value)) throw new Error(`The configuration key "${key}" takes ${wanted}.`);
  }
  return Object.fromEntries(Object.entries(KEYS).map(([key, [fallback]]) => [key, given[key] ?? fallback]));
}
