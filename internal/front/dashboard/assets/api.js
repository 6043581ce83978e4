// The page's one way to its node. The token lasts as long as the tab.

let session = new AbortController();

export const hasToken = () => sessionStorage.getItem("token") !== null;

// setToken signs in, or with null signs out. No answer to the old token arrives after it.
export function setToken(token) {
  session.abort();
  session = new AbortController();
  if (token === null) sessionStorage.removeItem("token");
  else sessionStorage.setItem("token", token);
}

export const signedOut = (error) => error.name === "AbortError";

export const explain = (error) => (error.status ? error.message : "This node does not answer. Any other node shows the same cluster.");

// A header holds bytes, and fetch refuses any character that is not one.
function authorization() {
  const bytes = new TextEncoder().encode(sessionStorage.getItem("token"));
  return hasToken() ? { Authorization: `Bearer ${String.fromCharCode(...bytes)}` } : {};
}

// send posts a body, or else gets. A refusal is an Error with a status.
export async function send(path, body, timeout = 30000) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: authorization(),
    signal: AbortSignal.any([session.signal, AbortSignal.timeout(timeout)]),
  });
  if (response.ok) return response;
  const problem = await response.json();
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const ask = async (path, body, timeout) => (await send(path, body, timeout)).json();
