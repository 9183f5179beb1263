// The documents as the server last gave them.

import { call } from "./api.js";
import { state } from "./state.js";

/** @typedef {import("./types.js").Sheet} Sheet */

const KEPT = 200;
/** @type {Map<number, Sheet>} */
const sheets = new Map();
/** @type {WeakMap<Sheet, number>} */
const turns = new WeakMap();
let asked = 0;
let progressAsked = 0;

/** @param {number} number */
export const stored = (number) => sheets.get(number);

export const storedNumbers = () => [...sheets.keys()];

/**
 * Replies can overtake each other, so an older one replaces nothing.
 * @param {number} number
 * @param {object} [change]
 */
export async function exchange(number, change) {
  const turn = ++asked;
  /** @type {Sheet} */
  const sheet = await call(`documents/${number}/${change ? "changes/" : ""}`, change);
  if (change || turn > progressAsked) [state.progress, progressAsked] = [sheet.progress, change ? asked : turn];
  state.names = sheet.names;
  const known = sheets.get(number);
  if (known && (known.revision - sheet.revision || (turns.get(known) ?? 0) - turn) > 0) return known;
  turns.set(sheet, turn);
  sheets.delete(number);
  sheets.set(number, sheet);
  for (const old of sheets.keys()) if (sheets.size > KEPT && old !== state.number) sheets.delete(old);
  return sheet;
}
