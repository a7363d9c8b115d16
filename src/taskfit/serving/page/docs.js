// The OpenAPI description, shown without a script from another site.

import { $, element } from "./common.js";

const { paths, components } = await (await fetch("/openapi.json")).json();
const resolve = (schema) => (schema.$ref ? components.schemas[schema.$ref.split("/").pop()] : schema);

function shape(reference) {
  const { anyOf, oneOf, enum: words, properties, required = [], items, additionalProperties, type } = resolve(reference);
  if (anyOf ?? oneOf) return (anyOf ?? oneOf).map(shape).join(" | ");
  if (words) return words.map((word) => JSON.stringify(word)).join(" | ");
  if (items) return `[${shape(items)}, …]`;
  if (!properties) return additionalProperties ? `{name: ${shape(additionalProperties)}, …}` : type;
  const keys = Object.entries(properties).map(([key, value]) => `${key}${required.includes(key) ? "" : "?"}: ${shape(value)}`);
  return `{\n${keys.join("\n").replace(/^/gm, "  ")}\n}`;
}

for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description = "", parameters = [], requestBody }] of Object.entries(methods)) {
    const query = parameters.filter((parameter) => parameter.in === "query").map(({ name }) => `${name}=`).join("&");
    const body = requestBody?.content["application/json"].schema;
    const title = element("h2", {}, element("code", {}, `${method.toUpperCase()} ${path}${query && `?${query}`}`));
    const details = body ? [element("p", { className: "quiet" }, resolve(body).description ?? ""), element("pre", {}, shape(body))] : [];
    $("routes").append(element("section", { className: "card" }, title, element("p", {}, description), ...details));
  }
}
