// Events go to `agentguard hook`, which hands them to the same resident as every other coding agent's.
import { execFile } from "node:child_process";

const TIMEOUT_MS = 60_000;
const CATCH_UP = 20; // messages to send from a session that is resumed

export const textOf = (blocks) => blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
export const folderOf = (exec) => exec.agent?.session.header.cwd ?? process.cwd();

export class Hook {
  #config;
  #told = new WeakMap(); // session -> how many of its events were sent, once that is done
  #roots = new Map(); // a sub-agent's session id -> its first ancestor's

  constructor(config) {
    this.#config = config;
  }

  /** The reply's `hookSpecificOutput`. It rejects if the event could not be judged. */
  async about(exec, event, fields) {
    const session = exec.agent?.session;
    const place = { session_id: session && this.#conversation(session.header), cwd: folderOf(exec) };
    if (session && session.header.origin !== "subagent") await this.#tell(session, place);
    const call = { tool_name: exec.name, tool_input: exec.arguments, tool_use_id: exec.callId };
    return this.#send({ hook_event_name: event, ...place, ...call, ...fields });
  }

  /** A sub-agent shares its parent's taint, and its prompt is not the user's word. */
  #conversation({ id, origin, parentSession }) {
    if (origin !== "subagent" || !parentSession) return id;
    this.#roots.set(id, this.#roots.get(parentSession) ?? parentSession);
    return this.#roots.get(id);
  }

  #tell(session, place) {
    const told = this.#told.get(session) ?? { count: 0, done: Promise.resolve() };
    this.#told.set(session, told);
    const sendNews = async () => {
      const { events } = session;
      for (const words of events.slice(told.count).flatMap(spoken).slice(-CATCH_UP)) {
        await this.#send({ ...place, ...words });
      }
      told.count = events.length;
    };
    return (told.done = told.done.then(sendNews, sendNews));
  }

  #send(event) {
    const { command, policy, intent, dialect } = this.#config;
    const options = [...(policy ? ["--policy", policy] : []), ...(intent ? ["--intent", intent] : [])];
    const words = [...command.slice(1), "hook", "--host", "deepseek", ...options];
    const env = dialect ? { ...process.env, AGENTGUARD_DIALECT: dialect } : process.env;
    return new Promise((resolve, reject) => {
      const child = execFile(command[0], words, { env, timeout: TIMEOUT_MS, maxBuffer: Infinity }, (error, out, err) => {
        if (!error) return resolve(out);
        reject(new Error(err.trim() || `AgentGuard could not run (${error.code ?? error.signal}). Check \`command\`.`));
      });
      child.stdin.on("error", () => {}); // the callback reports it
      child.stdin.end(JSON.stringify(event));
    }).then((out) => JSON.parse(out || "{}").hookSpecificOutput ?? {});
  }
}

function spoken({ type, data }) {
  if (type === "user/message" && data.source.kind === "user") {
    return [{ hook_event_name: "UserPromptSubmit", prompt: textOf(data.content) }];
  }
  const said = type === "assistant/message" && textOf(data.message.content);
  return said ? [{ hook_event_name: "Stop", last_assistant_message: said }] : [];
}
