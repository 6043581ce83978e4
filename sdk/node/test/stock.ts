// Sends a command many times through a stock Redis client, and prints the answers.
// Usage: stock.js ioredis|node-redis HOST PORT PASSWORD TIMES COMMAND...

import { Redis } from "ioredis";
import { createClient } from "redis";

const [library, host, port, password, times, name = "", ...args] = process.argv.slice(2);
const url = `redis://${password ? `:${password}@` : ""}${host}:${port}`;

async function print(send: () => Promise<unknown>): Promise<void> {
  console.log((await Promise.all(Array.from({ length: Number(times) }, send))).join("\n"));
}

if (library === "ioredis") {
  const client = new Redis(url);
  await print(() => client.call(name, ...args));
  await client.quit();
} else {
  const client = await createClient({ url }).connect();
  await print(() => client.sendCommand([name, ...args]));
  await client.close();
}
