// Runs the steps of cases.yaml, one for each line of input. See sdk/test/cases_test.go.

import { createInterface } from "node:readline";
import { type Check, type CheckOptions, type Config, Weir, WeirError } from "weir";

/** Each operation reads its own among these. */
interface Args extends CheckOptions {
  policy: string;
  key: string;
  ticket: string;
  checks: Check[];
  amount: number;
  ca?: string;
}

type Operation = "check" | "peek" | "charge" | "refund" | "reset" | "grant" | "assign" | "batch" | "renew" | "settle";

function renamed(value: unknown, rename: (name: string) => string): unknown {
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value as object).map(([name, item]) => [rename(name), item]));
}

const camelCase = (name: string) => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function perform(weir: Weir, op: Operation, args: Args): Promise<unknown> {
  if (op === "batch") return weir.batch(args.checks, args);
  if (op === "renew" || op === "settle") return weir[op](args.ticket, args.costs);
  if (op === "assign") return weir.assign(args.policy, args.key, args as Parameters<Weir["assign"]>[2]);
  return weir[op](args.policy, args.key, args);
}

let weir: Weir | undefined;
for await (const line of createInterface({ input: process.stdin })) {
  const [op, args] = JSON.parse(line, (_, value) => renamed(value, camelCase)) as [
    Operation | "connect",
    Args & Config,
  ];
  let result: unknown = {};
  try {
    if (op === "connect") {
      weir?.close();
      weir = new Weir({ ...args, tls: args.ca ? { ca: args.ca } : false });
    } else {
      result = await perform(weir as Weir, op, args);
    }
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    result = { error: error.code, message: error.message };
  }
  console.log(JSON.stringify(result, (_, value) => renamed(value, snakeCase)));
}
