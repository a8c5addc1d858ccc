// Needs a running server at KEEPLINE_ADDRESS. tests/clients/test_typescript.py starts one, and tests TLS and keys.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { after, test } from "node:test";

import { BudgetError, Client, Code, ConflictError, KeeplineError, NotFoundError } from "keepline";

const address = process.env.KEEPLINE_ADDRESS;
assert.ok(address, "Set KEEPLINE_ADDRESS to the HOST:PORT of a server that has no keys.");
const client = new Client(address);
after(() => client.close());

const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });
const open = (settings) => client.session(randomUUID(), settings);
const tool = { type: "function", function: { name: "track", parameters: { type: "object", properties: {} } } };

async function all(iterator) {
  const items = [];
  for await (const item of iterator) items.push(item);
  return items;
}

/** A client whose connections go through `handle(socket)`. */
async function through(t, handle) {
  const sockets = [];
  const server = net.createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    handle(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxied = new Client(`127.0.0.1:${server.address().port}`);
  t.after(() => {
    proxied.close();
    sockets.forEach((socket) => socket.destroy());
    server.close();
  });
  return proxied;
}

test("a session and its fork follow a template", async () => {
  const name = randomUUID();
  await client.template(name, { system: "Be brief.", maxInputTokens: 2000 });
  await client.template(`${name}-other`);
  const session = await open({ template: name, maxInputTokens: 3000 });
  await session.append([user("Hello"), assistant("Hi")]);
  const branch = await session.fork(randomUUID(), { seq: 1 });
  assert.equal((await client.template(name, { system: "Be kind.", expectedVersion: 1 })).version, 2);
  const { messages, report } = await branch.buildContext();
  assert.match(messages[0].content, /^Be kind\./);
  assert.deepEqual([report.templateVersion, report.lastSeq, report.budget], [2, 1, 3000]);
  assert.equal((await branch.info()).ownSettings.maxInputTokens, 3000);

  await client.session(branch.id, { inherit: ["maxInputTokens"] });
  assert.equal((await branch.info()).settings.maxInputTokens, 2000);
  const restored = await client.restoreTemplate(name, 1);
  assert.deepEqual(restored.settings, (await client.getTemplate(name, { version: 1 })).settings);
  const versions = (templates) => templates.filter((one) => one.name.startsWith(name)).map((one) => one.version);
  assert.deepEqual(versions(await all(client.templateVersions(name, { pageSize: 2 }))), [3, 2, 1]);
  assert.deepEqual(versions(await all(client.templates({ pageSize: 1 }))), [3, 1]);
});

test("a turn takes and returns OpenAI messages", async () => {
  const session = await open({ system: "Be brief.", tools: [tool], maxInputTokens: 2000 });
  const context = await session.buildContext({
    append: user("Where is it?"),
    documents: [{ id: "policy", text: "Parcels take two days.", score: 0.9 }],
  });
  assert.match(context.messages[0].content, /^Be brief\./);
  assert.match(JSON.stringify(context.messages), /Parcels take two days/);
  assert.deepEqual(context.messages.at(-1), user("Where is it?"));
  assert.deepEqual(context.tools, [tool]);
  assert.deepEqual(context.appended, { firstSeq: 1, lastSeq: 1, skipped: 0, revision: context.revision });
  assert.deepEqual([context.report.budget, context.report.profile], [2000, "openai"]);
  assert.equal(
    Object.values(context.report.tokens).reduce((sum, tokens) => sum + tokens),
    context.inputTokens,
  );
  assert.deepEqual(JSON.parse(JSON.stringify(context.report)), context.report);
});

test("one build can use another provider's form, and a trial stores nothing", async () => {
  const session = await open({ system: "Be brief." });
  const anthropic = await session.buildContext({ append: [user("Hi")], profile: "anthropic", trial: true });
  assert.match(JSON.stringify(anthropic.system), /Be brief/);
  assert.equal(anthropic.tools, undefined);
  assert.equal((await session.info()).lastSeq, 0);
  const responses = await session.buildContext({ append: [user("Hi")], profile: "openai-responses" });
  assert.equal(responses.report.profile, "openai-responses");
  assert.deepEqual(responses.messages, responses.body.input);
  assert.equal((await session.buildContext({ append: [] })).appended, undefined);
});

test("settings come back as they were given, and can be sent again", async () => {
  const given = {
    mode: "hybrid",
    recall: "off",
    blocks: { refunds: "Never promise one." },
    state: { step: 2 },
    tools: [tool],
    guards: [{ pattern: "free", when: "", unless: "", name: "no gifts" }],
    factRules: [{ key: "policy", keywords: ["policy no"], pattern: "", kind: "entity" }],
  };
  const session = await open(given);
  const { settings, createdAt } = await session.info();
  for (const [name, value] of Object.entries(given)) assert.deepEqual(settings[name], value);
  assert.ok(createdAt instanceof Date);
  assert.deepEqual((await (await open(settings)).info()).settings, settings);
});

test("the log pages, and keeps awkward and large messages", async () => {
  const session = await open();
  const sent = [user("a\0b 你好 🙂"), assistant("x ".repeat(3_000_000)), user("3"), assistant("4"), user("5")];
  await session.append(sent);
  const stored = await all(session.messages({ pageSize: 2 }));
  assert.deepEqual(
    stored.map(({ message }) => message),
    sent,
  );
  assert.deepEqual([stored[4].seq, stored[4].turn], [5, 3]);
  assert.equal((await all(session.messages({ afterSeq: 3 }))).length, 2);
  await assert.rejects(session.append(user("x".repeat(65 * 2 ** 20))), { reason: "LIMIT_EXCEEDED" });
});

test("facts can be read, replaced and withdrawn", async () => {
  const session = await open();
  await session.append([user("My order number is 20240518001."), assistant("Thanks.")]);
  assert.equal(await session.consolidate(), 2);
  const [found] = await session.facts();
  assert.deepEqual([found.kind, found.value, found.source], ["entity", "20240518001", "user"]);
  const put = await session.putFact({ kind: "entity", key: found.key, value: "20240518002", supersedes: found.id });
  assert.equal(put.source, "operator");
  assert.equal((await session.retractFact(put.id)).status, "retracted");
  assert.deepEqual(
    (await session.facts({ history: true, pageSize: 1 })).map(({ status }) => status),
    ["superseded", "retracted"],
  );
});

test("a fact from another session is named by itself, and a message can be erased", async () => {
  const factTypes = [{ key: "gift", description: "a promised gift", kind: "promise", single: false, scope: "user" }];
  const userId = randomUUID();
  const first = await client.session(randomUUID(), { userId, factTypes });
  const second = await client.session(randomUUID(), { userId });
  assert.deepEqual((await first.info()).settings.factTypes, factTypes);
  const gift = await first.putFact({ kind: "promise", key: "gift", value: "A mug", due: "2031-03-04" });
  await second.putFact({ kind: "entity", key: "aside", value: "No hurry", supersedes: gift, outcome: "active" });
  const [listed] = await first.facts();
  assert.deepEqual([listed.due, listed.laterWords], ["2031-03-04", "No hurry"]);
  await assert.rejects(second.retractFact(gift.id), /ambiguous/);
  assert.equal((await second.retractFact(gift)).value, "A mug");
  await second.append(user("Hello"));
  assert.deepEqual([await second.eraseMessage(1), await second.eraseMessage(1)], [true, false]);
});

test("a user's sessions can be listed, searched and erased", async () => {
  const userId = randomUUID();
  const sessions = [await open({ userId }), await open({ userId }), await open({ userId })];
  await sessions[0].append(Array.from({ length: 130 }, (_, n) => user(`walnut desk ${n}`)));
  assert.deepEqual(
    (await all(client.sessions({ userId, pageSize: 2 }))).map(({ id }) => id),
    sessions.map(({ id }) => id).reverse(),
  );
  assert.equal(new Set((await sessions[0].search("walnut", { limit: 120 })).map(({ seq }) => seq)).size, 120);
  const [hit] = await client.searchUser(userId, "walnut");
  assert.deepEqual([hit.sessionId, hit.role], [sessions[0].id, "user"]);
  assert.deepEqual([await sessions[2].delete(), await sessions[2].delete()], [true, false]);
  assert.equal(await client.deleteUser(userId), 2);
  await assert.rejects(sessions[0].info(), NotFoundError);
});

test("a finding's span indexes the JavaScript string", async () => {
  const draft = "🙂🙂 It is free of charge.";
  const { action, findings } = await (await open({ guards: [{ pattern: "free" }] })).checkReply(draft);
  const finding = findings.find(({ kind }) => kind === "guard");
  assert.deepEqual([action, draft.slice(finding.start, finding.end)], ["block", "free"]);
});

test("a budget error has the numbers", async () => {
  const session = await open({ maxInputTokens: 200 });
  const error = await session.buildContext({ append: user("word ".repeat(500)) }).catch((error) => error);
  assert.ok(error instanceof BudgetError);
  assert.deepEqual([error.budget, error.stored, error.reason], [200, true, "BUDGET_EXCEEDED"]);
  assert.ok(error.required > 500 && error.pinned < 200);
});

test("revisions and request ids guard writes", async () => {
  const session = await open();
  const first = await session.append(user("OK"), { requestId: "one", expectedRevision: 0 });
  assert.deepEqual(await session.append(user("OK"), { requestId: "one" }), first);
  await assert.rejects(session.append(user("OK"), { expectedRevision: 0 }), ConflictError);
  await assert.rejects(session.buildContext({ expectedRevision: 0 }), ConflictError);
  assert.equal((await session.rewind(0)).removed, 1);
  await assert.rejects(session.append(user("OK"), { requestId: "one" }), { reason: "REQUEST_REWOUND" });
});

test("mistakes are named", async () => {
  await assert.rejects(open({ max_input_tokens: 10 }), /no field "max_input_tokens"/);
  await assert.rejects(open({ guards: [{ pattern: "a", unles: "b" }] }), /no field "unles"/);
  await assert.rejects(open({ mode: "fast" }), /not one of: auto, full/);
  await assert.rejects(open({ maxInputTokens: 1.5 }), { reason: "INVALID_ARGUMENT" });
  await assert.rejects((await open()).append({ role: "robot" }), /message 1: "role"/);
  await assert.rejects((await open()).append(user(1n)), /cannot be sent as JSON/);
  assert.throws(() => new Client("https://localhost:1"), /HOST:PORT/);
  assert.throws(() => new Client(address, { apiKey: "a\nb" }), KeeplineError);
});

for (const ending of ["destroy", "resetAndDestroy"]) {
  test(`a write whose answer is lost (${ending}) is retried and stored once`, async (t) => {
    const session = await open();
    let connections = 0;
    const flaky = await through(t, async (socket) => {
      const { hostname, port } = new URL(`http://${address}`);
      const upstream = net.connect(Number(port), hostname).on("error", () => {});
      socket.on("close", () => upstream.destroy()).pipe(upstream);
      if (++connections > 1) return upstream.pipe(socket);
      while ((await session.info()).lastSeq === 0);
      socket[ending]();
    });
    assert.equal((await flaky.getSession(session.id).append(user("OK"))).lastSeq, 1);
    assert.deepEqual([connections, (await session.info()).lastSeq], [2, 1]);
  });
}

test("a silent server meets the deadline or the signal", async (t) => {
  const session = (await through(t, () => {})).getSession("s");
  const error = await session.append(user("Hi"), { timeoutMs: 100 }).catch((error) => error);
  assert.equal(error.code, Code.DeadlineExceeded);
  assert.ok(error.requestId);
  await assert.rejects(session.info({ signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
});

test("a server that hangs up is named, and a closed client stays closed", async (t) => {
  const refused = await through(t, (socket) => socket.destroy());
  await assert.rejects(refused.getSession("s").info(), /No answer from Keepline at 127\.0\.0\.1/);
  refused.close();
  await assert.rejects(refused.getSession("s").info(), /closed/);
});

test("a system prompt and tools hold for one call", async () => {
  const session = await open({ system: "The house prompt." });
  const system = "Our hotline is 415-555-0188.";
  const context = await session.buildContext({ append: user("Hi."), system, tools: [tool] });
  assert.ok(context.messages[0].content.startsWith(system));
  assert.deepEqual(context.tools, [tool]);
  assert.equal((await session.buildContext()).tools, undefined);
  assert.equal((await session.checkReply("Please call 415-555-0188.")).action, "review");
  assert.equal((await session.checkReply("Please call 415-555-0188.", { system })).action, "allow");
});

test("a model reads the log with the memory tools, and writes only when allowed", async () => {
  const session = await open({ tools: await client.memoryTools() });
  assert.equal((await session.buildContext({ append: user("The walnut desk is scratched.") })).tools.length, 4);
  assert.match(await session.callMemoryTool("search_history", '{"query": "walnut"}'), /seq 1.*scratched/);
  const note = { text: "Owns a walnut desk." };
  assert.match(await session.callMemoryTool("remember", note), /no such tool/);
  assert.match(await session.callMemoryTool("remember", note, { allowWrites: true }), /Remembered/);
});

test("an id with a lone surrogate is refused", async () => {
  const bad = "ticket-\ud83d";
  for (const call of [() => client.session(bad), () => open({ userId: bad }), () => client.searchUser(bad, "lamp")]) {
    await assert.rejects(call, (error) => error instanceof KeeplineError && /surrogate/.test(error.message));
  }
  await client.session(`${randomUUID()}-🙂`);
});

test("the lists across the tenant page by themselves", async () => {
  const userId = randomUUID();
  const session = await open({ userId, guards: [{ pattern: "free" }] });
  await session.buildContext({ append: user("My phone number is 415-555-0866.") });
  await session.putFact({ kind: "promise", key: "gift", value: "A call" });
  await session.putFact({ kind: "promise", key: "gift", value: "A voucher", due: "2020-01-31" });
  for (const draft of ["It is free.", "🙂 Also free."]) await session.checkReply(draft);
  const values = async (facts) => (await all(facts)).map(({ value }) => value);

  assert.equal((await all(client.sessions({ query: "+14155550866" })))[0].id, session.id);
  assert.deepEqual(await values(client.promises({ userId, pageSize: 1 })), ["A voucher", "A call"]);
  assert.deepEqual(await values(client.promises({ userId, overdue: true })), ["A voucher"]);
  assert.deepEqual(await values(client.userFacts(userId, { pageSize: 2 })), ["415-555-0866", "A call", "A voucher"]);
  const replies = await all(client.flaggedReplies({ sessionId: session.id, action: "block", pageSize: 1 }));
  assert.deepEqual(
    replies.map(({ draft, findings: [{ start, end }] }) => draft.slice(start, end)),
    ["free", "free"],
  );
  let days;
  while (!(days = await all(client.usage())).length);
  assert.ok(days[0].contextTokens > 0);
});
