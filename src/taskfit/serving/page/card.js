// One row with its questions, to be answered or corrected.
//
// What the card shows is what Save stores. So a cell is taken once, when it first has a value, and
// no later prediction changes it under the user's hands.

import { useResource } from "./api.js";
import { SKIP, saveAnswers } from "./changes.js";
import { Grid, withCell } from "./grid.js";
import { colourOf, fromCodePoints, markFields } from "./highlight.js";
import { FieldInput, LabelChoice } from "./inputs.js";
import { Reading } from "./reading.js";
import {
  Problem, active, clickedOnce, columnName, hasLabels, html, submitted, toggled, useLayoutEffect, useRef, useState,
} from "./ui.js";

/** @param {{sheet: OpenSheet, row: Row}} props */
export function Context({ sheet, row }) {
  const pairs = sheet.state.plan.context_columns.map((column, at) => [columnName(sheet.file, column), row.context[at]]);
  const filled = pairs.filter(([, value]) => value);
  return filled.length > 0 && html`
    <p class="context quiet">${filled.map(([name, value]) => html`<span><bdi>${name}</bdi>: <bdi>${value}</bdi></span>`)}</p>`;
}

/** `onDone` is called once the row is answered, skipped or cleared. `children` are more buttons.
 * @param {{sheet: OpenSheet, row: Row, title?: string, onDone: Action, children: Children}} props */
export function Card({ sheet, row, title, onDone, children }) {
  const { questions } = sheet;
  const [edits, setEdits] = useState(/** @type {Cells} */ ({}));
  const [problem, setProblem] = useState("");
  const fields = questions.filter((question) => !hasLabels(question));
  const [target, setTarget] = useState(/** @type {Target} */ ({ id: fields[0]?.id }));
  const seen = useRef(row.revision).current;
  const shown = useShownCells(row, questions);
  const form = useRef(/** @type {HTMLElement | null} */ (null));
  const isDone = useRef(false);

  const cells = { ...shown, ...edits };
  /** @param {Api.PlanQuestion} question @param {string[]} values @param {Span[]} [places] */
  const edit = (question, values, places) => setEdits((old) => ({ ...old, [question.id]: { values, places, source: "edit" } }));
  const isOneClick = questions.length === 1 && hasLabels(questions[0]) && !questions[0].many;

  /** @param {[string, string[] | null, Span[]?][]} answers */
  function store(answers) {
    if (isDone.current) return;
    isDone.current = true;
    const ofThisRow = answers.map(([question, values, spans = []]) => ({ rows: [row.row], question, values, spans }));
    if (ofThisRow.length) saveAnswers(sheet.name, ofThisRow, { seen, check: row.check });
    onDone();
  }

  function save(chosen = cells) {
    /** @type {[string, string[] | null, Span[]?][]} */
    const answers = [];
    for (const question of questions) {
      const cell = chosen[question.id];
      if (!cell && !(hasLabels(question) && question.many && row.check)) {
        const action = hasLabels(question) ? "Choose a label for" : "Wait for the model, or type the value of";
        setProblem(`${action} “${question.name}”.`);
        return;
      }
      if (cell?.source !== "person") answers.push([question.id, cell?.values ?? [], question.kind === "field" ? placesOf(cell) : []]);
    }
    store(row.skipped ? [...answers, [SKIP, null]] : answers);
  }

  /** @param {Api.PlanQuestion} question @param {string} id */
  function choose(question, id) {
    if (isOneClick) save({ [question.id]: { values: [id] } });
    else edit(question, question.many ? toggled(cells[question.id]?.values ?? [], id) : [id]);
  }

  const skip = () => store([[SKIP, []]]);
  const answered = questions.filter((question) => ["person", "file"].includes(shown[question.id]?.source ?? ""));
  const clear = () => store(answered.map((question) => [question.id, null]));

  useShortcuts(form, (key, target) => {
    const focusedId = target.closest("[data-question]")?.getAttribute("data-question");
    const question = questions.find((other) => other.id === focusedId) ?? questions.find(hasLabels);
    const label = /^[1-9]$/.test(key) && question && hasLabels(question) && active(question.labels)[Number(key) - 1];
    if (label) return () => choose(question, label.id);
    if (key === "s") return skip;
    if (key === "Enter" && !target.closest("button, a, summary")) return () => save();
  });
  useLayoutEffect(() => {
    queueMicrotask(() => form.current?.focus({ preventScroll: true })); // After any dialog has opened.
  }, []);

  const field = fields.find((question) => question.id === target.id);
  const column = field?.labels.find((label) => label.id === target.column);
  const targetName = field?.kind === "table" ? column && `${column.name}, row ${(target.row ?? 0) + 1}` : field?.name;

  /** @param {Picked} picked */
  function takePick({ value, span }) {
    if (!field) return;
    const cell = cells[field.id];
    if (column) return edit(field, withCell(cell, target.row ?? 0, column.id, value));
    // What overlaps an item of a list is a better form of it.
    const isOther = (/** @type {Picked} */ item) =>
      item.value && item.value !== value && !(span && item.span && item.span[0] < span[1] && span[0] < item.span[1]);
    const items = (field.many ? (cell?.values ?? []) : []).map((each, at) => ({ value: each, span: placesOf(cell)[at] ?? null }));
    const kept = [...items.filter(isOther), { value, span }];
    edit(field, kept.map((item) => item.value), kept.map((item) => item.span));
  }

  /** @param {Api.PlanQuestion} question @param {number} position */
  function control(question, position) {
    const [key, cell, colour] = [question.id, cells[question.id], colourOf(position)];
    const onChange = (/** @type {string[]} */ values) =>
      edit(question, values, values.map((value, at) => (value === cell?.values[at] && placesOf(cell)[at]) || null));
    if (hasLabels(question)) {
      return html`
        <${LabelChoice} key=${key} question=${question} cell=${cell} isOneClick=${isOneClick} onChoose=${(id) => choose(question, id)} />`;
    }
    if (question.kind === "table") {
      return html`
        <${Grid} key=${key} table=${question} cell=${cell} colour=${colour} target=${target} onFocus=${setTarget}
          onChange=${(values) => edit(question, values)} />`;
    }
    return html`
      <${FieldInput} key=${key} field=${question} cell=${cell} text=${row.text} colour=${colour} isActive=${question === field}
        onFocus=${() => setTarget({ id: key })} onChange=${onChange} />`;
  }

  const marks = [...markFields(row.text, questions, cells), ...usePassages(sheet, row, cells)];
  return html`
    <form class="row-card" ref=${form} tabindex="-1" aria-label="Row ${row.row + 1}" data-row=${row.row}
      onSubmit=${submitted(() => save())}>
      <h2>Row ${row.row + 1} <span class="quiet">${title}</span></h2>
      <div class="row-body ${fields.length || row.has_pages ? "beside" : ""}">
        <div class="reading">
          <${Reading} sheet=${sheet} row=${row} marks=${marks} target=${targetName} focus=${field?.id} onPick=${takePick} />
          <${Context} sheet=${sheet} row=${row} />
          ${row.problem && html`<p class="warning">${row.problem}</p>`}
        </div>
        <div class="answers">
          ${questions.map(control)}
        </div>
      </div>
      <${Problem} message=${problem} />
      <p class="actions">
        ${(!isOneClick || cells[questions[0].id]) && html`
          <button class="primary" onClick=${clickedOnce(() => save())}><kbd aria-hidden="true">Enter</kbd>${isOneClick ? "Confirm" : "Save"}</button>`}
        <button type="button" onClick=${clickedOnce(skip)}><kbd aria-hidden="true">S</kbd>Skip</button>
        ${answered.length > 0 && html`<button type="button" onClick=${clickedOnce(clear)}>Clear the answer</button>`}
        ${children}
      </p>
    </form>`;
}

/** Returns the span of each of a field's values, where that is known. @param {Cell | null | undefined} cell */
const placesOf = (cell) => cell?.places ?? (cell?.spans?.length === cell?.values.length ? (cell?.spans ?? []) : []);

/** Returns a mark for the passage behind each label on the card. They come a moment after the row.
 * @param {OpenSheet} sheet @param {Row} row @param {Cells} cells @returns {Mark[]} */
function usePassages({ path, questions }, row, cells) {
  const labelled = questions.filter((question) => hasLabels(question) && cells[question.id]);
  const isWanted = labelled.some(({ id }) => cells[id]?.source !== "edit");
  /** @type {Resource<Api.Passages>} */
  const { data } = useResource(isWanted ? `${path}/passages?row=${row.row}` : null);
  return labelled.flatMap((question) => (cells[question.id]?.values ?? []).flatMap((id) => {
    const span = data?.spans[question.id]?.[id];
    const name = `Why: ${question.labels.find((label) => label.id === id)?.name}`;
    return span ? [{ ...fromCodePoints(row.text, span), name, question: question.id, colour: "passage" }] : [];
  }));
}

/** @param {Row} row @param {Api.PlanQuestion[]} questions */
function useShownCells(row, questions) {
  const shown = useRef(/** @type {Cells} */ ({})).current;
  for (const question of questions) {
    const cell = row.cells[question.id];
    // A row that measures the model must not be swayed by the model's label.
    const isHidden = row.check && hasLabels(question) && ["model", "llm"].includes(cell?.source ?? "");
    if (cell && !isHidden) shown[question.id] ??= cell;
  }
  return shown;
}

/** `findAction(key, target)` returns what a key does, if anything. Typing and held keys do nothing.
 * @param {Ref<HTMLElement | null>} element @param {(key: string, target: Element) => Action | false | undefined} findAction */
export function useShortcuts(element, findAction) {
  const latest = useRef(findAction);
  latest.current = findAction;
  useLayoutEffect(() => {
    /** @param {KeyboardEvent} event */
    function onKeyDown(event) {
      const target = /** @type {Element} */ (event.target);
      if (event.repeat && event.key === "Enter") event.preventDefault();
      const isTyping = target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
      const isModified = event.ctrlKey || event.metaKey || event.altKey;
      if (isTyping || isModified || event.repeat || !element.current?.offsetParent) return;
      const action = latest.current(event.key.length === 1 ? event.key.toLowerCase() : event.key, target);
      if (!action) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}
