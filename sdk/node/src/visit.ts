import { addChecks, type Check } from "./request.js";
import { Command, type Reply, toText } from "./resp.js";
import { unavailableMessage } from "./result.js";

/** Which headers to send beside X-RateLimit-Limit, -Remaining and -Reset. */
export interface HeaderOptions {
  /** Adds the RateLimit and RateLimit-Policy fields. */
  ietfHeaders?: boolean;
  /** Adds X-RateLimit-Limit-NAME, -Remaining-NAME and -Reset-NAME for each limit. */
  namedHeaders?: boolean;
}

/** A visitor's HTTP request, and how to limit it. */
export interface Visit extends HeaderOptions {
  method: string;
  /** The path and query, as they were sent. */
  url: string;
  /** The address of the connection. The node's `trusted_proxies` decide who may name another. */
  peer: string;
  /** Names and values by turns, as in Node's `rawHeaders`. */
  rawHeaders: string[];
  /** An empty key means the client's address. Without checks, the routes of the node's policy file apply. */
  checks?: Check[];
  /** Gives a CORS preflight with an empty key the allowance of preflights instead. */
  preflight?: boolean;
}

/** What to answer a visitor. */
export interface Verdict {
  allowed: boolean;
  /** The status and body are those of a denial. The headers are for any response. */
  status: number;
  headers: [name: string, value: string][];
  body: string;
  /** Settle it when the response ends. Until then renew it this often, unless that is zero. */
  ticket: string | undefined;
  renewMs: number;
}

/** Only the routes of a policy file can key on these. */
const credentials = /^(?:authorization|proxy-authorization|cookie)$/i;

function headersOf({ rawHeaders }: Visit): [name: string, value: string][] {
  return rawHeaders.flatMap((name, i) => (i % 2 ? [] : [[name, rawHeaders[i + 1] ?? ""]]));
}

export function visitCommand(visit: Visit, id: string | undefined): Command {
  const command = new Command("WEIR.HTTP").text(visit.method).bytes(visit.url).text(visit.peer).option("ID", id);
  command.flag("IETF", visit.ietfHeaders).flag("NAMED", visit.namedHeaders).flag("PREFLIGHT", visit.preflight);
  for (const [name, value] of headersOf(visit)) {
    if (!visit.checks || !credentials.test(name)) command.bytes("HEADER").bytes(name).bytes(value);
  }
  return addChecks(command, visit.checks ?? []);
}

export function readVerdict(reply: Reply): Verdict {
  const [status, headers, body, ticket, renewMs] = reply as [number, Verdict["headers"], string, string, number];
  return { allowed: status === 200, status, headers, body: toText(body), ticket: ticket || undefined, renewMs };
}

/** Returns the verdict of the failure mode, which no node is there to word. */
export function degradedVerdict(visit: Visit, allowed: boolean): Verdict {
  if (allowed) return readVerdict([200, [], "", "", 0]);
  const headers = [
    ["cache-control", "no-store"],
    ["content-type", "application/problem+json"],
  ];
  const origin = headersOf(visit).find(([name]) => name.toLowerCase() === "origin")?.[1];
  if (origin) headers.push(["access-control-allow-origin", origin], ["access-control-allow-credentials", "true"]);
  const problem = { title: "Service Unavailable", status: 503, detail: unavailableMessage };
  return readVerdict([503, headers, `${JSON.stringify(problem)}\n`, "", 0]);
}
