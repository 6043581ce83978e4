import type { ConnectionOptions } from "node:tls";
import type { Address } from "./connection.js";

export interface Config {
  /** The `--resp` addresses, as host:port, of some of the nodes or of a TCP load balancer. */
  addrs: string[];
  /** The API token, or the admin token. */
  token?: string;
  /** Turns TLS on. Options may give a `ca`, and a `cert` and `key` for `--tls-client-ca`. */
  tls?: boolean | ConnectionOptions;
  /** Bounds a call, with its failover. A node that is silent for half of it is taken for hung. The default is 5000. */
  timeoutMs?: number;
  /** Decides a check that no node answers. The default is "allow". */
  onFailure?: "allow" | "deny";
  /** Gives every check an id, so that one in flight when its node crashes does not count twice. */
  exactlyOnce?: boolean;
  /** Is told when no node answers, and of slots that could not be freed. The default is `process.emitWarning`. */
  warn?: (message: string) => void;
}

const minTimeoutMs = 20;

/** Returns a config that is valid and has its defaults. */
export function withDefaults(config: Config) {
  const { addrs, token, tls, timeoutMs = 5000, onFailure = "allow", exactlyOnce = false } = config;
  if (!Array.isArray(addrs) || addrs.length === 0) {
    throw new TypeError(`addrs must list a node's --resp address, such as ["127.0.0.1:7379"]`);
  }
  if (!Number.isFinite(timeoutMs) || timeoutMs < minTimeoutMs) {
    throw new TypeError(`timeoutMs is ${timeoutMs}; give at least ${minTimeoutMs}`);
  }
  if (onFailure !== "allow" && onFailure !== "deny") {
    throw new TypeError(`onFailure is ${onFailure}; give "allow" or "deny"`);
  }
  return {
    addresses: addrs.map(parseAddress),
    token: token?.trim() ?? "",
    tls: tls === true ? {} : tls || undefined,
    timeoutMs,
    onFailure,
    exactlyOnce,
    warn: config.warn ?? ((message: string) => process.emitWarning(message, "WeirWarning")),
  };
}

function parseAddress(text: string): Address {
  const name = `${text}`.trim();
  const [, ipv6, host = ipv6, digits] = /^(?:\[(.+)\]|([^\s:/,]+)):(\d+)$/.exec(name) ?? [];
  const port = Number(digits);
  if (!host || port < 1 || port > 65535) {
    throw new TypeError(
      `"${text}" in addrs is not an address; write host:port with no scheme, such as "127.0.0.1:7379"`,
    );
  }
  return { name, host, port };
}
