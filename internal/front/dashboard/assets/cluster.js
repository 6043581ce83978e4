// The cluster's health, its nodes and its partitions.

import { forget } from "./actions.js";
import { badge, button, byId, el, keyed, svg } from "./dom.js";
import { bytes, visible, whole } from "./format.js";
import { patch } from "./patch.js";

const tints = 8;

export function showHealth(label, tint, problems = [], remedies = []) {
  patch("health", badge(label, tint));
  patch(
    "problems",
    problems.map((problem) => keyed(problem, el("li", "", problem))),
  );
  patch("remedies", remedies);
  byId("attention").hidden = problems.length === 0;
}

export function showCluster(cluster, rights) {
  const live = new Map(cluster.nodes.map((node) => [node.name, node]));
  const missing = new Set(cluster.nodes.flatMap((node) => node.missing ?? []).filter((name) => !live.has(name)));
  const names = [...new Set([...live.keys(), ...cluster.silent, ...missing])].sort();
  const tint = (name) => `n${names.indexOf(name) % tints}`;

  const healthy = cluster.problems.length === 0;
  const remedies =
    rights.admin &&
    [...missing].map((name) =>
      keyed(
        name,
        button(`Forget ${visible(name)}`, () => forget(name)),
      ),
    );
  showHealth(healthy ? "Healthy" : "Needs attention", healthy ? "good" : "warn", cluster.problems, remedies);
  patch("asked", `${live.size} ${live.size === 1 ? "node" : "nodes"}, seen from ${visible(cluster.asked)}`);
  patch(
    "nodes",
    names.map((name) => keyed(name, row(name, live.get(name), tint(name), missing.has(name)))),
  );
  showPartitions(
    cluster.holders.map((i) => cluster.nodes[i]?.name),
    tint,
  );
}

function state(node, missing) {
  if (!node) return badge(missing ? "missing" : "silent", "bad");
  if (!node.ready) return badge("not ready", "warn");
  if (node.degraded) return badge("degraded", "bad");
  return node.settled ? badge("settled", "good") : badge("settling", "warn");
}

function place(node) {
  const zone = node.members.find((member) => member.name === node.name)?.zone;
  return node.stateless ? "stateless" : zone && `zone ${visible(zone)}`;
}

const row = (name, node, tint, missing) =>
  el(
    "tr",
    "",
    el("td", "", el("i", node ? tint : ""), visible(name), node && [" ", el("span", "muted", place(node))]),
    el("td", "", state(node, missing)),
    el("td", "number wide", node && whole(node.partitions.held)),
    el("td", "number wide", node && whole(node.partitions.backups)),
    el("td", "number", node && whole(node.memory.keys)),
    el("td", "", node && [bytes(node.memory.used_bytes), el("span", "muted wide", ` of ${bytes(node.memory.budget_bytes)}`)]),
    el("td", "wide", node && el("code", "", node.policies.fingerprint.slice(0, 8))),
  );

let drawn = "";

function showPartitions(holders, tint) {
  const map = byId("partitions");
  const columns = map.clientWidth < 500 ? 64 : 128;
  const cells = holders.map((name) => (name ? tint(name) : "bad"));
  if (drawn === columns + cells.join() && map.hasChildNodes()) return;
  drawn = columns + cells.join();
  map.setAttribute("viewBox", `0 0 ${columns} ${Math.ceil(cells.length / columns)}`);
  const cell = (tint, p) =>
    svg(
      "rect",
      { x: p % columns, y: Math.floor(p / columns), width: 0.84, height: 0.84, rx: 0.15, class: tint },
      svg("title", {}, `Partition ${p}: ${holders[p] ?? "no holder in reach"}`),
    );
  map.replaceChildren(...cells.map(cell));
}
