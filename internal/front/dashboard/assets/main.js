import {byId, el} from './dom.js';
import {showCluster} from './cluster.js';
import {record, showPolicies} from './policies.js';
import {showFound, showTop} from './keys.js';

// The token lasts as long as the tab, and goes only to this node.
async function ask(path, body) {
  const token = sessionStorage.getItem('token');
  const response = await fetch(path, {
    method: body ? 'POST' : 'GET',
    body: body && JSON.stringify(body),
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: AbortSignal.timeout(body ? 30000 : 5000),
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.detail), {status: response.status});
  return reply;
}

const locked = error => error.status === 401 || error.status === 403;

function explain(error) {
  if (error.status === 401) {
    return sessionStorage.getItem('token') ? 'That token is wrong. Enter the admin token above.' : 'Enter the admin token above to see this.';
  }
  return error.status ? error.message : 'This node does not answer. Any other node shows the same cluster.';
}

function showHealth(label, tint, problems) {
  byId('health').textContent = label;
  byId('health').className = `badge ${tint}`;
  byId('problems').replaceChildren(...problems.map(problem => el('li', '', problem)));
  byId('problems').hidden = problems.length === 0;
}

async function refreshCluster() {
  let cluster;
  try {
    cluster = await ask('v1/cluster');
  } catch (error) {
    document.body.className = 'stale';
    showHealth(locked(error) ? 'Locked' : 'Out of reach', 'bad', [explain(error)]);
    return;
  }
  document.body.className = '';
  record(cluster, performance.now());
  showPolicies(cluster);
  showCluster(cluster);
  const healthy = cluster.problems.length === 0;
  showHealth(healthy ? 'Healthy' : 'Needs attention', healthy ? 'good' : 'warn', cluster.problems);
}

async function refreshTop() {
  try {
    showTop((await ask('v1/top?count=10')).keys, 'No key has been denied.', lookUp);
    byId('sign-in').hidden = true;
  } catch (error) {
    showTop([], explain(error));
    if (locked(error)) byId('sign-in').hidden = false;
  }
}

let lookUps = 0;

async function lookUp(key) {
  const mine = ++lookUps; // a slow answer must not replace a later one
  byId('key').value = key;
  byId('found').replaceChildren(el('p', 'muted', 'Asking every node…'));
  const view = await ask('v1/inspect', {key, admissions: 5}).then(showFound, error => [el('p', 'muted', explain(error))]);
  if (mine === lookUps) byId('found').replaceChildren(...view);
}

byId('look-up').addEventListener('submit', event => {
  event.preventDefault();
  lookUp(byId('key').value);
});

byId('sign-in').addEventListener('submit', event => {
  event.preventDefault();
  sessionStorage.setItem('token', byId('token').value.trim());
  byId('token').value = '';
  refreshTop();
});

async function refresh() {
  await Promise.allSettled([refreshCluster(), refreshTop()]).then(results => {
    for (const {reason} of results) if (reason) reportError(reason);
  });
  setTimeout(refresh, 1000);
}

refresh();
