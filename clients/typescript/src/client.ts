import {
  batch,
  fromLayer,
  fromSettings,
  fromTemplate,
  json,
  known,
  named,
  numberOf,
  plain,
  revision,
  snakeCase,
  toSettings,
  write,
} from "./convert.js";
import * as pb from "./gen/keepline/v1/memory_pb.js";
import { type CallOptions, type ClientOptions, Transport } from "./transport.js";
import type * as types from "./types.js";

const rpc = pb.MemoryService.method;
const PAGE = 1000;
const MAX_HITS_PER_PAGE = 100;

export interface PageOptions extends CallOptions {
  pageSize?: number;
}

export interface SearchOptions extends CallOptions {
  /** Default 10. */
  limit?: number;
}

export interface MemoryToolOptions extends CallOptions {
  allowWrites?: boolean;
}

/** In Chat Completions form. */
export interface MemoryTool {
  type: "function";
  function: { name: string; description: string; parameters: Record<string, unknown> };
}

/** Make one and share it. An idle client does not keep the process alive. */
export class Client {
  readonly #transport: Transport;

  constructor(address = "127.0.0.1:50051", options: ClientOptions = {}) {
    this.#transport = new Transport(address, options);
  }

  /** Creates the session, or changes the settings that are given. */
  async session(sessionId: string, options: types.SessionOptions = {}): Promise<Session> {
    const { userId, unpin, template, inherit, expectedRevision, timeoutMs, signal, ...settings } = options;
    const request = { sessionId, userId, unpinSeqs: unpin, template, settings: toSettings(settings) };
    await this.#transport.call(
      rpc.openSession,
      { ...request, inherit: inherit?.map(snakeCase), ...revision({ expectedRevision }) },
      { timeoutMs, signal },
    );
    return this.getSession(sessionId);
  }

  /** A handle, with no call to the server. Its calls fail if there is no such session. */
  getSession(sessionId: string): Session {
    return new Session(this.#transport, sessionId);
  }

  /** Iterates over the sessions, newest first. `query` is part of an id, or an order number, phone or email. */
  async *sessions(
    options: PageOptions & { userId?: string; query?: string } = {},
  ): AsyncGenerator<types.SessionSummary> {
    const { userId, query, pageSize } = options;
    for await (const page of this.#transport.pages(rpc.listSessions, { userId, query, pageSize }, options)) {
      for (const session of page.sessions) yield plain(pb.SessionSchema, session);
    }
  }

  /** Iterates over the open promises of all sessions, the earliest due first. */
  async *promises(options: PageOptions & { userId?: string; overdue?: boolean } = {}): AsyncGenerator<types.Fact> {
    const { userId, overdue, pageSize } = options;
    for await (const page of this.#transport.pages(rpc.listPromises, { userId, overdue, pageSize }, options)) {
      for (const promise of page.promises) yield plain(pb.FactSchema, promise);
    }
  }

  /** Iterates over the drafts that `checkReply` did not allow, newest first. */
  async *flaggedReplies(
    options: PageOptions & { sessionId?: string; action?: "review" | "block" } = {},
  ): AsyncGenerator<types.FlaggedReply> {
    const { sessionId, action, pageSize } = options;
    const request = { sessionId, action: numberOf(pb.ActionSchema, action), pageSize };
    for await (const page of this.#transport.pages(rpc.listFlaggedReplies, request, options)) {
      for (const reply of page.replies) {
        const flagged = plain<types.FlaggedReply>(pb.FlaggedReplySchema, reply);
        yield { ...flagged, findings: inUtf16(flagged.findings, flagged.draft) };
      }
    }
  }

  /** Iterates over the facts that follow a user or, with `everything`, all those in the user's sessions. */
  async *userFacts(userId: string, options: PageOptions & { everything?: boolean } = {}): AsyncGenerator<types.Fact> {
    const { everything, pageSize = PAGE } = options;
    for await (const page of this.#transport.pages(rpc.listUserFacts, { userId, everything, pageSize }, options)) {
      for (const fact of page.facts) yield plain(pb.FactSchema, fact);
    }
  }

  /** Iterates over the tokens saved and spent on each day, newest first. */
  async *usage(options: PageOptions = {}): AsyncGenerator<types.Usage> {
    for await (const page of this.#transport.pages(rpc.listUsage, { pageSize: options.pageSize }, options)) {
      for (const day of page.days) yield plain(pb.UsageSchema, day);
    }
  }

  /** Creates the template, or makes a version with the given settings changed. `replace` keeps no others. */
  async template(name: string, options: types.TemplateOptions = {}): Promise<types.Template> {
    const { replace, expectedVersion, timeoutMs, signal, ...settings } = options;
    const request = { name, replace, expectedVersion, settings: toSettings(settings) };
    return fromTemplate((await this.#transport.call(rpc.putTemplate, request, { timeoutMs, signal })).template);
  }

  /** Makes a new version with the settings of an earlier one. */
  async restoreTemplate(
    name: string,
    version: number,
    options: CallOptions & { expectedVersion?: number } = {},
  ): Promise<types.Template> {
    const request = { name, restoreVersion: version, expectedVersion: options.expectedVersion };
    return fromTemplate((await this.#transport.call(rpc.putTemplate, request, options)).template);
  }

  /** That version, or the latest. */
  async getTemplate(name: string, options: CallOptions & { version?: number } = {}): Promise<types.Template> {
    const request = { name, version: options.version };
    return fromTemplate((await this.#transport.call(rpc.getTemplate, request, options)).template);
  }

  /** Iterates over the latest version of each template. */
  async *templates(options: PageOptions = {}): AsyncGenerator<types.TemplateSummary> {
    for await (const page of this.#transport.pages(rpc.listTemplates, { pageSize: options.pageSize }, options)) {
      for (const template of page.templates) yield plain(pb.TemplateSchema, template);
    }
  }

  /** Iterates over a template's versions, newest first. */
  async *templateVersions(name: string, options: PageOptions = {}): AsyncGenerator<types.TemplateSummary> {
    const request = { name, pageSize: options.pageSize };
    for await (const page of this.#transport.pages(rpc.listTemplateVersions, request, options)) {
      for (const template of page.templates) yield plain(pb.TemplateSchema, template);
    }
  }

  /** The best matches among all of a user's sessions. */
  searchUser(userId: string, query: string, options: SearchOptions = {}): Promise<types.Hit[]> {
    return search(this.#transport, { case: "userId", value: userId }, query, options);
  }

  /** The schemas of the memory tools, for a session's `tools`. `allowWrites` adds `remember` and `forget`. */
  async memoryTools({ allowWrites, ...options }: MemoryToolOptions = {}): Promise<MemoryTool[]> {
    return JSON.parse((await this.#transport.call(rpc.listMemoryTools, { allowWrites }, options)).toolsJson);
  }

  /** Erases every session of a user. Returns how many there were. */
  async deleteUser(userId: string, options?: CallOptions): Promise<number> {
    return (await this.#transport.call(rpc.deleteUser, { userId }, options)).deletedSessions;
  }

  close(): void {
    this.#transport.close();
  }
}

/** A handle on one session. It holds no state. */
export class Session {
  readonly #transport: Transport;

  constructor(
    transport: Transport,
    readonly id: string,
  ) {
    this.#transport = transport;
  }

  /** The session's settings, counters and worker state. */
  async info(options?: CallOptions): Promise<types.SessionInfo> {
    const { session } = await this.#transport.call(rpc.getSession, { sessionId: this.id }, options);
    const own = session?.ownSettings && { ownSettings: fromLayer(session.ownSettings) };
    const summary = plain<types.SessionSummary>(pb.SessionSchema, session);
    return { ...summary, settings: fromSettings(session?.settings), ...own };
  }

  /** Stores messages in Chat Completions, Responses or Anthropic form: all of them or none. */
  async append(
    messages: types.Message | readonly types.Message[],
    options: types.WriteOptions = {},
  ): Promise<types.Appended> {
    const request = { sessionId: this.id, append: batch(messages), ...write(options) };
    return plain(pb.AppendedSchema, (await this.#transport.call(rpc.appendMessages, request, options)).appended);
  }

  /** Stores `append`, then builds the next prompt. Throws `BudgetError` if what is required cannot fit. */
  async buildContext(options: types.BuildOptions = {}): Promise<types.Context> {
    const {
      append,
      tools,
      addedBlocks,
      documents,
      mode,
      profile,
      requestId,
      expectedRevision,
      timeoutMs,
      signal,
      ...rest
    } = options;
    const appends = Array.isArray(append) ? append.length > 0 : append !== undefined;
    const request = {
      ...known(pb.BuildContextRequestSchema, rest),
      ...(appends ? { append: batch(append!), ...write({ requestId }) } : {}),
      ...revision({ expectedRevision }),
      sessionId: this.id,
      documents: documents && { items: documents.map((document) => known(pb.DocumentSchema, document)) },
      addedBlocksJson: addedBlocks && json(addedBlocks),
      toolsJson: tools && json(tools),
      mode: numberOf(pb.ModeSchema, mode),
      profile: numberOf(pb.ProfileSchema, profile),
      encoding: pb.Encoding.JSON,
    };
    const built = await this.#transport.call(rpc.buildContext, request, { timeoutMs, signal });
    const body = JSON.parse(built.bodyJson);
    return {
      body,
      messages: body.messages ?? body.input,
      tools: body.tools,
      system: body.system,
      inputTokens: built.inputTokens,
      report: plain(pb.ReportSchema, built.report),
      revision: Number(built.revision),
      appended: built.appended && plain(pb.AppendedSchema, built.appended),
    };
  }

  /** Iterates over the log, fetching it a page at a time. */
  async *messages(options: PageOptions & { afterSeq?: number } = {}): AsyncGenerator<types.StoredMessage> {
    const { afterSeq, pageSize = PAGE } = options;
    const request = { sessionId: this.id, afterSeq, pageSize, encoding: pb.Encoding.JSON };
    for await (const page of this.#transport.pages(rpc.listMessages, request, options)) {
      for (const stored of page.messages) {
        const json = stored.body.value as string;
        yield { ...plain<types.StoredMessage>(pb.StoredMessageSchema, stored), json, message: JSON.parse(json) };
      }
    }
  }

  /** The session's messages that best match the words. */
  search(query: string, options: SearchOptions & { withOtherSessions?: boolean } = {}): Promise<types.Hit[]> {
    return search(this.#transport, { case: "sessionId", value: this.id }, query, options);
  }

  /** The active facts, with those from the user's other sessions. `history` adds the retired ones. */
  async facts(options: PageOptions & { history?: boolean; ownOnly?: boolean } = {}): Promise<types.Fact[]> {
    const { history, ownOnly, pageSize = PAGE } = options;
    const request = { sessionId: this.id, includeHistory: history, ownOnly, pageSize };
    const facts: types.Fact[] = [];
    for await (const page of this.#transport.pages(rpc.listFacts, request, options)) {
      facts.push(...page.facts.map((fact) => plain<types.Fact>(pb.FactSchema, fact)));
    }
    return facts;
  }

  /** Adds a fact on an operator's authority. */
  async putFact(fact: types.NewFact, options: types.WriteOptions = {}): Promise<types.Fact> {
    const { kind, scope, supersedes, outcome, ...rest } = fact;
    const old = named(supersedes);
    const request = {
      ...known(pb.PutFactRequestSchema, rest),
      ...write(options),
      sessionId: this.id,
      kind: numberOf(pb.FactKindSchema, kind),
      scope: numberOf(pb.FactScopeSchema, scope),
      supersedesId: old.id,
      supersedesSessionId: old.sessionId,
      outcome: numberOf(pb.FactStatusSchema, outcome),
    };
    return plain(pb.FactSchema, (await this.#transport.call(rpc.putFact, request, options)).fact);
  }

  /** Withdraws a fact that `facts()` lists. It stays in the history. */
  async retractFact(fact: types.FactRef, options: types.CheckedOptions = {}): Promise<types.Fact> {
    const { id: factId, sessionId: factSessionId } = named(fact);
    const request = { sessionId: this.id, factId, factSessionId, ...revision(options) };
    return plain(pb.FactSchema, (await this.#transport.call(rpc.retractFact, request, options)).fact);
  }

  /** Turns every pending message into facts and summaries now. Returns the watermark. */
  async consolidate({ timeoutMs = 600_000, signal }: CallOptions = {}): Promise<number> {
    return (await this.#transport.call(rpc.consolidate, { sessionId: this.id }, { timeoutMs, signal })).consolidatedSeq;
  }

  /** Checks a draft reply, or one sentence of it, before the user sees it. `system` is as in `buildContext`. */
  async checkReply(
    draft: string,
    { system, ...options }: CallOptions & { system?: string } = {},
  ): Promise<types.Verdict> {
    const reply = await this.#transport.call(rpc.checkReply, { sessionId: this.id, draft, system }, options);
    const verdict = plain<types.Verdict>(pb.CheckReplyResponseSchema, reply);
    return { ...verdict, findings: inUtf16(verdict.findings, draft) };
  }

  /** Answers a model's call to one of `client.memoryTools()`. A model's mistake gets advice, and does not throw. */
  async callMemoryTool(
    name: string,
    args: string | object,
    { maxChars, allowWrites, ...options }: MemoryToolOptions & { maxChars?: number } = {},
  ): Promise<string> {
    const argumentsJson = typeof args === "string" ? args : json(args);
    const request = { sessionId: this.id, name, argumentsJson, maxChars, allowWrites };
    return (await this.#transport.call(rpc.callMemoryTool, request, options)).text;
  }

  /** Keeps messages 1 to `seq`, and undoes what the later ones caused. */
  async rewind(seq: number, options: types.WriteOptions = {}): Promise<{ removed: number; revision: number }> {
    const reply = await this.#transport.call(
      rpc.rewindSession,
      { sessionId: this.id, seq, ...write(options) },
      options,
    );
    return plain(pb.RewindSessionResponseSchema, reply);
  }

  /** Makes an independent session with that id from messages 1 to `seq`, or from all of them. */
  async fork(sessionId: string, options: CallOptions & { seq?: number; requestId?: string } = {}): Promise<Session> {
    const { requestId } = write(options);
    const request = { sessionId: this.id, newSessionId: sessionId, seq: options.seq, requestId };
    await this.#transport.call(rpc.forkSession, request, options);
    return new Session(this.#transport, sessionId);
  }

  /** Removes one message's text and all that came from it. Returns false if that had been done before. */
  async eraseMessage(seq: number, options: types.CheckedOptions = {}): Promise<boolean> {
    const request = { sessionId: this.id, seq, ...revision(options) };
    return (await this.#transport.call(rpc.eraseMessage, request, options)).erased;
  }

  /** Erases the session. Returns whether there was one. */
  async delete(options: types.CheckedOptions = {}): Promise<boolean> {
    return (await this.#transport.call(rpc.deleteSession, { sessionId: this.id, ...revision(options) }, options))
      .deleted;
  }
}

/** The server counts code points, and JavaScript's strings count UTF-16 units. */
function inUtf16(findings: types.Finding[], draft: string): types.Finding[] {
  const points = [...draft];
  const units = (count: number) => points.slice(0, count).join("").length;
  return findings.map((finding) => ({ ...finding, start: units(finding.start), end: units(finding.end) }));
}

async function search(
  transport: Transport,
  scope: pb.SearchMessagesRequest["scope"],
  query: string,
  { limit = 10, withOtherSessions, ...options }: SearchOptions & { withOtherSessions?: boolean },
): Promise<types.Hit[]> {
  const request = { scope, query, withOtherSessions, pageSize: Math.min(limit, MAX_HITS_PER_PAGE) };
  const hits: types.Hit[] = [];
  for await (const page of transport.pages(rpc.searchMessages, request, options)) {
    hits.push(...page.hits.map((hit) => plain<types.Hit>(pb.HitSchema, hit)));
    if (hits.length >= limit) break;
  }
  return hits.slice(0, limit);
}
