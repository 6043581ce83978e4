// Everything on the page is built here, from elements and text nodes. No string
// is ever parsed as markup.

export const byId = id => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const el = (tag, className, ...children) => fill(document.createElement(tag), {class: className}, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// visible spells out control, direction and other unseen characters.
export const visible = text => text.replace(/\p{C}/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);

export const whole = n => n.toLocaleString('en');

const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
export const short = n => compact.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Math.round(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}
