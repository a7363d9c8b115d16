// The files that a sheet is made of, and adding another, such as next month's.

import { call } from "./api.js";
import { sendAll, sign } from "./changes.js";
import { FileButton, ReadingProgress, WorksheetDialog, readAsOneFile } from "./files.js";
import { queryString } from "./router.js";
import { Check, Confirm, Problem, Select, columnName, html, number, plural, useAction, useState } from "./ui.js";

/** @typedef {{file: File, worksheet: string, preview: Api.BatchPreview}} Offer */

/** @param {ScreenProps} props */
export function FilesScreen({ sheet }) {
  const { name, path, file } = sheet;
  const { run, isRunning, error } = useAction();
  const [offer, setOffer] = useState(/** @type {Offer | null} */ (null));
  const [workbook, setWorkbook] = useState(/** @type {{file: File, worksheets: string[]} | null} */ (null));

  /** @param {File} added @param {string} worksheet @param {Record<string, any>} [more] @returns {Promise<Api.BatchPreview>} */
  const send = (added, worksheet, more = {}) =>
    call("POST", `${path}/batches${queryString({ file: added.name, worksheet, ...more })}`, added);

  /** @param {File} added */
  async function preview(added, worksheet = "", more = {}) {
    setWorkbook(null);
    try {
      setOffer({ file: added, worksheet, preview: await send(added, worksheet, more) });
    } catch (refusal) {
      if (!refusal.answer?.worksheets) throw refusal;
      setWorkbook({ file: added, worksheets: refusal.answer.worksheets });
    }
  }

  const asQuery = (/** @type {(number | null)[]} */ match) => ({ column: match.map((column) => column ?? -1) });
  /** @param {(number | null)[]} match */
  const rematch = (match) => offer && run(() => preview(offer.file, offer.worksheet, asQuery(match)));
  const add = (/** @type {boolean} */ keep_known) => offer && run(async () => {
    await sendAll();
    await send(offer.file, offer.worksheet, { ...asQuery(offer.preview.match), confirmed: true, keep_known, ...sign(name) });
    setOffer(null);
  });
  /** @param {ChosenFile[]} picked */
  const onPicked = (picked) => run(async () => preview(await readAsOneFile(picked, file.limits)));

  return html`
    <section class="card">
      <h2>Batches</h2>
      <p>Add next month's file here. What you have taught answers its rows, and Results compares the batches.</p>
      <ul class="entries">
        ${file.batches.map(({ title, rows }) => html`<li><bdi>${title}</bdi><span class="quiet">${plural(rows, "row")}</span></li>`)}
      </ul>
      <p class="actions">
        <${FileButton} isPrimary onPicked=${onPicked}>${file.holds_documents ? "Add documents" : "Add a file"}<//>
        ${file.holds_documents && html`<${FileButton} folder onPicked=${onPicked}>Add a folder<//>`}
      </p>
      <${ReadingProgress} name=${isRunning && !offer ? name : ""} />
      <${Problem} message=${!offer && error} />
    </section>
    ${workbook && html`
      <${WorksheetDialog} worksheets=${workbook.worksheets} onClose=${() => setWorkbook(null)}
        onChoose=${(worksheet) => run(() => preview(workbook.file, worksheet))} />`}
    ${offer && html`
      <${Matching} sheet=${sheet} offer=${offer} error=${error} onMatch=${rematch} onAdd=${add} onClose=${() => setOffer(null)} />`}`;
}

/** @param {{sheet: OpenSheet, offer: Offer, error: string, onMatch: Action<(number | null)[]>, onAdd: Action<boolean>, onClose: Action}} props */
function Matching({ sheet: { file, state }, offer, error, onMatch, onAdd, onClose }) {
  const [keepsKnown, setKeepsKnown] = useState(false);
  const { columns, match, rows, known } = offer.preview;
  const options = [["", "It has none"], ...columns.map((name, column) => [column, name || `Column ${column + 1}`])];
  const unused = columns.filter((_, column) => !match.includes(column));
  const lacking = state.plan.text_columns.filter((column) => match[column] === null);
  return html`
    <${Confirm} title="Add ${offer.file.name}?" action="Add ${plural(keepsKnown ? rows : rows - known, "row")}"
      onConfirm=${() => onAdd(keepsKnown)} onClose=${onClose}>
      ${lacking.length > 0 && html`
        <p class="warning">
          The model reads <bdi>${lacking.map((column) => columnName(file, column)).join(", ")}</bdi>, and the new file has no
          column of that name. Which one holds the text?
        </p>`}
      ${!file.holds_documents && html`
        <div class="matches">
          ${match.map((chosen, column) => html`
            <${Select} label="Column for ${columnName(file, column)}" value=${chosen ?? ""} options=${options}
              onChange=${(value) => onMatch(match.with(column, value === "" ? null : Number(value)))} />`)}
        </div>`}
      ${unused.length > 0 && html`<p class="quiet">Left out: <bdi>${unused.join(", ")}</bdi>.</p>`}
      ${known > 0 && html`
        <p>${number(known)} of its ${plural(rows, "row")} ${known === 1 ? "is" : "are"} here already, and will not be doubled.</p>
        <${Check} checked=${keepsKnown} onChange=${setKeepsKnown}>They only look the same: add them too<//>`}
      <${Problem} message=${error} />
    <//>`;
}

/** One line for the documents that could not be read. @param {{file: Api.SheetFile}} props */
export function Unread({ file }) {
  if (!file.unread_count) return null;
  return html`
    <details class="warning unread">
      <summary>${number(file.unread_count)} of ${plural(file.rows, "file")} could not be read, or not in full.</summary>
      <ul>${file.unread.map(([name, problem]) => html`<li><b><bdi>${name}</bdi></b>: ${problem}</li>`)}</ul>
    </details>`;
}
