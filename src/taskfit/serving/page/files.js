// Getting files from the user to the server: chosen or dropped, one or many, with their progress.

import { call, pause } from "./api.js";
import { Dialog, html, number, plural, useEffect, useState } from "./ui.js";
import { downloadZip } from "./vendor/client-zip.js";

const TABLE = /\.(csv|tsv|xlsx?|ods|json|jsonl|parquet|sav|ris)(\.gz)?$/i;
const PROGRESS_MS = 500;

/** @param {FileList} files @returns {ChosenFile[]} */
export const listChosen = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

/** Returns the dropped files, and those in any dropped folder. Call it within the event.
 * @param {DataTransfer} transfer @returns {Promise<ChosenFile[]>} */
export async function listDropped(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry?.());
  if (!entries.some((entry) => entry?.isDirectory)) return listChosen(transfer.files);
  return (await Promise.all(entries.map(walk))).flat();
}

/** @param {any} entry @returns {Promise<ChosenFile[]>} */
async function walk(entry) {
  if (entry.isFile) return [{ file: await new Promise((...ends) => entry.file(...ends)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const picked = [];
  for (;;) { // A folder gives its entries a hundred at a time.
    const entries = await new Promise((...ends) => reader.readEntries(...ends));
    if (!entries.length) return picked;
    picked.push(...(await Promise.all(entries.map(walk))).flat());
  }
}

/** Returns the one file, or a zip of several documents, in memory. @param {ChosenFile[]} picked @param {Api.PageLimits} limits */
export async function readAsOneFile(picked, limits) {
  if (!picked.length) throw new Error("That folder is empty.");
  if (picked.reduce((bytes, { file }) => bytes + file.size, 0) > limits.upload_bytes) {
    throw new Error(`That is over the limit of ${limits.upload_bytes / 1e6} MB. Split it, or leave out some columns.`);
  }
  const [top, ...below] = picked[0].path.split("/");
  const folder = below.length && picked.every(({ path }) => path.startsWith(`${top}/`)) ? top : "";
  if (picked.length === 1 && !folder) return new File([await readBytes(picked[0].file)], top);
  if (picked.every(({ path }) => TABLE.test(path))) {
    throw new Error("None of these is a PDF, picture, docx, email, html or txt file. Choose one table at a time.");
  }
  const entries = [];
  for (const { file, path } of picked) entries.push({ name: folder ? path.slice(folder.length + 1) : path, input: await readBytes(file) });
  return new File([await downloadZip(entries).blob()], `${folder || `${picked.length} documents`}.zip`);
}

/** @param {File} file */
async function readBytes(file) {
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch {
    throw new Error(`${file.name} cannot be read. Check that it is still there, and choose it again.`);
  }
}

/** @param {{onPicked: Action<ChosenFile[]>, folder?: boolean, isPrimary?: boolean, children: Children}} props */
export function FileButton({ onPicked, folder, isPrimary, children }) {
  /** @param {{target: {files: FileList, value: string}}} event */
  function onChange({ target }) {
    if (target.files.length) onPicked(listChosen(target.files));
    target.value = ""; // So that the same file can be chosen again.
  }
  return html`
    <label class="button ${isPrimary ? "primary" : ""}">
      ${children} <input class="unseen" type="file" multiple webkitdirectory=${folder} onChange=${onChange} />
    </label>`;
}

/** Says how far the server is with the documents for a sheet, while `name` is set. @param {{name: string}} props */
export function ReadingProgress({ name }) {
  const [read, setRead] = useState({ done: 0, total: 0 });
  useEffect(() => {
    let isOpen = Boolean(name);
    setRead({ done: 0, total: 0 });
    (async () => {
      while (isOpen) {
        await pause(PROGRESS_MS);
        if (isOpen) setRead(await call("GET", `/v1/sheets/${name}/reading`));
      }
    })();
    return () => {
      isOpen = false;
    };
  }, [name]);
  const isCounted = Boolean(name) && read.total > 1;
  return html`
    <p role="status">
      ${name && (isCounted ? `Read ${number(read.done)} of ${plural(read.total, "document")}. A scan takes a few seconds a page.` : "Reading…")}
    </p>
    ${isCounted && html`<progress aria-label="Documents read" max=${read.total} value=${read.done} />`}`;
}

/** @param {{worksheets: string[], onChoose: Action<string>, onClose: Action}} props */
export function WorksheetDialog({ worksheets, onChoose, onClose }) {
  return html`
    <${Dialog} label="Which worksheet holds the texts?" onClose=${onClose}>
      <h2>Which worksheet holds the texts?</h2>
      <p class="quiet">The others are not read.</p>
      <p class="actions">
        ${worksheets.map((worksheet) => html`
          <button type="button" onClick=${() => onChoose(worksheet)}><bdi>${worksheet}</bdi></button>`)}
      </p>
      <p class="actions"><button type="button" onClick=${onClose}>Cancel</button></p>
    <//>`;
}
