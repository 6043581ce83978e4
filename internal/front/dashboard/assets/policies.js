// The totals, and every policy with its traffic, limits, tiers and routes.

import { exportUsage } from "./actions.js";
import { policyNamed, policyNames } from "./catalog.js";
import { histogram, rates, timeline } from "./charts.js";
import { badge, button, byId, el, gaps, keyed, note } from "./dom.js";
import { bytes, duration, limitText, short, sum, visible } from "./format.js";
import { patch } from "./patch.js";

const labels = { allowed: "allowed", denied: "denied", would_deny: "would be denied" };

export function showTotals(cluster, latest, history, period) {
  const steps = timeline(latest).steps.slice(-2);
  const tile = (label, value, detail, tint = "") =>
    el("div", "", el("span", "muted", label), el("b", `tinted ${tint}`, value), el("span", "muted", detail));
  const checks = (label, result) => {
    const rate =
      sum(latest.policies.flatMap((series) => steps.map((step) => series[result][step.index]))) /
      (sum(steps.map((step) => step.seconds)) || 1);
    return tile(label, `${short(rate)}/s`, `${short(sum(history.policies.flatMap((series) => series[result])))} ${period}`, result);
  };
  const memory = (field) => sum(cluster.nodes.map((node) => node.memory[field]));
  patch(
    "totals",
    checks("Allowed", "allowed"),
    checks("Denied", "denied"),
    tile("Keys", short(memory("keys")), "with their backups"),
    tile("Memory", bytes(memory("used_bytes")), `of ${bytes(memory("budget_bytes"))}`),
  );
}

export function showPolicies(cluster, history, lost) {
  const traffic = new Map(history.policies.map((series) => [series.policy, series]));
  // Envoy's domains are in no policy file, and are known by their counters.
  const counted = cluster.nodes.flatMap((node) => node.decisions.map((counts) => counts.policy)).filter((name) => name !== "(inline)");
  const all = [...new Set([...policyNames(), ...traffic.keys(), ...counted])];
  const filter = byId("filter").value.trim().toLowerCase();
  // The order within each kind is by name, so that it seldom changes.
  const kind = (name) => ["denied", "would_deny", "allowed"].findIndex((result) => traffic.get(name)?.[result].some(Boolean));
  const place = (name) => (kind(name) < 0 ? 3 : kind(name));
  const names = all.filter((name) => name.toLowerCase().includes(filter)).sort((a, b) => place(a) - place(b) || a.localeCompare(b));
  const line = timeline(history);
  byId("filter").hidden = all.length <= 8 && !filter;
  patch("policies-lost", note(lost));
  patch(
    "policies",
    names.map((name) => keyed(name, row(name, traffic.get(name), line, history.truncated))),
  );
  patch(
    "policies-notes",
    note(names.length === 0 && "No policy has that in its name."),
    gaps(history, "Only 200 policies have charts, those that deny first."),
  );
}

function row(name, series, line, truncated) {
  const policy = policyNamed(name);
  const results = Object.keys(labels).filter((result) => series?.[result].some(Boolean));
  const counts = results.map((result) => el("span", `tinted ${result}`, `${short(sum(series[result]))} ${labels[result]}`));
  return el(
    "div",
    "policy",
    el(
      "div",
      "title",
      el("b", "", visible(name)),
      el("span", "traits", policy && traits(policy)),
      el("span", "counts", series ? counts : el("span", "muted", truncated ? "" : "idle")),
      policy &&
        el(
          "span",
          "needs-admin",
          button("Export", () => exportUsage(policy)),
        ),
    ),
    el("div", "charts", series && [rates(series, results, line), histogram(series.usage)]),
    policy ? definition(policy) : note(origin(name)),
  );
}

const traits = (policy) => [
  policy.shadow && badge("shadow: denies nothing", "warn"),
  policy.strict && badge("strict", ""),
  policy.on_failure !== "local" && badge(`on failure: ${policy.on_failure}`, ""),
];

function origin(name) {
  if (name === "(inline)") return "Limits that come with each request.";
  return name.startsWith("envoy:") ? "Its limits are in Envoy's files." : "This node's policy file does not have it.";
}

function definition(policy) {
  const entry = (term, ...meaning) => [el("dt", "", term), el("dd", "", meaning)];
  return el(
    "dl",
    "",
    policy.tiers.map((tier) => entry(tier.name ? `Tier ${visible(tier.name)}` : "Limits", tier.limits.map(limit))),
    policy.penalty_seconds.length > 0 && entry("Penalty", `blocks for ${policy.penalty_seconds.map(duration).join(", then ")}`),
    policy.routes.map((route) =>
      entry("Route", route.match ? el("code", "", visible(route.match)) : "every request", ` ${visible(route.text)}`),
    ),
  );
}

function limit({ definition, text }) {
  const algorithm = definition.calendar ? definition.timezone : definition.algorithm?.replace("_", " ");
  return el(
    "span",
    "limit",
    definition.name !== "default" && `${visible(definition.name)}: `,
    limitText(text),
    algorithm && [" ", el("span", "muted", `(${algorithm})`)],
  );
}
