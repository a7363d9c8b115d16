// The controls with which one question of a row is answered: its labels, or a field's values.

import { findValue } from "./highlight.js";
import { findLabels } from "./label-lists.js";
import { active, clickedOnce, describeSource, html, useLayoutEffect, useRef, useState } from "./ui.js";

const KEYED_LABELS = 9;
const LABELS_WITHOUT_SEARCH = 12;

/** The question in whose box the user last typed. The next row's letters go there too, and are no shortcuts. */
let searchedLast = "";

/** @param {{question: Api.PlanQuestion, cell?: Cell, isOneClick: boolean, onChoose: Action<string>}} props */
export function LabelChoice({ question, cell, isOneClick, onChoose }) {
  const [search, setSearch] = useState("");
  const labels = active(question.labels);
  /** @param {Api.PlanLabel} label */
  const isChosen = (label) => cell?.values.includes(label.id) ?? false;
  const matching = findLabels(labels, search);
  const isClear = matching.length === 1 || matching[0]?.name.toLowerCase() === search.trim().toLowerCase();
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (searchedLast === question.id) queueMicrotask(() => queueMicrotask(() => box.current?.focus())); // After the card's.
  }, []);
  /** @param {KeyboardEvent} event */
  function chooseTheMatch(event) {
    if (event.key === "Escape") searchedLast = "";
    if (event.key !== "Enter") return;
    event.preventDefault();
    if (!search.trim() || !isClear) return;
    searchedLast = question.id;
    onChoose(matching[0].id);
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
  const chosenNames = labels.filter(isChosen).map(({ id, name }) => (cell?.feelings?.[id] ? `${name} (${cell.feelings[id]})` : name)).join(", ") || "none";
  return html`
    <fieldset class="choice" data-question=${question.id}>
      <legend>
        <bdi>${question.description || question.name}</bdi>
        ${cell && cell.source !== "edit" && html`<span class="quiet"> <bdi>${chosenNames}</bdi>, ${describeSource(cell)}</span>`}
      </legend>
      ${labels.length > LABELS_WITHOUT_SEARCH && html`
        <input type="search" ref=${box} aria-label="Find a label of ${question.name}" placeholder="Find a label" value=${search}
          onInput=${(event) => setSearch(event.target.value)} onKeyDown=${chooseTheMatch} />
        <span class="quiet" role="status"> ${search.trim() && !isClear && (matching.length ? "Type more, or choose one." : "No label has these letters.")}</span>`}
      <div class="options">${matching.map(option)}</div>
    </fieldset>`;
}

/** @param {{field: Api.PlanQuestion, cell?: Cell, text: string, colour: string, isActive: boolean, onFocus: Action, onChange: Action<string[]>}} props */
export function FieldInput({ field, cell, text, colour, isActive, onFocus, onChange }) {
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
          “<bdi>${strangers[0]}</bdi>” ${describeStranger(field, text, strangers[0])}
        </p>`}
    </div>`;
}

/** Says why a value may teach nothing. @param {Api.PlanQuestion} field @param {string} text @param {string} value */
export function describeStranger({ type }, text, value) {
  if (findValue(text, value)) return `is no ${type}. It is kept for this row, but the model will not find such values unless the field takes any text.`;
  const outcome = type === "text" ? "cannot learn from it" : `learns from it only if the text has the same ${type} in another form`;
  return `is not spelled so in the text. It is kept for this row, but the model ${outcome}.`;
}
