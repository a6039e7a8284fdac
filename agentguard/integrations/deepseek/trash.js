// The three trash tools. Each is an `agentguard trash` command, run by the host's shell in the caller's sandbox.
import { readFileSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { folderOf } from "./hook.js";

/** The prompt section and the schemas of `trash_tools.py`. A test keeps the two alike. */
export const definitions = JSON.parse(readFileSync(new URL("./definitions.json", import.meta.url), "utf8"));

const SHOWN = 20;
const QUOTE = {
  posix: (word) => `'${word.replaceAll("'", "'\\''")}'`,
  powershell: (word) => `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`,
  cmd(word) {
    if (/["%!\r\n]|\\$/.test(word)) throw new Error("cmd cannot quote this name safely.");
    return `"${word}"`;
  },
};

function texts(words) {
  if (Array.isArray(words) && words.length && words.every((word) => typeof word === "string")) return words;
  throw new Error("The arguments do not fit the tool's schema.");
}

export function registerTrashTools(ctx, { command, policy, dialect = "posix" }) {
  const options = ["--json", ...(policy ? ["--policy", policy] : [])];

  async function trash(exec, ...words) {
    const line = [...command, "trash", ...words].map(QUOTE[dialect]).join(" ");
    const request = { command: dialect === "powershell" ? `& ${line}` : line, workdir: folderOf(exec) };
    if (ctx.shell.sandboxMode !== undefined) {
      request.sandboxPolicy = ctx.get("sandboxPolicy").resolve(exec.agent ? { session: exec.agent.session } : {});
    }
    const ran = await ctx.shell.run(ctx.shell.resolve({ ...request, signal: exec.signal }));
    const lines = ran.stdout.text.split("\n").filter((text) => text.startsWith("{"));
    if (ran.exitCode !== 0 && !lines.length) throw new Error(ran.stderr.text || "`agentguard trash` did not finish.");
    return lines.map((text) => JSON.parse(text));
  }

  const bodies = {
    safe_delete: async ({ paths }, exec) => (await trash(exec, "delete", ...options, "--", ...texts(paths)))[0],
    restore: async ({ id, beside }, exec) =>
      (await trash(exec, "restore", ...options, ...(beside === true ? ["--beside"] : []), "--", ...texts([id])))[0],
    async status(_, exec) {
      const here = `${await realpath(folderOf(exec))}/`;
      const own = (await trash(exec, "list", "--json")).filter(({ root }) => here.startsWith(`${root}/`));
      return { ok: true, count: own.length, snapshots: own.reverse().slice(0, SHOWN) };
    },
  };
  const output = { schema: { type: "object" }, render: (_, value) => [{ type: "text", text: JSON.stringify(value) }] };
  for (const schema of definitions.tools) ctx.tools.register({ ...schema, output, execute: bodies[schema.name] });
}
