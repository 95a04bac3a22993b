/** A problem document's `type`, after `urn:memcroft:`. */
export type ErrorCode =
  | "invalid-request"
  | "too-large"
  | "vector-length"
  | "authentication"
  | "access-denied"
  | "not-found"
  | "conflict"
  | "configuration"
  | "missing-extra"
  | "internal"
  | "unavailable"
  | "throttled"
  | "deadline"
  | "model";

/** Every failure of a call. `details` holds what a program may want to act on. */
export class MemcroftError extends Error {
  override readonly name = "MemcroftError";
  readonly code: ErrorCode;
  readonly details: Record<string, unknown>;

  constructor(code: ErrorCode, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  /** The store did not answer. A write may have happened, and sending it again with its key is safe. */
  get retryable(): boolean {
    return ["unavailable", "throttled", "deadline", "model"].includes(this.code);
  }
}

/** For `catch`: any other error is the program's own, and goes on up. */
export function failure(error: unknown): MemcroftError {
  if (error instanceof MemcroftError) return error;
  throw error;
}
