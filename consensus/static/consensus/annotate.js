// A change of rule applies at once. Without this script, the form's button does it.
document.addEventListener("change", ({ target }) => target.closest("form[data-at-once]")?.requestSubmit());
document.documentElement.classList.add("scripted");
