import { Failure } from "./core.js";

/**
 * - `unavailable`: the server cannot be reached, or will not answer now.
 * - `untrusted`: the server or its dictionary does not pass the options.
 * - `item`: the item cannot be read, or the dictionary lists no such thing.
 * - `usage`: an option or an argument is wrong.
 */
export type ErrorKind = "unavailable" | "untrusted" | "item" | "usage";

/** There is no answer. That never means "clear". No message repeats an item. */
export class CirclegameError extends Error {
  override readonly name = "CirclegameError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }

  /** Throws, since an error that stands in an answer's place must not read as clear. */
  get listed(): never {
    throw this;
  }
}

/** Runs a call, and turns what the core throws into what callers catch. */
export async function translated<T>(call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    throw error instanceof Failure ? new CirclegameError(error.kind, error.message) : error;
  }
}

/** What was thrown, if it is the core's. Anything else is thrown on. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}
