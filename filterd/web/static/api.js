// Calls to filterd. The token goes in a header, never a cookie, so no other site can make one.

export const token = {
  get: () => sessionStorage.getItem("filterd-token"),
  set: (value) => sessionStorage.setItem("filterd-token", value),
  clear: () => sessionStorage.removeItem("filterd-token"),
};

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The path of a user's model, or of the site's where there is no address. */
export const modelPath = (address) => (address ? `users/${encodeURIComponent(address)}` : "site");

export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${token.get()}` };
  // A relative URL, so that a reverse proxy may serve the console under any path.
  const response = await fetch(`v1/${path}`, { method, body, headers }).catch(() => {
    throw new ApiError(0, "filterd does not answer");
  });
  if (response.ok) return response.json();
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  const answer = await response.json().catch(() => null);
  throw new ApiError(response.status, answer?.error?.message ?? `HTTP ${response.status}`);
}

/** Wrap a loader, so that a slow answer never replaces the answer to a later call. */
export function latestOnly(load, show) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    const answer = await load();
    if (mine === calls) show(answer);
  };
}
