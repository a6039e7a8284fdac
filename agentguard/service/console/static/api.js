// Requests to the console's own server. The page keeps half of the session, and a cookie has the other.

const HALF = `session ${location.pathname}`;

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function send(method, path, body) {
  const headers = { "X-Session": localStorage.getItem(HALF) ?? "", "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) }).catch(
    () => {
      throw new Failure("AgentGuard cannot be reached. Check that it is still running.", 0);
    },
  );
  const content = await response.json().catch(() => null);
  if (response.ok) return content;
  if (response.status === 401 && path !== "session") dispatchEvent(new Event("signed-out"));
  throw new Failure(content?.detail ?? `AgentGuard answered with error ${response.status}.`, response.status);
}

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const get = (path, values = {}) => send("GET", [path, `${query(values)}`].filter(Boolean).join("?"));

/** A `get` that always gives the answer to the latest request, so that a slow one cannot overwrite it. */
export function newestOnly() {
  let latest;
  return async (path, values) => {
    latest = get(path, values);
    for (let awaited; awaited !== latest;) await (awaited = latest).catch(() => {});
    return latest;
  };
}

export async function signIn(secret) {
  localStorage.setItem(HALF, (await send("POST", "session", { secret })).half);
}

export async function signOut() {
  await send("DELETE", "session");
  localStorage.removeItem(HALF);
}

/** Who is signed in, or null. */
export async function whoAmI() {
  try {
    return localStorage.getItem(HALF) && (await get("session"));
  } catch (error) {
    if (error.status !== 401) throw error;
    return null;
  }
}
