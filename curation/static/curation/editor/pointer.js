// Selecting, picking and resizing with a mouse.

import { keyOf } from "./changes.js";
import { marks, picked, writable } from "./current.js";
import { byId } from "./dom.js";
import { annotateOrPick, resize, selectedSpan } from "./editing.js";
import { forgetStep, move } from "./history.js";
import { handles, keysUnder } from "./marks.js";
import { pick } from "./navigation.js";
import { holdBack, withdraw } from "./outbox.js";
import { focusText, passage, pointUnder, rulerOf, selectedSpans } from "./passage.js";
import * as shelf from "./shelf.js";
import { changed, settings, state } from "./state.js";

const THIRD_CLICK_WITHIN = 600;
/** @type {import("./types.js").Change | undefined} */
let byDoubleClick;

const atOnce = byId("at-once", HTMLInputElement);
atOnce.checked = shelf.get("at-once") ?? true;
atOnce.addEventListener("change", () => shelf.put("at-once", atOnce.checked));

/** @param {MouseEvent} event */
function released(event) {
  if (event.detail > 2) return;
  if (!selectedSpans().length) {
    // Each click on a pile of marks picks the next.
    const keys = keysUnder(event.clientX, event.clientY);
    const key = keys[(keys.indexOf(state.picked) + 1) % keys.length];
    return pick(marks().find((mark) => keyOf(mark) === key));
  }
  pick(undefined);
  const span = atOnce.checked && !event.altKey && writable() && selectedSpan();
  if (!span) return;
  if (event.detail === 2) holdBack(THIRD_CLICK_WITHIN);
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
  if (withdraw(change)) forgetStep(change);
  else move("undo");
  pick(undefined);
}

document.addEventListener("click", (event) => event.detail !== 2 && takeBackDoubleClick(event));

passage.addEventListener("mousedown", (event) => {
  if (event.button !== 0) return;
  focusText();
  // Pressing on what is selected would begin to drag it, rather than a new selection.
  if (event.detail === 1 && !event.shiftKey) getSelection()?.removeAllRanges();
  document.addEventListener("mouseup", released, { once: true });
});

/** How far below the middle of its line the handle was taken. */
let drop = 0;

/** @type {(edge: import("./types.js").Edge, event: PointerEvent) => void} */
function follow(edge, event) {
  const [mark, point] = [picked(), pointUnder(event.clientX, event.clientY - drop)];
  if (!mark || point?.section !== mark.section) return;
  const [ruler, byWord] = [rulerOf(mark.section), !settings.parts_of_words];
  const distance = (/** @type {number} */ stop) => Math.abs(stop - point.start);
  const spans = [ruler.stopFrom(edge, point.start, -1, byWord), ruler.stopFrom(edge, point.start, 1, byWord)]
    .flatMap((stop) => (stop === null ? [] : [stop]))
    .sort((one, other) => distance(one) - distance(other))
    .map((stop) => ({ section: mark.section, start: mark.start, end: mark.end, [edge]: stop }));
  state.dragged = spans.find(({ start, end }) => start < end) ?? state.dragged;
  changed();
}

for (const edge of /** @type {const} */ (["start", "end"])) {
  const handle = handles[edge];
  handle.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    focusText();
    const { top, height } = handle.getBoundingClientRect();
    drop = event.clientY - top - height / 2;
    handle.setPointerCapture(event.pointerId);
    document.body.classList.add("resizing");
  });
  handle.addEventListener("pointermove", (event) => handle.hasPointerCapture(event.pointerId) && follow(edge, event));
  handle.addEventListener("lostpointercapture", () => {
    const span = state.dragged;
    document.body.classList.remove("resizing");
    state.dragged = null;
    if (span) resize(span);
    changed();
  });
}
