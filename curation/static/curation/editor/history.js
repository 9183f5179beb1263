// Undo and redo, across documents and operations, for as long as the page is open.

import { changed } from "./state.js";

/** @typedef {{of: unknown, undo: () => Promise<boolean>, redo: () => Promise<boolean>}} Step Each says whether it worked. */

/** @type {{undo: Step[], redo: Step[]}} */
export const steps = { undo: [], redo: [] };
let moving = Promise.resolve();

/** @param {Step} step */
export function remember(step) {
  steps.undo.push(step);
  steps.redo = [];
}

/** @param {unknown} subject */
export function forgetStep(subject) {
  steps.undo = steps.undo.filter((step) => step.of !== subject);
  steps.redo = steps.redo.filter((step) => step.of !== subject);
}

/**
 * Moves wait their turn, since one may have to open a document first.
 * @param {"undo" | "redo"} way
 */
export function move(way) {
  const take = async () => {
    const step = steps[way].at(-1);
    if (step && (await step[way]())) {
      steps[way] = steps[way].filter((each) => each !== step);
      steps[way === "undo" ? "redo" : "undo"].push(step);
    }
    changed();
  };
  moving = moving.then(take, take);
}
