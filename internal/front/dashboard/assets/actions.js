// What an operator can do. The node checks the admin token, and logs each action.

import { ask, send } from "./api.js";
import { choice, confirm, field } from "./dialog.js";
import { el, note } from "./dom.js";
import { keyText, limitText, time, visible } from "./format.js";

const exportWithin = 600000; // milliseconds

const subject = ({ key, policy }) => el("p", "", keyText(key), " under ", el("b", "", visible(policy)));

const limitChoices = (limits) => limits.map((l) => [l.definition.name, `${l.definition.name} (${limitText(l.text)})`]);

// target names a standing's usage. Inline limits must come with every request for it.
const target = (s) => ({ policy: s.policy, key: s.key, tier: s.tier, limits: s.inline ? s.limits.map((l) => l.definition) : undefined });

// The limit that is used up comes first, so that a monthly quota is not reset by mistake.
const bindingLimit = (s) => (s.limits.find((l) => !l.allowed) ?? s.limits[0]).definition.name;

function resetting(title, verb, effect, outcome) {
  return (s) => {
    const choices = [...limitChoices(s.limits), ...(s.limits.length > 1 ? [["", "Every limit"]] : [])];
    confirm({
      title,
      body: [subject(s), field("Limit to reset", choice("name", choices, bindingLimit(s))), note(`${effect} This cannot be undone.`)],
      verb,
      destructive: true,
      async run(form) {
        await ask("v1/reset", { ...target(s), name: form.get("name") || undefined });
        return outcome;
      },
    });
  };
}

export const reset = resetting("Reset usage", "Reset", "Its usage is forgotten.", "The usage was reset.");
export const endPenalty = resetting(
  "End a penalty",
  "End the penalty",
  "A reset ends the block. It forgets the key's strikes, and its usage of that limit.",
  "The penalty has ended.",
);

function override(action, verb, effect) {
  return (s) =>
    confirm({
      title: `${verb} a key`,
      body: [subject(s), field("For, such as 15m, 1h or 30d", el("input", { name: "for", value: "1h", required: true })), note(effect)],
      verb,
      destructive: true,
      async run(form) {
        const { until } = await ask("v1/override", { policy: s.policy, key: s.key, action, for: form.get("for") });
        return `${verb}ed until ${time(until)}.`;
      },
    });
}

export const block = override("deny", "Block", "Every check is denied. This replaces any override that the key has.");
export const exempt = override("allow", "Exempt", "Every check passes, uncharged. This replaces any override that the key has.");

export function lift(o) {
  confirm({
    title: o.action === "deny" ? "Lift a block" : "Lift an exemption",
    body: [subject(o), note(`It would end by itself at ${time(o.until)}. The policy's limits apply again at once.`)],
    verb: "Lift",
    destructive: true,
    async run() {
      await ask("v1/override", { policy: o.policy, key: o.key, action: "lift" });
      return "The override was lifted.";
    },
  });
}

const amountInput = (name, props) => el("input", { name, type: "number", min: 0, max: Number.MAX_SAFE_INTEGER, ...props });

export function assign(s, policy) {
  const tiers = policy.tiers.map(({ name }) => [name, name || "None: as the policy file says"]);
  const limits = policy.tiers[0].limits.map((l) => l.definition.name);
  const own = s.assignment?.limits ?? {};
  confirm({
    title: "Assign a plan",
    body: [
      subject(s),
      field("Tier", choice("tier", tiers, s.assignment?.tier)),
      limits.map((name) =>
        field(`Its own number for ${visible(name)}`, amountInput(`limit:${name}`, { value: own[name]?.limit, placeholder: "The tier's" })),
      ),
      note("This replaces the key's assignment, and keeps its usage. With no tier and no number, it removes the assignment."),
    ],
    verb: "Assign",
    async run(form) {
      const numbers = limits
        .map((name) => [
          name,
          { limit: form.get(`limit:${name}`) === "" ? undefined : Number(form.get(`limit:${name}`)), burst: own[name]?.burst },
        ])
        .filter(([, { limit, burst }]) => limit !== undefined || burst !== undefined);
      await ask("v1/assign", { policy: s.policy, key: s.key, tier: form.get("tier"), limits: Object.fromEntries(numbers) });
      return "The assignment is stored.";
    },
  });
}

// Only a limit whose window has an end can be raised until then.
export const grantable = (limits) => limits.filter(({ definition }) => definition.calendar || definition.algorithm === "fixed_window");

export function grant(s) {
  // One id for the form, so that sending it again after a lost answer grants once.
  const id = `dashboard-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
  confirm({
    title: "Grant a top-up",
    body: [
      subject(s),
      field("Limit", choice("name", limitChoices(grantable(s.limits)), bindingLimit(s))),
      field("Amount", amountInput("amount", { min: 1, required: true })),
      note("The limit is that much higher until its window ends. This cannot be undone."),
    ],
    verb: "Grant",
    async run(form) {
      await ask("v1/grant", { ...target(s), name: form.get("name"), amount: Number(form.get("amount")), id });
      return "The top-up is granted.";
    },
  });
}

export function exportUsage(policy) {
  const windows = [["current", "The current one"]];
  if (policy.tiers[0].limits.some((l) => l.definition.calendar)) windows.push(["previous", "The previous one, of the calendar limits"]);
  confirm({
    title: "Export usage",
    body: [
      el("p", "", el("b", "", visible(policy.name))),
      field("Window", choice("window", windows)),
      note("A CSV file, with a row for each key and limit."),
    ],
    verb: "Export",
    // The node cuts the connection rather than end an export that lacks rows.
    cutOff: 'The export is incomplete, so no file was saved. "weir usage" says why.',
    async run(form) {
      const query = new URLSearchParams({ policy: policy.name, window: form.get("window"), format: "csv" });
      const file = await (await send(`v1/usage?${query}`, undefined, exportWithin)).blob();
      const href = URL.createObjectURL(file);
      el("a", { href, download: `usage-${policy.name}-${form.get("window")}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), exportWithin);
      return "The usage is exported.";
    },
  });
}

export function forget(name) {
  confirm({
    title: "Forget a node",
    body: [
      el("p", "", el("b", "", visible(name))),
      note("The cluster stops waiting for it. Answers for usage that only it had are no longer marked degraded."),
    ],
    verb: "Forget",
    destructive: true,
    async run() {
      await ask("v1/forget", { name });
      return "The node is forgotten.";
    },
  });
}
