// Says each line of its input through the Vercel AI SDK, and prints each answer.
import { readFileSync } from "node:fs";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const model = createOpenAICompatible({ name: "keepline", baseURL: process.env.BASE_URL, apiKey: "any" })("gpt-4o");
const track = tool({
  description: "Tracks a parcel.",
  inputSchema: z.object({ parcel: z.string() }),
  execute: async ({ parcel }) => `${parcel} ${process.env.TRACKING}`,
});

const messages = [];
for (const content of readFileSync(0, "utf8").split("\n")) {
  messages.push({ role: "user", content });
  const result = streamText({ model, system: process.env.SYSTEM, messages, tools: { track }, stopWhen: stepCountIs(3) });
  console.log(await result.text);
  messages.push(...(await result.response).messages);
}
