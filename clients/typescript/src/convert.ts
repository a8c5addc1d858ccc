/** Between the proto's messages and the plain objects of `types.ts`. */

import { randomUUID } from "node:crypto";

import { isMessage } from "@bufbuild/protobuf";
import type { DescEnum, DescField, DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import { timestampDate, TimestampSchema } from "@bufbuild/protobuf/wkt";

import { KeeplineError } from "./errors.js";
import * as pb from "./gen/keepline/v1/memory_pb.js";
import type { CheckedOptions, FactRef, Message, Settings, Template, WriteOptions } from "./types.js";

export function plain<T>(schema: DescMessage, message: object | undefined): T {
  const entries = schema.fields.flatMap((field) => {
    const value = (message as Record<string, unknown>)[field.localName];
    if (value === undefined || (field.enum && value === 0)) return [];
    const converted = Array.isArray(value) ? value.map((item) => plainValue(field, item)) : plainValue(field, value);
    return [[field.localName, converted]];
  });
  return Object.fromEntries(entries);
}

function plainValue(field: DescField, value: unknown): unknown {
  if (isMessage(value, TimestampSchema)) return timestampDate(value);
  if (field.message) return plain(field.message, value as object);
  if (field.enum) return nameOf(field.enum, value as number);
  return typeof value === "bigint" ? Number(value) : value;
}

function nameOf(schema: DescEnum, number: number): string {
  const name = schema.value[number]?.localName.toLowerCase() ?? "unspecified";
  return schema === pb.ProfileSchema ? name.replace("_", "-") : name;
}

export function numberOf(schema: DescEnum, name: string | undefined): number | undefined {
  if (name === undefined) return undefined;
  const known = schema.values.slice(1).map(({ number }) => nameOf(schema, number));
  if (!known.includes(name)) throw new KeeplineError(`${schema.name} "${name}" is not one of: ${known.join(", ")}`);
  return schema.values[known.indexOf(name) + 1].number;
}

export function json(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    throw new KeeplineError(`This cannot be sent as JSON, so nothing was stored: ${(error as Error).message}`);
  }
}

export function batch(messages: Message | readonly Message[]) {
  return { messagesJson: json(Array.isArray(messages) ? messages : [messages]) };
}

export function revision({ expectedRevision }: CheckedOptions) {
  return { expectedRevision: expectedRevision === undefined ? undefined : BigInt(expectedRevision) };
}

export function write(options: WriteOptions) {
  return { ...revision(options), requestId: options.requestId || randomUUID() };
}

export function named(fact: FactRef | undefined): { id?: number; sessionId?: string } {
  return typeof fact === "object" ? fact : { id: fact };
}

/** Protobuf ignores a misspelt field, and a budget or a guard would then be missing in silence. */
export function known<T extends object>(schema: DescMessage, fields: T): T {
  const unknown = Object.keys(fields).find((key) => !Object.hasOwn(schema.field, key));
  if (unknown) throw new KeeplineError(`${schema.name} has no field "${unknown}".`);
  return fields;
}

export function toSettings(settings: Partial<Settings>): MessageInitShape<typeof pb.SettingsSchema> {
  const { mode, profile, recall, tools, state, shares, guards, factRules, factTypes, ...rest } = settings;
  const types = factTypes?.map((type) => ({
    ...known(pb.FactTypeSchema, type),
    kind: numberOf(pb.FactKindSchema, type.kind),
    scope: numberOf(pb.FactScopeSchema, type.scope),
    priority: numberOf(pb.FactPrioritySchema, type.priority),
  }));
  const rules = factRules?.map((rule) => ({
    ...known(pb.FactRuleSchema, rule),
    kind: numberOf(pb.FactKindSchema, rule.kind),
  }));
  return {
    ...known(pb.SettingsSchema, rest),
    mode: numberOf(pb.ModeSchema, mode),
    profile: numberOf(pb.ProfileSchema, profile),
    recall: numberOf(pb.RecallModeSchema, recall),
    toolsJson: tools && json(tools),
    stateJson: state && json(state),
    shares: shares && known(pb.SharesSchema, shares),
    guards: guards && { items: guards.map((guard) => known(pb.GuardSchema, guard)) },
    factRules: rules && { items: rules },
    factTypes: types && { items: types },
  };
}

export function fromSettings(settings: pb.Settings | undefined): Settings {
  const empty = { blocks: {}, projections: {}, tools: [], state: {}, guards: [], factRules: [], factTypes: [] };
  return { ...empty, ...fromLayer(settings) } as Settings;
}

/** Only the settings that are set. */
export function fromLayer(settings: pb.Settings | undefined): Partial<Settings> {
  const { toolsJson, stateJson, guards, factRules, factTypes, ...rest } = plain<any>(pb.SettingsSchema, settings);
  const all = {
    ...rest,
    tools: toolsJson && JSON.parse(toolsJson),
    state: stateJson && JSON.parse(stateJson),
    guards: guards?.items,
    factRules: factRules?.items,
    factTypes: factTypes?.items,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

export function fromTemplate(template: pb.Template | undefined): Template {
  return { ...plain<Template>(pb.TemplateSchema, template), settings: fromLayer(template?.settings) };
}

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}
