// On the server form, shows only the fields that the chosen protocol uses, and ticks the type that the URL suggests.
const rules = JSON.parse(document.getElementById("protocol-rules").textContent);
const form = document.getElementById("server-form");
// Only the team's form asks "What do you have?".
const { have, protocol, url, types } = form.elements;
let userChoseTypes = [...types].some((box) => box.checked);

function suggestType(categories) {
  const { search, pathname, host } = URL.canParse(url.value) ? new URL(url.value) : {};
  for (const place of host ? [search, ...pathname.split("/").reverse(), host] : []) {
    const words = Object.keys(categories).filter((word) => place.toLowerCase().replaceAll("-", "_").includes(word));
    if (words.length) return words.length === 1 || words.includes("action_term") ? categories[words.at(-1)] : "";
  }
  return "";
}

function showField(name, isShown) {
  form.querySelector(`.field:has([name="${name}"])`).style.display = isShown ? "" : "none";
}

function offerProtocols(transport) {
  const offered = [...protocol.options].filter((option) => rules.protocols[option.value].transport === transport);
  for (const option of protocol.options) option.hidden = option.disabled = !offered.includes(option);
  if (!offered.some((option) => option.selected)) offered[0].selected = true;
  showField("protocol", offered.length > 1);
}

function updateForm() {
  if (have?.value) offerProtocols(have.value);
  const rule = rules.protocols[protocol.value];
  const awaitsAnswer = have?.value === "";
  for (const name of rules.optional) showField(name, rule.fields.includes(name));
  for (const card of form.querySelectorAll("section.card")) {
    card.hidden = awaitsAnswer || [...card.querySelectorAll(".field")].every((field) => field.style.display);
  }
  form.querySelector("button").style.display = awaitsAnswer ? "none" : "";
  for (const box of types) {
    if (!userChoseTypes) box.checked = box.value === suggestType(rule.categories);
    box.disabled = !rule.types.includes(box.value);
    box.closest("div").style.display = box.disabled ? "none" : "";
  }
  document.getElementById("id_url_helptext").textContent = rule.url;
}

for (const box of types) box.addEventListener("change", () => (userChoseTypes = true));
for (const choice of [protocol, ...(have ?? [])]) choice.addEventListener("change", updateForm);
url.addEventListener("input", updateForm);
updateForm();
