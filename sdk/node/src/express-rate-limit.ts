import type { ClientRateLimitInfo, Options as LimiterOptions, Store } from "express-rate-limit";
import type { Weir } from "./client.js";
import { WeirError } from "./errors.js";
import type { Limit } from "./request.js";
import type { Result } from "./result.js";

/** Keeps the counts of express-rate-limit in Weir, as a fixed window. */
export class WeirStore implements Store {
  #limits: Limit[] = [];

  /** `prefix` keeps this limiter's counts apart. It is any name that is not a policy's. */
  constructor(
    private readonly weir: Weir,
    readonly prefix: string,
  ) {}

  init({ limit, windowMs }: LimiterOptions): void {
    // The library decides from the count. The limit only tells Weir how much a crash
    // may lose, which for a limit of 1 is nothing.
    const known = typeof limit === "number" && Number.isSafeInteger(limit) && limit > 0;
    this.#limits = [{ algorithm: "fixed_window", limit: known ? limit : 1, per: `${Math.ceil(windowMs)}ms` }];
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    // A hit is a check in all but name, so it has an id only where checks do.
    const id = this.weir.config.exactlyOnce ? undefined : "";
    const info = infoOf(await this.weir.charge(this.prefix, key, { limits: this.#limits, cost: 1, id }));
    return { ...info, totalHits: Math.max(info.totalHits, 1) };
  }

  async get(key: string): Promise<ClientRateLimitInfo> {
    return infoOf(await this.weir.peek(this.prefix, key, { limits: this.#limits }));
  }

  /** It only warns of a failure: the library calls it after the response, where an error could end the process. */
  async decrement(key: string): Promise<void> {
    await this.weir
      .refund(this.prefix, key, { limits: this.#limits, cost: 1 })
      .catch((error: Error) => this.weir.config.warn(`a hit was not taken back: ${error.message}`));
  }

  /** It needs the admin token. */
  async resetKey(key: string): Promise<void> {
    await this.weir.reset(this.prefix, key, { limits: this.#limits });
  }
}

function infoOf(result: Result): ClientRateLimitInfo {
  if (result.reason === "unavailable") throw new WeirError("unavailable", "no Weir node answers");
  return { totalHits: result.used, resetTime: new Date(Date.now() + result.resetAfterMs) };
}
