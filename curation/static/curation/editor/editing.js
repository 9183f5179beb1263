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
import { knownIdentifier, labellingFor, pen, setClass } from "./pen.js";
import { changed, nameOfClass, settings, state } from "./state.js";

/** @typedef {import("./types.js").Annotation} Annotation */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Span} Span */

/** @type {string} The place of the latest annotation, as long as nobody has typed its fields. */
let inherited = "";

function mayWrite() {
  if (!writable()) say(sheet()?.read_only ?? "The document has not loaded yet.", "warning");
  return writable();
}

/** @type {(label: string, parts: Partial<Change>) => Change} */
export function make(label, parts) {
  const change = { number: state.number, label, remove: [], add: [], ...parts };
  clearMessage();
  post(change);
  remember({
    of: change,
    undo: () => replay(change, inverse(change), "Undone"),
    redo: () => replay(change, change, "Redone"),
  });
  const mark = change.done === undefined ? change.add[0] : picked();
  // Picking it again would move the caret, and with it the focus, while the user is going from one field to another.
  if (mark && keyOf(mark) === state.picked) changed();
  else pick(mark);
  announce(label);
  return change;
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
export function annotate(span, labelling = labellingFor(textOf(span))) {
  if (!mayWrite()) return;
  /** @type {Annotation} */
  const made = { ...span, ...labelling, text: textOf(span), origin: "manual", suggested: false };
  const twin = marks().find((mark) => keyOf(mark) === keyOf(made));
  if (twin) return void pick(twin);
  inherited = Object.keys(pen.fields).length ? "" : `${state.number}:${placeOf(made)}`;
  pen.fields = {};
  return make(`annotate ${inWords(made)}`, { add: [made] });
}

/**
 * A selection that repeats a mark picks that mark.
 * @param {Span} span
 */
export function annotateOrPick(span) {
  const twin = marks().find((mark) => placeOf(mark) === placeOf(span));
  return twin ? void pick(twin) : annotate(span);
}

/** @type {(label: string, difference: Partial<Annotation>) => void} */
function alter(label, difference) {
  const mark = picked();
  if (!mark || !mayWrite()) return;
  const { by, disputed, ...old } = mark;
  const origin = old.origin === "automatic" ? "semi-automatic" : old.origin;
  const altered = { ...old, origin, suggested: false, ...difference };
  altered.text = textOf(altered);
  if (keyOf(altered) !== keyOf(old) && sheet()?.annotations.some((each) => keyOf(each) === keyOf(altered))) {
    return say(`${quoted(altered.text)} is already annotated as ${nameOfClass(altered.type)}.`, "bad");
  }
  if (inherited === `${state.number}:${placeOf(old)}` && keyOf(altered) !== keyOf(old)) {
    // An identifier that came with the wrong class or the wrong words is wrong too.
    altered.fields = knownIdentifier(altered.text, altered.type);
    inherited = `${state.number}:${placeOf(altered)}`;
  }
  make(label, by ? { add: [altered], restoring: true } : { remove: [old], add: [altered] });
}

/** @param {string} type */
export function reclassify(type) {
  const mark = picked();
  if (!mark || mark.type === type) return;
  setClass(type);
  alter(`change ${quoted(mark.text)} from ${nameOfClass(mark.type)} to ${nameOfClass(type)}`, { type });
}

/** @param {Record<string, string>} fields */
export function setFields(fields) {
  const mark = picked();
  inherited = "";
  if (!mark) pen.fields = fields;
  else if (Object.keys({ ...mark.fields, ...fields }).some((id) => mark.fields[id] !== fields[id])) {
    alter(`change the fields of ${quoted(mark.text)} to ${Object.values(fields).join(", ") || "nothing"}`, { fields });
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
