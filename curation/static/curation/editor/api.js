import { settings } from "./state.js";

const PATIENCE = 20_000;

/** @typedef {"offline" | "broken" | "signed-out" | "missing" | "refused" | "stale" | "closed"} Failure */

export class Failed extends Error {
  /**
   * @param {Failure} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** Read anew each time, since logging in again replaces it. */
function csrfToken() {
  return /(?:^|; )csrftoken=([^;]*)/.exec(document.cookie)?.[1] ?? "";
}

/**
 * @param {unknown} detail
 * @returns {string[]}
 */
function sentences(detail) {
  return detail && typeof detail === "object" ? Object.values(detail).flatMap(sentences) : [String(detail)];
}

/**
 * @param {number} status
 * @param {Record<string, unknown>} body
 */
function failure(status, body) {
  if (status === 401 || status === 403) return new Failed("signed-out", "Your login has expired.");
  if (status === 404)
    return new Failed("missing", "This is no longer yours to see, or you are logged in as somebody else.");
  if (status === 409) return new Failed(body.code === "stale" ? "stale" : "closed", String(body.detail));
  if (status === 400 || status === 413) return new Failed("refused", [...new Set(sentences(body))].join(" "));
  if (status === 500) return new Failed("broken", "The server has failed at this.");
  return new Failed("offline", `The server cannot answer at the moment (HTTP ${status}).`);
}

/**
 * @param {string} path Below the workspace's own route.
 * @param {object} [body] Makes it a POST.
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  const abandon = new AbortController();
  const timer = setTimeout(() => abandon.abort(), PATIENCE);
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken(), "X-Refer-By": "id" };
  const sending = body ? { method: "POST", body: JSON.stringify(body) } : {};
  try {
    const response = await fetch(settings.api + path, { ...sending, headers, signal: abandon.signal });
    if (response.ok) return await response.json();
    throw failure(response.status, await response.json().catch(() => ({ detail: response.statusText })));
  } catch (error) {
    throw error instanceof Failed ? error : new Failed("offline", "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} parameters Empty ones are left out.
 */
export function ask(path, parameters) {
  return call(`${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`);
}
