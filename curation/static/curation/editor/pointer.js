// Handles selecting, picking and resizing with a mouse.

import { getKey } from "./changes.js";
import { getMarks, getPicked, isWritable } from "./current.js";
import { byId } from "./dom.js";
import { annotateOrPick, resize, selectedSpan } from "./editing.js";
import { removeStep, undoOrRedo } from "./history.js";
import { handles, findKeysAt } from "./marks.js";
import { pick } from "./navigation.js";
import { delaySending, withdraw } from "./outbox.js";
import { focusText, passage, findPointAt, getOffsets, selectedSpans } from "./passage.js";
import * as storage from "./storage.js";
import { redraw, settings, state } from "./state.js";

const THIRD_CLICK_WITHIN = 600;
/** @type {import("./types.js").Change | undefined} */
let byDoubleClick;

const atOnce = byId("at-once", HTMLInputElement);
atOnce.checked = storage.get("at-once") ?? true;
atOnce.addEventListener("change", () => storage.put("at-once", atOnce.checked));

/** @param {MouseEvent} event */
function onMouseUp(event) {
  if (event.detail > 2) return;
  if (!selectedSpans().length) {
    // Each click on overlapping marks picks the next of them.
    const keys = findKeysAt(event.clientX, event.clientY);
    const key = keys[(keys.indexOf(state.picked) + 1) % keys.length];
    return pick(getMarks().find((mark) => getKey(mark) === key));
  }
  pick(undefined);
  const span = atOnce.checked && !event.altKey && isWritable() && selectedSpan();
  if (!span) return;
  if (event.detail === 2) delaySending(THIRD_CLICK_WITHIN);
  const change = annotateOrPick(span);
  if (event.detail === 2) byDoubleClick = change;
}

/**
 * A third click selects the whole section, so the first two were not meant to annotate a word.
 * @param {MouseEvent} event
 */
function takeBackDoubleClick(event) {
  const change = byDoubleClick;
  byDoubleClick = undefined;
  if (event.detail !== 3 || !change) return;
  if (withdraw(change)) removeStep(change);
  else undoOrRedo("undo");
  pick(undefined);
}

document.addEventListener("click", (event) => event.detail !== 2 && takeBackDoubleClick(event));

passage.addEventListener("mousedown", (event) => {
  if (event.button !== 0) return;
  focusText();
  // Pressing on what is selected would begin to drag it, rather than a new selection.
  if (event.detail === 1 && !event.shiftKey) getSelection()?.removeAllRanges();
  document.addEventListener("mouseup", onMouseUp, { once: true });
});

/** How far below the middle of its line the handle was grabbed. */
let grabOffset = 0;

/** @type {(edge: import("./types.js").Edge, event: PointerEvent) => void} */
function dragEdge(edge, event) {
  const [mark, point] = [getPicked(), findPointAt(event.clientX, event.clientY - grabOffset)];
  if (!mark || point?.section !== mark.section) return;
  const [offsets, byWord] = [getOffsets(mark.section), !settings.parts_of_words];
  const distance = (/** @type {number} */ stop) => Math.abs(stop - point.start);
  const spans = [offsets.stopFrom(edge, point.start, -1, byWord), offsets.stopFrom(edge, point.start, 1, byWord)]
    .flatMap((stop) => (stop === null ? [] : [stop]))
    .sort((one, other) => distance(one) - distance(other))
    .map((stop) => ({ section: mark.section, start: mark.start, end: mark.end, [edge]: stop }));
  state.dragged = spans.find(({ start, end }) => start < end) ?? state.dragged;
  redraw();
}

for (const edge of /** @type {const} */ (["start", "end"])) {
  const handle = handles[edge];
  handle.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    focusText();
    const { top, height } = handle.getBoundingClientRect();
    grabOffset = event.clientY - top - height / 2;
    handle.setPointerCapture(event.pointerId);
    document.body.classList.add("resizing");
  });
  handle.addEventListener("pointermove", (event) => handle.hasPointerCapture(event.pointerId) && dragEdge(edge, event));
  handle.addEventListener("lostpointercapture", () => {
    const span = state.dragged;
    document.body.classList.remove("resizing");
    state.dragged = null;
    if (span) resize(span);
    redraw();
  });
}
