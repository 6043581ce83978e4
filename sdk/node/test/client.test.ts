// What is particular to Node. sdk/test runs this, with NODES and TOKEN set.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import net from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { type Config, Weir } from "weir";
import { limit } from "weir/express";

const config = { addrs: `${process.env.NODES}`.split(","), token: process.env.TOKEN, timeoutMs: 30_000 };

test("calls made together get their own answers, and exactly the limit", async () => {
  const weir = new Weir(config);
  const limited = (limit: number) => ({ limits: [{ algorithm: "sliding_log" as const, limit, per: "1h" }] });
  const results = await Promise.all(
    Array.from({ length: 3000 }, (_, i) => weir.check("own", `node-${i % 30}`, limited(i % 30))),
  );
  assert.deepEqual(
    results.map((result) => result.limit),
    results.map((_, i) => i % 30),
  );
  assert.equal(results.filter((result) => result.allowed).length, (29 * 30) / 2);
});

test("a blocked event loop is not taken for a hung node", async () => {
  const weir = new Weir({ ...config, timeoutMs: 2000 });
  await weir.peek("many", "node-blocked");
  const pending = weir.check("many", "node-blocked");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
  const { used, degraded } = await pending;
  assert.deepEqual({ used, degraded }, { used: 1, degraded: false });
});

test("a wait holds up no other call, and is not charged once it is aborted", async () => {
  const weir = new Weir(config);
  const { ticket = "" } = await weir.check("slot", "node-wait");
  const controller = new AbortController();
  const aborted = weir.check("slot", "node-wait", { waitMs: 60_000, signal: controller.signal });
  await sleep(200);
  const next = weir.check("slot", "node-wait", { waitMs: 20_000 });
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  await sleep(500);
  await weir.settle(ticket);
  assert.equal((await next).allowed, true);
});

test("an outage is told of once, delays only its first call, and ends", async (t) => {
  const [host, port] = `${config.addrs[0]}`.split(":");
  let up = false;
  const proxy = net.createServer((client) => {
    if (up)
      client
        .unref()
        .pipe(net.connect(Number(port), host).unref())
        .pipe(client);
    else client.destroy();
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const warn = t.mock.fn();
  const weir = new Weir({
    ...config,
    addrs: [`127.0.0.1:${(proxy.address() as net.AddressInfo).port}`],
    timeoutMs: 1000,
    warn,
  });
  assert.equal((await weir.peek("many", "k")).degraded, true);
  up = true;
  assert.equal((await weir.peek("many", "k")).degraded, true);
  // The call that finds the node again may be one that then waits its turn.
  const direct = new Weir(config);
  const { ticket = "" } = await direct.check("slot", "node-probe");
  await sleep(1100);
  const waiting = weir.check("slot", "node-probe", { waitMs: 20_000 });
  const nextProbe = performance.now() + 1900;
  while ((await weir.peek("many", "k")).degraded) await sleep(20);
  assert.ok(performance.now() < nextProbe, "the outage lasted until another call looked for a node");
  await direct.settle(ticket);
  await waiting;
  assert.equal(warn.mock.callCount(), 1);
});

test("a slot is freed when the visitor of a pipelined request goes", async () => {
  const weir = new Weir(config);
  const app = express().use(limit(weir, { policy: "slot", key: (request) => `node-piped${request.url}` }), () => {});
  const server = app.listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const visitor = net.connect((server.address() as net.AddressInfo).port, "127.0.0.1");
  visitor.write("GET /first HTTP/1.1\r\nHost: a\r\n\r\nGET /second HTTP/1.1\r\nHost: a\r\n\r\n");
  const awaitUsed = async (used: number) => {
    for (let tries = 0; (await weir.peek("slot", "node-piped/second")).used !== used; tries++) {
      assert.ok(tries < 500, `the key never had ${used} slots`);
      await sleep(20);
    }
  };
  await awaitUsed(1);
  visitor.destroy();
  await awaitUsed(0);
});

test("a program can require the package, and ends without closing it", () => {
  const program = `new (require("weir").Weir)(${JSON.stringify(config)}).peek("many", "k").then((r) => console.log(r.degraded))`;
  assert.equal(
    `${execFileSync(process.execPath, ["--input-type=commonjs", "-e", program], { timeout: 30_000 })}`,
    "false\n",
  );
});

test("mistakes are named", async () => {
  for (const wrong of [
    { addrs: [] },
    { addrs: ["redis://a:1"] },
    { addrs: ["a"] },
    { timeoutMs: 2 },
    { onFailure: "open" },
  ]) {
    assert.throws(() => new Weir({ ...config, ...wrong } as Config), new RegExp(Object.keys(wrong).join()));
  }
  const weir = new Weir(config);
  await assert.rejects(weir.check("many", undefined as unknown as string), { code: "invalid" });
  const pending = weir.check("many", "k");
  weir.close();
  await assert.rejects(pending, { code: "closed" });
  await assert.rejects(weir.check("many", "k"), { code: "closed" });
});
