// The class that the next annotation gets, and the fields last given to each class.

import * as shelf from "./shelf.js";
import { settings } from "./state.js";

/** @type {{type: string, fields: [string, Record<string, string>][]} | null} */
const kept = shelf.get("pen");
const lastFields = new Map(kept?.fields);
let current = (settings.types.find(({ name }) => name === kept?.type) ?? settings.types[0])?.name ?? "";

/** @returns {import("./types.js").Labelling} */
export function pen(type = current) {
  // The project may have dropped a field since.
  const fields = Object.entries(lastFields.get(type) ?? {}).filter(([name]) => settings.fields.includes(name));
  return { type, fields: Object.fromEntries(fields) };
}

/** @param {import("./types.js").Labelling} labelling */
export function setPen({ type, fields }) {
  current = type;
  lastFields.set(type, fields);
  shelf.put("pen", { type, fields: [...lastFields] });
}
