// Shows why the server refused a change, with a way to mend it where there is one.

import { keyOf, overlap, placeOf } from "./changes.js";
import { inWords, sheet } from "./current.js";
import { annotate, make } from "./editing.js";
import { forgetStep } from "./history.js";
import { say } from "./messages.js";
import { outbox } from "./outbox.js";
import { focusText, rulerOf } from "./passage.js";
import { changed, settings, state } from "./state.js";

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

outbox.onRefusal = (change, reason) => {
  forgetStep(change);
  const [here, refused, kept] = [change.number === state.number && sheet(), change.add[0], change.remove[0]];
  if (here && refused && state.picked === keyOf(refused)) state.picked = kept ? keyOf(kept) : "";
  const remedy = here && refused && !kept ? remedyFor(refused) : undefined;
  say(`Could not ${change.label}${here ? "" : ` in document ${change.number}`}. ${reason}`, "bad", remedy);
  changed();
};
