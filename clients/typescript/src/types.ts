/** What the calls take and return: the proto's messages, with strings for enums and numbers for int64. */

import type { Timestamp } from "@bufbuild/protobuf/wkt";

import type * as pb from "./gen/keepline/v1/memory_pb.js";
import type { CallOptions } from "./transport.js";

type Name<Enum> = Lowercase<Exclude<keyof Enum & string, "UNSPECIFIED">>;
type Value<T> = T extends bigint ? number : T extends Timestamp ? Date : T;
type Plain<Message, Changed = unknown> = Changed & {
  [Key in Exclude<keyof Message, `$${string}` | keyof Changed>]-?: Value<NonNullable<Message[Key]>>;
};
type WithOptional<T, Needed extends keyof T> = Pick<T, Needed> & Partial<T>;

export type Mode = Name<typeof pb.Mode>;
export type Profile = Exclude<Name<typeof pb.Profile>, "openai_responses"> | "openai-responses";
export type FactKind = Name<typeof pb.FactKind>;
export type FactScope = Name<typeof pb.FactScope>;
export type FactStatus = Name<typeof pb.FactStatus>;
export type Action = Name<typeof pb.Action>;

/** A Chat Completions message, a Responses item or an Anthropic message, as a plain object. */
export type Message = object;
export type Guard = WithOptional<Plain<pb.Guard>, "pattern">;
export type FactRule = WithOptional<Plain<pb.FactRule, { kind: FactKind }>, "key">;
export type FactType = WithOptional<
  Plain<pb.FactType, { kind: FactKind; scope: FactScope; priority: Name<typeof pb.FactPriority> }>,
  "key" | "description"
>;
/** A fact, or the id of one of the session's own. An id that a fact from another session shares is refused. */
export type FactRef = Pick<Fact, "id" | "sessionId"> | number;
export type Document = WithOptional<Plain<pb.Document>, "text">;

/** The proto's `Settings` documents each. */
export type Settings = Omit<
  Plain<
    pb.Settings,
    {
      mode: Mode;
      /** Follows from the model unless it is set. */
      profile?: Profile;
      recall: Name<typeof pb.RecallMode>;
      shares: Partial<Plain<pb.Shares>>;
      guards: readonly Guard[];
      factRules: readonly FactRule[];
      factTypes: readonly FactType[];
      tools: readonly object[];
      state: object;
    }
  >,
  "toolsJson" | "stateJson"
>;

export interface CheckedOptions extends CallOptions {
  /** Throws `ConflictError` unless the session is at this revision. */
  expectedRevision?: number;
}

export interface WriteOptions extends CheckedOptions {
  /** Made for you unless given. A write that repeats its id is stored once. */
  requestId?: string;
}

/** A setting that is left out keeps its value. */
export interface SessionOptions extends Partial<Settings>, CheckedOptions {
  userId?: string;
  /** The seqs of pinned messages to release. */
  unpin?: number[];
  /** The template to follow, or "" for none. */
  template?: string;
  /** Own settings to give up, so that the template's or the defaults hold. */
  inherit?: (keyof Settings)[];
}

export interface TemplateOptions extends Partial<Settings>, CallOptions {
  replace?: boolean;
  expectedVersion?: number;
}

export interface TemplateSummary {
  name: string;
  version: number;
  createdAt: Date;
}

export interface Template extends TemplateSummary {
  /** Only those that the template sets. */
  settings: Partial<Settings>;
}

export interface BuildOptions extends WriteOptions {
  append?: Message | readonly Message[];
  /** `system` and `tools` replace the session's for this call only, so that several agents can share it. */
  system?: string;
  tools?: Readonly<Settings["tools"]>;
  /** Content blocks that you will add to the request yourself. They are only counted. */
  addedBlocks?: readonly object[];
  /** Kept for the rest of this turn. */
  documents?: readonly Document[];
  maxInputTokens?: number;
  model?: string;
  mode?: Mode;
  profile?: Profile;
  /** Stores nothing, not even `append`. */
  trial?: boolean;
}

export interface NewFact extends Partial<
  Pick<Fact, "about" | "quote" | "originSeq" | "originDate" | "scope" | "extractor" | "due">
> {
  kind: FactKind;
  key: string;
  value: string;
  /** The fact that this one replaces. */
  supersedes?: FactRef;
  /** That fact's new status. With "active" it stays, and this one is its later words. */
  outcome?: Exclude<FactStatus, "retracted">;
}

export type Appended = Plain<pb.Appended>;
export type SessionSummary = Omit<Plain<pb.Session>, "settings" | "ownSettings">;
export type SessionInfo = SessionSummary & { settings: Settings; ownSettings?: Partial<Settings> };
export type Hit = Plain<pb.Hit, { role: Name<typeof pb.Role> }>;
export type Fact = Plain<
  pb.Fact,
  { kind: FactKind; source: Name<typeof pb.FactSource>; scope: FactScope; status: FactStatus }
>;
export type Omission = Plain<
  pb.Omission,
  { subject: Name<typeof pb.Omission_Subject>; effect: Name<typeof pb.Omission_Effect> }
>;
export type Report = Plain<pb.Report, { mode: Mode; profile: Profile; tokens: Plain<pb.Zones>; omissions: Omission[] }>;
/** `start` and `end` count UTF-16 units, so `draft.slice(start, end)` is `text`. */
export type Finding = Plain<pb.Finding, { kind: Name<typeof pb.Finding_Kind>; action: Action }>;

export type FlaggedReply = Plain<pb.FlaggedReply, { action: Action; findings: Finding[] }>;
export type Usage = Plain<pb.Usage>;

export interface Verdict {
  action: Action;
  findings: Finding[];
}

// The provider's JSON is `any`, so that it can be passed to the provider's SDK without a cast.
export interface Context {
  /** The provider's request body. Add the model and your own options. */
  body: any;
  messages: any[];
  /** Undefined when there are none, since providers refuse an empty list. */
  tools?: any[];
  /** Anthropic's top-level field. In the other profiles the system prompt is the first message. */
  system?: any;
  inputTokens: number;
  report: Report;
  revision: number;
  appended?: Appended;
}

export interface StoredMessage extends Omit<Plain<pb.StoredMessage>, "body"> {
  /** Exactly as it was sent. */
  json: string;
  message: any;
}
