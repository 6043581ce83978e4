import {byId, bytes, el, short, svg, visible} from './dom.js';

const results = ['allowed', 'denied', 'would_deny'];
// The charts span from half a minute up to five, in milliseconds, as history grows.
const minSpan = 30000, maxSpan = 300000;
const maxCharts = 12;

const history = []; // of {at, seconds, counts by policy}
let last = null;

const zero = () => ({allowed: 0, denied: 0, would_deny: 0, usage: Array(10).fill(0)});
const checks = counts => counts.allowed + counts.denied + counts.would_deny;

function add(sums, policy, counts, less = zero()) {
  const sum = sums.get(policy) ?? zero();
  for (const result of results) sum[result] += counts[result] - less[result];
  counts.usage.forEach((n, i) => sum.usage[i] += n - less.usage[i]);
  sums.set(policy, sum);
}

// record takes differences node by node, so that one that comes, goes or starts
// again makes no spike.
export function record(cluster, at) {
  const totals = new Map(), counts = new Map();
  for (const node of cluster.nodes) {
    for (const now of node.decisions) {
      const id = JSON.stringify([node.name, now.policy]), before = last?.totals.get(id);
      totals.set(id, now);
      if (before && results.every(result => now[result] >= before[result])) add(counts, now.policy, now, before);
    }
  }
  if (last) history.push({at, seconds: (at - last.at) / 1000, counts});
  while (history.length > 0 && at - history[0].at > maxSpan) history.shift();
  last = {at, totals};
}

const rate = (point, policy, result) => (point?.counts.get(policy)?.[result] ?? 0) / (point?.seconds ?? 1);

export function showPolicies(cluster) {
  const ever = new Map(), lately = new Map();
  for (const node of cluster.nodes) for (const counts of node.decisions) add(ever, counts.policy, counts);
  for (const point of history) for (const [policy, counts] of point.counts) add(lately, policy, counts);

  const busy = [...ever.keys()].filter(policy => checks(ever.get(policy)) > 0);
  const shown = busy.toSorted((a, b) => checks(ever.get(b)) - checks(ever.get(a))).slice(0, maxCharts).sort();
  const note = busy.length === 0 ? 'No check has been made yet.'
    : busy.length > shown.length ? `These are the ${shown.length} busiest policies. /metrics has them all.` : '';
  byId('policies').replaceChildren(...shown.map(policy => row(policy, lately.get(policy), ever.get(policy))), el('p', 'muted', note));
  showTotals(cluster, busy);
}

function showTotals(cluster, policies) {
  const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);
  const perSecond = result => history.length > 0 ? short(sum(policies, policy => rate(history.at(-1), policy, result))) : '…';
  const tile = (label, value, tint = '') => el('div', '', el('span', 'muted', label), el('b', tint, value));
  byId('totals').replaceChildren(
    tile('Allowed a second', perSecond('allowed'), 'tinted allowed'),
    tile('Denied a second', perSecond('denied'), 'tinted denied'),
    tile('Keys, with backups', short(sum(cluster.nodes, node => node.memory.keys))),
    tile(`Memory, of ${bytes(sum(cluster.nodes, node => node.memory.budget_bytes))}`, bytes(sum(cluster.nodes, node => node.memory.used_bytes))));
}

function row(policy, lately, ever) {
  const lines = results.filter(result => result === 'allowed' || ever[result] > 0);
  const peak = Math.max(0, ...history.flatMap(point => lines.map(result => rate(point, policy, result))));
  const span = Math.max(minSpan, last.at - (history[0]?.at ?? last.at));
  const recent = lately?.usage.some(n => n > 0);
  return el('div', 'policy',
    el('div', 'title', el('b', '', visible(policy)), lines.map(result =>
      el('span', `tinted ${result}`, `${short(rate(history.at(-1), policy, result))}/s ${result.replace('_', ' ')}`))),
    el('span', 'muted wide', recent ? 'Checks, by limit used' : 'Limit used, since the start'),
    el('div', '', chart(policy, lines, peak, span), axis(`${Math.round(span / 1000)} s ago`, `peak ${short(peak)}/s`, 'now')),
    el('div', '', histogram((recent ? lately : ever).usage), axis('0', 'used', '100%')));
}

const axis = (...labels) => el('div', 'axis', labels.map(label => el('span', '', label)));

const plot = (label, shapes) =>
  svg('svg', {class: 'chart', viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': label}, shapes);

function chart(policy, lines, peak, span) {
  const x = point => 100 - 100 * (last.at - point.at) / span;
  return plot('Checks a second', history.length < 2 ? [] : lines.map(result => {
    const points = history.map(point => `${x(point)},${99 - 92 * rate(point, policy, result) / (peak || 1)}`).join(' ');
    return svg('g', {class: result}, svg('polygon', {points: `${x(history[0])},100 ${points} 100,100`}), svg('polyline', {points}));
  }));
}

function histogram(usage) {
  const most = Math.max(1, ...usage), total = Math.max(1, usage.reduce((a, b) => a + b));
  return plot('Checks, by how much of its limit the key had used', usage.map((n, i) => {
    const height = n > 0 ? Math.max(3, 94 * n / most) : 0;
    return svg('rect', {x: 10 * i + .7, y: 100 - height, width: 8.6, height, class: i === 9 ? 'denied' : i >= 7 ? 'warn' : 'allowed'},
      svg('title', {}, `${Math.round(100 * n / total)}% of checks left their key at ${10 * i}–${10 * i + 10}% of its limit`));
  }));
}
