// Finding: a term's occurrences in the open document, and annotations in all of them.

import { ask } from "./api.js";
import { keyOf } from "./changes.js";
import { marks, picked } from "./current.js";
import { button, byId, counted, element, quoted } from "./dom.js";
import { tag } from "./lists.js";
import { report, say } from "./messages.js";
import { open, pick } from "./navigation.js";
import { flush } from "./outbox.js";
import { showPanel } from "./panels.js";
import { focusText, rulerOf, selectedSpans, textOf } from "./passage.js";
import { changed, onChange, state } from "./state.js";

/** @typedef {import("./types.js").Annotation & {number: number, document: string, before: string, after: string}} Hit */

const form = byId("search", HTMLFormElement);
const results = byId("results", HTMLElement);
const more = byId("more-results", HTMLButtonElement);
/** @type {Record<string, string>} */
let query = {};
let litFor = "";

/** The selected text, or else the picked annotation's. Part of a word matches inside other words. */
export function termInHand() {
  const span = selectedSpans()[0] ?? picked();
  if (!span) return void say("Select some text or pick an annotation first.");
  const ruler = rulerOf(span.section);
  return { text: textOf(span), within_words: ruler.splitsWord(span.start) || ruler.splitsWord(span.end) };
}

/** Again on the same term, or on nothing, it ends the highlighting. */
export function toggleHighlight() {
  const term = state.highlight && !selectedSpans().length && !picked() ? undefined : termInHand();
  state.highlight = term && term.text !== state.highlight?.text ? { ...term, number: 0, spans: [] } : null;
  changed();
}

/** The server finds them, so they are just what annotating everywhere would find. */
async function followHighlight() {
  const { highlight, number } = state;
  const words =
    highlight && `${quoted(highlight.text)}: ${highlight.number === number ? highlight.spans.length : "…"} here`;
  byId("highlighted", HTMLElement).hidden = !highlight;
  byId("highlighted-words", HTMLElement).textContent = words;
  if (litFor === (litFor = highlight ? `${number}:${highlight.text}` : "") || !highlight) return;
  try {
    const spans = await ask(`documents/${number}/occurrences/`, {
      text: highlight.text,
      within_words: String(highlight.within_words),
    });
    if (state.highlight !== highlight || state.number !== number) return;
    Object.assign(highlight, { number, spans });
  } catch (error) {
    state.highlight = null;
    report(error);
  }
  changed();
}

/** @param {Hit} hit */
function row(hit) {
  const visit = async () => {
    if (!(await open(hit.number))) return;
    focusText();
    pick(marks().find((mark) => keyOf(mark) === keyOf(hit)));
  };
  const context = element("bdi", "context", hit.before, element("b", "", hit.text), hit.after);
  const notes = [`No. ${hit.number}`, hit.document, ...Object.values(hit.fields), hit.origin];
  return element("li", "", button("entry", visit, context, tag(hit.type), element("span", "hint", notes.join(" · "))));
}

/** @param {number} page */
async function find(page) {
  const asked = query;
  try {
    await flush();
    /** @type {{count: number, next: string | null, results: Hit[]}} */
    const found = await ask("annotations/", { ...asked, page: String(page) });
    if (asked !== query) return;
    if (page === 1) results.replaceChildren();
    results.append(...found.results.map(row));
    byId("found", HTMLElement).textContent = `${counted(found.count, "annotation")} found`;
    Object.assign(more, { hidden: !found.next, value: String(page + 1) });
  } catch (error) {
    report(error);
  }
}

export function focusSearch() {
  showPanel("search");
  byId("sought", HTMLInputElement).select();
}

export function searchForTerm() {
  const term = termInHand();
  if (!term) return;
  form.reset();
  byId("sought", HTMLInputElement).value = term.text;
  byId("exactly", HTMLInputElement).checked = true;
  showPanel("search");
  form.requestSubmit();
}

export function searchAgain() {
  if (results.childElementCount) find(1);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  query = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  find(1);
});
for (const choice of form.querySelectorAll("select, [type=checkbox]"))
  choice.addEventListener("change", () => form.requestSubmit());
more.addEventListener("click", () => find(Number(more.value)));
onChange(followHighlight);
