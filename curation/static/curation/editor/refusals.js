// Lists the changes that the server refused, each with the reason and, where there is one, a way to mend it.

import { keyOf, overlap, placeOf } from "./changes.js";
import { inWords, sheet } from "./current.js";
import { button, byId, element, whenDifferent } from "./dom.js";
import { annotate, make } from "./editing.js";
import { forgetStep } from "./history.js";
import { outbox, setRefusals } from "./outbox.js";
import { focusText, rulerOf } from "./passage.js";
import { changed, onChange, settings, state } from "./state.js";

const listDiffers = whenDifferent();

/**
 * @param {import("./types.js").Annotation} refused
 * @returns {[string, () => void] | undefined}
 */
function remedyFor(refused) {
  const { section, type, fields } = refused;
  const start = rulerOf(section).stopFrom("start", refused.start, -1, true) ?? refused.start;
  const end = rulerOf(section).stopFrom("end", refused.end, 1, true) ?? refused.end;
  if (!settings.parts_of_words && placeOf({ section, start, end }) !== placeOf(refused)) {
    return ["Use whole words", () => (focusText(), annotate({ section, start, end }, { type, fields }))];
  }
  /** @param {import("./types.js").Annotation} each */
  const hinders = (each) =>
    !each.suggested && (settings.nesting ? placeOf(each) === placeOf(refused) : overlap(each, refused));
  const remove = sheet()?.annotations.filter(hinders) ?? [];
  const label = `replace ${remove.map(inWords).join("; ")} with ${inWords(refused)}`;
  const replace = () => (focusText(), make(label, { remove, add: [refused], restoring: true }));
  return remove.length ? ["Replace what is there", replace] : undefined;
}

/** @param {import("./types.js").Refusal} refusal */
function row({ change, reason }) {
  const here = change.number === state.number;
  const refused = change.add[0];
  const remedy = here && refused && !change.remove.length && remedyFor(refused);
  const words = `Could not ${change.label}${here ? "" : ` in document ${change.number}`}. ${reason} `;
  return element("li", "", words, remedy ? button("quiet small", remedy[1], remedy[0]) : "");
}

function dismiss() {
  setRefusals([]);
  focusText();
  changed();
}

function draw() {
  const [{ refusals }, open] = [outbox, sheet()];
  if (!open || !listDiffers(refusals, refusals.length && [open.number, open.annotations])) return;
  const list = element("ul", "plain", ...refusals.map(row));
  const notice = element("div", "notice bad", list, button("quiet small", dismiss, "Dismiss"));
  byId("refusals", HTMLElement).replaceChildren(refusals.length ? notice : "");
}

outbox.onRefusal = (change) => {
  forgetStep(change);
  const [refused, kept] = [change.add[0], change.remove[0]];
  if (change.number === state.number && refused && state.picked === keyOf(refused)) {
    state.picked = kept ? keyOf(kept) : "";
  }
};
onChange(draw);
