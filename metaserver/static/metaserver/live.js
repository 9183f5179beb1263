// Figures that have stopped refreshing must not pass for live ones.
const offline = document.getElementById("offline");
document.addEventListener("htmx:afterRequest", (event) => {
  const status = event.detail.xhr.status;
  offline.hidden = status > 0 && status < 500;
});

// A refresh must not take away a selection, or scroll a wide table back.
let scrolled = [];
document.addEventListener("htmx:beforeSwap", (event) => {
  const selection = getSelection();
  if (event.detail.target.id === "live" && !selection.isCollapsed && event.detail.target.contains(selection.anchorNode)) {
    event.preventDefault();
  }
  scrolled = [...document.querySelectorAll(".scroll[id]")].map((table) => [table.id, table.scrollLeft]);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo(left, 0);
});
