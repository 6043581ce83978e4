// What the middleware of every framework does. The node does the rest.

import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Weir } from "./client.js";
import { WeirError } from "./errors.js";
import type { Check } from "./request.js";
import type { HeaderOptions, Verdict } from "./visit.js";

/** With neither `policy` nor `checks`, the routes of the node's policy file apply. */
export interface LimitOptions<Request> extends HeaderOptions {
  /** Checks each request against this policy. */
  policy?: string;
  /** Gives that check's key. Without one, the client's address is the key. Pass a secret through `credential`. */
  key?: (request: Request) => string | undefined | Promise<string | undefined>;
  /** Gives a request's checks, which are atomic. With none it passes. An empty key means the client's address. */
  checks?: (request: Request) => Check[] | Promise<Check[]>;
}

/** Returns the key under which to limit a secret without storing it, as a route's `header:NAME` does. */
export function credential(secret: string | undefined): string {
  return secret ? `sha256:${createHash("sha256").update(secret).digest("hex")}` : "";
}

/** A request in Node's own terms, and the headers of its response. */
interface Exchange {
  incoming: IncomingMessage;
  url: string;
  response: ServerResponse;
  getHeader(name: string): unknown;
  setHeader(name: string, value: string): void;
}

/** Returns a function that decides a request, sets its headers, and holds its slots until the response ends. */
export function limiter<Request>(weir: Weir, options: LimitOptions<Request>) {
  const { policy, key, checks, ietfHeaders, namedHeaders } = options;
  if (policy === undefined ? key : checks) {
    throw new TypeError("give a policy and perhaps its key, or checks, or neither for the policy file's routes");
  }
  return async (request: Request, exchange: Exchange): Promise<Verdict | undefined> => {
    const { method = "", socket, rawHeaders } = exchange.incoming;
    // A socket forgets its address when it closes, and must not then pass for a Unix socket, which is trusted.
    const peer = socket.remoteAddress ?? (socket.destroyed ? "0.0.0.0" : "");
    const given = policy === undefined ? await checks?.(request) : [{ policy, key: (await key?.(request)) ?? "" }];
    if (given?.length === 0) return undefined;
    const { url } = exchange;
    const verdict = await weir.visit({
      method,
      url,
      peer,
      rawHeaders,
      checks: given,
      preflight: !!key,
      ietfHeaders,
      namedHeaders,
    });
    if (verdict.ticket) hold(weir, verdict.ticket, verdict.renewMs, exchange.response, socket);
    setHeaders(exchange, verdict);
    return verdict;
  };
}

/** Leaves alone what a CORS middleware has set. */
function setHeaders(exchange: Exchange, verdict: Verdict): void {
  const hasCors = exchange.getHeader("access-control-allow-origin") !== undefined;
  for (const [name, value] of verdict.headers) {
    const exposed = name === "access-control-expose-headers" && exchange.getHeader(name);
    if (!hasCors || !name.startsWith("access-control-allow-"))
      exchange.setHeader(name, exposed ? `${exposed}, ${value}` : value);
  }
}

function hold(weir: Weir, ticket: string, renewMs: number, response: ServerResponse, socket: Socket): void {
  const failed = (error: Error) => {
    // The handler has settled, or the lease has run out. Either way there is nothing to renew.
    if (error instanceof WeirError && error.code === "conflict") clearInterval(renewing);
    else
      weir.config.warn(
        `a ticket was not renewed or settled, so its slots last until their lease ends: ${error.message}`,
      );
  };
  const renewing = renewMs > 0 ? setInterval(() => weir.renew(ticket).catch(failed), renewMs).unref() : undefined;
  const release = () => {
    clearInterval(renewing);
    response.off("close", release);
    socket.off("close", release);
    weir.settle(ticket).catch(failed);
  };
  // The response alone does not tell: one that is pipelined behind another never
  // closes if the visitor goes, and one of HTTP/2 has no `destroyed`.
  response.once("close", release);
  socket.once("close", release);
  if (response.destroyed || socket.destroyed) release();
}
