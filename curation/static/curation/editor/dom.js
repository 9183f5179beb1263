/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page has no ${kind.name} #${id}.`);
  return found;
}

/**
 * Strings become text nodes, so nobody's text is ever read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {() => unknown} act
 * @param {...(Node | string)} children
 */
export function button(className, act, ...children) {
  const made = element("button", className, ...children);
  made.type = "button";
  made.addEventListener("click", act);
  return made;
}

/**
 * Gives a test that passes when its values differ from the last ones, to spare redrawing what stands.
 * @returns {(...values: unknown[]) => boolean}
 */
export function whenDifferent() {
  let last = "";
  return (...values) => last !== (last = JSON.stringify(values));
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function quoted(text) {
  const characters = [...text];
  // The isolates keep right-to-left text from reordering the sentence around it.
  return `“\u2068${characters.length > 60 ? `${characters.slice(0, 59).join("")}…` : text}\u2069”`;
}
