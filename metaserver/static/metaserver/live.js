// Refreshes the live parts of a page in place. Nodes that stay keep their scroll, focus, selection and typed text.
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const keyOf = (node) => (isElement(node) && node.getAttribute("id")) || "";
const alike = (old, fresh) => old.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh);

function patchAttributes(old, fresh) {
  const isSetInBrowser = (name) =>
    (name === "open" && old.matches("details")) || (name === "tabindex" && old.matches(".scroll"));
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isSetInBrowser(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isSetInBrowser(name)) old.setAttribute(name, value);
  }
}

// Rows may change places. A form is reused only for the same action, so that a key press cannot submit another row's form.
function canReuse(old, fresh) {
  if (!alike(old, fresh)) return false;
  return !isElement(old) || !old.matches("form") || old.getAttribute("action") === fresh.getAttribute("action");
}

function patch(old, fresh) {
  if (!isElement(old)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (fresh.hasAttribute("hx-preserve")) return;
  patchAttributes(old, fresh);
  const unused = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const index = unused.findIndex((each) => canReuse(each, child));
    return [index < 0 ? null : unused.splice(index, 1)[0], child];
  });
  for (const node of unused) node.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

function refresh(region, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(region.id);
  const selection = getSelection();
  if (!fresh || (!selection.isCollapsed && region.contains(selection.anchorNode))) return;
  const focused = document.activeElement;
  const scrolled = [...region.querySelectorAll(".scroll, pre")].map((box) => [box, box.scrollLeft, box.scrollTop]);
  patch(region, fresh);
  // Moving a node resets its focus and scroll position, so both are restored.
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const [box, left, top] of scrolled) {
    if (box.scrollLeft !== left || box.scrollTop !== top) box.scrollTo(left, top);
  }
  htmx.process(region);
  enableKeyboardScrolling();
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.shouldSwap && detail.target.hasAttribute("data-live") && detail.requestConfig.elt === detail.target) {
    detail.shouldSwap = false;
    refresh(detail.target, detail.serverResponse);
  }
});

// A hidden tab does not refresh.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.detail.elt.hasAttribute("data-live")) event.preventDefault();
});

// Show a notice when a refresh fails, so that old numbers are not taken for live ones.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  const refused = status >= 400 && detail.elt.hasAttribute("data-live");
  document.getElementById("offline").hidden = status > 0 && status < 500 && !refused;
});

// A table that overflows can be scrolled by keyboard.
function enableKeyboardScrolling() {
  for (const box of document.querySelectorAll(".scroll")) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
  }
}
addEventListener("resize", enableKeyboardScrolling);
document.addEventListener("htmx:load", enableKeyboardScrolling);
