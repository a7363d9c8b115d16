// Answering one row after another. A few rows are fetched ahead, so the next one shows at once.

import { call, useResource } from "./api.js";
import { Card } from "./card.js";
import { isAnsweredSince, unsent } from "./changes.js";
import { AskLlm } from "./models.js";
import { sheetLink } from "./router.js";
import { Problem, html, useRef, useState } from "./ui.js";
import { UndoButton } from "./undo.js";

/** @param {ScreenProps} props */
export function AnswerScreen({ sheet, query }) {
  const onlyChecks = query.random === "yes";
  return html`<${Questioner} key="${onlyChecks} ${sheet.state.plan_revision} ${sheet.state.batch_count}" sheet=${sheet} onlyChecks=${onlyChecks} />`;
}

/** @param {{sheet: OpenSheet, onlyChecks: boolean}} props */
function Questioner({ sheet, onlyChecks }) {
  const { name, path, state } = sheet;
  const upcomingPath = `${path}/upcoming?only_checks=${onlyChecks}`;
  /** @type {Resource<Api.ShownRows>} */
  const { data, error } = useResource(upcomingPath, state.stamp);
  const isSaving = unsent.use().length > 0;
  const [turn, setTurn] = useState(0);
  const current = useRef(/** @type {Row | undefined} */ (undefined));

  // The row on the card stays until the user is done with it, whatever the server would ask now.
  current.current ??= data?.rows.find((row) => !isAnsweredSince(name, row));
  const row = useWithPredictions(sheet, current.current, data?.rows);

  /** @param {Row | undefined} next */
  function show(next) {
    current.current = next;
    setTurn((old) => old + 1);
  }

  /** @param {Api.Undoable} undone */
  async function showUndone({ rows, row: number }) {
    if (rows > 1) return;
    const asked = (await call("GET", upcomingPath)).rows.find((/** @type {Row} */ other) => other.row === number);
    show(asked ?? (await call("GET", `${path}/table?row=${number}`)).rows[0]);
  }

  const isFinished = !row && !isSaving && data && data.revision >= state.revision;
  const undoButton = html`<${UndoButton} sheet=${sheet} onUndone=${showUndone} />`;
  return html`
    <${Problem} message=${error} />
    <section class="card">
      ${row && html`
        <${Card} key=${turn} sheet=${sheet} row=${row} onDone=${() => show(undefined)}
          title=${row.check ? "drawn at random, to measure the model" : ""} />`}
      ${isFinished && html`
        <h2>No row is left to answer</h2>
        <p>Every row is answered or skipped. <a href=${sheetLink(name, "results")}>See the results</a>.</p>`}
      ${!row && !isFinished && html`<p class="quiet">Finding the next row…</p>`}
    </section>
    <div class="actions">
      ${undoButton}
      <span class="quiet">
        ${onlyChecks
          ? html`Each of these rows narrows the margins of <a href=${sheetLink(name, "results")}>the results</a>.`
          : html`
              You need not answer every row. The model learns from each answer, and asks where it is least sure.
              Stop when <a href=${sheetLink(name, "rows")}>its guesses</a> look right.`}
      </span>
    </div>
    ${!onlyChecks && html`<${AskLlm} sheet=${sheet} />`}`;
}

/** Returns the row, with the predictions that were not there yet when it was first shown.
 * @param {OpenSheet} sheet @param {Row | undefined} row @param {Row[]} upcoming */
function useWithPredictions(sheet, row, upcoming = []) {
  const isIncomplete = row && sheet.questions.some((question) => !row.cells[question.id]);
  /** @type {Resource<Api.ShownRows>} */
  const { data } = useResource(isIncomplete ? `${sheet.path}/table?row=${row.row}` : null, sheet.state.stamp);
  if (!isIncomplete) return row;
  const cells = { ...row.cells };
  for (const fresh of [...upcoming, ...(data?.rows ?? [])]) {
    if (fresh.row !== row.row || fresh.revision < row.revision) continue;
    for (const id of Object.keys(cells)) cells[id] ??= fresh.cells[id];
  }
  return { ...row, cells };
}
