// Every action is a small form that says what will happen, and waits for a yes.

import { signedOut } from "./api.js";
import { byId, el, present } from "./dom.js";
import { visible } from "./format.js";
import { release } from "./patch.js";

export const field = (label, control) => el("label", "", el("span", "", label), control);

// choice takes pairs of value and label.
export const choice = (name, options, chosen) =>
  el(
    "select",
    { name },
    options.map(([value, label]) => el("option", { value, selected: value === chosen }, visible(label))),
  );

const unknownOutcome = "No whole answer came, so this may or may not have been done.";

let announcement;

function announce(text) {
  byId("done").textContent = text;
  clearTimeout(announcement);
  announcement = setTimeout(() => byId("done").replaceChildren(), 8000);
}

// confirm shows the form, and on a yes passes its values to run, which returns
// what to announce. cutOff says what a lost answer means. The document then gets the event "acted".
export function confirm({ title, body, verb, destructive = false, cutOff = unknownOutcome, run }) {
  const form = byId("action");
  byId("action-title").textContent = title;
  byId("action-body").replaceChildren(...present(body));
  byId("action-error").textContent = "";
  Object.assign(byId("action-yes"), { textContent: verb, className: destructive ? "danger" : "", disabled: false });
  form.onsubmit = async function submit(event) {
    event.preventDefault();
    byId("action-yes").disabled = true;
    let failure = "";
    try {
      announce(await run(new FormData(form)));
    } catch (error) {
      if (signedOut(error)) return;
      failure = error.status ? error.message : cutOff;
    }
    // The operator may have closed the form while the answer was on its way.
    if (form.onsubmit !== submit || !byId("dialog").open) {
      if (failure) announce(`${title}: ${failure}`);
    } else if (failure) {
      byId("action-error").textContent = failure;
      byId("action-yes").disabled = false;
    } else {
      byId("dialog").close();
    }
    release();
    document.dispatchEvent(new Event("acted"));
  };
  byId("dialog").showModal();
}

export function dismiss() {
  byId("dialog").close();
  byId("action-body").replaceChildren();
  byId("done").replaceChildren();
}

byId("action-no").onclick = () => byId("dialog").close();
