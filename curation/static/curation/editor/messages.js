// One line at the foot of the window says what has just happened, and is read out.

import { Failed } from "./api.js";
import { button, byId, element } from "./dom.js";

const SHOWN_FOR = 5000;
const line = byId("message", HTMLElement);
const spoken = byId("spoken", HTMLElement);
let timer = 0;

export function clearMessage() {
  clearTimeout(timer);
  line.replaceChildren();
}

/**
 * A refusal or an offer stays until the next action.
 * @param {string} text
 * @param {"info" | "good" | "warning" | "bad"} tone
 * @param {[string, () => unknown]} [offer]
 */
export function say(text, tone = "info", offer) {
  clearMessage();
  const notice = element("div", `notice ${tone}`, element("span", "", text));
  if (offer) notice.append(button("quiet small", () => (clearMessage(), offer[1]()), offer[0]));
  if (offer || tone === "bad") notice.append(button("quiet small", clearMessage, "Dismiss"));
  else timer = setTimeout(clearMessage, SHOWN_FOR);
  line.append(notice);
}

/**
 * For screen readers alone: the eye sees it in the text.
 * @param {string} text
 */
export function announce(text) {
  spoken.textContent = text;
}

/** @param {unknown} error */
export function report(error) {
  if (!(error instanceof Failed)) throw error;
  say(error.message, "bad");
}
