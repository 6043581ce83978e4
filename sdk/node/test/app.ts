// The applications that sdk/test/apps_test.go describes and calls.
// Usage: app.js express|fastify HOST:PORT

import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { rateLimit } from "express-rate-limit";
import fastify from "fastify";
import { type Check, credential, type LimitOptions, Weir } from "weir";
import { limit as limitExpress } from "weir/express";
import { WeirStore } from "weir/express-rate-limit";
import { limit as limitFastify } from "weir/fastify";

const [framework, address = ""] = process.argv.slice(2);
const [host = "", port] = address.split(":");
const config = {
  addrs: `${process.env.NODES}`.split(","),
  token: process.env.TOKEN,
  timeoutMs: 30_000,
  onFailure: "deny" as const,
};
const weir = new Weir(config);

type Request = Pick<IncomingMessage, "headers">;
const checks = (request: Request): Check[] => JSON.parse(`${request.headers["x-checks"] ?? "[]"}`);
const key = (request: Request) => credential(request.headers["x-api-key"] as string | undefined);

const paths: [path: string, weir: Weir, options: LimitOptions<Request>][] = [
  ["/routes", weir, {}],
  ["/key", weir, { policy: "two", key, ietfHeaders: true, namedHeaders: true }],
  ["/checks", weir, { checks }],
  ["/once", new Weir({ ...config, exactlyOnce: true }), { checks }],
  ["/down", new Weir({ ...config, addrs: [`${process.env.DEAD}`], timeoutMs: 100 }), { policy: "two" }],
];

async function respond(action: unknown, ticket: string | undefined, response: ServerResponse): Promise<void> {
  if (action === "fail") throw new Error("the handler failed, as it was asked to");
  if (action === "settle") await weir.settle(ticket, { tokens: 200 });
  while (action === "stream" && !response.destroyed) {
    response.write("more\n");
    await sleep(50);
  }
}

if (framework === "express") {
  const app = express();
  for (const [path, client, options] of paths) app.use(path, limitExpress(client, options));
  const store = new WeirStore(weir, "hits");
  app.use("/store", rateLimit({ windowMs: 3650 * 86_400_000, limit: 3, skipFailedRequests: true, store }));
  app.use(async (request, response) => {
    await respond(request.query.do, response.locals.weirTicket, response);
    response.end("ok");
  });
  app.listen(Number(port), host);
} else {
  const app = fastify();
  for (const [path, client, options] of paths) {
    app.all<{ Querystring: { do?: string } }>(
      path,
      { onRequest: limitFastify(client, options) },
      async (request, reply) => {
        await respond(request.query.do, request.weirTicket, reply.raw);
        return reply.raw.headersSent ? reply.hijack() : "ok";
      },
    );
  }
  await app.listen({ host, port: Number(port) });
}
