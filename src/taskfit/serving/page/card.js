// One row with its questions, to be answered or corrected.
//
// What the card shows is what Save stores. So a cell is taken once, when it first has a value, and
// no later prediction changes it under the user's hands.

import { SKIP, saveAnswers } from "./changes.js";
import { Highlighted, colourOf, findValue, markFields } from "./highlight.js";
import {
  Problem, active, clickedOnce, columnName, describeConfidence, html, submitted, toggled, useLayoutEffect, useRef, useState,
} from "./ui.js";

const KEYED_LABELS = 9;
const LABELS_WITHOUT_SEARCH = 12;
/** @type {Record<string, string>} */
const SOURCES = { person: "your answer", file: "from the file", "same text": "as another row with this text" };

/** @param {Cell} cell */
export const describeSource = (cell) => SOURCES[cell.source ?? ""] ?? describeConfidence(cell.confidence);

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
  const [edits, setEdits] = useState(/** @type {Record<string, string[]>} */ ({}));
  const [problem, setProblem] = useState("");
  const fields = questions.filter((question) => question.kind === "field");
  const [fieldId, setFieldId] = useState(fields[0]?.id);
  const seen = useRef(row.revision).current;
  const shown = useShownCells(row, questions);
  const form = useRef(/** @type {HTMLElement | null} */ (null));
  const isDone = useRef(false);

  const cells = { ...shown };
  for (const [id, values] of Object.entries(edits)) cells[id] = { values, source: "edit" };
  /** @param {Api.PlanQuestion} question @param {string[]} values */
  const edit = (question, values) => setEdits((old) => ({ ...old, [question.id]: values }));
  const isOneClick = questions.length === 1 && questions[0].kind !== "field" && !questions[0].many;

  /** @param {[string, string[] | null][]} answers */
  function store(answers) {
    if (isDone.current) return;
    isDone.current = true;
    const ofThisRow = answers.map(([question, values]) => ({ rows: [row.row], question, values }));
    if (ofThisRow.length) saveAnswers(sheet.name, ofThisRow, { seen, check: row.check });
    onDone();
  }

  function save(chosen = cells) {
    /** @type {[string, string[] | null][]} */
    const answers = [];
    for (const question of questions) {
      const cell = chosen[question.id];
      if (!cell && !(question.kind !== "field" && question.many && row.check)) {
        const action = question.kind === "field" ? "Wait for the model, or type the value of" : "Choose a label for";
        setProblem(`${action} “${question.name}”.`);
        return;
      }
      if (cell?.source !== "person") answers.push([question.id, cell?.values.filter((value) => value.trim()) ?? []]);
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
    const question = questions.find((other) => other.id === focusedId) ?? questions.find((other) => other.kind !== "field");
    const label = /^[1-9]$/.test(key) && question && active(question.labels)[Number(key) - 1];
    if (label) return () => choose(question, label.id);
    if (key === "s") return skip;
    if (key === "Enter" && !target.closest("button, a, summary")) return () => save();
  });
  useLayoutEffect(() => {
    queueMicrotask(() => form.current?.focus({ preventScroll: true })); // After any dialog has opened.
  }, []);

  const field = fields.find((question) => question.id === fieldId) ?? fields[0];
  function takeSelection(/** @type {string} */ value) {
    const others = field.many ? (cells[field.id]?.values ?? []).filter((other) => other && other !== value) : [];
    edit(field, [...others, value]);
  }

  return html`
    <form class="row-card" ref=${form} tabindex="-1" aria-label="Row ${row.row + 1}" data-row=${row.row}
      onSubmit=${submitted(() => save())}>
      <h2>Row ${row.row + 1} <span class="quiet">${title}</span></h2>
      <div class="row-body ${fields.length ? "beside" : ""}">
        <div class="reading">
          <${SelectableText} text=${row.text} marks=${markFields(row.text, questions, cells)} field=${field} onSelect=${takeSelection} />
          <${Context} sheet=${sheet} row=${row} />
          ${row.problem && html`<p class="warning">${row.problem}</p>`}
        </div>
        <div class="answers">
          ${questions.map((question, position) => question.kind === "field"
            ? html`
                <${FieldInput} key=${question.id} field=${question} cell=${cells[question.id]} text=${row.text}
                  colour=${colourOf(position)} isActive=${question === field}
                  onFocus=${() => setFieldId(question.id)} onChange=${(values) => edit(question, values)} />`
            : html`
                <${LabelChoice} key=${question.id} question=${question} cell=${cells[question.id]}
                  isOneClick=${isOneClick} onChoose=${(id) => choose(question, id)} />`)}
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

/** @param {Row} row @param {Api.PlanQuestion[]} questions */
function useShownCells(row, questions) {
  const shown = useRef(/** @type {Cells} */ ({})).current;
  for (const question of questions) {
    const cell = row.cells[question.id];
    // A row that measures the model must not be swayed by the model's label.
    const isHidden = row.check && question.kind !== "field" && cell?.source === "model";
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

/** @param {{text: string, marks: Mark[], field?: Api.PlanQuestion, onSelect: Action<string>}} props */
function SelectableText({ text, marks, field, onSelect }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const [selected, setSelected] = useState("");
  function readSelection() {
    const selection = getSelection();
    if (!selection?.rangeCount) return "";
    const range = selection.getRangeAt(0).cloneRange();
    if (!box.current?.contains(range.startContainer)) return "";
    if (!box.current.contains(range.endContainer)) range.setEnd(box.current, box.current.childNodes.length);
    return range.toString().trim();
  }
  function take() {
    const value = readSelection();
    if (!field || !value) return;
    onSelect(value);
    getSelection()?.removeAllRanges();
  }
  useLayoutEffect(() => {
    const onChange = () => setSelected(readSelection());
    document.addEventListener("selectionchange", onChange);
    return () => document.removeEventListener("selectionchange", onChange);
  }, []);
  // A mouse's selection is taken when it ends. One by touch or by keys has no end, and needs the button.
  return html`
    <blockquote class="text" ref=${box} dir="auto" tabindex="0" onPointerUp=${(event) => event.pointerType === "mouse" && take()}>
      <${Highlighted} text=${text} marks=${marks} />
    </blockquote>
    ${field && html`
      <p class="actions hint">
        ${selected
          ? html`<button type="button" onPointerDown=${(event) => event.preventDefault()} onClick=${take}>Use as <bdi>${field.name}</bdi></button>`
          : html`<span class="quiet">Select words in the text to give them to <b><bdi>${field.name}</bdi></b>.</span>`}
      </p>`}`;
}

/** @param {{question: Api.PlanQuestion, cell?: Cell, isOneClick: boolean, onChoose: Action<string>}} props */
function LabelChoice({ question, cell, isOneClick, onChoose }) {
  const [search, setSearch] = useState("");
  const labels = active(question.labels);
  /** @param {Api.PlanLabel} label */
  const isChosen = (label) => cell?.values.includes(label.id) ?? false;
  const matching = labels.filter((label) => label.name.toLowerCase().includes(search.trim().toLowerCase()));
  /** @param {KeyboardEvent} event */
  function chooseFirstMatch(event) {
    if (event.key !== "Enter" || !search.trim()) return;
    event.preventDefault();
    if (matching.length) onChoose(matching[0].id);
    setSearch("");
  }
  /** @param {Api.PlanLabel} label */
  function option(label) {
    const position = labels.indexOf(label);
    const name = html`${position < KEYED_LABELS && html`<kbd aria-hidden="true">${position + 1}</kbd>`}<bdi>${label.name}</bdi>`;
    return isOneClick
      ? html`
          <button type="button" key=${label.id} title=${label.description} aria-pressed=${isChosen(label)}
            onClick=${clickedOnce(() => onChoose(label.id))}>${name}</button>`
      : html`
          <label class="button" key=${label.id} title=${label.description}>
            <input type=${question.many ? "checkbox" : "radio"} name=${question.id} checked=${isChosen(label)}
              onChange=${() => onChoose(label.id)} />${name}
          </label>`;
  }
  const chosenNames = labels.filter(isChosen).map((label) => label.name).join(", ") || "none";
  return html`
    <fieldset class="choice" data-question=${question.id}>
      <legend>
        <bdi>${question.description || question.name}</bdi>
        ${cell && cell.source !== "edit" && html`<span class="quiet"> <bdi>${chosenNames}</bdi>, ${describeSource(cell)}</span>`}
      </legend>
      ${labels.length > LABELS_WITHOUT_SEARCH && html`
        <input type="search" aria-label="Find a label of ${question.name}" placeholder="Find a label" value=${search}
          onInput=${(event) => setSearch(event.target.value)} onKeyDown=${chooseFirstMatch} />`}
      <div class="options">${matching.map(option)}</div>
    </fieldset>`;
}

/** @param {{field: Api.PlanQuestion, cell?: Cell, text: string, colour: string, isActive: boolean, onFocus: Action, onChange: Action<string[]>}} props */
function FieldInput({ field, cell, text, colour, isActive, onFocus, onChange }) {
  const values = cell?.values ?? [];
  // A list always ends in an empty box, for one more value.
  const boxes = field.many && values.at(-1) !== "" ? [...values, ""] : values.length ? values : [""];
  const strangers = cell?.unlearnable
    ?? (cell?.source === "model" ? [] : values.filter((value) => value.trim() && !findValue(text, value)));
  const setValue = (/** @type {number} */ at, /** @type {string} */ value) => onChange(boxes.with(at, value));
  const placeholder = (/** @type {number} */ at) => (!cell ? "…" : at > 0 ? "One more" : "Not in the text");
  return html`
    <div class="field ${isActive ? "active" : ""}" onFocusIn=${onFocus}>
      <label for="field-${field.id}" title=${field.description}><span class="swatch ${colour}" /><bdi>${field.name}</bdi></label>
      <span class="quiet">${cell && cell.source !== "edit" ? describeSource(cell) : ""}</span>
      ${boxes.map((value, at) => html`
        <input id=${at === 0 ? `field-${field.id}` : null} aria-label=${at > 0 ? `${field.name} ${at + 1}` : null}
          dir="auto" autocomplete="off" placeholder=${placeholder(at)} value=${value.replace(/\s*\n\s*/g, " ")}
          onInput=${(event) => setValue(at, event.target.value)} />`)}
      ${strangers.length > 0 && html`
        <p class="warning">
          The text does not spell “<bdi>${strangers[0]}</bdi>”. It is kept for this row, but the model
          ${field.type === "text" ? " cannot learn from it." : ` learns from it only if the text has the same ${field.type} in another form.`}
        </p>`}
    </div>`;
}
