import { randomUUID } from "node:crypto";
import { Cluster } from "./cluster.js";
import { type Config, withDefaults } from "./config.js";
import { addChecks, addCosts, addOptions, type Check, type CheckOptions, type Costs, type Options } from "./request.js";
import { Command } from "./resp.js";
import { degradedResult, type Result, readResult } from "./result.js";
import { degradedVerdict, readVerdict, type Verdict, type Visit, visitCommand } from "./visit.js";

/** A client of a Weir cluster. Make one and share it: calls made at the same time share writes. */
export class Weir {
  /** The config, with its defaults. */
  readonly config: Pick<ReturnType<typeof withDefaults>, "onFailure" | "exactlyOnce" | "warn">;
  readonly #cluster: Cluster;
  readonly #degraded = (): Result => degradedResult(this.config.onFailure === "allow");

  /** It connects at the first call, and keeps no process alive while it is idle. */
  constructor(config: Config) {
    const { addresses, token, tls, timeoutMs, ...rest } = withDefaults(config);
    this.config = rest;
    this.#cluster = new Cluster(addresses, { token, tls, timeoutMs }, rest.warn);
  }

  /** Decides, and charges the cost if it is allowed. */
  check(policy: string, key: string, options: CheckOptions = {}): Promise<Result> {
    // This is not async, which would cost every check two more promises.
    try {
      const id = this.#checkId(options.id);
      const command = (waitMs?: number) =>
        keyed("WEIR.CHECK", policy, key, options, id)
          .option("WAIT", waitMs && Math.ceil(waitMs))
          .encode();
      const wait = options.waitMs ? { ms: options.waitMs, signal: options.signal, command } : undefined;
      return this.#cluster.call(command(options.waitMs), readResult, this.#degraded, wait);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Says what a check would decide, and charges nothing. */
  async peek(policy: string, key: string, options: Options = {}): Promise<Result> {
    return this.#call(keyed("WEIR.PEEK", policy, key, options), this.#degraded);
  }

  /** Makes several checks. If they are atomic and one is denied, none is charged. */
  async batch(
    checks: Check[],
    options: { atomic?: boolean; id?: string } = {},
  ): Promise<Result & { results: Result[] }> {
    const command = new Command("WEIR.BATCH").flag("ATOMIC", options.atomic).option("ID", this.#checkId(options.id));
    const result = await this.#call(addChecks(command, checks), this.#degraded);
    return { ...result, results: result.results ?? checks.map(this.#degraded) };
  }

  /** Records a cost, even past the limits. An `id` of "" saves the node's memory, but a retry may then count twice. */
  async charge(policy: string, key: string, options: Options): Promise<Result> {
    return this.#call(keyed("WEIR.CHARGE", policy, key, options, options.id ?? randomUUID()), this.#degraded);
  }

  /** Gives a cost back. `at` confines that to the usage of the check whose result had it. */
  async refund(policy: string, key: string, options: Options & { at?: string }): Promise<Result> {
    return this.#call(keyed("WEIR.REFUND", policy, key, options, options.id || randomUUID()).option("AT", options.at));
  }

  /** Extends the leases of a ticket's concurrency slots. */
  async renew(ticket: string | undefined): Promise<Result> {
    return ticket ? this.#call(new Command("WEIR.RENEW").text(ticket)) : degradedResult(true);
  }

  /**
   * Frees a ticket's slots, and corrects the cost in each unit that is named. That with no unit is called "cost".
   * Settling again changes nothing, nor does settling the missing ticket of a check that `onFailure` allowed.
   */
  async settle(ticket: string | undefined, costs?: Costs): Promise<Result> {
    return ticket ? this.#call(addCosts(new Command("WEIR.SETTLE").text(ticket), costs)) : degradedResult(true);
  }

  /** Forgets a key's usage: of all its limits, or of the one that is named. It needs the admin token. */
  async reset(policy: string, key: string, options: Omit<Options, "id"> & { name?: string } = {}): Promise<Result> {
    return this.#call(keyed("WEIR.RESET", policy, key, options).option("NAME", options.name));
  }

  /** Raises a limit of one key until its running window ends. It needs the admin token. */
  async grant(
    policy: string,
    key: string,
    options: Omit<Options, "cost" | "costs"> & { amount: number; name?: string },
  ): Promise<Result> {
    const command = keyed("WEIR.GRANT", policy, key, options, options.id || randomUUID());
    return this.#call(command.option("AMOUNT", options.amount).option("NAME", options.name));
  }

  /** Stores a key's tier and its own numbers, by limit; with neither, removes them. It needs the admin token. */
  async assign(
    policy: string,
    key: string,
    options: { tier?: string; limits?: Record<string, { limit?: number; burst?: number }> } = {},
  ): Promise<Result> {
    const command = new Command("WEIR.ASSIGN").text(policy).text(key).option("TIER", options.tier);
    return this.#call(command.option("LIMITS", options.limits && JSON.stringify(options.limits)));
  }

  /** Has a node decide a visitor's HTTP request, and word the response. Every middleware is built on this. */
  async visit(visit: Visit): Promise<Verdict> {
    const command = visitCommand(visit, this.#checkId(undefined)).encode();
    return this.#cluster.call(command, readVerdict, () => degradedVerdict(visit, this.config.onFailure === "allow"));
  }

  /** Closes the connections. Calls in flight fail with the code `closed`. */
  close(): void {
    this.#cluster.close();
  }

  #call(command: Command, onOutage?: () => Result): Promise<Result> {
    return this.#cluster.call(command.encode(), readResult, onOutage);
  }

  #checkId(given: string | undefined): string | undefined {
    return given || (this.config.exactlyOnce ? randomUUID() : undefined);
  }
}

function keyed(name: string, policy: string, key: string, options: CheckOptions, id?: string): Command {
  return addOptions(new Command(name).text(policy).text(key), options, id);
}
