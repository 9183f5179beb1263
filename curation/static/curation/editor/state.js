// Holds the state that the page shows. Code that alters it calls `redraw`, and each part then draws itself again.

import { byId } from "./dom.js";

/** @type {import("./types.js").Settings} */
export const settings = JSON.parse(byId("editor-settings", HTMLScriptElement).text);

export const state = {
  number: settings.number,
  /** The key of the picked annotation. */
  picked: "",
  /** @type {import("./types.js").Span | null} Where the picked annotation would lie if its handle were let go. */
  dragged: null,
  /** @type {{text: string, within_words: boolean, number: number, spans: import("./types.js").Span[]} | null} */
  highlight: null,
  /** @type {import("./types.js").Progress | null} */
  progress: null,
  /** @type {import("./types.js").Names} As the server last gave them. A manager may rename them at any time. */
  names: { classes: {}, fields: {} },
  /** A field holds text that has not been saved. */
  typing: false,
};

/** @type {(() => void)[]} */
const parts = [];

/** @param {() => void} draw */
export function onChange(draw) {
  parts.push(draw);
}

export function redraw() {
  for (const draw of parts) draw();
}

/** @param {string} type */
export function getClassColour(type) {
  return settings.types.find(({ id }) => id === type)?.colour ?? "gray";
}

/** @param {string} type */
export function getClassName(type) {
  return state.names.classes[type] ?? "a deleted class";
}
