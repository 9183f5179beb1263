// Loads documents from the server, and caches the latest version of each.

import { callApi } from "./api.js";
import { state } from "./state.js";

/** @typedef {import("./types.js").EditorDocument} EditorDocument */

const CACHE_SIZE = 200;
/** @type {Map<number, EditorDocument>} */
const cache = new Map();
/** @type {WeakMap<EditorDocument, number>} */
const requestNumbers = new WeakMap();
let asked = 0;
let progressAsked = 0;

/** @param {number} number */
export const getCached = (number) => cache.get(number);

export const getCachedNumbers = () => [...cache.keys()];

/**
 * Loads a document, or saves a change to it. Replies can arrive out of order, so an older one is ignored.
 * @param {number} number
 * @param {object} [change]
 */
export async function syncDocument(number, change) {
  const requestNumber = ++asked;
  /** @type {EditorDocument} */
  const doc = await callApi(`documents/${number}/${change ? "changes/" : ""}`, change);
  if (change || requestNumber > progressAsked)
    [state.progress, progressAsked] = [doc.progress, change ? asked : requestNumber];
  state.names = doc.names;
  const known = cache.get(number);
  if (known && (known.revision - doc.revision || (requestNumbers.get(known) ?? 0) - requestNumber) > 0) return known;
  requestNumbers.set(doc, requestNumber);
  cache.delete(number);
  cache.set(number, doc);
  for (const old of cache.keys()) if (cache.size > CACHE_SIZE && old !== state.number) cache.delete(old);
  return doc;
}
