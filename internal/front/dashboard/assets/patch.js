// A refresh changes the page in place, so that it keeps the focus, the selection
// and the row that the operator is about to click.

import { byId, present } from "./dom.js";

// The rows under the mouse stay put for this many milliseconds after it last moved.
const holdTime = 30000;

let pointer = null; // {target, at}

addEventListener("pointermove", (event) => {
  pointer = event.pointerType === "mouse" ? { target: event.target, at: performance.now() } : null;
});
document.documentElement.addEventListener("pointerleave", release);

// release lets the rows move, as they should once the operator has asked for a change.
export function release() {
  pointer = null;
}

const pointedAt = (node) => pointer && performance.now() - pointer.at < holdTime && node.contains(pointer.target);
const selected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const inUse = (node) => node.contains(document.activeElement) || selected(node);
const identity = (node) => node.dataset?.row;

// patch gives the element of that id these children.
export function patch(id, ...children) {
  const wanted = document.createDocumentFragment();
  wanted.append(...present(children));
  patchChildren(byId(id), wanted);
}

function patchChildren(parent, model) {
  const old = [...parent.childNodes];
  const rows = new Map(old.filter(identity).map((row) => [identity(row), row]));
  const others = old.filter((node) => !identity(node));
  const held = rows.size > 0 && pointedAt(parent);
  const wanted = [...model.childNodes].map((node) => {
    const twin = identity(node) ? rows.get(identity(node)) : others.shift();
    return twin?.nodeName === node.nodeName ? update(twin, node) : node;
  });
  if (!held) arrange(parent, wanted);
}

function update(node, model) {
  if (node instanceof Text) {
    if (node.data !== model.data && !selected(node)) node.data = model.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  patchChildren(node, model);
  return node;
}

// A node that is moved loses its focus and selection, so the others move around it.
function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && inUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
