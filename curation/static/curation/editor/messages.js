// Shows a message at the foot of the window, which screen readers also read out.

import { ApiError } from "./api.js";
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
 * An error, or a message with a button, stays until the next action. Others disappear after a while.
 * @param {string} text
 * @param {"info" | "good" | "warning" | "bad"} tone
 * @param {[string, () => unknown]} [offer]
 */
export function showMessage(text, tone = "info", offer) {
  clearMessage();
  const notice = element("div", `notice ${tone}`, element("span", "", text));
  if (offer) notice.append(button("quiet small", () => (clearMessage(), offer[1]()), offer[0]));
  if (offer || tone === "bad") notice.append(button("quiet small", clearMessage, "Dismiss"));
  else timer = setTimeout(clearMessage, SHOWN_FOR);
  line.append(notice);
}

/**
 * Tells screen readers about a change that other users can see in the text.
 * @param {string} text
 */
export function announce(text) {
  spoken.textContent = text;
}

/** @param {unknown} error */
export function showError(error) {
  if (!(error instanceof ApiError)) throw error;
  showMessage(error.message, "bad");
}
