// The side panel's list of this document's marks, and its counts.

import { keyOf } from "./changes.js";
import { marks, sheet, standingOf, votes } from "./current.js";
import { button, byId, childrenOf, counted, element, whenDifferent } from "./dom.js";
import { pick } from "./navigation.js";
import { focusText } from "./passage.js";
import { colourOf, nameOfClass, onChange, state } from "./state.js";

const list = byId("annotations", HTMLElement);
const showRows = childrenOf(list, row);
const [pickDiffers, countsDiffer] = [whenDifferent(), whenDifferent()];

/** @param {string} type */
export function tag(type) {
  const made = element("span", "class-tag", nameOfClass(type));
  made.style.setProperty("--colour", colourOf(type));
  return made;
}

/** @param {{mark: import("./types.js").Mark, votes: string, className: string}} item */
function row({ mark, votes }) {
  const notes = [...Object.values(mark.fields), standingOf(mark), votes].filter(Boolean).join(" · ");
  const choose = () => (focusText(), pick(mark));
  const made = button(
    `entry ${standingOf(mark)}`,
    choose,
    element("bdi", "", mark.text),
    tag(mark.type),
    element("span", "hint", notes),
  );
  made.value = keyOf(mark);
  return element("li", "", made);
}

function drawList() {
  const all = marks();
  const rows = showRows(all.map((mark) => ({ mark, votes: votes(mark), className: nameOfClass(mark.type) })));
  byId("no-annotations", HTMLElement).hidden = all.length > 0;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rows[all.findIndex((mark) => keyOf(mark) === state.picked)]?.firstElementChild?.setAttribute("aria-current", "true");
  if (pickDiffers(state.picked)) revealEntry();
}

/** `scrollIntoView` would move the page too. */
function revealEntry() {
  const [panel, entry] = [byId("panel-marks", HTMLElement), list.querySelector('[aria-current="true"]')];
  if (!(entry instanceof HTMLElement)) return;
  const least = entry.offsetTop + entry.offsetHeight - panel.clientHeight;
  panel.scrollTop = Math.min(Math.max(panel.scrollTop, least), entry.offsetTop);
}

function drawCounts() {
  const { progress } = state;
  const here = sheet()?.annotations.filter(({ suggested }) => !suggested) ?? [];
  if (!progress || !countsDiffer(progress, here, state.names)) return;
  const everywhere = new Map(Object.entries(progress.counts));
  /** @type {(heading: Node | string, numbers: number[]) => HTMLElement} */
  const line = (heading, numbers) =>
    element(
      "tr",
      "",
      element("th", "", heading),
      ...numbers.map((number) => element("td", "", number.toLocaleString("en"))),
    );
  const lines = [...everywhere].map(([id, count]) =>
    line(tag(id), [here.filter(({ type }) => type === id).length, count]),
  );
  const total = [...everywhere.values()].reduce((sum, count) => sum + count, 0);
  byId("counts", HTMLElement).replaceChildren(...lines, line("All", [here.length, total]));
  Object.assign(byId("progress", HTMLProgressElement), { max: progress.documents, value: progress.done });
  byId("progress-words", HTMLElement).textContent =
    `${progress.done.toLocaleString("en")} of ${counted(progress.documents, "document")} done`;
}

// Leaving a field would redraw the list between the press and the click.
list.addEventListener("mousedown", (event) => event.preventDefault());
onChange(drawList);
onChange(drawCounts);
