// Where one key stands under one policy, and what can be done about it.

import * as act from "./actions.js";
import { policyNamed, policyNames } from "./catalog.js";
import { choice, field } from "./dialog.js";
import { badge, button, byId, el, keyed, note, svg } from "./dom.js";
import { keyText, limitText, sentence, time, visible, whole } from "./format.js";

export function showStanding(s) {
  const card = el(
    "div",
    "standing",
    el(
      "div",
      "title",
      badge(s.state.replace("_", " "), s.state),
      el("b", "", visible(s.policy)),
      el("span", "muted", s.tier && `tier ${visible(s.tier)}`),
      keyText(s.key),
    ),
    el("p", "", `${sentence(s.why)}${s.until ? `, until ${time(s.until)}` : ""}.`),
    el(
      "div",
      "",
      note(s.assignment && `Assigned: ${visible(assigned(s.assignment))}.`),
      note(s.degraded && "This answer is degraded: some of the key's usage may be missing."),
      note(s.denials && `${s.denials.shadow ? "Shadow denials" : "Denials"} in the last 5 minutes: ${whole(s.denials.count)}.`),
    ),
    el("div", "", s.limits.map(usage)),
    // The node replaces the bytes that JSON cannot carry, so an action would hit another key.
    s.key.includes("\ufffd") ? note("This key may not be UTF-8. Change it through gRPC or Go.") : el("div", "buttons", buttons(s)),
    s.unblock && el("code", { class: "command", title: "The command that unblocks it" }, words(s.unblock)),
  );
  return keyed([s.policy, s.digest, s.key], card);
}

// words keeps a line from breaking at the dashes of a flag.
const words = (command) => command.split(/( )/).map((part) => (part === " " ? part : part && el("span", "word", part)));

function assigned({ tier, limits = {} }) {
  const numbers = Object.entries(limits).map(([name, { limit, burst }]) =>
    [name, limit !== undefined && whole(limit), burst !== undefined && `burst ${whole(burst)}`].filter(Boolean).join(" "),
  );
  return [...(tier ? [`tier ${tier}`] : []), ...numbers].join(", ");
}

function buttons(s) {
  const policy = policyNamed(s.policy);
  return [
    s.override && button(s.override.key === s.key ? "Lift" : "Lift its range's override", () => act.lift(s.override)),
    s.limits.length > 0 && (s.penalty ? button("End the penalty", () => act.endPenalty(s)) : button("Reset", () => act.reset(s))),
    button("Block", () => act.block(s)),
    button("Exempt", () => act.exempt(s)),
    policy && button("Assign a plan", () => act.assign(s, policy)),
    act.grantable(s.limits).length > 0 && button("Grant", () => act.grant(s)),
  ].map((b) => b && keyed(b.textContent, b));
}

function usage(limit) {
  const share = limit.capacity > 0 ? Math.min(1, limit.used / limit.capacity) : 1;
  return el(
    "div",
    "",
    el(
      "div",
      "usage",
      el("span", "", el("b", "", visible(limit.definition.name)), ` ${limitText(limit.text)}`),
      el("span", "number", `${whole(limit.used)} of ${whole(limit.capacity)}`),
    ),
    svg("svg", "meter", svg("rect", { width: `${100 * share}%`, height: "100%", class: limit.allowed ? "allowed" : "denied" })),
    note(limit.admissions && `Last admitted: ${limit.admissions.map((a) => time(a.at)).join(", ")}`),
  );
}

// showUnused offers the actions that make sense before a key has any usage under a policy.
export function showUnused({ key, digest, matches }) {
  const policies = policyNames().filter((name) => !matches.some((s) => !s.part && s.policy === name));
  if (policies.length === 0) return null;
  const run = (action) => () => {
    const [policy, stored] = [...byId("unused").querySelectorAll("select")].map((select) => select.value);
    const { limits } = policyNamed(policy).tiers[0];
    action({ policy, key: stored === "digest" ? digest : key, limits }, policyNamed(policy));
  };
  const forms = [
    ["typed", "As typed"],
    ["digest", "A credential, which a route digests"],
  ];
  const card = el(
    "details",
    { id: "unused", class: "standing" },
    el("summary", "", "Act on it under a policy where it has no usage"),
    field(
      "Policy",
      choice(
        "policy",
        policies.map((name) => [name, name]),
      ),
    ),
    field("The key is", choice("form", forms)),
    el("div", "buttons", button("Block", run(act.block)), button("Exempt", run(act.exempt)), button("Assign a plan", run(act.assign))),
  );
  return keyed(["unused", key, policies], card);
}
