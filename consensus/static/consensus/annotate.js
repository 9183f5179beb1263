// Submits the form of the voting rule as soon as it changes. Without this script, the user presses its button.
document.addEventListener("change", ({ target }) => target.closest("form[data-at-once]")?.requestSubmit());
document.documentElement.classList.add("scripted");
