// Choosing the column of texts, and naming the labels or fields.

import { $, action, call, show } from "./common.js";

const WORDS = {
  labels: [
    "The labels, one a line. A description after = is optional.",
    "billing = charges and refunds\nbug = something is broken\nfeature request",
  ],
  fields: [
    "The fields, one a line, each with a description after =.",
    "origin = City the trip starts from\nday = Date of travel",
  ],
};
const kind = () => $("setup").elements.kind.value;

function showKind() {
  [$("names-title").textContent, $("names").placeholder] = WORDS[kind()];
  $("known").hidden = kind() === "fields" || $("label-column").length < 2;
}

function parse(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => {
    const [name, ...rest] = line.split("=");
    return [name.trim(), rest.join("=").trim()];
  });
  const repeated = pairs.find(([name], place) => pairs.findIndex(([other]) => other === name) < place);
  if (repeated) throw new Error(`"${repeated[0]}" is there twice. Keep one.`);
  return Object.fromEntries(pairs);
}

/** A field that was set up through the API has options, which the form cannot show but keeps. */
function keepOptions(descriptions, earlierFields) {
  const withOptions = ([name, description]) => {
    const earlier = earlierFields && Object.hasOwn(earlierFields, name) ? earlierFields[name] : "";
    return [name, typeof earlier === "string" ? description : { ...earlier, description }];
  };
  return Object.fromEntries(Object.entries(descriptions).map(withOptions));
}

export function openSetup({ name, columns, setup, text_column }, done) {
  const option = (column, number) => new Option(`${column.name}: ${column.first.slice(0, 50)}`, number);
  const labelled = columns.flatMap((column, number) => (column.labels.length > 1 ? [new Option(column.name, number)] : []));
  $("text-column").replaceChildren(...columns.map(option));
  $("text-column").value = setup?.text_column ?? text_column;
  $("label-column").replaceChildren(new Option("none", ""), ...(columns.length > 1 ? labelled : []));
  $("label-column").value = setup?.label_column ?? "";
  $("setup").elements.kind.value = setup?.fields ? "fields" : "labels";
  const named = Object.entries(setup?.fields ?? setup?.labels ?? {});
  $("names").value = named.map(([name, about]) => [name, about.description ?? about].filter(Boolean).join(" = ")).join("\n");

  $("setup").onchange = showKind;
  $("label-column").onchange = () => {
    if (!$("names").value.trim()) $("names").value = columns[$("label-column").value]?.labels.join("\n") ?? "";
  };
  $("cancel").onclick = setup ? action("Opening…", done) : () => (location.hash = "");
  $("setup").onsubmit = action("Saving…", async () => {
    const known = kind() === "labels" && $("label-column").value !== "";
    await call("PUT", `/v1/sheets/${name}/setup`, {
      text_column: Number($("text-column").value),
      label_column: known ? Number($("label-column").value) : null,
      [kind()]: keepOptions(parse($("names").value), setup?.[kind()]),
    });
    await done();
  });
  showKind();
  show("setup");
  $("names").focus();
}
