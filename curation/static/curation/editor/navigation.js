import { ask } from "./api.js";
import { keyOf } from "./changes.js";
import { inWords, marks, picked, sheet, standingOf, variantsOf } from "./current.js";
import { byId, counted } from "./dom.js";
import { revealPicked } from "./marks.js";
import { announce, clearMessage, report, say } from "./messages.js";
import { flush, outbox, waitingFor } from "./outbox.js";
import { caret, focusText, putCaretAfter } from "./passage.js";
import { exchange, stored } from "./sheets.js";
import { changed, settings, state } from "./state.js";

let wanted = state.number;

/** @param {import("./types.js").Mark | undefined} mark */
export function pick(mark) {
  state.picked = mark ? keyOf(mark) : "";
  changed();
  if (!mark) return;
  putCaretAfter(mark);
  revealPicked();
  announce(`${inWords(mark)}, ${standingOf(mark)}`);
}

/**
 * The next or previous mark from the picked one, or else from the caret. Says whether there was one.
 * @param {1 | -1} direction
 * @param {(mark: import("./types.js").Mark) => boolean} [suits]
 */
export function pickAlong(direction, suits = () => true) {
  const [all, from] = [marks(), caret() ?? { section: 0, start: 0 }];
  const held = all.findIndex((mark) => keyOf(mark) === state.picked);
  const passed = all.filter(({ section, start }) => (section - from.section || start - from.start) < 0).length;
  const first = held < 0 ? passed - Number(direction < 0) : held + direction;
  const next = all
    .map((_, step) => all.at((first + step * direction) % all.length))
    .find((mark) => mark && suits(mark));
  if (next) pick(next);
  return Boolean(next);
}

/**
 * The next suggestion, proposal that has not been taken, or open dispute.
 * @returns {void}
 */
export function pickUndecided() {
  if (pickAlong(1, (mark) => mark.suggested || Boolean(mark.by || variantsOf(mark)[0]?.disputed))) return;
  say("Nothing is suggested or proposed in this document.", "info", ["Look in later documents", seekUndecided]);
}

async function seekUndecided() {
  const from = state.number;
  let stopped = false;
  try {
    await flush();
    for (let after = from; after < settings.documents;) {
      say(`Looking after document ${after}…`, "info", ["Stop", () => (stopped = true)]);
      /** @type {{number: number | null, searched_to: number}} */
      const found = await ask("undecided/", { after: String(after) });
      if (found.number) await exchange(found.number);
      if (stopped || wanted !== from) return;
      if (found.number) return (await open(found.number)) && pickUndecided();
      after = found.searched_to;
    }
    say("Nothing is suggested or proposed in the later documents.", "good");
  } catch (error) {
    report(error);
  }
}

/**
 * Says whether the document is now open.
 * @param {number} number
 * @param {"pushState" | "replaceState"} entry
 */
export async function open(number, entry = "pushState") {
  if (number === state.number && sheet()) return true;
  wanted = number;
  const fresh = !stored(number);
  try {
    if (fresh) await exchange(number);
  } catch (error) {
    wanted = state.number;
    report(error);
    return false;
  }
  if (wanted !== number) return false;
  // A field that is being typed in belongs to the document that is being left.
  if (document.activeElement?.closest("#inspector")) focusText();
  Object.assign(state, { number, picked: "", dragged: null });
  history[entry](null, "", `?document=${number}`);
  clearMessage();
  changed();
  putCaretAfter({ section: 0, start: 0, end: 0 });
  if (scrollY > byId("editor", HTMLElement).offsetTop) scrollTo(0, 0);
  announce(`Document ${number} of ${settings.documents}, ${counted(marks().length, "annotation")}`);
  if (!fresh) refresh(false);
  if (number < settings.documents && !stored(number + 1)) exchange(number + 1).catch(() => {});
  return true;
}

/** @param {1 | -1} direction */
export function turn(direction) {
  const number = wanted + direction;
  if (number >= 1 && number <= settings.documents) open(number);
  else say(`This is the ${direction > 0 ? "last" : "first"} document.`);
}

/** @param {Record<string, string>} sought */
export async function locate(sought) {
  try {
    const [number, namesake] = (await ask("locate/", sought)).numbers;
    if (!number) return say("Every document is done.", "good");
    if (number === state.number && !sought.document) return say("This is the only document that is not done.");
    if (!(await open(number))) return;
    focusText();
    if (namesake)
      say(`This is number ${number}. Number ${namesake} has ${number} as its id.`, "info", [
        "Open it",
        () => open(namesake),
      ]);
  } catch (error) {
    report(error);
  }
}

/**
 * Catches up with other tabs, operations and suggestions. A failure needs no word: the next save would show it.
 * @param {boolean} aloud
 */
export async function refresh(aloud) {
  const { number } = state;
  const before = stored(number);
  if (!before || state.typing || waitingFor(number).length) return;
  const after = await exchange(number).catch(() => before);
  const news = after.revision > before.revision && stored(number) === after && !waitingFor(number).length;
  if (aloud && news && number === state.number && !outbox.obstacle) {
    say("This document was changed elsewhere. You now see it as it is stored.");
  }
  if (!picked()) state.picked = "";
  changed();
}
