// Shows what the chosen protocol needs, and ticks the category that a bioc service's URL names.
const rules = JSON.parse(document.getElementById("protocol-rules").textContent);
const { protocol, url, types } = document.getElementById("server-form").elements;
let typesAreOwn = [...types].some((box) => box.checked);

function category() {
  const { search, pathname, host } = URL.canParse(url.value) ? new URL(url.value) : {};
  for (const place of host ? [search, ...pathname.split("/").reverse(), host] : []) {
    const words = Object.keys(rules.categories).filter((word) => place.toLowerCase().replaceAll("-", "_").includes(word));
    if (words.length) return words.length === 1 || words.includes("action_term") ? rules.categories[words.at(-1)] : "";
  }
  return "";
}

function fit() {
  const rule = rules.protocols[protocol.value];
  for (const name of rules.optional) {
    document.querySelector(`.field:has([name="${name}"])`).style.display = rule.fields.includes(name) ? "" : "none";
  }
  for (const card of document.querySelectorAll("#server-form .card")) {
    card.hidden = [...card.querySelectorAll(".field")].every((field) => field.style.display);
  }
  for (const box of types) {
    if (!typesAreOwn) box.checked = protocol.value === "bioc" && box.value === category();
    box.disabled = !rule.types.includes(box.value);
    box.closest("div").style.display = box.disabled ? "none" : "";
  }
  document.getElementById("id_url_helptext").textContent = rule.url;
}

for (const box of types) box.addEventListener("change", () => (typesAreOwn = true));
protocol.addEventListener("change", fit);
url.addEventListener("input", fit);
fit();
