// Shows whether everything is stored, and what to do when it is not.

import { rivals } from "./changes.js";
import { inWords } from "./current.js";
import { button, byId, counted, element, whenDifferent } from "./dom.js";
import { enterFields } from "./inspector.js";
import { say } from "./messages.js";
import { open, refresh } from "./navigation.js";
import { discardAll, flush, outbox, settle } from "./outbox.js";
import { stored } from "./sheets.js";
import { onChange, settings, state } from "./state.js";

const REFRESH_EVERY = 20_000;
const badge = byId("save-state", HTMLElement);
const banner = byId("obstacle", HTMLElement);
const bannerDiffers = whenDifferent();
export const otherTabs = new BroadcastChannel(`curation:${settings.api}`);

/** @returns {[string, string]} */
function standing() {
  const sheet = stored(state.number);
  if (outbox.parcels.length && !outbox.obstacle) return ["", "Saving…"];
  const unsaved = outbox.parcels.length + outbox.refusals.length;
  if (unsaved) return ["bad", `${counted(unsaved, "change")} not saved`];
  if (state.typing) return ["", "Enter saves"];
  return !sheet ? ["", "Loading…"] : sheet.read_only ? ["info", "Read-only"] : ["good", "Saved"];
}

/** @param {import("./types.js").Parcel} parcel */
function clash({ change, seen }) {
  const sheet = stored(change.number);
  const theirs = sheet ? rivals(sheet, change, seen).map(inWords).join("; ") : "";
  const words =
    `You wanted to ${change.label}, but that place in document ${change.number} was changed in another tab or window. ` +
    (theirs ? `It now has ${theirs}.` : "The annotation has been deleted.");
  /** @param {"mine" | "theirs"} winner */
  const choose = (winner) => () => (settle(winner), open(change.number));
  return [
    element("span", "", words),
    button("quiet small", choose("mine"), "Keep mine"),
    button("quiet small", choose("theirs"), "Keep the other"),
  ];
}

/** @param {import("./api.js").Failed} failure */
function holdUp({ kind, message }) {
  if (kind === "closed" || kind === "missing" || kind === "broken") {
    const lost = outbox.parcels.map(({ change }) => element("li", "", `Document ${change.number}: ${change.label}`));
    const words = element("div", "", `${message} These changes are not saved:`, element("ul", "", ...lost));
    return [words, button("danger small", () => (discardAll(), refresh(false)), "Discard them")];
  }
  const where = outbox.parcels.every(({ shelved }) => shelved) ? "in this browser" : "as long as this page stays open";
  const words = element(
    "span",
    "",
    `${message} Your changes are kept ${where}, and will be saved as soon as they can be.`,
  );
  if (kind !== "signed-out") return [words, button("quiet small", flush, "Try now")];
  return [
    words,
    Object.assign(element("a", "button quiet small", "Log in again"), { href: settings.login, target: "_blank" }),
  ];
}

function draw() {
  const [tone, words] = standing();
  badge.className = `badge ${tone}`;
  if (badge.textContent !== words) badge.textContent = words;
  const { obstacle, parcels } = outbox;
  if (!bannerDiffers(String(obstacle), obstacle && parcels.map(({ name }) => name))) return;
  const parts = obstacle && parcels[0] && (obstacle === "clash" ? clash(parcels[0]) : holdUp(obstacle));
  banner.replaceChildren(...(parts ? [element("div", "notice warning", ...parts)] : []));
}

function catchUp() {
  if (document.hidden) return;
  if (outbox.parcels.length) flush();
  else refresh(true);
}

outbox.onSaved = (number) => {
  otherTabs.postMessage("changed");
  if (number !== state.number) refresh(false); // it may have given this document suggestions
};
outbox.onNews = (number) => say(`Document ${number} was also changed elsewhere. Both changes are kept.`);
otherTabs.addEventListener("message", catchUp);
addEventListener("online", catchUp);
addEventListener("focus", catchUp);
setInterval(catchUp, REFRESH_EVERY);
document.addEventListener("visibilitychange", () => (document.hidden ? enterFields() : catchUp()));
addEventListener("beforeunload", (event) => {
  enterFields();
  if (outbox.parcels.length) event.preventDefault();
});
onChange(draw);
