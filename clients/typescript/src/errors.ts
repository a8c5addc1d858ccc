/** What a failed call throws. */

import { Code, ConnectError } from "@connectrpc/connect";

import { ErrorInfoSchema } from "./gen/google/rpc/error_info_pb.js";

export class KeeplineError extends Error {
  /** The id that the write had. Send it again with this id, and it is stored at most once. */
  requestId = "";

  constructor(
    message: string,
    readonly code: Code = Code.InvalidArgument,
    /** A name from the proto's `ErrorReason`, or empty when the server did not answer. */
    readonly reason: string = "INVALID_ARGUMENT",
    readonly details: Readonly<Record<string, string>> = {},
  ) {
    super(message);
    this.name = new.target.name;
  }
}

/** There is no such session or fact. */
export class NotFoundError extends KeeplineError {}

/** Someone else wrote first, or the append was rewound. */
export class ConflictError extends KeeplineError {}

/** What is required does not fit. */
export class BudgetError extends KeeplineError {
  readonly budget = Number(this.details.budget);
  readonly required = Number(this.details.required);
  readonly pinned = Number(this.details.pinned);
  /** Whether the call's append was stored all the same. */
  readonly stored = this.details.stored === "true";
}

const BY_CODE: Partial<Record<Code, typeof KeeplineError>> = {
  [Code.NotFound]: NotFoundError,
  [Code.Aborted]: ConflictError,
  [Code.FailedPrecondition]: BudgetError,
};

// Connect gives a lost connection any of these codes, depending on the moment at which it broke.
const BROKEN = [Code.Unavailable, Code.Aborted, Code.Canceled, Code.Internal, Code.Unknown];

/** Whether Keepline itself refused the call, as opposed to the connection or a proxy failing. */
export function isRefusal(failure: unknown): boolean {
  return ConnectError.from(failure).findDetails(ErrorInfoSchema).length > 0;
}

export function fromRpc(failure: unknown, address: string): KeeplineError {
  const error = ConnectError.from(failure);
  const [info] = error.findDetails(ErrorInfoSchema);
  if (info) {
    return new (BY_CODE[error.code] ?? KeeplineError)(error.rawMessage, error.code, info.reason, info.metadata);
  }
  if (BROKEN.includes(error.code)) {
    const message = `No answer from Keepline at ${address}. Is \`keepline serve\` running there? (${error.rawMessage})`;
    return new KeeplineError(message, Code.Unavailable, "");
  }
  if (error.code === Code.DeadlineExceeded) {
    const message = `Keepline at ${address} did not answer in time. A write may have been stored all the same.`;
    return new KeeplineError(message, error.code, "");
  }
  return new KeeplineError(error.rawMessage, error.code, "");
}
