// Reviewing the rows: search, filters, sorting, and answering many at once.
//
// The list of matching rows is fixed when a search is made. Their cells go on being renewed, but no
// row moves or vanishes under the pointer until the user refreshes the list.

import { useResource } from "./api.js";
import { Card, Context } from "./card.js";
import { saveAnswers, unsent, withLatestAnswers } from "./changes.js";
import { Highlighted, colourOf, findValue, markFields } from "./highlight.js";
import { go, queryString, sheetLink } from "./router.js";
import {
  Dialog, Problem, Select, active, clickedOnce, describeSource, hasLabels, html, number, plural, submitted, useEffect, useRef, useState,
} from "./ui.js";
import { UndoButton } from "./undo.js";

const PAGE_ROWS = 20;
const SHOWN_CHARACTERS = 400;
const STATUSES = [
  ["", "All rows"],
  ["unanswered", "Not answered"],
  ["answered", "Answered"],
  ["disagreed", "The model disagrees"],
  ["skipped", "Skipped"],
];
const CONFIDENCES = [
  ["", "Any"],
  ["0-0.5", "Under 50%"],
  ["0-0.7", "Under 70%"],
  ["0-0.9", "Under 90%"],
  ["0.7-1", "70% or more"],
  ["0.9-1", "90% or more"],
];
const SORTS = [
  ["", "Row number"],
  ["least sure", "Least sure first"],
  ["most sure", "Most sure first"],
  ["answer", "Answer"],
  ["text", "Text"],
];

/** @param {ScreenProps} props */
export function RowsScreen({ sheet, query }) {
  const { name, path, state, questions } = sheet;
  const question = questions.find((other) => other.id === query.question) ?? questions[0];
  const [least, most] = (query.sure ?? "").split("-");
  const { text, label, status, sort, group, wave, by, also_by, compare, weight, dates } = query;
  const counted = { group, wave, by, also_by, compare, weight, dates };
  const questionId = query.question ?? (label && question.id);
  const searchPath = `${path}/search${queryString({ text, question: questionId, label, status, least, most, sort, ...counted })}`;
  const dependsOnAnswers = label || status || least || (sort && sort !== "text");
  const search = useResource(searchPath, dependsOnAnswers ? state.stamp : `${state.plan_revision} ${state.batch_count}`);
  const { listed, isOutdated, refresh } = useFixedList(search);
  const [selected, setSelected] = useState(new Set());
  useEffect(() => setSelected(new Set()), [listed]);

  const pageCount = Math.max(1, Math.ceil(listed.length / PAGE_ROWS));
  const page = Math.min(Math.max(Math.trunc(Number(query.page)) || 1, 1), pageCount);
  const numbers = listed.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS);
  const rowsQuery = numbers.map((row) => `row=${row}`).join("&");
  /** @type {Resource<Api.ShownRows>} */
  const table = useResource(numbers.length ? `${path}/table?characters=${SHOWN_CHARACTERS}&${rowsQuery}` : null, state.stamp);
  const isSaving = unsent.use().length > 0;
  const rows = (table.data?.rows ?? []).filter((row) => numbers.includes(row.row)).map((row) => withLatestAnswers(name, row));
  const isCurrent = !isSaving && table.data?.is_current && rows[0]?.revision >= state.revision;

  const link = (/** @type {{}} */ changes) => sheetLink(name, "rows", { ...query, ...changes });
  const filter = (/** @type {Query} */ changes, options = {}) => go(link({ ...changes, page: "", at: "" }), options);

  function jump(/** @type {number} */ row) {
    const position = listed.indexOf(row - 1);
    const pageOf = (/** @type {number} */ place) => Math.floor(place / PAGE_ROWS) + 1;
    go(position < 0 ? sheetLink(name, "rows", { page: pageOf(row - 1), at: row }) : link({ page: pageOf(position), at: row }));
  }

  /** @param {number[]} someRows @param {boolean} isSelected */
  function select(someRows, isSelected) {
    const changed = new Set(selected);
    for (const row of someRows) changed[isSelected ? "add" : "delete"](row);
    setSelected(changed);
  }

  const answerable = rows.filter((row) => row.text).map((row) => row.row);
  return html`
    <section class="card">
      <${Filters} sheet=${sheet} query=${query} question=${question} filter=${filter} />
      <${Problem} message=${search.error ?? table.error} />
      <div class="actions spread">
        <span class="actions">
          <span role="status" id="matches">${search.data && plural(listed.length, "row")}</span>
          ${(group || wave) && html`
            <span>in <bdi>${group ?? wave}</bdi></span>
            <a href=${link({ group: "", wave: "", page: "" })}>Show all</a>`}
          ${isOutdated && html`<button type="button" onClick=${refresh}>Refresh the list</button>`}
          ${dependsOnAnswers && state.unswept !== 0 && html`<span class="quiet">Some rows are still being predicted.</span>`}
        </span>
        <${UndoButton} sheet=${sheet} />
      </div>
      <table class="rows" aria-busy=${numbers.length > 0 && !isCurrent}>
        <thead>
          <tr>
            <th class="box">
              <input type="checkbox" aria-label="Select the rows of this page"
                checked=${answerable.length > 0 && answerable.every((row) => selected.has(row))}
                onChange=${(event) => select(answerable, event.target.checked)} />
            </th>
            <th class="number">Row</th>
            <th>Text</th>
            <th class="results" dir="auto">${questions.length > 1 ? "Answers" : question.name}</th>
            <th class="open"><span class="unseen">Open</span></th>
          </tr>
        </thead>
        <tbody>
          ${rows.map((row) => html`
            <${TableRow} key=${row.row} sheet=${sheet} row=${row} isTarget=${row.row + 1 === Number(query.at)}
              link=${link({ open: row.row + 1 })} isSelected=${selected.has(row.row)}
              onSelect=${(isSelected) => select([row.row], isSelected)} />`)}
        </tbody>
      </table>
      <nav class="actions spread" aria-label="Pages">
        <span class="actions">
          <button type="button" disabled=${page === 1} onClick=${() => go(link({ page: page - 1, at: "" }))}>Earlier</button>
          <span class="quiet">Page ${number(page)} of ${number(pageCount)}</span>
          <button type="button" disabled=${page === pageCount} onClick=${() => go(link({ page: page + 1, at: "" }))}>Later</button>
        </span>
        <form class="actions" onSubmit=${submitted((event) => jump(event.target.elements.row.valueAsNumber))}>
          <label>Go to row <input name="row" type="number" required min="1" max=${sheet.file.rows} /></label>
          <button>Go</button>
        </form>
      </nav>
    </section>
    ${selected.size > 0 && html`
      <${BulkBar} sheet=${sheet} question=${question} selected=${selected} listed=${listed} rows=${rows}
        onSelect=${(someRows) => setSelected(new Set(someRows))} />`}
    ${query.open && html`
      <${RowDialog} key="${query.open} ${state.plan_revision}" sheet=${sheet} number=${Number(query.open) - 1}
        onClose=${() => go(link({ open: "" }), { replace: true })} />`}`;
}

/** @param {Resource<Api.FoundRows>} search */
function useFixedList(search) {
  const fixed = useRef(/** @type {{path?: string, rows: number[]}} */ ({ rows: [] }));
  const [, setRefreshes] = useState(0);
  const latest = search.data?.rows;
  const wasEmpty = fixed.current.rows.length === 0 && latest?.length;
  if (latest && (search.path !== fixed.current.path || wasEmpty)) fixed.current = { path: search.path, rows: latest };
  const listed = fixed.current.rows;
  return {
    listed,
    isOutdated: latest && (latest.length !== listed.length || latest.some((row, at) => row !== listed[at])),
    refresh() {
      fixed.current = { path: search.path, rows: latest ?? [] };
      setRefreshes((count) => count + 1);
    },
  };
}

/** @param {ScreenProps & {question: Api.PlanQuestion, filter: (changes: Query, options?: {}) => void}} props */
function Filters({ sheet, query, question, filter }) {
  const labels = !hasLabels(question)
    ? [["found", "Has a value"], ["none", "Has none"]]
    : active(question.labels).map((label) => [label.id, label.name]);
  if (hasLabels(question) && question.many) labels.push(["none", "No label"]);
  /** @param {string} label @param {string} key @param {string[][]} options */
  const choice = (label, key, options) => html`
    <${Select} label=${label} value=${query[key] ?? ""} options=${options} onChange=${(value) => filter({ [key]: value })} />`;
  const hasOneQuestion = sheet.questions.length === 1;
  return html`
    <div class="line filters" role="search">
      <label class="control description">
        <span>Search</span>
        <input type="search" dir="auto" maxlength="1000" value=${query.text ?? ""}
          onInput=${(event) => filter({ text: event.target.value }, { replace: Boolean(query.text) })} />
      </label>
      ${!hasOneQuestion && html`
        <${Select} label="About" value=${query.question ?? ""}
          options=${[["", "Every question"], ...sheet.questions.map(({ id, name }) => [id, name])]}
          onChange=${(id) => filter({ question: id, label: "" })} />`}
      ${(hasOneQuestion || query.question) && choice(hasLabels(question) ? "Label" : "Value", "label", [["", "Any"], ...labels])}
      ${choice("Show", "status", STATUSES)}
      ${choice("Confidence", "sure", CONFIDENCES)}
      ${choice("Sort by", "sort", SORTS)}
    </div>`;
}

/** @param {{sheet: OpenSheet, row: Row, isTarget: boolean, link: string, isSelected: boolean, onSelect: Action<boolean>}} props */
function TableRow({ sheet, row, isTarget, link, isSelected, onSelect }) {
  const { questions } = sheet;
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    if (!isTarget) return;
    element.current?.scrollIntoView({ block: "center" });
    element.current?.querySelector("a")?.focus();
  }, [isTarget]);
  const results = questions.map((question, position) => html`
    <div class="result">
      ${questions.length > 1 && html`
        <span class="name quiet">
          ${!hasLabels(question) && html`<span class="swatch ${colourOf(position)}" />`}<bdi>${question.name}</bdi>
        </span>`}
      <${Result} question=${question} cell=${row.cells[question.id]} text=${row.text} />
    </div>`);
  return html`
    <tr ref=${element} class=${isTarget ? "target" : ""} data-row=${row.row}>
      <td class="box">
        <input type="checkbox" aria-label="Select row ${row.row + 1}" disabled=${!row.text} checked=${isSelected}
          onChange=${(event) => onSelect(event.target.checked)} />
      </td>
      <th scope="row" class="number quiet">${row.row + 1}</th>
      <td class="words">
        <div class="text" dir="auto">
          <${Highlighted} text=${row.text} marks=${markFields(row.text, questions, row.cells)} />
        </div>
        ${!row.text && html`<span class="quiet">No text</span>`}
        <${Context} sheet=${sheet} row=${row} />
      </td>
      <td class="results">${row.text && results}${row.skipped && html`<span class="quiet">Skipped</span>`}</td>
      <td class="open">${row.text && html`<a href=${link} aria-label="Open row ${row.row + 1}">Open</a>`}</td>
    </tr>`;
}

/** @param {{question: Api.PlanQuestion, cell: Cell | null, text: string}} props */
function Result({ question, cell, text }) {
  if (!cell) return html`<span class="quiet">…</span>`;
  let names = cell.values;
  if (question.kind === "table") names = names.length ? [plural(names.length, "row")] : [];
  if (hasLabels(question)) {
    const labels = question.labels.filter((label) => cell.values.includes(label.id));
    names = labels.map(({ id, name }) => (cell.feelings?.[id] ? `${name} (${cell.feelings[id]})` : name));
  }
  const [stranger] = cell.unlearnable ?? [];
  const fault = stranger && findValue(text, stranger) ? `no ${question.type}, so not` : `not in the text, so ${question.type === "text" ? "not" : "maybe not"}`;
  return html`
    <span>
      <bdi class="value ${names.length ? "" : "quiet"}">${names.join("; ") || "none"}</bdi>${" "}
      <span class="source ${["model", "llm"].includes(cell.source ?? "") ? "quiet" : "answered"}">${describeSource(cell)}</span>
      ${stranger && html`${" "}<span class="source warning">${fault} learned</span>`}
    </span>`;
}

/** @param {{sheet: OpenSheet, question: Api.PlanQuestion, selected: Set<number>, listed: number[], rows: Row[], onSelect: Action<number[]>}} props */
function BulkBar({ sheet, question: filtered, selected, listed, rows, onSelect }) {
  const [questionId, setQuestionId] = useState(filtered.id);
  const [value, setValue] = useState("");
  const question = sheet.questions.find((other) => other.id === questionId) ?? filtered;
  const labels = active(question.labels);
  const shown = rows.filter((row) => selected.has(row.row));
  // Answers that the user cannot see on this page are never replaced.
  const areAllShown = shown.length === selected.size;

  /** @param {Pick<Api.SentAnswer, "rows" | "values">[]} answers */
  function store(answers) {
    const seen = Math.min(sheet.state.revision, ...rows.map((row) => row.revision));
    saveAnswers(sheet.name, answers.map((answer) => ({ question: question.id, spans: [], ...answer })), { seen, only_open: !areAllShown });
    onSelect([]);
  }
  /** @param {string[] | null} values */
  const giveAll = (values) => store([{ rows: [...selected], values }]);
  const confirmGuesses = () => store(shown.flatMap((row) => sheet.questions
    .filter(({ id }) => row.cells[id] && row.cells[id].source !== "person")
    .map(({ id }) => ({ rows: [row.row], question: id, values: row.cells[id]?.values ?? [] }))));
  const labelId = labels.some((label) => label.id === value) ? value : labels[0]?.id;

  return html`
    <form class="card bulk line" aria-label="Answer the selected rows"
      onSubmit=${submitted(() => giveAll(hasLabels(question) ? [labelId] : [value].filter((text) => text.trim())))}>
      <b>${plural(selected.size, "row")} selected</b>
      ${selected.size < listed.length && html`
        <button type="button" onClick=${() => onSelect(listed)}>Select all ${number(listed.length)}</button>`}
      ${sheet.questions.length > 1 && html`
        <${Select} label="Question" value=${question.id} options=${sheet.questions.map(({ id, name }) => [id, name])}
          onChange=${(id) => { setQuestionId(id); setValue(""); }} />`}
      ${question.kind === "table" ? null : question.kind === "field"
        ? html`
            <label class="control">
              <span>Give them the value</span>
              <input dir="auto" placeholder="Not in the text" value=${value} onInput=${(event) => setValue(event.target.value)} />
            </label>`
        : html`<${Select} label="Give them the label" value=${labelId} options=${labels.map(({ id, name }) => [id, name])} onChange=${setValue} />`}
      <button class="primary">${question.kind === "table" ? "They have no rows" : "Answer them"}</button>
      ${areAllShown
        ? html`
            <button type="button" onClick=${clickedOnce(confirmGuesses)}>Confirm as shown</button>
            <button type="button" onClick=${clickedOnce(() => giveAll(null))}>Clear their answers</button>`
        : html`<span class="quiet">Rows that have an answer keep it.</span>`}
      <button type="button" onClick=${() => onSelect([])}>Cancel</button>
    </form>`;
}

/** @param {{sheet: OpenSheet, number: number, onClose: Action}} props */
function RowDialog({ sheet, number: rowNumber, onClose }) {
  /** @type {Resource<Api.ShownRows>} */
  const { data, error } = useResource(`${sheet.path}/table?row=${rowNumber}`, sheet.state.stamp);
  if (!data && !error) return null;
  const row = data?.rows[0];
  const closeButton = html`<button type="button" onClick=${onClose}><kbd aria-hidden="true">Esc</kbd>Close</button>`;
  return html`
    <${Dialog} label="Row ${rowNumber + 1}" onClose=${onClose}>
      ${row?.text
        ? html`<${Card} sheet=${sheet} row=${withLatestAnswers(sheet.name, row)} onDone=${onClose}>${closeButton}<//>`
        : html`<${Problem} message="There is no such row, or it has no text.">${closeButton}<//>`}
    <//>`;
}
