// Starts the editor. docs/interface.md describes how its modules fit together.

import "./commands.js";
import "./pointer.js";
import "./refusals.js";
import { getDocument, isWritable } from "./current.js";
import { byId } from "./dom.js";
import { steps } from "./history.js";
import { showMessage } from "./messages.js";
import { locate, open } from "./navigation.js";
import { listOperations } from "./operations.js";
import { flush, outbox } from "./outbox.js";
import { redraw, onChange, settings, state } from "./state.js";

const jumpTo = byId("jump-to", HTMLInputElement);

function drawFrame() {
  const now = getDocument();
  if (!now) return;
  byId("editor", HTMLElement).classList.toggle("read-only", !isWritable());
  Object.assign(byId("read-only", HTMLElement), { hidden: isWritable(), textContent: now.read_only });
  byId("document-id", HTMLElement).textContent = now.id;
  Object.assign(byId("turnout", HTMLElement), { hidden: !now.turnout, textContent: now.turnout });
  if (document.activeElement !== jumpTo) jumpTo.value = String(now.number);
  byId("done", HTMLElement).setAttribute("aria-pressed", String(now.done));
  const enabled = {
    previous: now.number > 1,
    next: now.number < settings.documents,
    undo: isWritable() && steps.undo.length > 0,
    redo: isWritable() && steps.redo.length > 0,
    done: isWritable(),
  };
  for (const [id, usable] of Object.entries(enabled)) byId(id, HTMLButtonElement).disabled = !usable;
}

function drawNames() {
  for (const label of document.querySelectorAll("[data-class-name], [data-field-name]")) {
    const { className = "", fieldName = "" } = /** @type {HTMLElement} */ (label).dataset;
    const name = state.names.classes[className] ?? state.names.fields[fieldName];
    if (name && name !== label.textContent) label.textContent = name;
  }
}

onChange(drawFrame);
onChange(drawNames);
jumpTo.addEventListener("focus", () => jumpTo.select());
jumpTo.addEventListener("blur", redraw);
byId("jump", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  if (jumpTo.value.trim()) locate({ document: jumpTo.value }).then(redraw);
});
addEventListener("popstate", () => {
  const number = Number(new URLSearchParams(location.search).get("document"));
  if (number) open(number, "replaceState");
});

async function start() {
  const left = outbox.pending.length;
  if (!(await open(state.number, "replaceState")))
    return showMessage("The document could not be loaded.", "bad", ["Try again", start]);
  if (left) flush();
  listOperations();
}

start();
