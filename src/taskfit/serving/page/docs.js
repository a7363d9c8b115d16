// The OpenAPI description, shown without a script from another site.

import { render } from "./vendor/preact.js";
import { html } from "./ui.js";

const { paths, components } = await (await fetch("/openapi.json")).json();
/** @param {any} schema */
const resolve = (schema) => (schema.$ref ? components.schemas[schema.$ref.split("/").pop()] : schema);

/** @param {any} reference @returns {string} */
function shape(reference) {
  const { anyOf, oneOf, properties, required = [], items, additionalProperties, type } = resolve(reference);
  if (anyOf ?? oneOf) return (anyOf ?? oneOf).map(shape).join(" | ");
  if (items) return `[${shape(items)}, …]`;
  if (!properties) return additionalProperties ? `{name: ${shape(additionalProperties)}, …}` : type;
  const keys = Object.entries(properties).map(([key, value]) => `${key}${required.includes(key) ? "" : "?"}: ${shape(value)}`);
  return `{\n${keys.join("\n").replace(/^/gm, "  ")}\n}`;
}

/** @param {{path: string, method: string, description: string, parameters?: Query[], requestBody?: any}} props */
function Route({ path, method, description, parameters = [], requestBody }) {
  const query = parameters.filter((parameter) => parameter.in === "query").map(({ name }) => `${name}=`).join("&");
  const body = requestBody?.content["application/json"].schema;
  return html`
    <section class="card">
      <h2><code>${method.toUpperCase()} ${path}${query && `?${query}`}</code></h2>
      <p>${description}</p>
      ${body && html`<p class="quiet">${resolve(body).description}</p><pre>${shape(body)}</pre>`}
    </section>`;
}

const routes = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, route]) => html`<${Route} path=${path} method=${method} ...${route} />`));
render(routes, /** @type {Element} */ (document.getElementById("routes")));
