// Finding: a term's occurrences in the open document, and annotations in all of them.

import { ask } from "./api.js";
import { keyOf } from "./changes.js";
import { marks, picked, standingOf } from "./current.js";
import { button, byId, counted, element, quoted } from "./dom.js";
import { tag } from "./lists.js";
import { report, say } from "./messages.js";
import { open, pick } from "./navigation.js";
import { flush } from "./outbox.js";
import { showPanel } from "./panels.js";
import { focusText, rulerOf, selectedSpans, textOf } from "./passage.js";
import { changed, onChange, settings, state } from "./state.js";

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
  const notes = [`No. ${hit.number}`, hit.document, ...Object.values(hit.fields), standingOf(hit)];
  return element("li", "", button("entry", visit, context, tag(hit.type), element("span", "hint", notes.join(" · "))));
}

/** @typedef {{hits: Hit[], words: string, more: boolean, reached: number}} Instalment */

/** @type {(asked: typeof query, pages: number) => Promise<Instalment>} */
async function annotationsAfter(asked, pages) {
  /** @type {{count: number, next: string | null, results: Hit[]}} */
  const { count, next, results: hits } = await ask("annotations/", { ...asked, page: String(pages + 1) });
  return { hits, words: `${counted(count, "annotation")} found`, more: Boolean(next), reached: pages + 1 };
}

/**
 * Suggestions are not stored, so the server works through the documents until it has some.
 * @type {(asked: typeof query, number: number) => Promise<Instalment>}
 */
async function suggestionsAfter(asked, number) {
  /** @type {{results: Hit[], searched_to: number}} */
  const { results: hits, searched_to: reached } = await ask("suggested/", { ...asked, origin: "", after: `${number}` });
  const [total, more] = [hits.length + (number ? results.childElementCount : 0), reached < settings.documents];
  const words = `${counted(total, "suggestion")} found${more ? ` in the first ${counted(reached, "document")}` : ""}`;
  return { hits, words, more, reached };
}

/** @param {number} after How far the results that are shown have come; 0 begins again. */
async function find(after) {
  const asked = (query = { ...query });
  more.hidden = true;
  try {
    await flush();
    const found = await (asked.origin === "suggested" ? suggestionsAfter : annotationsAfter)(asked, after);
    if (asked !== query) return;
    if (!after) results.replaceChildren();
    results.append(...found.hits.map(row));
    byId("found", HTMLElement).textContent = found.words;
    Object.assign(more, { hidden: !found.more, value: String(found.reached) });
    if (found.more && !found.hits.length) find(found.reached);
  } catch (error) {
    more.hidden = !after;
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
  if (!selectedSpans().length && picked()?.suggested) byId("sought-origin", HTMLSelectElement).value = "suggested";
  showPanel("search");
  form.requestSubmit();
}

export function searchAgain() {
  if (results.childElementCount) find(0);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  query = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  find(0);
});
for (const choice of form.querySelectorAll("select, [type=checkbox]"))
  choice.addEventListener("change", () => form.requestSubmit());
more.addEventListener("click", () => find(Number(more.value)));
onChange(followHighlight);
