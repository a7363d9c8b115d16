// Asking about one row at a time, beside the predictions for the whole sheet.

import { $, action, call, download, element, percent, report, show } from "./common.js";

const PAGE = 10;
const KEYS = "1234567890abcdefghijklmnopqrstuvwxy";
let sheet = null; // { path, state, start, asked, history, saving, timer }

export function closeSheet() {
  clearTimeout(sheet?.timer);
  sheet = null;
}

export async function openSheet(state, edit) {
  sheet = { path: `/v1/sheets/${state.name}`, state, start: 0, asked: null, history: [], saving: false };
  $("edit").onclick = () => edit(sheet.state);
  $("rows").replaceChildren();
  ask(null);
  show("teach");
  await refresh();
}

/** A refit changes the table and the estimate, but never the row under the user's fingers. */
async function refresh() {
  const own = sheet;
  const turn = (own.turn = Symbol());
  clearTimeout(own.timer);
  const state = await call("GET", own.path);
  if (own !== sheet || turn !== own.turn) return;
  own.state = state;
  $("status").textContent = state.busy ? "Fitting…" : "";
  if (state.error) report(state.error);
  if (!own.asked) ask(state.next);
  showProgress();
  if (state.busy) own.timer = setTimeout(() => refresh().catch((error) => report(error.message)), 500);
  if (!state.busy || !$("rows").hasChildNodes()) await showRows();
}

function showProgress() {
  const { estimate, labelled, rows, ready } = sheet.state;
  // From a few rows, one figure would claim more than is known.
  $("accuracy").textContent = estimate ? estimate.interval.map(percent).join(" to ") : "Not yet";
  $("interval").textContent = estimate
    ? `${percent(estimate.accuracy)} right. Random rows checked: ${estimate.rows}.`
    : "Every fifth row is drawn at random, and measures it.";
  $("progress").textContent = `You have labelled ${labelled} of ${rows} rows.`;
  $("undo").disabled = !sheet.history.length;
  $("get-file").disabled = $("get-task").disabled = !ready;
}

function ask(row, heading) {
  const { setup, ready, error } = sheet.state;
  sheet.asked = row;
  const idle = error ? "The task could not be fitted" : ready ? "Every row is labelled" : "Fitting the task…";
  const reason = row?.check ? "A random row, to measure the accuracy" : "The row most worth labelling";
  $("asking").textContent = row ? heading ?? reason : idle;
  $("text").textContent = row?.text ?? "";
  $("choices").replaceChildren(...(!row ? [] : setup.fields ? fieldInputs(row) : labelButtons(row)));
  const keys = setup.fields
    ? "Enter accepts. Leave a field empty if the text has no such value."
    : "Enter accepts, a label's key corrects, and Z takes the last one back.";
  $("keys").textContent = row ? keys : "";
  if (row) ($("choices").querySelector("input") ?? $("question")).focus();
}

const offered = (row) => row.verdict?.label ?? row.prediction.label;

function labelButtons(row) {
  return Object.keys(sheet.state.setup.labels).map((label, place) => {
    const sure = label === row.prediction.label ? ` ${percent(row.prediction.confidence)}` : "";
    const className = label === offered(row) ? "primary" : "";
    const key = KEYS[place] ? element("kbd", {}, KEYS[place]) : "";
    return element("button", { type: "button", className, onclick: () => answer({ label }) }, key, label + sure);
  });
}

/** A field's value as one line, also where it is a list. */
const asLine = (value) => [value ?? []].flat().join("; ");

/** A field with many values is as sure as the least sure of them. With none, it has no confidence. */
function asOneValue(prediction) {
  if (!Array.isArray(prediction)) return prediction ?? {};
  if (!prediction.length) return {};
  const confidence = Math.min(...prediction.map((item) => item.confidence));
  return { value: asLine(prediction.map((item) => item.value)), confidence };
}

function fieldInputs(row) {
  const given = row.verdict?.values ?? {};
  const inputs = Object.entries(sheet.state.setup.fields).map(([name, field]) => {
    const { value, confidence } = asOneValue(row.prediction[name]);
    const title = field.choices?.join(", ") ?? (field.many ? "one; another" : "");
    const input = element("input", { value: asLine(Object.hasOwn(given, name) ? given[name] : value), title, placeholder: title });
    return element("label", {}, name, input, element("span", { className: "quiet" }, confidence === undefined ? "" : percent(confidence)));
  });
  return [...inputs, element("button", { className: "primary" }, "Accept")];
}

/** One change at a time: a second key must not land on a row that the user has not seen. */
function change(work) {
  if (sheet.saving) return;
  const own = Object.assign(sheet, { saving: true });
  action("Saving…", async () => {
    try {
      await work(own);
    } finally {
      own.saving = false;
    }
    if (own === sheet) await refresh();
  })();
}

function answer(verdict) {
  const row = sheet.asked;
  if (!row) return;
  change(async (own) => {
    await call("PUT", `${own.path}/rows/${row.row}`, { ...verdict, check: row.check ?? row.verdict?.check ?? false });
    own.history.push(row);
    own.asked = null;
  });
}

function undo() {
  const row = sheet.history.at(-1);
  if (!row) return;
  change(async (own) => {
    const path = `${own.path}/rows/${row.row}`;
    await (row.verdict ? call("PUT", path, row.verdict) : call("DELETE", path));
    own.history.pop();
    if (own === sheet) ask(row);
  });
}

async function showRows() {
  const own = sheet;
  const { start, state } = own;
  const { rows } = await call("GET", `${own.path}/rows?start=${start}&count=${PAGE}`);
  if (own !== sheet || start !== own.start) return;
  const fields = state.setup.fields && Object.keys(state.setup.fields);
  const titles = ["Row", "Text", ...(fields ?? ["Label"]).flatMap((name) => [name, "Confidence"]), ""];
  $("head").replaceChildren(element("tr", {}, ...titles.map((title) => element("th", { scope: "col" }, title))));
  $("rows").replaceChildren(...rows.map((row) => tableRow(row, fields)));
  $("range").textContent = `Rows ${start + 1} to ${start + rows.length} of ${state.rows}`;
  $("earlier").disabled = start === 0;
  $("later").disabled = start + PAGE >= state.rows;
}

function tableRow(row, fields) {
  const { prediction, verdict, text } = row;
  const cells = (own, value, confidence) => {
    const sure = own ? ["yours"] : confidence !== undefined ? [element("meter", { value: confidence }), percent(confidence)] : [];
    return [element("td", {}, value ?? ""), element("td", { className: "sure" }, ...sure)];
  };
  const results = fields
    ? fields.flatMap((name) => {
        const own = Object.hasOwn(verdict?.values ?? {}, name);
        const { value, confidence } = asOneValue(prediction?.[name]);
        return cells(own, own ? asLine(verdict.values[name]) : value, confidence);
      })
    : cells(verdict, verdict?.label ?? prediction?.label, prediction?.confidence);
  const onclick = () => ask(row, `Row ${row.row + 1}`);
  return element(
    "tr", {},
    element("td", { className: "quiet" }, String(row.row + 1)),
    element("td", { dir: "auto" }, text.length > 300 ? `${text.slice(0, 300)}…` : text),
    ...results,
    element("td", {}, element("button", { onclick, hidden: !prediction, ariaLabel: `Change row ${row.row + 1}` }, "Change")),
  );
}

const turn = (step) => action("Predicting…", () => {
  sheet.start += step;
  return showRows();
});
$("earlier").onclick = turn(-PAGE);
$("later").onclick = turn(PAGE);
$("undo").onclick = undo;
$("get-file").onclick = action("Labelling every row…", () => download(`${sheet.path}/download`));
$("get-task").onclick = action("Preparing the task…", () => download(`/v1/tasks/${sheet.state.name}/download`));
$("question").onsubmit = (event) => {
  event.preventDefault();
  const inputs = $("choices").querySelectorAll("input");
  const values = Object.entries(sheet.state.setup.fields).map(([name, field], place) => {
    const line = inputs[place].value.trim();
    return [name, field.many ? line.split(/;(?:\s|$)/) : line || null];
  });
  answer({ values: Object.fromEntries(values) });
};

document.addEventListener("keydown", (event) => {
  if (!sheet || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) return;
  const key = event.key.toLowerCase();
  if (key === "z") return undo();
  const labels = sheet.state.setup.labels;
  if (!labels || !sheet.asked) return;
  const accepts = key === "enter" && !event.target.matches("button, a");
  const label = accepts ? offered(sheet.asked) : Object.keys(labels)[key.length === 1 ? KEYS.indexOf(key) : -1];
  if (label !== undefined) answer({ label });
});
