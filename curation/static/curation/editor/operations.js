// Operations on a term across all documents. The server counts first, and then works in short instalments.

import { call, Failed } from "./api.js";
import { picked, writable } from "./current.js";
import { button, byId, counted, element, quoted } from "./dom.js";
import { forgetStep, remember } from "./history.js";
import { report, say } from "./messages.js";
import { refresh } from "./navigation.js";
import { flush, outbox } from "./outbox.js";
import { focusText } from "./passage.js";
import { labellingFor } from "./pen.js";
import { otherTabs } from "./saving.js";
import { searchAgain, termInHand } from "./search.js";

/** @typedef {import("./types.js").Operation} Operation */

const dialog = byId("operation", HTMLDialogElement);
const words = byId("operation-words", HTMLElement);
const bar = byId("operation-progress", HTMLProgressElement);
const go = byId("operation-go", HTMLButtonElement);
const [kind, from, to] = [
  byId("operation-kind", HTMLSelectElement),
  byId("operation-from", HTMLSelectElement),
  byId("operation-to", HTMLSelectElement),
];
const WORKING = ["counting", "applying", "undoing"];
/** @type {{term: {text: string, within_words: boolean}, labelling: import("./types.js").Labelling, counted?: Operation} | null} */
let plan = null;

/**
 * @param {Operation} operation
 * @param {(operation: Operation) => boolean} watch Says whether to go on.
 */
async function follow(operation, watch) {
  while (watch(operation) && WORKING.includes(operation.state))
    operation = await call(`operations/${operation.id}/advance/`, {});
  return operation;
}

/** @param {Operation} operation */
const extent = ({ kind, annotations, documents }) =>
  `${counted(annotations, kind === "dismiss" ? "unlabelled occurrence" : "annotation")} in ${counted(documents, "document")}`;

/** @type {(operation: Operation, why: string) => string} */
const passedOver = ({ skipped }, why) =>
  skipped ? ` ${skipped.toLocaleString("en")} more ${skipped === 1 ? "is" : "are"} left alone: ${why}.` : "";

async function everythingSaved() {
  await flush();
  if (outbox.parcels.length) throw new Failed("offline", "Your other changes must be saved first.");
}

async function count() {
  if (!plan) return;
  const mine = (plan = { term: plan.term, labelling: plan.labelling });
  const [annotating, deleting] = [kind.value === "annotate", kind.value === "delete"];
  const [takesFrom, takesTo] = [deleting || kind.value === "reclassify", annotating || kind.value === "reclassify"];
  byId("operation-from-field", HTMLElement).hidden = !takesFrom;
  byId("operation-to-field", HTMLElement).hidden = !takesTo;
  Object.assign(go, {
    disabled: true,
    className: deleting ? "danger" : "",
    textContent: kind.selectedOptions[0]?.dataset.verb,
  });
  words.textContent = "Counting…";
  const fields = annotating && to.value === mine.labelling.type ? mine.labelling.fields : {};
  const asked = {
    kind: kind.value,
    term: mine.term.text,
    within_words: mine.term.within_words,
    fields,
    type: takesTo ? to.value : "",
    only_type: takesFrom ? from.value : "",
  };
  try {
    await everythingSaved();
    const found = await follow(
      await call("operations/", asked),
      ({ progress }) => plan === mine && ((bar.value = progress), true),
    );
    if (plan !== mine) return;
    plan.counted = found;
    words.textContent = `${found.description}: ${extent(found)}.${passedOver(found, "the project's rules forbid it")}`;
    go.disabled = !found.annotations;
    if (document.activeElement === words) go.focus();
  } catch (error) {
    if (!(error instanceof Failed)) throw error;
    if (plan === mine) words.textContent = error.message;
  }
}

/** @param {Operation["kind"]} chosen */
export function proposeOperation(chosen) {
  const term = writable() && termInHand();
  if (!term) return;
  const { type, fields } = picked() ?? labellingFor(term.text);
  plan = { term, labelling: { type, fields } };
  byId("operation-title", HTMLElement).textContent = `${quoted(term.text)} in all documents`;
  [kind.value, from.value, to.value] = [chosen, "", type];
  dialog.showModal();
  words.focus();
  count();
}

/**
 * Says whether it worked. If the page is closed meanwhile, the server finishes alone.
 * @param {Operation} operation
 * @param {"apply" | "undo"} way
 */
async function run(operation, way) {
  try {
    await everythingSaved();
    const ended = await follow(await call(`operations/${operation.id}/${way}/`, {}), ({ progress }) => {
      say(`${way === "undo" ? "Undoing" : "Working"}: ${Math.floor(progress * 100)} %`);
      return true;
    });
    if (ended.state === "stopped") say(`The round closed after ${extent(ended)}.`, "bad");
    else if (way === "undo") say(`Undone: ${extent(ended)}.${passedOver(ended, "changed since")}`, "good");
    else say(`${ended.description}: ${extent(ended)}.`, "good", ["Undo", () => runAlone(ended, "undo")]);
    return ended.state !== "stopped";
  } catch (error) {
    if (error instanceof Failed && error.kind === "refused") forgetStep(operation.id);
    report(error);
    return false;
  } finally {
    otherTabs.postMessage("changed");
    refresh(false);
    searchAgain();
    listOperations();
  }
}

/** @type {(operation: Operation, way: "apply" | "undo") => Promise<void>} */
async function runAlone(operation, way) {
  forgetStep(operation.id);
  const running = run(operation, way);
  // At once, or an early Ctrl+Z would undo the step before it.
  const undo = () => running.then(() => run(operation, "undo"));
  if (way === "apply") remember({ of: operation.id, undo, redo: () => run(operation, "apply") });
  await running;
}

/** @param {Operation} operation */
function row(operation) {
  const about = element(
    "div",
    "",
    operation.description,
    element("div", "hint", `${operation.state} · ${extent(operation)}`),
  );
  const undoable = writable() && (operation.state === "applied" || operation.state === "applying");
  return element(
    "li",
    "",
    about,
    ...(undoable ? [button("quiet small", () => runAlone(operation, "undo"), "Undo")] : []),
  );
}

export async function listOperations() {
  /** @type {{results: Operation[]} | null} */
  const recent = await call("operations/?page_size=10").catch(() => null);
  if (!recent) return;
  byId("operations", HTMLElement).replaceChildren(...recent.results.map(row));
  byId("recent-operations", HTMLElement).hidden = !recent.results.length;
}

for (const choice of [kind, from, to]) choice.addEventListener("change", count);
go.addEventListener("click", () => {
  if (plan?.counted) runAlone(plan.counted, "apply");
  dialog.close();
});
dialog.addEventListener("close", () => {
  plan = null;
  focusText();
});
