// Copy buttons, confirmations, menus, and sending a form only once.
async function copy(button) {
  const text = button.closest(".copyable").querySelector("code, pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer no clipboard over plain HTTP.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

// A column's explanation closes when the focus moves on. Its button may be partly outside a table that scrolls.
document.addEventListener("focusin", ({ target }) => {
  const open = document.querySelector(".explanation:popover-open");
  if (open && open !== target.popoverTargetElement) open.hidePopover();
  if (target.matches(".explain:focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
});

document.addEventListener(
  "submit",
  (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

// The second click of a double click can reach the next page, where another button may be in the same place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form?.elements.form_id) event.preventDefault();
});

// Sending a form again would discard the first answer, which may hold keys that are shown only once.
// The wait has an end, since the user may have stopped the request. The server refuses any later repeat.
const WAIT_FOR_ANSWER = 30_000;
const sending = new Set();
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.elements.form_id) return;
  if (sending.has(form)) return event.preventDefault();
  sending.add(form);
  setTimeout(() => sending.delete(form), WAIT_FOR_ANSWER);
});
addEventListener("pageshow", () => sending.clear());

// On a phone the challenge's navigation scrolls.
const current = document.querySelector('.sections [aria-current="page"]');
if (current) current.parentElement.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
