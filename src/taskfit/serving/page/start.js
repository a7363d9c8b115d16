// Before a file has questions: reading it in another way, or starting from what was taught elsewhere.

import { call, useResource } from "./api.js";
import { client, receiveState, sign } from "./changes.js";
import { FileButton } from "./files.js";
import { go, queryString, sheetLink } from "./router.js";
import { Check, Confirm, Problem, active, columnName, createStore, html, toggled, useAction, useState } from "./ui.js";

const NO_COLUMN = "Tick the column that holds the texts.";

/** A task's zip that was dropped on the first screen, and waits for a file to answer. */
export const waitingTask = createStore(/** @type {File | null} */ (null));

/** @param {OpenSheet} sheet */
const refresh = async ({ name, path }) => receiveState(name, await call("GET", `${path}/state?client=${client}`));

/** @param {{sheet: OpenSheet}} props */
export function ReadingOptions({ sheet }) {
  const { file } = sheet;
  const { run, error } = useAction();
  const reread = (/** @type {Partial<Api.HowToRead>} */ how) => run(async () => {
    await call("POST", `${sheet.path}/reread`, how);
    await refresh(sheet);
  });
  const isPlainText = /\.(txt|md)$/i.test(file.title);
  const isGrid = /\.(csv|tsv|tab|xls[xmb]?|ods)(\.gz)?$/i.test(file.title);
  return html`
    ${isPlainText && html`
      <${Check} checked=${file.holds_documents} onChange=${(as_document) => reread({ as_document })}>
        This is one document, not a text on each line
      <//>`}
    ${isGrid && html`
      <${Check} checked=${!file.has_header} onChange=${(isData) => reread({ header: !isData })}>
        The first row holds a text, not the columns' names
      <//>`}
    <${Problem} message=${error} />`;
}

/** @param {{sheet: OpenSheet}} props */
export function StartFrom({ sheet }) {
  const { name, path, file } = sheet;
  /** @type {Resource<Api.SheetList>} */
  const { data } = useResource("/v1/sheets");
  const { run, isRunning, error } = useAction();
  const guessed = file.holds_documents || file.columns.length === 1 ? [file.text_column] : [];
  const fromZip = (/** @type {File | null} */ zip) => zip && { title: zip.name, zip, wanted: [], columns: guessed };
  const [source, setSource] = useState(
    /** @type {{title: string, zip?: File, sheet?: string, wanted: string[], columns: number[]} | null} */ (fromZip(waitingTask.value)),
  );
  const others = (data?.sheets ?? []).filter((other) => other.name !== name && other.questions.length);

  /** @param {Api.SheetSummary} other */
  async function matchSheet(other) {
    const [theirs, { plan }] = await Promise.all(["file", "state"].map((route) => call("GET", `/v1/sheets/${other.name}/${route}`)));
    /** @type {string[]} */
    const wanted = active(plan.questions).length ? plan.text_columns.map((/** @type {number} */ at) => columnName(theirs, at)) : [];
    const keys = wanted.map((column) => column.trim().toLowerCase());
    const named = [...file.columns.keys()].filter((at) => keys.includes(file.columns[at].name.trim().toLowerCase()));
    setSource({ title: other.title, sheet: other.name, wanted, columns: named.length === keys.length ? named : guessed });
  }

  function close() {
    waitingTask.set(null);
    setSource(null);
  }

  const start = () => source && run(async () => {
    if (!source.columns.length) throw new Error(NO_COLUMN);
    if (source.zip) await call("POST", `${path}/start/tasks${queryString({ column: source.columns })}`, source.zip);
    else await call("POST", `${path}/start/sheet`, { sheet: source.sheet, text_columns: source.columns, ...sign(name) });
    close();
    await refresh(sheet);
    go(sheetLink(name, "rows"));
  });

  return html`
    <section class="card">
      <h2>Taught this before?</h2>
      <p class="actions">
        ${others.map((other) => html`
          <button type="button" onClick=${() => run(() => matchSheet(other))}><span>Start from <bdi>${other.title}</bdi></span></button>`)}
        <${FileButton} onPicked=${(picked) => setSource(fromZip(picked[0].file))}>Start from a task's zip<//>
      </p>
      <${Problem} message=${!source && error} />
    </section>
    ${source && html`
      <${Confirm} title="Start from ${source.title}?" action=${isRunning ? "Starting…" : "Start"} onConfirm=${start} onClose=${close}>
        <p>
          ${source.zip
            ? "The task answers these rows as it is. Once you correct one, it is fitted again on your answers and its own surest ones."
            : "Its questions are copied, and its answers teach the model. The other file does not change."}
        </p>
        ${!file.holds_documents && html`
          <fieldset class="choice scrolling">
            <legend>Which columns hold the text?</legend>
            ${source.wanted.length > 0 && html`<p class="quiet">The other file's were <bdi>${source.wanted.join(", ")}</bdi>.</p>`}
            ${file.columns.map(({ first }, at) => html`
              <${Check} checked=${source.columns.includes(at)}
                onChange=${() => setSource({ ...source, columns: toggled(source.columns, at).sort((a, b) => a - b) })}>
                <bdi>${columnName(file, at)}</bdi> <bdi class="quiet">${first.slice(0, 60)}</bdi>
              <//>`)}
          </fieldset>`}
        <${Problem} message=${error === NO_COLUMN && source.columns.length ? "" : error} />
      <//>`}`;
}
