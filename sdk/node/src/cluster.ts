import { setTimeout as sleep } from "node:timers/promises";
import { type Address, Connection, type Settings } from "./connection.js";
import { isOutage, WeirError } from "./errors.js";
import type { Reply } from "./resp.js";

/** Bounds the nodes that may see one command. */
const maxSends = 3;
/** Bounds the calls in flight. The excess fails at once. */
const maxInFlight = 32_768;
/** The pause once every address has failed. */
const pauseMs = 50;
/** How often one call looks for a node during an outage, while the others fail at once. */
const probeMs = 1000;

/** For a check that may wait its turn at the node. */
export interface Wait {
  ms: number;
  /** Returns the command for another try, with what is left of the wait. */
  command(ms: number): string;
  signal: AbortSignal | undefined;
}

/** The outcome of sending a command once. */
type Attempt = { reply: Reply; error?: undefined } | { error: WeirError; sent: boolean };

/** Sends commands to one node, and moves on to the next address when that fails. */
export class Cluster {
  #shared: Connection | undefined;
  /** Those with one call each, which is waiting. */
  readonly #waiting = new Set<Connection>();
  #current: number;
  #answers = 0;
  #outage: { error: WeirError; probeAt: number } | undefined;
  #closed: WeirError | undefined;

  constructor(
    private readonly addresses: Address[],
    private readonly settings: Settings,
    private readonly warn: (message: string) => void,
  ) {
    this.#current = Math.floor(Math.random() * addresses.length);
  }

  /** Returns the reply as `read` reads it, or what `onOutage` gives if no node answers. */
  call<T>(command: string, read: (reply: Reply) => T, onOutage?: () => T, wait?: Wait): Promise<T> {
    return new Promise((resolve, reject) => {
      const start = performance.now();
      const persist = (first?: Attempt) =>
        this.#persist(command, start, wait, first)
          .then(read, (error) => (onOutage && isOutage(error) ? onOutage() : Promise.reject(error)))
          .then(resolve, reject);
      const shared = this.#shared;
      if (wait || this.#outage || !shared || shared.failure || shared.inFlight >= maxInFlight) {
        persist();
        return;
      }
      // The usual call needs no timer and no second promise.
      shared.send({
        command,
        answered: (reply) => {
          this.#answers++;
          resolve(read(reply));
        },
        failed: (error, sent) => {
          this.#leave(shared, error);
          persist({ error, sent });
        },
      });
    });
  }

  close(): void {
    this.#closed = new WeirError("closed", "the client is closed");
    for (const connection of [this.#shared, ...this.#waiting]) connection?.end(this.#closed);
  }

  /** Tries node after node, until one answers or the time is up. */
  async #persist(command: string, start: number, wait: Wait | undefined, first: Attempt | undefined): Promise<Reply> {
    if (this.#closed) throw this.#closed;
    const probing = this.#outage;
    if (probing && !first) {
      if (start < probing.probeAt) throw probing.error;
      probing.probeAt = start + this.settings.timeoutMs + probeMs;
    }
    const answers = this.#answers;
    let deadline = start + this.settings.timeoutMs;
    let attempt = first ?? (await this.#attempt(command, wait));
    for (let tries = 1, sends = 0; attempt.error; tries++) {
      const { error, sent } = attempt;
      if (!isOutage(error)) {
        this.#outage = undefined; // or the next calls would hide this fault
        throw error;
      }
      const waitEnd = start + (wait?.ms ?? 0);
      if (sent && wait) deadline = Math.min(performance.now(), waitEnd) + this.settings.timeoutMs;
      // A wait that is cut short is not charged, and may outlast a restart of every node.
      if (sent && performance.now() >= waitEnd && ++sends === maxSends) throw error;
      const allTried = tries % this.addresses.length === 0;
      if (allTried && !probing) await sleep(pauseMs);
      const left = deadline - performance.now();
      if (left <= 0 || (allTried && probing)) {
        if (answers === this.#answers) this.#declareOutage(error);
        throw error;
      }
      attempt = wait
        ? await this.#attempt(wait.command(Math.max(waitEnd - performance.now(), 0)), wait)
        : await this.#attempt(command, wait, left);
    }
    return attempt.reply;
  }

  #attempt(command: string, wait: Wait | undefined, withinMs?: number): Promise<Attempt> {
    if (this.#closed) throw this.#closed;
    wait?.signal?.throwIfAborted();
    const connection = this.#connect(wait);
    if (connection.inFlight >= maxInFlight) throw new WeirError("unavailable", "too many calls are in flight");
    return new Promise((resolve, reject) => {
      const late = () => resolve({ error: new WeirError("unavailable", "no node answered in time"), sent: true });
      const timer = withinMs === undefined ? undefined : setTimeout(late, withinMs);
      const abort = () => {
        reject(wait?.signal?.reason);
        connection.end(new WeirError("closed", "the wait was aborted"));
      };
      const finish = (attempt: Attempt) => {
        clearTimeout(timer);
        wait?.signal?.removeEventListener("abort", abort);
        if (this.#waiting.delete(connection)) connection.end(new WeirError("closed", "the wait is over"));
        resolve(attempt);
      };
      wait?.signal?.addEventListener("abort", abort);
      connection.send({
        command,
        answered: (reply) => {
          this.#answers++;
          this.#outage = undefined;
          finish({ reply });
        },
        failed: (error, sent) => {
          this.#leave(connection, error);
          finish({ error, sent });
        },
      });
    });
  }

  /** A wait has a connection to itself, since the answers of later calls would queue behind it. */
  #connect(wait: Wait | undefined): Connection {
    const address = this.addresses[this.#current] as Address;
    if (wait) {
      // Its answer may be minutes away, so the greeting must do to end an outage.
      const own = new Connection(address, this.settings, wait.ms, () => {
        this.#outage = undefined;
      });
      this.#waiting.add(own);
      return own;
    }
    if (!this.#shared || this.#shared.failure) this.#shared = new Connection(address, this.settings);
    return this.#shared;
  }

  /** Moves on from the address of a connection that has failed, once for all its calls. */
  #leave(connection: Connection, error: WeirError): void {
    if (
      error === connection.failure &&
      error.code !== "closed" &&
      connection.address === this.addresses[this.#current]
    ) {
      this.#current = (this.#current + 1) % this.addresses.length;
    }
  }

  #declareOutage(error: WeirError): void {
    if (!this.#outage) this.warn(`no Weir node answers, so onFailure decides until one does: ${error.message}`);
    this.#outage = { error, probeAt: performance.now() + probeMs };
  }
}
