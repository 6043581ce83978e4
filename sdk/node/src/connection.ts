import net from "node:net";
import tls from "node:tls";
import { WeirError } from "./errors.js";
import { Command, Parser, type Reply } from "./resp.js";

export interface Address {
  /** As the user wrote it. */
  name: string;
  host: string;
  port: number;
}

export interface Settings {
  token: string;
  tls: tls.ConnectionOptions | undefined;
  timeoutMs: number;
}

/** A command, and what to do with its outcome. */
export interface Call {
  command: string;
  answered(reply: Exclude<Reply, WeirError>): void;
  /** `sent` says that the node may have seen the command. */
  failed(error: WeirError, sent: boolean): void;
}

/**
 * A node that is silent for half of the timeout is taken for hung. That is counted in
 * ticks and not by the clock, so a blocked event loop is not blamed on the node.
 */
const ticksPerTimeout = 16;

/** This many commands are written without waiting for more, so that the node works while we do. */
const maxGathered = 32;

/** All connections read into this, since the parser keeps nothing of it. */
const readBuffer = Buffer.allocUnsafe(64 << 10);

/** One connection to one node. Calls share its writes, and are answered in order. */
export class Connection {
  /** Why the connection has ended, once it has. */
  failure: WeirError | undefined;

  readonly #socket: net.Socket;
  readonly #parser = new Parser();
  #state: "greeting" | "authenticating" | "open" = "greeting";

  /** The calls without an answer, oldest first: `due` backwards, and then `later`. */
  #due: Call[] = [];
  #later: Call[] = [];
  #unwritten = "";
  #gathered = 0;

  /** It runs while there are calls, and alone keeps the process alive. */
  #watchdog: NodeJS.Timeout | undefined;
  #silentTicks = 0;

  /** `waitMs` is how long the node may rightly hold an answer back. */
  constructor(
    readonly address: Address,
    private readonly settings: Settings,
    private readonly waitMs = 0,
    private readonly opened?: () => void,
  ) {
    const { host, port } = address;
    const options = { host, port, onread: { buffer: readBuffer, callback: (length: number) => this.#read(length) } };
    const servername = net.isIP(host) ? undefined : host;
    this.#socket = settings.tls ? tls.connect({ servername, ...settings.tls, ...options }) : net.connect(options);
    this.#socket.setNoDelay().setKeepAlive(true, 30_000).unref();
    this.#socket.on("error", (error: NodeJS.ErrnoException) => {
      if (/wrong version number/.test(error.message)) this.#notWeir("it does not speak TLS");
      else this.#lost(error.message || `${error.code}`);
    });
    this.#socket.on("end", () => this.#lost("the node closed the connection"));
    this.#socket.write(new Command("HELLO").encode(), "latin1");
  }

  get inFlight(): number {
    return this.#due.length + this.#later.length;
  }

  /** Call it only while there is no failure. */
  send(call: Call): void {
    if (this.#gathered === 0) {
      // A lone caller should not wait. In a busy server, the other requests that
      // have arrived in this turn of the event loop join the write.
      (this.inFlight === 0 ? process.nextTick : setImmediate)(this.#flush);
    }
    this.#later.push(call);
    this.#unwritten += call.command;
    if (++this.#gathered === maxGathered) this.#flush();
    this.#watchdog ??= setInterval(() => this.#tick(), this.settings.timeoutMs / ticksPerTimeout);
  }

  /** Ends the connection, and fails its calls. */
  end(failure: WeirError): void {
    if (this.failure) return;
    this.failure = failure;
    clearInterval(this.#watchdog);
    this.#socket.destroy();
    const calls = this.#due.reverse().concat(this.#later);
    this.#due = [];
    this.#later = [];
    for (const call of calls) call.failed(failure, this.#state === "open");
  }

  readonly #flush = (): void => {
    if (this.#gathered === 0 || this.#state !== "open" || this.failure) return;
    this.#socket.write(this.#unwritten, "latin1");
    this.#unwritten = "";
    this.#gathered = 0;
  };

  #read(length: number): boolean {
    this.#silentTicks = 0;
    try {
      this.#parser.feed(readBuffer.subarray(0, length), this.#receive);
    } catch (error) {
      this.#notWeir((error as Error).message);
    }
    return true;
  }

  readonly #receive = (reply: Reply): void => {
    if (this.#state !== "open") {
      this.#greet(reply);
      return;
    }
    if (this.#due.length === 0) [this.#due, this.#later] = [this.#later.reverse(), this.#due];
    const call = this.#due.pop();
    if (reply instanceof WeirError) call?.failed(reply, true);
    else call?.answered(reply);
  };

  /** The token and the calls are sent only to a server that says that it is Weir. */
  #greet(reply: Reply): void {
    if (this.#state === "greeting" && !(Array.isArray(reply) && reply[1] === "weir")) {
      this.#notWeir(reply instanceof WeirError ? reply.message : "it is another server of the Redis protocol");
    } else if (reply instanceof WeirError) {
      this.end(reply);
    } else if (this.#state === "greeting" && this.settings.token) {
      this.#state = "authenticating";
      this.#socket.write(new Command("AUTH").text(this.settings.token).encode(), "latin1");
    } else {
      this.#state = "open";
      this.opened?.();
      this.#flush();
    }
  }

  #tick(): void {
    if (this.inFlight === 0) {
      clearInterval(this.#watchdog);
      this.#watchdog = undefined;
      return;
    }
    const waitMs = this.#state === "open" ? this.waitMs : 0;
    if (++this.#silentTicks > ticksPerTimeout * (0.5 + waitMs / this.settings.timeoutMs))
      this.#lost("the node is silent");
  }

  #lost(cause: string): void {
    this.end(new WeirError("unavailable", `${this.address.name}: ${cause}`));
  }

  #notWeir(cause: string): void {
    this.end(new WeirError("not_weir", `${this.address.name} does not answer as a Weir node's --resp port: ${cause}`));
  }
}
