// What a curator can do to the open document.

import { inverse, judge, keyOf, neighbours, placeOf } from "./changes.js";
import { inWords, marks, picked, sheet, writable } from "./current.js";
import { quoted } from "./dom.js";
import { forgetStep, remember } from "./history.js";
import { announce, clearMessage, say } from "./messages.js";
import { open, pick } from "./navigation.js";
import { readsRightToLeft } from "./offsets.js";
import { post } from "./outbox.js";
import { rulerOf, selectedSpans, textOf } from "./passage.js";
import { pen, setPen } from "./pen.js";
import { settings, state } from "./state.js";

/** @typedef {import("./types.js").Annotation} Annotation */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Span} Span */

/** @type {string} The place of the annotation whose fields came from the pen, and have not been typed over. */
let inherited = "";

function mayWrite() {
  if (!writable()) say(sheet()?.read_only ?? "The document has not loaded yet.", "warning");
  return writable();
}

/** @type {(label: string, parts: Partial<Change>) => void} */
export function make(label, parts) {
  const change = { number: state.number, label, remove: [], add: [], ...parts };
  clearMessage();
  post(change);
  remember({
    of: change,
    undo: () => replay(change, inverse(change), "Undone"),
    redo: () => replay(change, change, "Redone"),
  });
  pick(change.done === undefined ? change.add[0] : picked());
  announce(label);
}

/** @type {(original: Change, change: Change, word: string) => Promise<boolean>} */
async function replay(original, change, word) {
  const now = (await open(change.number)) && mayWrite() && sheet();
  if (!now) return false;
  if (judge(now, change, neighbours(now, change)) !== "fits") {
    forgetStep(original);
    say(`That step was passed over, since its annotation has changed: ${change.label}.`, "warning");
    return false;
  }
  post({ ...change, restoring: true });
  pick(change.add[0]);
  say(`${word}: ${change.label}.`);
  return true;
}

/** The selection, if it can be one annotation. */
export function selectedSpan() {
  const spans = selectedSpans();
  if (spans.length > 1) say("An annotation lies within one section, and this selection crosses into another.", "bad");
  return spans.length === 1 ? spans[0] : undefined;
}

/**
 * @param {Span} span
 * @param {import("./types.js").Labelling} labelling
 */
export function annotate(span, labelling = pen()) {
  if (!mayWrite()) return;
  /** @type {Annotation} */
  const made = { ...span, ...labelling, text: textOf(span), origin: "manual", suggested: false };
  const twin = marks().find((mark) => keyOf(mark) === keyOf(made));
  if (twin) return pick(twin);
  setPen(labelling);
  inherited = `${state.number}:${placeOf(made)}`;
  make(`annotate ${inWords(made)}`, { add: [made] });
}

/**
 * A selection that repeats a mark picks that mark.
 * @param {Span} span
 */
export function annotateOrPick(span) {
  const twin = marks().find((mark) => placeOf(mark) === placeOf(span));
  if (twin) pick(twin);
  else annotate(span);
}

/** @type {(label: string, difference: Partial<Annotation>) => void} */
function alter(label, difference) {
  const mark = picked();
  if (!mark || !mayWrite()) return;
  const { by, ...old } = mark;
  const origin = old.origin === "automatic" ? "semi-automatic" : old.origin;
  const altered = { ...old, origin, suggested: false, ...difference };
  altered.text = textOf(altered);
  if (keyOf(altered) !== keyOf(old) && sheet()?.annotations.some((each) => keyOf(each) === keyOf(altered))) {
    return say(`${quoted(altered.text)} is already annotated as ${altered.type}.`, "bad");
  }
  make(label, by ? { add: [altered], restoring: true } : { remove: [old], add: [altered] });
}

/** @param {string} type */
export function reclassify(type) {
  const mark = picked();
  if (!mark || mark.type === type) return;
  // An identifier that came with the wrong class is wrong too.
  const labelling = inherited === `${state.number}:${placeOf(mark)}` ? pen(type) : { type, fields: mark.fields };
  setPen(pen(type));
  alter(`change ${quoted(mark.text)} from ${mark.type} to ${type}`, labelling);
}

/** @param {Record<string, string>} fields */
export function setFields(fields) {
  const mark = picked();
  setPen({ type: mark?.type ?? pen().type, fields });
  inherited = "";
  if (mark && settings.fields.some((name) => (mark.fields[name] ?? "") !== (fields[name] ?? ""))) {
    alter(`change the fields of ${quoted(mark.text)}`, { fields });
  }
}

/** @param {Span} span */
export function resize(span) {
  const mark = picked();
  if (!mark || placeOf(mark) === placeOf(span)) return;
  alter(`resize ${quoted(mark.text)} to ${quoted(textOf(span))}`, { start: span.start, end: span.end });
}

/**
 * Moves an edge one step to the right (1) or the left.
 * @type {(edge: import("./types.js").Edge, side: 1 | -1, byWord: boolean) => void}
 */
export function nudge(edge, side, byWord) {
  const mark = picked();
  if (!mark) return;
  const direction = side > 0 === readsRightToLeft(mark.text) ? -1 : 1;
  const stop = rulerOf(mark.section).stopFrom(
    edge,
    mark[edge] + direction,
    direction,
    byWord || !settings.parts_of_words,
  );
  const span = { ...mark, [edge]: stop ?? mark[edge] };
  if (span.start < span.end) resize(span);
}

export function accept() {
  const mark = picked();
  if (mark?.by || mark?.suggested) alter(`${mark.by ? "take" : "accept"} ${inWords(mark)}`, { origin: mark.origin });
}

export function remove() {
  const mark = picked();
  if (mark && !mark.by && mayWrite()) make(`delete ${inWords(mark)}`, { remove: [mark] });
}

/** @param {boolean} done */
export function markDone(done) {
  if (mayWrite() && sheet()?.done !== done)
    make(`mark document ${state.number} as ${done ? "" : "not "}done`, { done });
}
