// The card of the picked annotation, or of the next one; and the row of classes.

import { picked, standingOf, variantsOf, writable } from "./current.js";
import { button, byId, element, whenDifferent } from "./dom.js";
import { accept, annotate, reclassify, selectedSpan, setFields } from "./editing.js";
import { pick } from "./navigation.js";
import { focusText, selectedSpans } from "./passage.js";
import { pen, setClass } from "./pen.js";
import { changed, colourOf, onChange, state } from "./state.js";

const STANDINGS = {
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

const variantsDiffer = whenDifferent();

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
  if (picked()?.by) accept();
}

function draw() {
  const mark = picked();
  const labelling = mark ?? pen;
  const variants = mark ? variantsOf(mark) : [];
  if (variantsDiffer(variants, writable())) byId("variants", HTMLElement).replaceChildren(...variants.map(variantRow));
  form.dataset.standing = mark ? standingOf(mark) : "next";
  form.style.setProperty("--colour", colourOf(labelling.type));
  byId("picked-text", HTMLElement).textContent = mark?.text ?? (writable() ? "Next annotation" : "Nothing picked");
  byId("picked-origin", HTMLElement).textContent = mark
    ? `${STANDINGS[standingOf(mark)]} · ${mark.start}–${mark.end}`
    : writable()
      ? "Select text, and it gets this class and these fields."
      : "Click a mark to see its fields.";
  type.value = labelling.type;
  const values = new Map(Object.entries(labelling.fields));
  if (!state.typing) for (const input of inputs) input.value = values.get(input.dataset.field ?? "") ?? "";
  for (const control of [type, ...inputs, ...chips]) control.disabled = !writable();
  for (const chip of chips) chip.setAttribute("aria-pressed", String(chip.value === pen.type));
}

/** Enters what has been typed. */
export function enterFields() {
  if (!state.typing) return;
  state.typing = false;
  const typed = Object.fromEntries(inputs.map(({ dataset, value }) => [dataset.field, value.trim()]));
  // A field that was added after this page was opened has no input, and keeps its value.
  /** @type {Record<string, string>} */
  const fields = { ...picked()?.fields, ...typed };
  setFields(Object.fromEntries(Object.entries(fields).filter(([, value]) => value)));
  changed();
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
  changed();
}

for (const chip of chips) {
  chip.addEventListener("click", () => {
    state.picked = "";
    useClass(chip.value);
  });
}
type.addEventListener("change", () => {
  if (picked()) reclassify(type.value);
  else setClass(type.value);
  changed();
});
for (const input of inputs) {
  input.addEventListener("input", () => {
    state.typing = true;
    changed();
  });
  input.addEventListener("blur", enterFields);
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => {
  if (event.key === "Escape") state.typing = false;
  else if (event.key !== "Enter" || event.isComposing || event.target instanceof HTMLButtonElement) return;
  event.preventDefault();
  enterFields();
  focusText();
  pick(picked());
});
onChange(draw);
