// The policies as this node has them. They are fetched again only after a reload.

import { ask } from "./api.js";

let fingerprint = "";
let policies = new Map();

export const policyNamed = (name) => policies.get(name);

export const policyNames = () => [...policies.keys()];

export async function refreshCatalog(cluster) {
  if (cluster.nodes.find((node) => node.name === cluster.asked)?.policies.fingerprint === fingerprint) return;
  const catalog = await ask("v1/policies");
  fingerprint = catalog.fingerprint;
  policies = new Map(catalog.policies.map((policy) => [policy.name, policy]));
}
