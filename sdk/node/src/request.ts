import type { Command } from "./resp.js";

/** A limit, as a policy file spells it. */
export interface Limit {
  name?: string;
  algorithm?: "token_bucket" | "fixed_window" | "sliding_log" | "sliding_window" | "concurrency";
  limit: number;
  burst?: number;
  per?: string;
  calendar?: "day" | "week" | "month" | "year";
  timezone?: string;
  starts_on?: number;
  unit?: string;
  lease?: string;
}

/** Amounts, by unit. */
export type Costs = Record<string, number>;

/** What every operation on a key's usage takes. */
export interface Options {
  /** `costs` is for the limits that have a unit, and `cost` for the rest. */
  cost?: number;
  costs?: Costs;
  tier?: string;
  /** The limits inline. The policy is then any name that the node's file does not define. */
  limits?: Limit[];
  /** The day on which this key's calendar months start. */
  startsOn?: number;
  /** For 10 minutes, the same id, operation, policy and key is applied once. */
  id?: string;
  /** Asks for the result's `name`, `at` and `limits`. */
  detail?: boolean;
}

export interface CheckOptions extends Options {
  /** Asks for a ticket, with which `settle` corrects the costs. */
  reserve?: boolean;
  /** How long the check may queue for its turn. */
  waitMs?: number;
  /** Ends a wait, uncharged. */
  signal?: AbortSignal;
}

/** One check of several. */
export interface Check extends Omit<CheckOptions, "waitMs" | "signal"> {
  policy: string;
  key: string;
}

export function addCosts(command: Command, costs: Costs | undefined): Command {
  for (const unit in costs)
    command
      .bytes("COSTS")
      .text(unit)
      .text(costs[unit] as number);
  return command;
}

export function addOptions(command: Command, options: CheckOptions, id = options.id): Command {
  return addCosts(command, options.costs)
    .option("COST", options.cost)
    .option("TIER", options.tier)
    .option("LIMITS", options.limits && JSON.stringify(options.limits))
    .option("STARTS_ON", options.startsOn)
    .option("ID", id)
    .flag("RESERVE", options.reserve)
    .flag("DETAIL", options.detail);
}

export function addChecks(command: Command, checks: Check[]): Command {
  for (const check of checks) addOptions(command.bytes("CHECK").text(check.policy).text(check.key), check);
  return command;
}
