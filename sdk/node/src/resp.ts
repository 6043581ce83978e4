// The Redis protocol, as far as Weir uses it. Commands and the strings of answers are
// "bytes": strings with one character for each byte, as Node's HTTP headers are.

import { errorOf, WeirError } from "./errors.js";

export type Reply = number | string | WeirError | Reply[];

/** A node ends a connection that exceeds these, which would fail other callers too. */
const maxCommandBytes = 4 << 20;
const maxWords = 32 << 10;

export function toBytes(text: string): string {
  return Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString("latin1");
}

export function toText(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

/** A command that is being built. */
export class Command {
  #words = 0;
  #body = "";

  constructor(name: string) {
    this.bytes(name);
  }

  bytes(word: string): this {
    this.#words++;
    this.#body += `$${word.length}\r\n${word}\r\n`;
    return this;
  }

  text(word: string | number): this {
    if (typeof word !== "string" && typeof word !== "number") {
      throw new WeirError("invalid", `expected a string or a number, and got ${word === null ? word : typeof word}`);
    }
    return this.bytes(toBytes(`${word}`));
  }

  /** Adds a name and a value, unless there is no value. */
  option(name: string, value: string | number | undefined): this {
    return value === undefined || value === null || value === "" ? this : this.bytes(name).text(value);
  }

  flag(name: string, set: boolean | undefined): this {
    return set ? this.bytes(name) : this;
  }

  encode(): string {
    const encoded = `*${this.#words}\r\n${this.#body}`;
    if (encoded.length > maxCommandBytes || this.#words > maxWords) {
      throw new WeirError("invalid", "the request is too large; a command has at most 4 MiB and 32,768 words");
    }
    return encoded;
  }
}

const integer = ":".charCodeAt(0);
const bulk = "$".charCodeAt(0);
const array = "*".charCodeAt(0);
const status = "+".charCodeAt(0);
const error = "-".charCodeAt(0);
const zero = "0".charCodeAt(0);
const cr = "\r".charCodeAt(0);
const empty = Buffer.alloc(0);

/** Cuts a connection's input into replies. */
export class Parser {
  #input: Buffer = empty;
  #at = 0;

  /** Passes on the replies that are now whole. It keeps nothing of chunk, and throws if that is not RESP. */
  feed(chunk: Buffer, each: (reply: Reply) => void): void {
    const input = this.#input.length > 0 ? Buffer.concat([this.#input, chunk]) : chunk;
    this.#input = input;
    this.#at = 0;
    let done = 0;
    for (let reply = this.#reply(); reply !== undefined; reply = this.#reply()) {
      done = this.#at;
      each(reply);
    }
    this.#input = done === input.length ? empty : Buffer.from(input.subarray(done));
  }

  /** Returns undefined if the input ends first. */
  #reply(): Reply | undefined {
    const kind = this.#input[this.#at++];
    if (kind === integer) return this.#number();
    if (kind === array) return this.#array();
    if (kind === bulk) return this.#take(this.#number());
    if (kind === undefined) return undefined;
    if (kind !== status && kind !== error) throw new Error("it answers in another protocol");
    const end = this.#input.indexOf("\r\n", this.#at);
    const line = this.#take(end < 0 ? undefined : end - this.#at);
    return kind === error && line !== undefined ? errorOf(toText(line)) : line;
  }

  #array(): Reply[] | undefined {
    const length = this.#number();
    if (length === undefined) return undefined;
    const items: Reply[] = [];
    while (items.length < length) {
      const item = this.#reply();
      if (item === undefined) return undefined;
      items.push(item);
    }
    return items;
  }

  /** Reads the rest of a line. Weir's answers to this package have no negative numbers. */
  #number(): number | undefined {
    const input = this.#input;
    let n = 0;
    for (let at = this.#at; at + 1 < input.length; at++) {
      const byte = input[at] as number;
      if (byte === cr) {
        this.#at = at + 2;
        return n;
      }
      n = 10 * n + (byte - zero);
    }
    return undefined;
  }

  #take(length: number | undefined): string | undefined {
    const start = this.#at;
    if (length === undefined || start + length + 2 > this.#input.length) return undefined;
    this.#at += length + 2;
    return this.#input.toString("latin1", start, start + length);
  }
}
