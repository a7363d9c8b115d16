// The part of the form that edits one set of labels, or a table's columns.

import { call } from "./api.js";
import { listSpellings, newLabel, withLabels, withTypedLabels } from "./label-lists.js";
import { RemovedLabels, Reshape, proposeLabels } from "./reshape.js";
import { Check, Problem, Select, active, columnName, html, plural, useAction, useEffect, useState } from "./ui.js";

const TYPING_PAUSE_MS = 250;
const AS_NEW_LABEL = "new";
export const TYPES = [
  ["text", "Any text"],
  ["number", "A number"],
  ["amount", "An amount of money"],
  ["date", "A date"],
  ["email", "An email address"],
  ["url", "A web address"],
  ["phone", "A phone number"],
];
/** @type {Record<string, string[]>} */
const WORDS = { labels: ["Label", "billing, delivery, bug"], choices: ["Choice", "yes, no"], table: ["Column", "date, unit price"] };

/** @param {QuestionProps} props */
export function LabelsForm({ sheet, question, textColumns, change }) {
  const labels = active(question.labels);
  const counts = sheet.state.counts[question.id]?.labels ?? {};
  /** @param {string} key @param {Partial<DraftLabel>} changes */
  const changeLabel = (key, changes) =>
    change((old) => ({ labels: old.labels.map((label) => (label.key === key ? { ...label, ...changes } : label)) }));
  const isField = question.kind !== "labels";
  const isTable = question.kind === "table";
  const [noun, example] = WORDS[question.kind];
  const rowNoun = isTable ? noun : "Label";
  const keepAsOne = () => change(({ labels: all, lastTyped }) => ({
    labels: withLabels(all.filter(({ key }) => !lastTyped?.keys.includes(key)), [newLabel(lastTyped?.text ?? "")]),
    lastTyped: undefined,
  }));
  const setOther = (key = "") => question.labels.map((label) => ({ ...label, is_other: label.key === key }));

  function moveUp(/** @type {number} */ position) {
    const moved = [...labels];
    moved.splice(position - 1, 0, ...moved.splice(position, 1));
    change({ labels: [...moved, ...question.labels.filter((label) => label.removed)] });
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    change(withTypedLabels);
  }

  /** @param {ClipboardEvent} event */
  function onPaste(event) { // An input would join the lines of a list that comes from a spreadsheet.
    const typed = event.clipboardData?.getData("text");
    if (!typed?.includes("\n")) return;
    event.preventDefault();
    change((old) => withTypedLabels({ ...withTypedLabels(old), typed }));
  }

  return html`
    ${labels.length > 0 && html`<h3>${noun}s</h3>`}
    <ul class="labels ${isTable ? "typed" : ""}">
      ${labels.map((label, position) => html`
        <li key=${label.key}>
          <input dir="auto" required aria-label="${rowNoun} ${position + 1}" value=${label.name}
            onInput=${(event) => changeLabel(label.key, { name: event.target.value })} />
          <input dir="auto" aria-label="What ${rowNoun.toLowerCase()} ${position + 1} means" placeholder="What it means (optional)"
            value=${label.description} onInput=${(event) => changeLabel(label.key, { description: event.target.value })} />
          ${isTable && html`
            <select aria-label="Kind of value in column ${position + 1}" value=${label.type}
              onChange=${(event) => changeLabel(label.key, { type: event.target.value })}>
              ${TYPES.map(([type, text]) => html`<option value=${type}>${text}</option>`)}
            </select>`}
          <button type="button" aria-label="Move ${label.name} up" disabled=${position === 0} onClick=${() => moveUp(position)}>↑</button>
          <button type="button" aria-label="Remove the ${rowNoun.toLowerCase()} ${label.name}"
            onClick=${() => changeLabel(label.key, { removed: true, is_other: false })}>✕</button>
          ${label.note && html`<p class="quiet clipped" dir="auto">${label.note}</p>`}
        </li>`)}
    </ul>
    <div class="line">
      <label class="control description">
        <span>New ${noun.toLowerCase()}s</span>
        <input dir="auto" placeholder=${example} value=${question.typed ?? ""}
          onInput=${(event) => change({ typed: event.target.value })} onKeyDown=${onKeyDown} onPaste=${onPaste} />
      </label>
      <button type="button" onClick=${() => change(withTypedLabels)}>Add</button>
      ${!isField && html`<${Proposer} path=${sheet.path} textColumns=${textColumns} change=${change} />`}
    </div>
    ${question.lastTyped && html`
      <p class="actions">
        <button type="button" onClick=${keepAsOne}><span>Keep “<bdi>${question.lastTyped.text}</bdi>” as one</span></button>
      </p>`}
    ${!isTable && html`
      <${Reshape} sheet=${sheet} question=${question} textColumns=${textColumns} change=${change} />
      <${RemovedLabels} question=${question} counts=${counts} changeLabel=${changeLabel} />`}
    <div class="line">
      ${!isField && html`
        <${Select} label="A row gets" value=${question.many ? "many" : question.ordered ? "ordered" : "one"}
          options=${[["one", "One label"], ["many", "Any number of labels"], ["ordered", "One, on a scale from first to last"]]}
          onChange=${(kind) => change({ many: kind === "many", ordered: kind === "ordered", labels: setOther() })} />`}
      ${!isField && !question.many && !question.ordered && html`
        <${Select} label="Label that means “none of these”" value=${labels.find((label) => label.is_other)?.key ?? ""}
          options=${[["", "There is none"], ...labels.map((label) => [label.key, label.name])]}
          onChange=${(key) => change({ labels: setOther(key) })} />`}
      ${!isTable && html`<${FileColumn} sheet=${sheet} question=${question} textColumns=${textColumns} change=${change} />`}
      ${!isField && question.many && html`
        <${Check} checked=${question.sentiment} onChange=${(sentiment) => change({ sentiment })}>With the feeling toward each<//>`}
    </div>
    ${question.file_column !== null && html`
      <${Spellings} path=${sheet.path} question=${question} change=${change} changeLabel=${changeLabel} />`}`;
}

/** @param {{path: string, textColumns: number[], change: Edit<DraftQuestion>}} props */
function Proposer({ path, textColumns, change }) {
  const { run, isRunning, error } = useAction();
  const propose = () => run(async () => {
    if (!textColumns.length) throw new Error("Tick a column under “Read” first.");
    const proposed = await proposeLabels(path, { text_columns: textColumns });
    change((old) => ({ labels: withLabels(old.labels, proposed) }));
  });
  return html`
    <button type="button" aria-disabled=${isRunning} onClick=${propose}>
      ${isRunning ? "Reading the texts…" : "Propose categories"}
    </button>
    <${Problem} message=${error} />`;
}

/** Picks the column in which the file has answers for some rows already. @param {QuestionProps} props */
export function FileColumn({ sheet: { file, path }, question, textColumns, change }) {
  const isField = question.kind === "field";
  /** @type {[number, string][]} */
  const options = [];
  file.columns.forEach(({ labels }, column) => {
    const couldHoldLabels = isField || labels.length > 0 || column === file.label_column || column === question.file_column;
    if (couldHoldLabels && !textColumns.includes(column)) options.push([column, columnName(file, column)]);
  });
  if (file.indicators.length && !isField) {
    options.push([file.columns.length, `The 0/1 columns ${file.indicators.map((column) => columnName(file, column)).join(", ")}`]);
  }
  if (!options.length || file.holds_documents) return null;
  async function choose(/** @type {string} */ value) {
    const file_column = value === "" ? null : Number(value);
    change({ file_column });
    if (file_column === null || isField || active(question.labels).length) return;
    /** @type {Api.OfferedLabels} */
    const { labels, many } = await call("GET", `${path}/labels?column=${file_column}`);
    change((old) => ({ many: old.many || (many && !old.ordered), labels: withLabels(old.labels, labels.map((name) => newLabel(name))) }));
  }
  return html`
    <${Select} label="${isField ? "Values" : "Labels"} that the file has already" value=${question.file_column ?? ""}
      options=${[["", "None"], ...options]} onChange=${choose} />`;
}

/** Says how many rows the file's own column labels, and asks what its other spellings mean.
 * @param {{path: string, question: DraftQuestion, change: Edit<DraftQuestion>, changeLabel: (key: string, changes: Partial<DraftLabel>) => void}} props */
function Spellings({ path, question, change, changeLabel }) {
  const [report, setReport] = useState(/** @type {Api.SpellingReport | null} */ (null));
  const labels = active(question.labels);
  const body = {
    kind: "labels",
    name: "",
    many: question.many,
    file_column: question.file_column,
    labels: labels.map((label) => ({ id: label.key, name: label.name, spellings: listSpellings(label) })),
  };
  useEffect(() => {
    let isLatest = true;
    const timer = setTimeout(async () => {
      const answer = await call("POST", `${path}/plan/spellings`, body).catch(() => null);
      if (isLatest) setReport(answer);
    }, TYPING_PAUSE_MS);
    return () => {
      isLatest = false;
      clearTimeout(timer);
    };
  }, [JSON.stringify(body)]);
  if (!report) return null;

  /** @param {string} spelling @param {string} key */
  function assign(spelling, key) {
    const label = labels.find((other) => other.key === key);
    if (label) changeLabel(key, { spellings: [...label.spellings, spelling] });
    if (key === AS_NEW_LABEL) change({ labels: withLabels(question.labels, [newLabel(spelling)]) });
  }

  const options = [["", "Left out"], [AS_NEW_LABEL, "A new label"], ...labels.map((label) => [label.key, label.name])];
  return html`
    <p class="quiet">The file labels ${plural(report.matched, "row")}, which the model learns from.</p>
    ${report.unmatched.length > 0 && html`
      <div class="warning">
        <p>The column has ${plural(report.unmatched_spellings, "other value")}. Say what each means, or its rows count as not answered.</p>
        <div class="line">
          ${report.unmatched.map(([spelling, rows]) => html`
            <${Select} key=${spelling} label="“${spelling}” in ${plural(rows, "row")}" value="" options=${options}
              onChange=${(key) => assign(spelling, key)} />`)}
        </div>
      </div>`}`;
}
