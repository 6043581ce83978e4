export { Weir } from "./client.js";
export type { Config } from "./config.js";
export { type ErrorCode, WeirError } from "./errors.js";
export { credential, type LimitOptions } from "./middleware.js";
export type { Check, CheckOptions, Costs, Limit, Options } from "./request.js";
export type { Figures, Result } from "./result.js";
export type { Verdict, Visit } from "./visit.js";
