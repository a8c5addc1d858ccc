/** TypeScript client for Keepline, conversation memory for LLM agents. */

export { Code } from "@connectrpc/connect";
export {
  Client,
  type MemoryTool,
  type MemoryToolOptions,
  type PageOptions,
  type SearchOptions,
  type Session,
} from "./client.js";
export { BudgetError, ConflictError, KeeplineError, NotFoundError } from "./errors.js";
export type { CallOptions, ClientOptions, Tls } from "./transport.js";
export type * from "./types.js";
