// The real tool runtime, sessions and approvals with the plugin loaded, driven over JSON lines.
// The test supplies the tools' bodies and the person's answers. The shell is a stand-in that runs `sh`.
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";
import { Context } from "@deepseek-ai/cordis";
import { Session } from "@deepseek-ai/dsh-session";
import SystemPrompt, { renderPrompt } from "@deepseek-ai/dsh-system-prompt";
import ToolRuntime from "@deepseek-ai/dsh-tools";
import ApprovalService from "@deepseek-ai/dsh-user-approval";
import * as plugin from "../../../agentguard/integrations/deepseek/index.js";

const { config, tools, rival } = JSON.parse(process.argv[2]);
const send = (message) => console.log(JSON.stringify(message));
const waiting = new Map();
const ask = (type, id, more) => new Promise((resolve) => (waiting.set(id, resolve), send({ type, id, ...more })));

const ctx = new Context();
ctx.provide("sandboxPolicy", { resolve: ({ session }) => ({ mode: "workspace-write", session: session.id }) });
ctx.provide("shell", {
  sandboxMode: "workspace-write",
  resolve: (request) => request,
  async run({ command, workdir, sandboxPolicy }) {
    send({ type: "shell", sandboxPolicy });
    const { status, stdout, stderr } = spawnSync("sh", ["-c", command], { cwd: workdir, encoding: "utf8" });
    return { exitCode: status, stdout: { text: stdout }, stderr: { text: stderr } };
  },
});
for (const service of [SystemPrompt, ToolRuntime, ApprovalService]) await ctx.plugin(service, {});
const failure = await ctx.plugin(plugin, config).then(() => null, (error) => error.message);
if (rival) ctx.on("tools/pre-execute", async () => ({ kind: "allow" }), { prepend: true });
ctx.on("approval/request", ({ callId }) => ask("approve", callId));

const render = (_, value) => [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }];
for (const { name, description, inputSchema } of tools) {
  const execute = async (args, { callId }) => {
    const { value, error } = await ask("run", callId, { name, args });
    if (error) throw new Error(error);
    return value;
  };
  ctx.tools.register({ name, description, parameters: inputSchema, output: { schema: {}, render }, execute });
}

function start(origin) {
  const id = crypto.randomUUID();
  const session = Session.create(id, [], { version: 0, id, createdAt: 0, cwd: process.cwd(), ...origin });
  session.append("turn/start", { turn: 1 });
  return { session };
}
const main = start();
const agents = { main, sub: start({ origin: "subagent", parentSession: main.session.id }) };

await new Promise(setImmediate);
const prompt = renderPrompt(await ctx.systemPrompt.assemble());
send({ type: "ready", failure, prompt, session: main.session.id, tools: ctx.tools.schemas() });
for await (const line of createInterface({ input: process.stdin })) {
  const { type, id, agent: who = "main", ...given } = JSON.parse(line);
  const agent = agents[who];
  if (type === "say") {
    const message = { id: crypto.randomUUID(), role: "user", content: render(0, given.text), source: given.source };
    agent.session.append("user/message", message, { surfaceOp: "append" });
  } else if (type === "call") {
    const signal = new AbortController().signal;
    ctx.tools.execute({ callId: id, ...given, agent, signal }).then((result) => send({ type: "result", id, result }));
  } else waiting.get(id)(given.answer);
}
