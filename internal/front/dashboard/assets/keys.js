import {byId, el, svg, visible, whole} from './dom.js';

const maxShown = 24;

function abridge(key) {
  const text = [...visible(key.replace(/(sha256:[0-9a-f]{12})[0-9a-f]{52}/g, '$1…'))];
  return text.length > maxShown ? text.slice(0, maxShown).join('') + '…' : text.join('');
}

// Rows are kept from one second to the next, so that a click or the focus is not lost.
let rows = new Map();

export function showTop(denials, emptyNote, lookUp) {
  byId('top-note').textContent = denials.length > 0 ? '' : emptyNote;
  byId('top-table').hidden = denials.length === 0;
  rows = new Map(denials.map(denial => {
    const id = JSON.stringify([denial.policy, denial.key]), row = rows.get(id) ?? topRow(denial, lookUp);
    row.cells[2].textContent = denial.reason === 'blocked' ? 'override' : visible(denial.limit);
    row.cells[3].textContent = whole(denial.count);
    return [id, row];
  }));
  const body = byId('top'), wanted = [...rows.values()];
  if (body.rows.length !== wanted.length || wanted.some((row, i) => body.rows[i] !== row)) body.replaceChildren(...wanted);
}

function topRow(denial, lookUp) {
  const button = el('button', 'key', abridge(denial.key));
  button.title = visible(denial.key);
  button.addEventListener('click', () => {
    lookUp(denial.key);
    byId('look-up').scrollIntoView({block: 'nearest'});
  });
  return el('tr', '', el('td', '', button), el('td', '', visible(denial.policy)), el('td', ''),
    el('td', `number tinted ${denial.shadow ? 'would_deny' : 'denied'}`));
}

export function showFound({matches, silent, truncated}) {
  const notes = [
    matches.length === 0 && 'This key has no usage, no override and no recent denial.',
    silent.length > 0 && `No answer from ${silent.join(', ')}, so this may not be all.`,
    truncated && 'More keys match than are shown.',
  ];
  return [...matches.map(standing), ...notes.filter(Boolean).map(note => el('p', 'muted', note))];
}

const time = text => new Date(text).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'medium'});

function standing(s) {
  return el('div', 'standing',
    el('div', 'title',
      el('span', `badge ${s.state}`, s.state.replace('_', ' ')), el('b', '', visible(s.policy)),
      s.tier && el('span', 'muted', `tier ${visible(s.tier)}`), el('span', 'key', visible(s.key))),
    el('p', '', `${s.why[0].toUpperCase()}${s.why.slice(1)}${s.until ? `, until ${time(s.until)}` : ''}.`),
    s.denials && el('p', 'muted', `Denials in the last 5 minutes: ${whole(s.denials.count)}.`),
    s.limits.flatMap(usage),
    s.unblock && [el('h3', '', 'To unblock'), el('code', 'command', s.unblock)]);
}

function usage(limit) {
  const share = limit.capacity > 0 ? Math.min(1, limit.used / limit.capacity) : 1;
  return [
    el('div', 'usage', el('span', '', el('b', '', visible(limit.definition.name)), ` ${limit.text}`),
      el('span', 'number', `${whole(limit.used)} of ${whole(limit.capacity)}`)),
    svg('svg', {class: 'meter'}, svg('rect', {width: `${100 * share}%`, height: '100%', class: limit.allowed ? 'allowed' : 'denied'})),
    limit.admissions && el('p', 'muted', `Last admitted: ${limit.admissions.map(a => new Date(a.at).toLocaleTimeString()).join(', ')}`),
  ];
}
