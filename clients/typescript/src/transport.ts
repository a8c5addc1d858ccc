/** Sends calls: the connection, the key, deadlines and retries. */

import { setTimeout as sleep } from "node:timers/promises";

import { create, toBinary } from "@bufbuild/protobuf";
import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { Code, type Transport as Connect } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";

import { fromRpc, KeeplineError } from "./errors.js";
import { Streams } from "./streams.js";

/** PEM text. With no `ca`, the public authorities are trusted. `cert` and `key` are for mutual TLS. */
export interface Tls {
  ca?: string | Buffer;
  cert?: string | Buffer;
  key?: string | Buffer;
}

export interface ClientOptions {
  apiKey?: string;
  tls?: Tls;
  /** Each call's deadline, retries included. Default 60,000. */
  timeoutMs?: number;
}

export interface CallOptions {
  timeoutMs?: number;
  /** Ends the call with the signal's reason. A write may have been stored all the same. */
  signal?: AbortSignal;
}

const MAX_REQUEST_BYTES = 64 * 2 ** 20;
const ATTEMPTS = 6;
// A connection that drops its traffic without closing is noticed only by a ping that gets no answer.
const KEEPALIVE = { pingIntervalMs: 10_000, pingTimeoutMs: 10_000 };

export class Transport {
  readonly #address: string;
  readonly #connection: Http2SessionManager;
  readonly #connect: Connect;
  readonly #headers: Record<string, string>;
  readonly #streams: Streams;
  readonly #timeoutMs: number;
  readonly #closed = new AbortController();

  constructor(address: string, { apiKey, tls, timeoutMs = 60_000 }: ClientOptions) {
    const key = apiKey?.trim() ?? "";
    if (/[^ -~]/.test(key)) throw new KeeplineError("The API key has characters that no key has.");
    const baseUrl = `${tls ? "https" : "http"}://${address}`;
    if (address.includes("/") || !URL.canParse(baseUrl)) {
      throw new KeeplineError(`The address must be HOST:PORT, not "${address}". For TLS, pass the option \`tls\`.`);
    }
    this.#address = address;
    this.#connection = new Http2SessionManager(baseUrl, KEEPALIVE, tls);
    this.#connect = createGrpcTransport({ baseUrl, sessionManager: this.#connection });
    this.#headers = key ? { authorization: `Bearer ${key}` } : {};
    this.#streams = new Streams(this.#connect, this.#headers);
    this.#timeoutMs = timeoutMs;
  }

  async call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    fields: MessageInitShape<I>,
    { timeoutMs = this.#timeoutMs, signal }: CallOptions = {},
  ): Promise<MessageShape<O>> {
    const { request, size } = checked(method.input, fields);
    const deadline = performance.now() + timeoutMs;
    // Connect takes 0 to mean no deadline.
    const left = () => Math.max(1, Math.ceil(deadline - performance.now()));
    for (let attempt = 1; ; attempt++) {
      signal?.throwIfAborted();
      this.#closed.signal.throwIfAborted();
      try {
        const streamed = attempt === 1 && (await this.#streams.call(request, size, left(), signal));
        if (streamed) return streamed as MessageShape<O>;
        this.#closed.signal.throwIfAborted();
        return (await this.#connect.unary(method, signal, left(), this.#headers, request)).message;
      } catch (failure) {
        signal?.throwIfAborted();
        this.#closed.signal.throwIfAborted();
        const error = fromRpc(failure, this.#address);
        if ("requestId" in request) error.requestId = String(request.requestId);
        const pause = 50 * 2 ** attempt * (0.8 + 0.4 * Math.random());
        const retry = error.code === Code.Unavailable && error.reason !== "EXTRACTOR_FAILED";
        if (!retry || attempt === ATTEMPTS || performance.now() + 2 * pause > deadline) throw error;
        // An abort ends the pause early, and the next round throws its reason.
        await sleep(pause, undefined, { signal }).catch(() => {});
      }
    }
  }

  async *pages<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    fields: MessageInitShape<I>,
    options?: CallOptions,
  ): AsyncGenerator<MessageShape<O>> {
    let pageToken = "";
    do {
      const page = await this.call(method, { ...fields, pageToken }, options);
      yield page;
      pageToken = "nextPageToken" in page ? String(page.nextPageToken) : "";
    } while (pageToken);
  }

  close(): void {
    this.#closed.abort(new KeeplineError("The client is closed.", Code.Canceled, ""));
    this.#streams.close();
    this.#connection.abort();
  }
}

/** Connect reports a request that it cannot encode as it does a lost connection, which would be retried. */
function checked<I extends DescMessage>(schema: I, fields: MessageInitShape<I>) {
  let request, size;
  try {
    request = create(schema, fields);
    size = toBinary(schema, request).length;
  } catch (error) {
    throw new KeeplineError(`Invalid ${schema.name}: ${(error as Error).message}`);
  }
  // Protobuf would write every lone surrogate as U+FFFD, so two ids would name one session.
  for (const [name, field] of Object.entries(request)) {
    const value = name === "scope" ? (field as { value?: unknown }).value : name.endsWith("Id") && field;
    if (typeof value === "string" && /\p{Surrogate}/u.test(value)) {
      throw new KeeplineError(`The id ${JSON.stringify(value)} has a lone surrogate, which UTF-8 cannot hold.`);
    }
  }
  if (size > MAX_REQUEST_BYTES) {
    const message = `${size.toLocaleString("en")} bytes in a request is past the limit of 64 MiB. Nothing was stored.`;
    throw new KeeplineError(message, Code.InvalidArgument, "LIMIT_EXCEEDED");
  }
  return { request, size };
}
