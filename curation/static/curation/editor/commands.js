// Everything that a button or a key can ask for. The template's help panel is the list of keys: each `kbd` there
// with `data-key` binds that key to its row's command.

import { marks, picked, sheet } from "./current.js";
import { byId } from "./dom.js";
import { accept, annotateOrPick, markDone, nudge, reclassify, remove, selectedSpan } from "./editing.js";
import { move } from "./history.js";
import { focusFields, useClass } from "./inspector.js";
import { clearMessage } from "./messages.js";
import { locate, pick, pickAlong, pickUndecided, turn } from "./navigation.js";
import { proposeOperation } from "./operations.js";
import { flush } from "./outbox.js";
import { showPanel } from "./panels.js";
import { caret, focusText, passage, selectedSpans, takesKeys } from "./passage.js";
import { focusSearch, searchForTerm, toggleHighlight } from "./search.js";
import { changed, settings, state } from "./state.js";

function enter() {
  if (selectedSpans().length) {
    const span = selectedSpan();
    return span && annotateOrPick(span);
  }
  if (picked()) return focusFields();
  const at = caret();
  pick(
    marks()
      .reverse()
      .find(({ section, start, end }) => section === at?.section && start <= at.start && at.start <= end),
  );
}

function escape() {
  if (!picked() && !selectedSpans().length) state.highlight = null;
  if (selectedSpans().length) getSelection()?.collapseToEnd();
  clearMessage();
  pick(undefined);
  focusText();
}

/** @type {Record<string, () => unknown>} */
const COMMANDS = {
  enter,
  escape,
  accept,
  remove,
  fields: focusFields,
  undo: () => move("undo"),
  redo: () => move("redo"),
  "next-mark": () => pickAlong(1),
  "previous-mark": () => pickAlong(-1),
  undecided: pickUndecided,
  next: () => turn(1),
  previous: () => turn(-1),
  unfinished: () => flush().then(() => locate({ unfinished_after: String(state.number) })),
  jump: () => byId("jump-to", HTMLInputElement).select(),
  done: () => markDone(!sheet()?.done),
  "done-and-next": () => (markDone(true), turn(1)),
  highlight: toggleHighlight,
  unhighlight: () => ((state.highlight = null), changed()),
  find: searchForTerm,
  search: focusSearch,
  "annotate-all": () => proposeOperation("annotate"),
  "reclassify-all": () => proposeOperation("reclassify"),
  "delete-all": () => proposeOperation(picked()?.suggested ? "dismiss" : "delete"),
  marks: () => showPanel("marks"),
  guidelines: () => showPanel("guidelines"),
  help: () => byId("help", HTMLDialogElement).showModal(),
};

/** @type {Map<string, string>} */
const keys = new Map();
for (const key of byId("help", HTMLElement).querySelectorAll("kbd")) {
  for (const name of key.dataset.key?.split(" ") ?? []) keys.set(name, key.closest("div")?.dataset.does ?? "");
}

/**
 * Such as "Control+Shift+z". Shift counts only with letters and named keys, since layouts differ in which signs need it.
 * @param {KeyboardEvent} event
 */
function nameOf({ key, code, ctrlKey, metaKey, altKey, shiftKey }) {
  // On a Cyrillic or Arabic layout, a letter is named for its place.
  const placed = /^(?:Key|Digit)(.)$/.exec(code)?.[1];
  const plain = placed && /^[^\x00-\x7f]$/.test(key) ? placed : key;
  const shifted = shiftKey && /^[a-z]/i.test(plain);
  return [
    (ctrlKey || metaKey) && "Control",
    altKey && "Alt",
    shifted && "Shift",
    plain.length === 1 ? plain.toLowerCase() : plain,
  ]
    .filter(Boolean)
    .join("+");
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => unknown) | undefined}
 */
function commandFor(event) {
  const [name, { target }] = [nameOf(event), event];
  if (takesKeys(target)) return name === "Escape" ? focusText : undefined;
  if (name === "Enter" && target !== passage && target !== document.body) return undefined;
  const type = /^[1-9]$/.test(name) && settings.types[Number(name) - 1]?.id;
  if (type) return () => (picked() && !selectedSpans().length ? reclassify(type) : useClass(type));
  if (picked() && event.shiftKey && /^Arrow(Left|Right)$/.test(event.key)) {
    return () =>
      nudge(event.altKey ? "start" : "end", event.key === "ArrowRight" ? 1 : -1, event.ctrlKey || event.metaKey);
  }
  // The caret is about to leave the picked mark.
  if (picked() && target === passage && /^(Arrow|Home|End)/.test(event.key)) pick(undefined);
  return COMMANDS[keys.get(name) ?? ""];
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

for (const control of byId("editor", HTMLElement).querySelectorAll("button")) {
  const command = COMMANDS[control.dataset.command ?? ""];
  if (command) control.addEventListener("click", command);
  // Clicked with a mouse, it leaves the selection and the keyboard in the text.
  if (command || control.matches(".chip")) {
    control.addEventListener("mousedown", (event) => (event.preventDefault(), focusText()));
  }
}
