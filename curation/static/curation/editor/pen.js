// The class and the fields that the next annotation gets.

import { shown } from "./outbox.js";
import { storedNumbers } from "./sheets.js";
import * as shelf from "./shelf.js";
import { settings, state } from "./state.js";

/** @type {import("./types.js").Labelling} Its fields were typed with nothing picked, and serve one annotation. */
export const pen = {
  type: (settings.types.find(({ id }) => id === shelf.get("class")) ?? settings.types[0])?.id ?? "",
  fields: {},
};

/** @param {string} type */
export function setClass(type) {
  pen.type = type;
  shelf.put("class", type);
}

/**
 * The identifier that a term has as this class in the documents loaded so far. With several, it gives none.
 * @type {(text: string, type: string) => Record<string, string>}
 */
export function knownIdentifier(text, type) {
  const field = settings.fields.find(({ identifier }) => identifier)?.id;
  if (!field) return {};
  // Only the open document's suggestions are kept up to date.
  const annotations = storedNumbers().flatMap(
    (number) => shown(number)?.annotations.filter((each) => !each.suggested || number === state.number) ?? [],
  );
  const same = annotations.filter((each) => each.type === type && each.text.toLowerCase() === text.toLowerCase());
  const [identifier, another] = new Set(same.flatMap((each) => each.fields[field] ?? []));
  return identifier && !another ? { [field]: identifier } : {};
}

/** @type {(text: string) => import("./types.js").Labelling} */
export const labellingFor = (text) => ({
  type: pen.type,
  fields: { ...knownIdentifier(text, pen.type), ...pen.fields },
});
