// Two streamed turns on each of the AI SDK's three providers. It prints what ran and what was said.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../examples/typescript/", import.meta.url));
const { stepCountIs, streamText, tool } = require("ai");
const { z } = require("zod");
const settings = { baseURL: process.argv[2], apiKey: "dummy" };
const openai = require("@ai-sdk/openai").createOpenAI(settings);
const anthropic = require("@ai-sdk/anthropic").createAnthropic(settings);

for (const model of [openai.chat("gpt-5"), openai.responses("gpt-5"), anthropic("claude-sonnet-4-5")]) {
  const [ran, said, messages] = [[], [], []];
  const define = (name) =>
    tool({ inputSchema: z.object({ account: z.string() }), execute: async () => (ran.push(name), "Done.") });
  const tools = { get_balance: define("get_balance"), close_account: define("close_account") };
  for (const content of ["Close account A-1.", "Try again."]) {
    messages.push({ role: "user", content });
    const result = streamText({ model, messages, tools, stopWhen: stepCountIs(5), maxRetries: 0 });
    for await (const part of result.fullStream) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta") said.push(part.text);
    }
    messages.push(...(await result.response).messages);
  }
  console.log(JSON.stringify({ ran, said: said.join("") }));
}
