/**
 * - `invalid`, `unknown_policy`: the request is wrong, and nothing was charged.
 * - `conflict`: its id was used with other arguments, or its ticket's lease has run out.
 * - `unauthenticated`, `forbidden`: the token is wrong, or too weak.
 * - `not_weir`: an address is not the `--resp` port of a Weir node.
 * - `unavailable`: no node gave an answer. The operation may have been applied.
 * - `closed`: the client was closed.
 */
export type ErrorCode =
  "invalid" | "unknown_policy" | "conflict" | "unauthenticated" | "forbidden" | "not_weir" | "unavailable" | "closed";

/** Why an operation failed. Being over a limit is a result, never an error. */
export class WeirError extends Error {
  override readonly name = "WeirError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

const codes: Record<string, ErrorCode> = {
  NOPOLICY: "unknown_policy",
  CONFLICT: "conflict",
  NOAUTH: "unauthenticated",
  WRONGPASS: "unauthenticated",
  NOPERM: "forbidden",
  UNAVAILABLE: "unavailable",
  UNKNOWN: "unavailable",
};

/** Returns the error for a node's error line, whose first word is its kind. */
export function errorOf(line: string): WeirError {
  const space = line.indexOf(" ");
  return new WeirError(codes[line.slice(0, space)] ?? "invalid", line.slice(space + 1));
}

/** Tells an outage, for which another node is tried, from a fault of the caller's. */
export function isOutage(error: unknown): error is WeirError {
  return error instanceof WeirError && error.code === "unavailable";
}
