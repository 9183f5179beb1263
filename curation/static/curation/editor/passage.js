// Shows the document's text and reads the selection in it. Each section is one text node, and marks are drawn behind
// it. So the browser's offsets need no correcting, and lines never move.

import { byId, element } from "./dom.js";
import { TextOffsets } from "./offsets.js";

/** @typedef {import("./types.js").Span} Span */

export const passage = byId("passage", HTMLElement);
/** @type {{node: Text, offsets: TextOffsets}[]} */
let sections = [];

/** @param {import("./types.js").Content["sections"]} given */
export function setText(given) {
  sections = given.map(({ text }) => ({ node: new Text(text), offsets: new TextOffsets(text) }));
  const paragraphs = sections.map(({ node }, index) => {
    const text = element("p", "", node);
    text.dir = "auto";
    const section = element("div", "section", text);
    section.dataset.kind = given[index]?.kind;
    section.hidden = !node.length;
    return section;
  });
  passage.replaceChildren(...paragraphs);
}

/** @param {number} index */
function section(index) {
  const found = sections[index];
  if (!found) throw new RangeError(`There is no section ${index}.`);
  return found;
}

/** @param {number} index */
export const getOffsets = (index) => section(index).offsets;

/** @param {Span} span */
export const getText = (span) => getOffsets(span.section).slice(span.start, span.end);

/** @param {Span} span */
export function getRange(span) {
  const { node, offsets } = section(span.section);
  const range = new Range();
  range.setStart(node, offsets.unitsAt(span.start));
  range.setEnd(node, offsets.unitsAt(span.end));
  return range;
}

/**
 * What is selected in each section, without the spaces around it.
 * @returns {Span[]}
 */
export function selectedSpans() {
  const selection = getSelection();
  if (!selection?.rangeCount) return [];
  const range = selection.getRangeAt(0);
  return sections.flatMap(({ node, offsets }, section) => {
    if (!range.intersectsNode(node)) return [];
    const from = range.startContainer === node ? range.startOffset : 0;
    const to = range.endContainer === node ? range.endOffset : node.length;
    const [start, end] = offsets.trimmed(offsets.pointAt(from), offsets.pointAt(to));
    return start < end ? [{ section, start, end }] : [];
  });
}

/** @type {(node: Node | null | undefined, units: number) => Span | null} */
function pointIn(node, units) {
  const index = sections.findIndex((each) => each.node === node);
  if (index < 0) return null;
  const point = getOffsets(index).pointAt(units);
  return { section: index, start: point, end: point };
}

export function caret() {
  const selection = getSelection();
  return pointIn(selection?.focusNode, selection?.focusOffset ?? 0);
}

/**
 * Moving the caret takes the focus, so it stays where it is while the user is in a field.
 * @param {Span} span
 */
export function putCaretAfter(span) {
  if (isFormField(document.activeElement)) return;
  const { node, offsets } = section(span.section);
  getSelection()?.collapse(node, offsets.unitsAt(span.end));
}

/** @type {(x: number, y: number) => Span | null} */
export function findPointAt(x, y) {
  /** @type {Document & {caretPositionFromPoint?: (x: number, y: number) => {offsetNode: Node, offset: number} | null}} */
  const page = document;
  const position = page.caretPositionFromPoint?.(x, y);
  if (position) return pointIn(position.offsetNode, position.offset);
  const range = page.caretRangeFromPoint?.(x, y);
  return pointIn(range?.startContainer, range?.startOffset ?? 0);
}

/** @param {EventTarget | null} target */
export const isFormField = (target) =>
  target instanceof Element && target.matches("select, textarea, input:not([type=checkbox])");

export const focusText = () => passage.focus({ preventScroll: true });

// The text is editable only to have the browser's own caret, with which a keyboard can select.
for (const name of ["beforeinput", "dragstart", "drop", "paste"]) {
  passage.addEventListener(name, (event) => event.preventDefault());
}
