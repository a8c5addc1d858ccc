/**
 * Makes a busy client's turns on open `Converse` streams, which costs less than a new RPC for each call.
 * A stream carries one call at a time, so a failure, a deadline or an abort ends that call alone.
 */

import { PassThrough } from "node:stream";

import type { Message } from "@bufbuild/protobuf";
import { Code, ConnectError, type Transport as Connect } from "@connectrpc/connect";

import { isRefusal } from "./errors.js";
import { type ConverseResponse, MemoryService } from "./gen/keepline/v1/memory_pb.js";

const CALLS: Record<string, string | undefined> = {
  "keepline.v1.BuildContextRequest": "buildContext",
  "keepline.v1.AppendMessagesRequest": "appendMessages",
};
// A larger request would gain nothing.
const MAX_BYTES = 2 ** 20;
// An open stream keeps the process alive, so an idle one is soon closed.
const IDLE_MS = 250;
// Opening a stream costs what it saves on a few calls, so a client that makes fewer in `IDLE_MS` uses none.
const BUSY_CALLS = 4;
// A stream takes calls for so long, which lets a load balancer spread them.
const OPEN_MS = 3000;
// After a stream has failed or the server has ended it, the next one is likely to go the same way.
const PAUSE_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

class Stream {
  readonly openedAt = performance.now();
  idleTimer?: NodeJS.Timeout;
  readonly #requests = new PassThrough({ objectMode: true });
  readonly #ended = new AbortController();
  readonly #responses: Promise<AsyncIterator<ConverseResponse>>;

  constructor(connect: Connect, headers: Record<string, string>) {
    const opening = connect.stream(MemoryService.method.converse, this.#ended.signal, 0, headers, this.#requests);
    this.#responses = opening.then((response) => response.message[Symbol.asyncIterator]());
  }

  /** Resolves to undefined if the server had ended the stream. */
  async send(call: object): Promise<ConverseResponse | undefined> {
    this.#requests.write({ call });
    return (await (await this.#responses).next()).value;
  }

  end(): void {
    clearTimeout(this.idleTimer);
    this.#ended.abort();
    this.#requests.end();
  }
}

export class Streams {
  readonly #open: () => Stream;
  #idle: Stream[] = [];
  #latestCalls: number[] = Array(BUSY_CALLS).fill(-Infinity);
  #pausedUntil = -Infinity;

  constructor(connect: Connect, headers: Record<string, string>) {
    this.#open = () => new Stream(connect, headers);
  }

  /** Resolves to undefined when the call has to be made as an RPC of its own. Its request id makes that safe. */
  async call(request: Message, bytes: number, timeoutMs: number, signal?: AbortSignal): Promise<Message | undefined> {
    const name = CALLS[request.$typeName];
    if (!name || bytes > MAX_BYTES || !this.#isWorthIt()) return undefined;

    const stream = this.#take() ?? this.#open();
    let timedOut = false;
    const abort = () => stream.end();
    const timeOut = () => {
      timedOut = true;
      stream.end();
    };
    const timer = setTimeout(timeOut, Math.min(timeoutMs, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", abort);
    let response;
    try {
      response = await stream.send({ case: name, value: request });
    } catch (failure) {
      stream.end();
      if (timedOut) throw new ConnectError("the deadline has passed", Code.DeadlineExceeded);
      if (signal?.aborted || isRefusal(failure)) throw failure;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
    if (response && !response.last) {
      this.#keep(stream);
    } else {
      stream.end();
      this.#pausedUntil = performance.now() + PAUSE_MS;
    }
    return response?.result.value;
  }

  close(): void {
    for (const stream of this.#idle.splice(0)) stream.end();
  }

  #isWorthIt(): boolean {
    const now = performance.now();
    this.#latestCalls = [...this.#latestCalls.slice(1), now];
    return now > this.#pausedUntil && this.#latestCalls.every((time) => now - time < IDLE_MS);
  }

  #take(): Stream | undefined {
    const stream = this.#idle.pop();
    clearTimeout(stream?.idleTimer);
    return stream;
  }

  #keep(stream: Stream): void {
    if (performance.now() - stream.openedAt > OPEN_MS) return stream.end();
    this.#idle.push(stream);
    stream.idleTimer = setTimeout(() => {
      this.#idle = this.#idle.filter((other) => other !== stream);
      stream.end();
    }, IDLE_MS);
  }
}
