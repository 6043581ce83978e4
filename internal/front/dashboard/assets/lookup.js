// The look-up of one key, which stays current while it is on show.

import { ask, explain, signedOut } from "./api.js";
import { byId, el, gaps, note } from "./dom.js";
import { abridge, keyText, time, visible } from "./format.js";
import { patch, release } from "./patch.js";
import { showStanding, showUnused } from "./standing.js";

// A look-up has every node go through all of its keys, so it is repeated only
// after an action that may concern it, when a verdict runs out, and after this many milliseconds.
const maxAge = 15000;

let shown = null; // {key, due, stored}: stored has the keys that were found

export function lookUp(key) {
  shown = { key, due: 0 };
  byId("key").value = key;
  release();
  patch("found", note("Asking every node…"));
  refreshLookUp();
}

export function clearLookUp() {
  shown = null;
  byId("key").value = "";
  byId("found").replaceChildren();
}

// A program may reset a key at each login. Other actions are rare, and may cover many keys.
const concerns = (action) => !action.text.startsWith("reset") || !shown.stored || shown.stored.includes(action.key);

export async function refreshLookUp(actions = []) {
  if (!shown || (Date.now() < shown.due && !actions.some(concerns))) return;
  const mine = { key: shown.key, due: Infinity };
  shown = mine;
  let view;
  try {
    const found = await inspect(mine.key);
    const ends = found.matches.map((s) => Date.parse(s.until)).filter((end) => end > Date.now());
    mine.due = Math.min(Date.now() + maxAge, ...ends);
    mine.stored = found.matches.map((s) => s.key);
    view = describe(mine.key, found);
  } catch (error) {
    if (signedOut(error)) return;
    mine.due = error.status === 400 ? Infinity : 0;
    view = el("p", "error", explain(error));
  }
  if (shown === mine) patch("found", view); // a slow answer must not replace a later one
}

// Keys are exact, but one that was pasted may not be.
async function inspect(key) {
  const query = { key, admissions: 5, server: new URL(".", location).href.replace(/\/$/, "") };
  const found = await ask("v1/inspect", query);
  return found.matches.length > 0 ? found : { ...(await ask("v1/inspect", { ...query, loose: true })), loose: true };
}

function describe(key, found) {
  const { matches, loose } = found;
  const missing =
    matches.length > 0
      ? ". These differ from it in letter case or spaces:"
      : ": no usage, override or recent denial. Letter case and spaces count.";
  return [
    loose && el("p", "", "Nothing is known of exactly ", keyText(key), missing),
    matches.map(showStanding),
    found.typo ? el("p", "error", found.typo) : showUnused(found),
    gaps(found, "More keys match than are shown."),
    note(`As of ${time(Date.now())}.`),
  ];
}

// keyLink looks a key up. The others are those from which it must be told apart.
export function keyLink(key, others) {
  const onclick = () => {
    lookUp(key);
    byId("look-up").scrollIntoView({ block: "nearest" });
  };
  return el("button", { type: "button", class: "link", title: visible(key), onclick }, keyText(abridge(key, others)));
}

byId("look-up").onsubmit = (event) => {
  event.preventDefault();
  lookUp(byId("key").value);
};
