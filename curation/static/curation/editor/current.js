// The open document, and the mark that is in hand.

import { inReadingOrder, keyOf } from "./changes.js";
import { quoted } from "./dom.js";
import { shown } from "./outbox.js";
import { stored } from "./sheets.js";
import { nameOfClass, state } from "./state.js";

/** @typedef {import("./types.js").Mark} Mark */

export const sheet = () => shown(state.number);

export const writable = () => stored(state.number)?.read_only === "";

/**
 * Its annotations, and the proposals that have not been taken: of those that differ only in their fields, the first.
 * @returns {Mark[]}
 */
export function marks() {
  const open = sheet();
  if (!open) return [];
  const { annotations, proposals } = open;
  if (!proposals.length) return [...annotations];
  const taken = new Set(annotations.map(keyOf));
  const untaken = proposals.filter((each) => !taken.has(keyOf(each)) && taken.add(keyOf(each)));
  return [...annotations, ...untaken].sort(inReadingOrder);
}

export const picked = () => marks().find((mark) => keyOf(mark) === state.picked);

/** @type {WeakMap<Mark[], Map<string, Mark[]>>} */
const indexes = new WeakMap();

/** @param {Mark} mark */
export function variantsOf(mark) {
  const proposals = stored(state.number)?.proposals ?? [];
  let index = indexes.get(proposals);
  if (!index) {
    indexes.set(proposals, (index = new Map()));
    for (const each of proposals) index.set(keyOf(each), [...(index.get(keyOf(each)) ?? []), each]);
  }
  return index.get(keyOf(mark)) ?? [];
}

/** @param {Mark} mark */
export const votersFor = (mark) => variantsOf(mark).flatMap(({ by }) => by ?? []);

/**
 * Such as "2/3", in an adjudication; with "≠" where they gave different fields.
 * @param {Mark} mark
 */
export function votes(mark) {
  const annotators = stored(state.number)?.annotators.length;
  return annotators ? `${votersFor(mark).length}/${annotators}${variantsOf(mark).length > 1 ? " ≠" : ""}` : "";
}

/** @param {Mark} mark */
export const standingOf = (mark) => (mark.by ? "proposed" : mark.suggested ? "suggested" : mark.origin);

/** @param {Mark} mark */
export const inWords = (mark) =>
  [`${quoted(mark.text)} as ${nameOfClass(mark.type)}`, ...Object.values(mark.fields)].join(", ");
