// Draws the row of classes, and the form with the class and fields of the picked or next annotation.

import { getPicked, getStatus, getVariants, isWritable } from "./current.js";
import { button, byId, element, createChangeDetector } from "./dom.js";
import { accept, annotate, reclassify, selectedSpan, setFields } from "./editing.js";
import { pick } from "./navigation.js";
import { focusText, selectedSpans } from "./passage.js";
import { defaults, setClass } from "./defaults.js";
import { redraw, getClassColour, onChange, state } from "./state.js";

const STATUS_LABELS = {
  manual: "Manual",
  automatic: "Automatic",
  "semi-automatic": "Semi-automatic",
  suggested: "Suggested: stays unless deleted",
  proposed: "Not taken",
};
const form = byId("inspector", HTMLFormElement);
const type = byId("type", HTMLSelectElement);
const inputs = [...byId("fields", HTMLElement).querySelectorAll("input")];
const chips = [...byId("classes", HTMLElement).querySelectorAll("button")];

const variantsDiffer = createChangeDetector();

/** @type {(variant: import("./types.js").Mark, index: number, all: unknown[]) => HTMLElement} */
function variantRow({ by = [], fields }, _, all) {
  const values = Object.values(fields).join(", ") || "no fields";
  if (all.length === 1) return element("li", "", `By ${by.join(", ")}`);
  const use = button("quiet small writing", () => (focusText(), useFields(fields)), "Use");
  return element("li", "", element("span", "", `${by.join(", ")}: ${values}`), use);
}

/** @param {Record<string, string>} fields */
function useFields(fields) {
  setFields(fields);
  if (getPicked()?.by) accept();
}

function draw() {
  const mark = getPicked();
  const labelling = mark ?? defaults;
  const variants = mark ? getVariants(mark) : [];
  if (variantsDiffer(variants, isWritable()))
    byId("variants", HTMLElement).replaceChildren(...variants.map(variantRow));
  form.dataset.status = mark ? getStatus(mark) : "next";
  form.style.setProperty("--colour", getClassColour(labelling.type));
  byId("picked-text", HTMLElement).textContent = mark?.text ?? (isWritable() ? "Next annotation" : "Nothing picked");
  byId("picked-origin", HTMLElement).textContent = mark
    ? `${STATUS_LABELS[getStatus(mark)]} · ${mark.start}–${mark.end} in its passage`
    : isWritable()
      ? "Select text, and it gets this class and these fields."
      : "Click a mark to see its fields.";
  type.value = labelling.type;
  const values = new Map(Object.entries(labelling.fields));
  if (!state.typing) for (const input of inputs) input.value = values.get(input.dataset.field ?? "") ?? "";
  for (const control of [type, ...inputs, ...chips]) control.disabled = !isWritable();
  for (const chip of chips) chip.setAttribute("aria-pressed", String(chip.value === defaults.type));
}

/** Saves what has been typed in the fields. */
export function saveFields() {
  if (!state.typing) return;
  state.typing = false;
  const typed = Object.fromEntries(inputs.map(({ dataset, value }) => [dataset.field, value.trim()]));
  // A field that was added after this page was opened has no input, and keeps its value.
  /** @type {Record<string, string>} */
  const fields = { ...getPicked()?.fields, ...typed };
  setFields(Object.fromEntries(Object.entries(fields).filter(([, value]) => value)));
  redraw();
}

export function focusFields() {
  const first = inputs[0] ?? type;
  first.focus();
  if (first instanceof HTMLInputElement) first.select();
}

/**
 * Annotates the selection with a class, or else keeps it for the next annotation.
 * @param {string} id
 */
export function useClass(id) {
  setClass(id);
  const span = selectedSpans().length > 0 && selectedSpan();
  if (span) annotate(span);
  redraw();
}

for (const chip of chips) {
  chip.addEventListener("click", () => {
    state.picked = "";
    useClass(chip.value);
  });
}
type.addEventListener("change", () => {
  if (getPicked()) reclassify(type.value);
  else setClass(type.value);
  redraw();
});
for (const input of inputs) {
  input.addEventListener("input", () => {
    state.typing = true;
    redraw();
  });
  input.addEventListener("blur", saveFields);
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => {
  if (event.key === "Escape") state.typing = false;
  else if (event.key !== "Enter" || event.isComposing || event.target instanceof HTMLButtonElement) return;
  event.preventDefault();
  saveFields();
  focusText();
  pick(getPicked());
});
onChange(draw);
