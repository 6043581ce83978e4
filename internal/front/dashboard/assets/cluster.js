import {byId, bytes, el, svg, whole} from './dom.js';

// A node that has gone stays listed for this many milliseconds.
const remembered = 10 * 60 * 1000;
const tints = 8;

const seen = new Map(); // by name: {tint, at}
let arrivals = 0;

export function showCluster(cluster) {
  const now = performance.now();
  const live = new Map(cluster.nodes.map(node => [node.name, node]));
  for (const name of [...live.keys(), ...cluster.silent]) {
    seen.set(name, {tint: seen.get(name)?.tint ?? `n${arrivals++ % tints}`, at: now});
  }
  for (const [name, {at}] of seen) if (now - at > remembered) seen.delete(name);

  byId('asked').textContent = `${live.size} ${live.size === 1 ? 'node' : 'nodes'}, seen from ${cluster.asked}`;
  byId('nodes').replaceChildren(...[...seen.keys()].sort().map(name => row(name, live.get(name), cluster)));
  showPartitions(cluster);
}

function state(name, node, cluster) {
  if (!node) return [cluster.silent.includes(name) ? 'silent' : 'gone', 'bad'];
  if (!node.ready) return ['not ready', 'warn'];
  if (node.degraded) return ['degraded', 'bad'];
  return node.settled ? ['settled', 'good'] : ['settling', 'warn'];
}

function row(name, node, cluster) {
  const [label, tint] = state(name, node, cluster);
  return el('tr', '',
    el('td', '', el('i', node ? seen.get(name).tint : ''), name),
    el('td', '', el('span', `badge ${tint}`, label)),
    el('td', 'number', node && whole(node.partitions.held)),
    el('td', 'number wide', node && whole(node.partitions.backups)),
    el('td', 'number', node && whole(node.memory.keys)),
    el('td', '', node && [bytes(node.memory.used_bytes), el('span', 'muted wide', ` of ${bytes(node.memory.budget_bytes)}`)]),
    el('td', 'wide', node && el('code', '', node.policies.fingerprint.slice(0, 8))));
}

let drawn = '';

function showPartitions(cluster) {
  const map = byId('partitions');
  const columns = map.clientWidth < 500 ? 64 : 128;
  const cells = cluster.holders.map(i => i < 0 ? 'bad' : seen.get(cluster.nodes[i].name).tint);
  if (drawn === columns + cells.join()) return;
  drawn = columns + cells.join();
  map.setAttribute('viewBox', `0 0 ${columns} ${Math.ceil(cells.length / columns)}`);
  map.replaceChildren(...cells.map((tint, p) =>
    svg('rect', {x: p % columns, y: Math.floor(p / columns), width: .84, height: .84, rx: .15, class: tint},
      svg('title', {}, `Partition ${p}: ${cluster.nodes[cluster.holders[p]]?.name ?? 'no holder in reach'}`))));
}
