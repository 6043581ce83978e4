// Signing in and out.

import { ask, hasToken, setToken } from "./api.js";
import { byId } from "./dom.js";

// What to say if the node does not know the token.
let refusal = "Your token is no longer accepted. Sign in again.";

function say(text) {
  byId("sign-in-error").textContent = text;
}

// watchSession calls changed when the operator signs in or out.
export function watchSession(changed) {
  byId("sign-out").hidden = !hasToken();
  byId("sign-out").onclick = () => {
    setToken(null);
    byId("sign-out").hidden = true;
    changed();
  };
  byId("token").oninput = () => say("");
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    const token = byId("token").value.trim();
    byId("token").value = "";
    const odd = token.match(/[^\p{ASCII}]/u);
    refusal = odd ? `That token is wrong. It has the character ${odd[0]}, which may have come from pasting.` : "That token is wrong.";
    if (/\p{Cc}/u.test(token)) return say("That token is wrong. It has a control character.");
    say("");
    setToken(token);
    changed();
  };
}

// checkRights returns what the operator may do now, and asks for the token that is lacking.
export async function checkRights() {
  const rights = await ask("v1/access", undefined, 5000);
  if (hasToken() && !rights.known) {
    setToken(null);
    say(refusal);
  }
  refusal = "Your token is no longer accepted. Sign in again.";
  const wanted = rights.admin_off ? "API token" : rights.api ? "Admin token" : "API or admin token";
  byId("token").placeholder = byId("token").ariaLabel = wanted;
  byId("sign-in").hidden = rights.admin || (rights.api && rights.admin_off);
  byId("sign-out").hidden = !hasToken();
  byId("locked").textContent = lockedNote(rights, wanted);
  return rights;
}

function lockedNote(rights, wanted) {
  if (!rights.api) return `Enter the ${wanted} above to see this cluster.`;
  if (rights.admin_off) return "Keys and actions are off on this node. Start it with --admin-token to turn them on.";
  return rights.admin ? "" : "Enter the admin token above to look up keys and to act on them.";
}
