// URLs of the API and of the console's pages. All are relative, so a reverse proxy may add a path prefix.

function formatQuery(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return entries.length ? `?${new URLSearchParams(entries)}` : "";
}

export function getApiUrl(path, parameters = {}) {
  return `api/${path}${formatQuery(parameters)}`;
}

export function getCameraUrl(camera, path, parameters) {
  return getApiUrl(`cameras/${encodeURIComponent(camera.name)}/${path}`, parameters);
}

export function getPageUrl(camera, page, parameters = {}) {
  return `#/${camera ? `cameras/${encodeURIComponent(camera.name)}/` : ""}${page}${formatQuery(parameters)}`;
}

/** Returns the response, or throws an Error with the server's message. */
export async function fetchResponse(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response;
  if (response.status === 401) location.reload();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(Array.isArray(detail) ? detail.map(({ loc, msg }) => `${loc.join(".")}: ${msg}`).join("; ") : detail);
}

export async function fetchJson(url, options) {
  return (await fetchResponse(url, options)).json();
}

/**
 * Calls `task` every `periodMs` while the tab is visible, until `signal` aborts. A call starts only after the previous
 * one has finished, so a slow connection lowers the rate and nothing queues. After a slow call the pause is at least
 * `pauseFactor` times its duration.
 */
export async function startPolling(task, periodMs, signal, pauseFactor = 0) {
  while (!signal.aborted) {
    let delayMs = periodMs;
    const startTime = performance.now();
    try {
      if (!document.hidden) await task();
    } catch (error) {
      if (!signal.aborted) console.warn(error);
      delayMs = Math.max(periodMs, 1000);
    }
    const elapsedMs = performance.now() - startTime;
    await new Promise((resolve) => setTimeout(resolve, Math.max(delayMs - elapsedMs, pauseFactor * elapsedMs)));
  }
}

/** Polls a database query, which then keeps the server busy for at most a fifth of the time, however large it is. */
export function startQueryPolling(task, periodMs, signal) {
  return startPolling(task, periodMs, signal, 4);
}
