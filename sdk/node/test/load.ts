// Makes checks for the benchmark in bench/, and prints how many a second.
// Usage: load.js weir|flexible|flexible-pipelining HOST:PORT CALLERS KEYS SECONDS

import { Redis } from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";
import { Weir } from "weir";

const [library, address = "", callers, keyCount, seconds] = process.argv.slice(2);
const keys = Array.from({ length: Number(keyCount) }, (_, i) => `user-${i}`.padEnd(16, "x"));

/** Returns the rate of checks over a time. */
async function run<T>(check: (key: string) => Promise<T>, passed: (result: T) => boolean, ms: number): Promise<number> {
  const start = performance.now();
  let [made, running] = [0, true];
  setTimeout(() => {
    running = false;
  }, ms);
  const caller = async () => {
    while (running) if (!passed(await check(keys[made++ % keys.length] as string))) throw new Error("wrong reply");
  };
  await Promise.all(Array.from({ length: Number(callers) }, caller));
  return (1000 * made) / (performance.now() - start);
}

async function measure<T>(check: (key: string) => Promise<T>, passed: (result: T) => boolean): Promise<void> {
  const ms = 1000 * Number(seconds);
  await run(check, passed, ms); // for the compiler to warm up
  console.log(await run(check, passed, ms));
}

if (library === "weir") {
  const weir = new Weir({ addrs: [address] });
  await measure(
    (key) => weir.check("bench", key),
    (result) => result.allowed && !result.degraded,
  );
} else {
  const storeClient = new Redis(`redis://${address}`, { enableAutoPipelining: library === "flexible-pipelining" });
  const limiter = new RateLimiterRedis({ storeClient, points: 1_000_000, duration: 86_400 });
  await measure(
    (key) => limiter.consume(key),
    (result) => result.remainingPoints > 0,
  );
  storeClient.disconnect();
}
