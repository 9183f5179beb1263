const browser = document.getElementById("api-browser");
SwaggerUIBundle({
  domNode: browser,
  url: browser.dataset.schema,
  deepLinking: true,
  docExpansion: "list",
  defaultModelsExpandDepth: -1,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = browser.dataset.csrf;
    return request;
  },
});
