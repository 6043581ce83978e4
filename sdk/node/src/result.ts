import { type Reply, toText } from "./resp.js";

/** The standing of a limit. */
export interface Figures {
  allowed: boolean;
  /** The capacity: for a token bucket, its burst. */
  limit: number;
  remaining: number;
  /** It may be above the limit. */
  used: number;
  /** The shortest wait after which a denied check passes. Zero where no wait is known to help. */
  retryAfterMs: number;
  /** The wait until usage is back at zero. */
  resetAfterMs: number;
  /** The limit's name, with `detail`. */
  name?: string;
}

/** An answer. Its figures are those of the limit that binds. */
export interface Result extends Figures {
  /** The key's usage was out of reach or may be incomplete, so the answer may not be exact. */
  degraded: boolean;
  /** A shadow policy allowed what it would have denied. */
  wouldDeny: boolean;
  /** An earlier try with this id was applied, and this one changed nothing. */
  repeated: boolean;
  reason?: "over_limit" | "cost_exceeds_limit" | "blocked" | "penalty" | "unavailable";
  /** Says why it was denied, in words fit for a visitor. */
  message?: string;
  /** For `renew` and `settle`, if the check reserved or took a concurrency slot. */
  ticket?: string;
  /** The time of the decision, with `detail`. Pass it to `refund`. */
  at?: string;
  /** Each of the policy's limits, with `detail`. */
  limits?: Figures[];
  /** In a batch, the result of each check. */
  results?: Result[];
}

type Head = [allowed: number, limit: number, remaining: number, retryAfter: number, resetAfter: number, used: number];

/** Reads six integers, and then names and values. It skips the names that it does not know. */
export function readResult(reply: Reply): Result {
  const items = reply as [...Head, ...Reply[]];
  const result: Result = {
    allowed: items[0] === 1,
    limit: items[1],
    remaining: items[2],
    used: items[5],
    retryAfterMs: items[3],
    resetAfterMs: items[4],
    degraded: false,
    wouldDeny: false,
    repeated: false,
  };
  for (let i = 6; i < items.length; i += 2) {
    const name = items[i];
    const value = items[i + 1];
    if (name === "degraded" || name === "repeated") result[name] = true;
    else if (name === "would_deny") result.wouldDeny = true;
    else if (name === "reason") result.reason = value as Result["reason"];
    else if (name === "limits" || name === "results") result[name] = (value as Reply[]).map(readResult);
    else if (name === "message" || name === "ticket" || name === "name" || name === "at")
      result[name] = toText(value as string);
  }
  return result;
}

export const unavailableMessage = "The rate limiter is unavailable; try again shortly.";

/** Returns the result of the failure mode. */
export function degradedResult(allowed: boolean): Result {
  const result = { ...readResult([allowed ? 1 : 0, 0, 0, 0, 0, 0]), degraded: true };
  return allowed ? result : { ...result, reason: "unavailable", message: unavailableMessage };
}
