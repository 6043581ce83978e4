// Asks the node again and again, and hands the answers to each part of the page.

import { ask, explain, signedOut } from "./api.js";
import { refreshCatalog } from "./catalog.js";
import { showCluster, showHealth } from "./cluster.js";
import { dismiss } from "./dialog.js";
import { byId } from "./dom.js";
import { duration } from "./format.js";
import { departures, showEvents, showOverrides, showTop } from "./lists.js";
import { clearLookUp, refreshLookUp } from "./lookup.js";
import { release } from "./patch.js";
import { showPolicies, showTotals } from "./policies.js";
import { checkRights, watchSession } from "./session.js";

// In milliseconds.
const refreshEvery = 2000;
const answerWithin = 10000;
const overridesEvery = 15000; // unless one was changed: listing them takes each node a scan

// The spans of the history, in seconds.
const spans = { "5m": 300, "1h": 3600, "24h": 86400 };

const get = (path) => ask(path, undefined, answerWithin);

let seenActions = new Set();
let overridesDue = 0;

// lock takes off the page what needs that right.
function lock(right) {
  for (const node of document.querySelectorAll(`[data-filled~="${right}"]`)) node.replaceChildren();
  document.body.classList.remove(right);
  if (right === "admin") {
    clearLookUp();
    dismiss();
    overridesDue = 0;
  }
}

// getHistory returns the last minutes, and the chosen span. A cluster that is younger
// than that is drawn in the finer steps of a shorter one.
async function getHistory(chosen) {
  const latest = await get("v1/history?span=5m");
  const age = (Date.parse(latest.now) - Date.parse(latest.since)) / 1000;
  const span = Object.keys(spans).find((span) => span === chosen || age < 0.95 * spans[span]);
  const period = `in the last ${duration(Math.min(age, spans[chosen]))}`;
  return { latest, history: span === "5m" ? latest : await get(`v1/history?span=${span}`), period };
}

// newActions returns those since the last refresh, by a colleague, a command or a program too.
function newActions(actions) {
  const fresh = actions.filter((action) => !seenActions.has(action.at));
  seenActions = new Set(actions.map((action) => action.at));
  return fresh;
}

async function refresh() {
  const rights = await checkRights();
  for (const right of ["api", "admin"]) {
    if (!rights[right] && document.body.classList.contains(right)) lock(right);
  }
  if (!rights.api) return showHealth("Locked", "");

  const span = byId("span").value;
  const [cluster, { latest, history, period }, events, actions, top] = await Promise.all([
    get("v1/cluster"),
    getHistory(span),
    get("v1/events"),
    rights.admin ? get("v1/actions") : null,
    rights.admin ? get(`v1/top?count=10&span=${span}`) : null,
  ]);
  await refreshCatalog(cluster);
  document.body.classList.add("api");
  showCluster(cluster, rights);
  showTotals(cluster, latest, history, period);
  const lost = departures(events, Date.parse(latest.now) - 1000 * spans[span]);
  showPolicies(cluster, history, lost);
  showEvents(events, actions);
  if (!rights.admin) return;

  document.body.classList.add("admin");
  showTop(top, period, lost);
  const fresh = newActions(actions.events);
  refreshLookUp(fresh);
  if (fresh.some((action) => action.text.startsWith("override")) || Date.now() >= overridesDue) {
    showOverrides(await ask("v1/overrides"));
    overridesDue = Date.now() + overridesEvery;
  }
}

// wake ends the wait between two refreshes. One that comes during a refresh brings another.
let wake;

function soon() {
  release();
  wake();
}

async function run() {
  for (;;) {
    const woken = new Promise((resolve) => {
      wake = resolve;
    });
    try {
      if (!document.hidden) await refresh();
      document.body.classList.remove("stale");
    } catch (error) {
      if (signedOut(error)) continue;
      document.body.classList.add("stale");
      showHealth(error.status ? "Refused" : "Out of reach", "bad", [explain(error)]);
      console.error(error);
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, refreshEvery))]);
  }
}

const remembered = location.hash.slice(1);
if (Object.hasOwn(spans, remembered)) byId("span").value = remembered;
byId("span").onchange = () => {
  history.replaceState(null, "", `#${byId("span").value}`);
  soon();
};
byId("filter").oninput = soon;
document.addEventListener("acted", soon);
document.addEventListener("visibilitychange", soon);
watchSession(() => {
  lock("admin");
  lock("api");
  soon();
});
run();
