import assert from "node:assert/strict";
import { test } from "node:test";
import { Parser, type Reply } from "../src/resp.js";

let seed = 1;
function random(below: number): number {
  seed = (seed * 48271) % 2147483647;
  return seed % below;
}

function randomReply(depth: number): Reply {
  const kind = random(depth < 3 ? 3 : 2);
  if (kind === 0) return random(2) ? random(100) : Number.MAX_SAFE_INTEGER - random(100);
  if (kind === 1) return Array.from({ length: random(6) }, () => "\r\n$*:-\xff"[random(7)]).join("");
  return Array.from({ length: random(8) }, () => randomReply(depth + 1));
}

function encode(reply: Reply): string {
  if (Array.isArray(reply)) return `*${reply.length}\r\n${reply.map(encode).join("")}`;
  return typeof reply === "string" ? `$${reply.length}\r\n${reply}\r\n` : `:${reply}\r\n`;
}

test("replies do not depend on how the input is cut", () => {
  const sent = Array.from({ length: 2000 }, () => randomReply(0));
  const input = Buffer.from(sent.map(encode).join(""), "latin1");
  const parser = new Parser();
  const received: Reply[] = [];
  for (let at = 0; at < input.length; ) {
    const chunk = Buffer.from(input.subarray(at, at + 1 + random(40)));
    at += chunk.length;
    parser.feed(chunk, (reply) => received.push(reply));
    chunk.fill(0); // as the next read would
  }
  assert.deepEqual(received, sent);
});
