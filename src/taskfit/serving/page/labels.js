// The part of the form that edits one set of labels.

import { call, randomId } from "./api.js";
import { Problem, Select, active, columnName, html, percent, plural, useAction, useEffect, useState } from "./ui.js";

const TYPING_PAUSE_MS = 250;
const AS_NEW_LABEL = "new";
/** What stands round a list that was copied from a chat or from Markdown. */
const CODE_FENCE = /^\s*(`{3,}|~{3,})[ \t]*[\w-]*[ \t]*(\r?\n|$)/gm;

/** @type {(name: string, description?: string, note?: string) => DraftLabel} */
export const newLabel = (name, description = "", note = "") =>
  ({ key: randomId(), id: "", name, firstName: name, description, is_other: false, spellings: [], removed: false, note });

/** A label that is renamed in the form keeps the file's rows that have the name it came with.
 * @param {Pick<DraftLabel, "name" | "firstName" | "spellings">} label */
export function listSpellings({ name, firstName, spellings }) {
  return name === firstName ? spellings : [...spellings, firstName];
}

/** Returns the labels with some more. One that has a removed label's name restores that.
 * @param {DraftLabel[]} labels @param {DraftLabel[]} added */
function withLabels(labels, added) {
  const merged = [...labels];
  for (const label of added) {
    const at = merged.findIndex((other) => other.name.trim().toLowerCase() === label.name.toLowerCase());
    if (at < 0) merged.push(label);
    else merged[at] = { ...merged[at], removed: false };
  }
  return merged;
}

/** Returns the question with what stands in its box for new labels added to them. @param {DraftQuestion} question */
export function withTypedLabels(question) {
  const typed = question.typed ?? "";
  const separator = typed.includes("\n") ? "\n" : /[,;，、]/;
  const names = typed.replace(CODE_FENCE, "").split(separator).map((name) => name.trim()).filter(Boolean);
  return { ...question, typed: "", labels: withLabels(question.labels, names.map((name) => newLabel(name))) };
}

/** @param {QuestionProps} props */
export function LabelsForm({ sheet, question, textColumns, change }) {
  const labels = active(question.labels);
  const counts = sheet.state.counts[question.id]?.labels ?? {};
  /** @param {string} key @param {Partial<DraftLabel>} changes */
  const changeLabel = (key, changes) =>
    change((old) => ({ labels: old.labels.map((label) => (label.key === key ? { ...label, ...changes } : label)) }));
  const isField = question.kind === "choices";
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
    ${labels.length > 0 && html`<h3>${isField ? "Choices" : "Labels"}</h3>`}
    <ul class="labels">
      ${labels.map((label, position) => html`
        <li key=${label.key}>
          <input dir="auto" required aria-label="Label ${position + 1}" value=${label.name}
            onInput=${(event) => changeLabel(label.key, { name: event.target.value })} />
          <input dir="auto" aria-label="What label ${position + 1} means" placeholder="What it means (optional)"
            value=${label.description} onInput=${(event) => changeLabel(label.key, { description: event.target.value })} />
          <button type="button" aria-label="Move ${label.name} up" disabled=${position === 0} onClick=${() => moveUp(position)}>↑</button>
          <button type="button" aria-label="Remove the label ${label.name}"
            onClick=${() => changeLabel(label.key, { removed: true, is_other: false })}>✕</button>
          ${label.note && html`<p class="quiet clipped" dir="auto">${label.note}</p>`}
        </li>`)}
    </ul>
    <div class="line">
      <label class="control description">
        <span>${isField ? "New choices" : "New labels"}</span>
        <input dir="auto" placeholder=${isField ? "yes, no" : "billing, delivery, bug"} value=${question.typed ?? ""}
          onInput=${(event) => change({ typed: event.target.value })} onKeyDown=${onKeyDown} onPaste=${onPaste} />
      </label>
      <button type="button" onClick=${() => change(withTypedLabels)}>Add</button>
      ${!isField && html`<${Proposer} path=${sheet.path} textColumns=${textColumns} change=${change} />`}
    </div>
    ${question.labels.filter((label) => label.removed && counts[label.id]).map((label) => html`
      <p class="actions" key=${label.key}>
        <span class="quiet">Removed: <bdi>${label.name}</bdi>, with ${plural(counts[label.id], "answer")}</span>
        <button type="button" aria-label="Restore ${label.name}" onClick=${() => changeLabel(label.key, { removed: false })}>
          Restore
        </button>
      </p>`)}
    <div class="line">
      ${!isField && html`
        <${Select} label="A row gets" value=${question.many ? "many" : question.ordered ? "ordered" : "one"}
          options=${[["one", "One label"], ["many", "Any number of labels"], ["ordered", "One, on a scale from first to last"]]}
          onChange=${(kind) => change({ many: kind === "many", ordered: kind === "ordered", labels: setOther() })} />`}
      ${!isField && !question.many && !question.ordered && html`
        <${Select} label="Label that means “none of these”" value=${labels.find((label) => label.is_other)?.key ?? ""}
          options=${[["", "There is none"], ...labels.map((label) => [label.key, label.name])]}
          onChange=${(key) => change({ labels: setOther(key) })} />`}
      <${FileColumn} sheet=${sheet} question=${question} textColumns=${textColumns} change=${change} />
    </div>
    ${question.file_column !== null && html`
      <${Spellings} path=${sheet.path} question=${question} change=${change} changeLabel=${changeLabel} />`}`;
}

/** @param {{path: string, textColumns: number[], change: Edit<DraftQuestion>}} props */
function Proposer({ path, textColumns, change }) {
  const { run, isRunning, error } = useAction();
  const propose = () => run(async () => {
    if (!textColumns.length) throw new Error("Tick a column under “Read” first.");
    /** @type {Api.Proposal[]} */
    const categories = await call("POST", `${path}/categories`, { text_columns: textColumns });
    const proposed = categories.map(({ name, description, share, typical }) =>
      newLabel(name, description, `About ${percent(share)} of the rows, such as “${typical}”`));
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
