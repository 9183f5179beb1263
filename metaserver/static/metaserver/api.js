// Shows the API's schema in Swagger UI, in the browser's colour scheme.
const browser = document.getElementById("api-browser");
const dark = matchMedia("(prefers-color-scheme: dark)");
const followScheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followScheme);
followScheme();

SwaggerUIBundle({
  domNode: browser,
  url: browser.dataset.schema,
  deepLinking: true,
  docExpansion: "list",
  filter: true, // a long list is drawn only where it is in view, so the browser cannot search it
  defaultModelsExpandDepth: -1,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = browser.dataset.csrf;
    return request;
  },
});
