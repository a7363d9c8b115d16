// Saying what you want to know: which columns are read, and the questions and fields.

import { call } from "./api.js";
import { receiveState, sendAll, sign } from "./changes.js";
import { STARTING_POINTS, keepDraft, openDraft, toPlan, withQuestion } from "./drafts.js";
import { FileColumn, LabelsForm, TYPES } from "./labels.js";
import { SizeChoice } from "./models.js";
import { go, sheetLink } from "./router.js";
import { ReadingOptions, StartFrom } from "./start.js";
import {
  Check, Confirm, Problem, Select, active, columnName, html, number, plural, submitted, toggled, useAction, useState,
} from "./ui.js";

const CHOICES = "choices";
const COLUMNS_LISTED = 300;

/** @template T @param {T} old @param {Parameters<Edit<T>>[0]} changes */
const edited = (old, changes) => ({ ...old, ...(typeof changes === "function" ? changes(old) : changes) });

/** @param {ScreenProps} props */
export function PlanScreen({ sheet }) {
  const { name, path, file, state } = sheet;
  const [draft, setDraft] = useState(() => openDraft(sheet));
  const [preview, setPreview] = useState(/** @type {{effects: string[], plan: unknown} | null} */ (null));
  const { run, isRunning, error } = useAction();

  /** @type {Edit<Draft>} */
  function change(changes) {
    setDraft((old) => {
      const changed = edited(old, changes);
      keepDraft(name, changed);
      return changed;
    });
  }

  /** @type {(key: string) => Edit<DraftQuestion>} */
  const changeQuestion = (key) => (changes) => change((old) => ({
    questions: old.questions.map((question) => (question.key === key ? edited(question, changes) : question)),
  }));

  /** @param {unknown} plan */
  async function save(plan) {
    receiveState(name, await call("PUT", `${path}/plan`, { plan, seen: draft.seen, ...sign(name) }));
    discard();
  }

  const checkAndSave = (/** @type {unknown} */ plan) => run(async () => {
    await sendAll();
    /** @type {Api.PlanEffects} */
    const { effects } = await call("POST", `${path}/plan/effects`, plan);
    if (effects.length) setPreview({ effects, plan });
    else await save(plan);
  });

  function confirm() {
    setPreview(null);
    run(() => save(preview?.plan));
  }

  function discard() {
    keepDraft(name, null);
    go(sheetLink(name, "answer"));
  }

  const { limits } = file;
  const isNew = !state.plan.questions.length;
  const removed = draft.questions.filter((question) => question.removed && question.id);
  return html`
    ${isNew && html`<${StartFrom} sheet=${sheet} />`}
    <form onSubmit=${submitted(() => checkAndSave(toPlan(draft)))}>
      ${isNew && html`<${ReadingOptions} sheet=${sheet} />`}
      ${!file.holds_documents && html`<${Columns} file=${file} draft=${draft} change=${change} />`}
      <h2 class="section">What do you want to know of each ${file.holds_documents ? "document" : "row"}?</h2>
      ${active(draft.questions).map((question) => html`
        <${QuestionForm}
          key=${question.key} sheet=${sheet} question=${question} textColumns=${draft.text_columns}
          change=${changeQuestion(question.key)} />`)}
      <div class="card">
        <p class="actions">
          ${Object.entries(STARTING_POINTS).map(([words, make]) => html`
            <button type="button" onClick=${() => change((old) => ({ questions: withQuestion(old, make()) }))}>Add ${words}</button>`)}
        </p>
        ${removed.map((question) => html`
          <p class="actions" key=${question.key}>
            <span class="quiet">
              Removed: <bdi>${question.name}</bdi>, with ${plural(state.counts[question.id].answers, "answer")}
            </span>
            <button type="button" aria-label="Restore ${question.name}"
              onClick=${() => changeQuestion(question.key)({ removed: false })}>Restore</button>
          </p>`)}
        <p class="quiet">
          Limits: ${limits.questions} questions and fields, of which ${limits.label_sets} have labels;
          ${[
            ` ${number(limits.labels)} labels in each; ${number(limits.label_characters)} characters in a name or a description,`,
            `and ${number(limits.question_characters)} in a question. The models for questions, scales and fields read English.`,
            "You can change all of this later, and your answers follow.",
          ].join(" ")}
        </p>
      </div>
      <${SizeChoice} file=${file} draft=${draft} change=${change} />
      <${Problem} message=${error} />
      <p class="actions">
        <button class="primary" aria-disabled=${isRunning}>Save and start answering</button>
        ${!isNew && html`<button type="button" onClick=${discard}>Cancel</button>`}
        ${state.earlier_plan.questions.length > 0 && html`
          <button type="button" onClick=${() => checkAndSave(state.earlier_plan)}>Undo the last saved change</button>`}
      </p>
    </form>
    ${preview && html`
      <${Confirm} title="This affects your answers" action="Save anyway" onConfirm=${confirm} onClose=${() => setPreview(null)}>
        <ul>${preview.effects.map((effect) => html`<li>${effect}</li>`)}</ul>
      <//>`}`;
}

/** @param {{file: Api.SheetFile, draft: Draft, change: Edit<Draft>}} props */
function Columns({ file, draft, change }) {
  const columns = file.columns.slice(0, COLUMNS_LISTED);
  /** @param {"text_columns" | "context_columns"} key @param {number} column @param {string} label */
  const box = (key, column, label) => html`
    <td class="box">
      <input type="checkbox" aria-label="${label} ${columnName(file, column)}" checked=${draft[key].includes(column)}
        onChange=${() => change({ [key]: toggled(draft[key], column).sort((a, b) => a - b) })} />
    </td>`;
  return html`
    <h2 class="section">Which columns hold the text?</h2>
    <div class="card">
      <p class="quiet">The model reads one column or several. Others can be shown to you beside the text.</p>
      <div class="scrolling">
        <table class="columns">
          <thead><tr><th class="box">Read</th><th class="box">Show</th><th>Column</th><th>First row</th></tr></thead>
          <tbody>
            ${columns.map(({ first }, column) => html`
              <tr>
                ${box("text_columns", column, "Read")}
                ${box("context_columns", column, "Show")}
                <th scope="row" class="clipped" dir="auto">${columnName(file, column)}</th>
                <td class="quiet clipped" dir="auto">${first}</td>
              </tr>`)}
          </tbody>
        </table>
      </div>
      ${columns.length < file.columns.length && html`<p class="quiet">Only the first ${COLUMNS_LISTED} are listed.</p>`}
    </div>`;
}

/** @param {QuestionProps} props */
function QuestionForm({ sheet, question, textColumns, change }) {
  const isField = question.kind !== "labels";
  /** @param {"name" | "description"} key @param {string} label @param {string} placeholder @param {boolean} [required] */
  const text = (key, label, placeholder, required) => html`
    <label class="control ${key}">
      <span>${label}</span>
      <input dir="auto" required=${required} placeholder=${placeholder} value=${question[key]}
        maxlength=${sheet.file.limits.label_characters} onInput=${(event) => change({ [key]: event.target.value })} />
    </label>`;
  /** @param {Element | null} fieldset */
  function focusIfNew(fieldset) {
    if (!fieldset || !question.isNew) return;
    question.isNew = false;
    queueMicrotask(() => fieldset.querySelectorAll("input")[question.asks ? 1 : 0].focus());
  }
  return html`
    <fieldset class="card question" ref=${focusIfNew}>
      <legend class="unseen">${isField ? "Field" : "Labels"} ${question.name}</legend>
      <div class="line">
        ${text("name", question.kind === "table" ? "Table" : isField ? "Field" : "Column name", isField ? "total" : "category", true)}
        ${isField
          ? text("description", "What to find", "The amount to pay", true)
          : text("description", question.asks ? "Question" : "Question, if any", "Does the customer ask for a refund?", question.asks)}
        <button type="button" aria-label="Remove ${question.name || "this field"}" onClick=${() => change({ removed: true })}>
          Remove
        </button>
      </div>
      ${isField && question.kind !== "table" && html`<${FieldOptions} sheet=${sheet} question=${question} textColumns=${textColumns} change=${change} />`}
      ${question.kind !== "field" && html`
        <${LabelsForm} sheet=${sheet} question=${question} textColumns=${textColumns} change=${change} />`}
    </fieldset>`;
}

/** @param {QuestionProps} props */
function FieldOptions({ sheet, question: field, textColumns, change }) {
  const hasChoices = field.kind === CHOICES;
  // A saved field's answers are either words of the text or choices, and cannot become the other.
  const kinds = [...TYPES, [CHOICES, "One of some choices"]].filter(([kind]) => !field.id || (kind === CHOICES) === hasChoices);
  /** @param {DraftQuestion["type"] | "choices"} kind */
  const setKind = (kind) => change(kind === CHOICES ? { kind, type: "text" } : { kind: "field", type: kind, labels: [], typed: "" });
  return html`
    <div class="line">
      <${Select} label="Kind of value" value=${hasChoices ? CHOICES : field.type} options=${kinds} onChange=${setKind} />
      ${!hasChoices && html`<${FileColumn} sheet=${sheet} question=${field} textColumns=${textColumns} change=${change} />`}
      <${Check} checked=${field.many} onChange=${(many) => change({ many })}>A text may have several<//>
    </div>`;
}

