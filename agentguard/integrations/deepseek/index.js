// AgentGuard for the DeepSeek Harness. It translates, and the firewall decides.
import { readConfig } from "./config.js";
import { Hook, textOf } from "./hook.js";
import { definitions, registerTrashTools } from "./trash.js";

export const name = "agentguard";
export const inject = ["tools"];

/** It accepts anything, and `apply` validates: a host runs unguarded when its own validation refuses a plugin. */
export const Config = { "~standard": { version: 1, vendor: "agentguard", validate: (value) => ({ value }) } };

const lockouts = new WeakMap(); // root context -> what lifts its refusal of every call
const FIRST = { prepend: true };

export function apply(ctx, given) {
  const config = configure(ctx.root, given ?? {});
  intercept(ctx, new Hook(config), config);
  if (config.trashTools) ctx.inject(["shell"], (inner) => registerTrashTools(inner, config));
  const text = config.promptSection === true ? config.trashTools && definitions.prompt : config.promptSection;
  if (text) ctx.inject(["systemPrompt"], (inner) => void inner.systemPrompt.section({ name, order: 150, text }));
}

function configure(root, given) {
  lockouts.get(root)?.();
  try {
    return readConfig(given);
  } catch (error) {
    // On the root, so that it outlives this failed plugin.
    const reason = `AgentGuard did not run this call, because it is set up wrongly. ${error.message}`;
    lockouts.set(root, root.on("tools/pre-execute", async () => ({ kind: "deny", reason }), FIRST));
    throw error;
  }
}

function intercept(ctx, hook, { redact }) {
  const cleared = new Set();
  const started = new Set();

  const before = async (exec, next) => {
    const { permissionDecision: kind, permissionDecisionReason: reason } = await hook
      .about(exec, "PreToolUse")
      .catch((error) => ({ permissionDecision: "deny", permissionDecisionReason: error.message }));
    if (kind && kind !== "ask") return { kind: "deny", reason };
    cleared.add(exec.token);
    const others = await next();
    return kind && others.kind !== "deny" ? { kind, reason } : others;
  };

  const after = async (exec, result, next) => {
    const others = await next();
    if (!started.has(exec.token) || others.kind === "block") return others;
    const withheld = (text) => ({ kind: "block", feedback: [{ type: "text", text }] });
    const report = result.isError
      ? hook.about(exec, "PostToolUseFailure", { error: textOf(others.content ?? result.content) })
      : hook.about(exec, "PostToolUse", { tool_response: others.value ?? result.value });
    try {
      const { updatedToolOutput: value } = await report;
      if (value === undefined || !redact) return others;
      return result.isError ? withheld(value) : { kind: "accept", value, additionalContexts: others.additionalContexts };
    } catch (error) {
      return withheld(`The tool ran, but its result was withheld. ${error.message}`);
    }
  };

  ctx.on("tools/pre-execute", before, FIRST);
  // Another plugin can end the chain above before it reaches us. None can skip a guard.
  ctx.tools.guard((exec) => (cleared.has(exec.token) ? undefined : "AgentGuard did not get to check this call."));
  ctx.on("tools/execute", (exec, next) => (started.add(exec.token), next()), FIRST);
  ctx.on("tools/post-execute", after, FIRST);
  ctx.on("tools/result", (exec) => void [cleared, started].forEach((tokens) => tokens.delete(exec.token)));
}
