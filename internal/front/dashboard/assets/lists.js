// The most limited keys, the overrides and the events.

import { lift } from "./actions.js";
import { badge, button, el, gaps, keyed, note } from "./dom.js";
import { time, visible, whole } from "./format.js";
import { keyLink } from "./lookup.js";
import { patch } from "./patch.js";

const keysOf = (list) => list.map((item) => item.key ?? "");

// row has a heading with a detail below it, and something at its right.
const row = (identity, heading, detail, aside) =>
  keyed(identity, el("li", "", el("div", "", el("div", "", heading), el("div", "muted", detail)), el("div", "aside", aside)));

// departures warns that a node which went after that time took its counts with it.
export function departures({ events }, after) {
  const gone = events.filter((e) => (e.kind === "death" || e.kind === "leave") && Date.parse(e.at) > after);
  const names = [...new Set(gone.map((e) => visible(e.node)))].sort();
  return (
    names.length > 0 &&
    `Checks through ${names.join(", ")} before ${time(gone[0].at)} may be missing: a node that stops takes its counts with it.`
  );
}

export function showTop(top, period, lost) {
  const keys = keysOf(top.keys);
  const rows = top.keys.map((d) => {
    const cause = d.reason === "over_limit" ? `limit ${visible(d.limit)}` : d.reason.replaceAll("_", " ");
    const count = el("b", `tinted ${d.shadow ? "would_deny" : "denied"}`, whole(d.count));
    return row([d.policy, d.key], keyLink(d.key, keys), `${visible(d.policy)}, ${cause}, last at ${time(d.last)}`, [
      count,
      el("div", "muted", d.shadow ? "would be denied" : "denied"),
    ]);
  });
  patch("top", rows);
  patch(
    "top-notes",
    note(rows.length === 0 && `${lost ? "No denial is on record" : "No key was denied"} ${period}.`),
    note(lost),
    gaps(top),
  );
}

export function showOverrides(list) {
  const keys = keysOf(list.overrides);
  const rows = list.overrides.map((o) => {
    const state = o.action === "deny" ? "blocked" : "exempt";
    const action = !o.key.includes("\ufffd") && button("Lift", () => lift(o));
    return row([o.policy, o.key], [badge(state, state), keyLink(o.key, keys)], `${visible(o.policy)}, until ${time(o.until)}`, action);
  });
  patch("overrides", rows);
  patch("overrides-notes", note(rows.length === 0 && "No key is blocked or exempt."), gaps(list, "These are the ones that end soonest."));
}

const tints = { join: "good", recovery: "good", death: "bad", eviction: "warn", problem: "warn", action: "allowed" };

// showEvents merges the cluster's events with the admin actions, which may be null.
export function showEvents(events, actions) {
  const all = [...events.events, ...(actions?.events ?? [])].sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  const rows = all.map((e, i) => {
    const nearby = keysOf(all.slice(Math.max(0, i - 10), i + 10));
    const text = visible(e.kind === "action" ? e.text : `${e.node} ${e.text}`);
    const where = e.kind === "action" ? `${e.policy ? `, under ${e.policy}` : ""}, through ${e.node}` : "";
    return row(
      [e.at, e.node, e.text],
      [e.key && [keyLink(e.key, nearby), ": "], text],
      time(e.at) + visible(where),
      badge(e.kind, tints[e.kind] ?? ""),
    );
  });
  patch("events", rows);
  const coverage = { silent: events.silent, truncated: events.truncated || actions?.truncated };
  patch(
    "events-notes",
    note(rows.length === 0 && "Nothing has happened in the last day."),
    gaps(coverage, "Older events made room for these. The nodes' logs have them."),
  );
}
