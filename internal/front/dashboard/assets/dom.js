// Everything on the page is built here, from elements and text nodes. No string
// is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

// Props are a class, or attributes and an onclick. A child that is false, null
// or empty is left out.
function fill(node, props, children) {
  for (const [name, value] of Object.entries(typeof props === "string" ? { class: props } : props)) {
    if (name === "onclick") node.onclick = value;
    else if (value !== false && value !== undefined) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export const present = (children) => children.flat(Infinity).filter(Boolean);

export const el = (tag, props, ...children) => fill(document.createElement(tag), props, children);

export const svg = (tag, props, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);

export const button = (label, onclick) => el("button", { type: "button", class: "quiet", onclick }, label);

export const badge = (label, tint) => el("span", `badge ${tint}`, label);

export const note = (text) => text && el("p", "muted", text);

// keyed gives a row the identity by which patch follows it as its list changes.
export function keyed(identity, row) {
  row.dataset.row = JSON.stringify(identity);
  return row;
}

// gaps says what an answer from the whole cluster lacks.
export const gaps = ({ silent, truncated }, cutShort) => [
  note(silent.length > 0 && `No answer from ${silent.join(", ")}, so this may not be all.`),
  note(truncated && cutShort),
];
