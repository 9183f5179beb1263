// The corpus form: refuse what is too large before sending any of it, and show how much has been sent.
const isUpload = (event) => event.detail.elt.id === "upload";

function refuse(words) {
  const notice = document.getElementById("upload-refusal");
  notice.textContent = words;
  notice.hidden = !words;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (!isUpload(event)) return;
  const form = event.detail.elt;
  const files = [...form.querySelectorAll("input[type=file]")].flatMap((input) => [...input.files]);
  const tooLarge = files.reduce((sum, file) => sum + file.size, 0) > Number(form.dataset.maxBytes);
  refuse(tooLarge ? form.dataset.limit : files.length > 100 ? "Put more than 100 files in one .zip." : "");
  if (tooLarge || files.length > 100) event.preventDefault();
  else document.getElementById("upload-progress").hidden = false;
});

document.addEventListener("htmx:xhr:progress", (event) => {
  if (!isUpload(event) || !event.detail.lengthComputable) return;
  const share = event.detail.loaded / event.detail.total;
  const label = document.getElementById("upload-progress");
  label.querySelector("progress").value = share;
  label.querySelector("span").textContent = share < 1 ? `Uploading: ${Math.floor(share * 100)} %` : "Storing the upload";
});

for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, (event) => {
    if (!isUpload(event)) return;
    const status = event.detail.xhr.status;
    document.getElementById("upload-progress").hidden = true;
    if (status === 413) refuse("The upload is larger than this site, or its proxy, allows.");
    else refuse(`The upload failed${status ? ` with status ${status}` : ""}. Try again.`);
  });
}
