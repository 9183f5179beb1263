// On the server form, shows only the fields that the chosen protocol uses, and ticks the type that the URL suggests.
const rules = JSON.parse(document.getElementById("protocol-rules").textContent);
const { protocol, url, types } = document.getElementById("server-form").elements;
let userChoseTypes = [...types].some((box) => box.checked);

function suggestType(categories) {
  const { search, pathname, host } = URL.canParse(url.value) ? new URL(url.value) : {};
  for (const place of host ? [search, ...pathname.split("/").reverse(), host] : []) {
    const words = Object.keys(categories).filter((word) => place.toLowerCase().replaceAll("-", "_").includes(word));
    if (words.length) return words.length === 1 || words.includes("action_term") ? categories[words.at(-1)] : "";
  }
  return "";
}

function updateForm() {
  const rule = rules.protocols[protocol.value];
  for (const name of rules.optional) {
    document.querySelector(`.field:has([name="${name}"])`).style.display = rule.fields.includes(name) ? "" : "none";
  }
  for (const card of document.querySelectorAll("#server-form .card")) {
    card.hidden = [...card.querySelectorAll(".field")].every((field) => field.style.display);
  }
  for (const box of types) {
    if (!userChoseTypes) box.checked = box.value === suggestType(rule.categories);
    box.disabled = !rule.types.includes(box.value);
    box.closest("div").style.display = box.disabled ? "none" : "";
  }
  document.getElementById("id_url_helptext").textContent = rule.url;
}

for (const box of types) box.addEventListener("change", () => (userChoseTypes = true));
protocol.addEventListener("change", updateForm);
url.addEventListener("input", updateForm);
updateForm();
