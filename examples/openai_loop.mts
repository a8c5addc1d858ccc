// A support agent on the OpenAI SDK for TypeScript, with a tool and the reply check.
// docs/clients.md says how to install the client and run this.

import { createInterface } from "node:readline";

import { Client } from "keepline";
import OpenAI from "openai";

const model = process.env.OPENAI_MODEL ?? "gpt-4o";
const trackOrder = {
  name: "track_order",
  description: "Look up where an order is.",
  parameters: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
};

const llm = new OpenAI();
const session = await new Client(process.env.KEEPLINE_ADDRESS).session("example-typescript", {
  system: "You are a shop's support agent. Never promise a refund.",
  tools: [trackOrder],
  model,
  maxInputTokens: 4000,
});

function runTool(call: OpenAI.ChatCompletionMessageToolCall) {
  const { order } = JSON.parse(call.type === "function" ? call.function.arguments : "{}");
  return { role: "tool", tool_call_id: call.id, content: JSON.stringify({ order, status: "in transit" }) };
}

async function answer(append: object[]): Promise<string> {
  const { messages, tools } = await session.buildContext({ append });
  const reply = (await llm.chat.completions.create({ model, messages, tools })).choices[0].message;
  if (reply.tool_calls?.length) return answer([reply, ...reply.tool_calls.map(runTool)]);

  const draft = reply.content ?? "";
  const said = (await session.checkReply(draft)).action === "allow" ? draft : "Let me ask a colleague to confirm that.";
  // The log gets what the user saw, so that a refused draft never becomes a promise.
  await session.append({ role: "assistant", content: said });
  return said;
}

for await (const content of createInterface({ input: process.stdin })) {
  console.log(await answer([{ role: "user", content }]));
}
