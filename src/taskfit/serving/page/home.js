// The first screen: bringing texts in, and the sheets and tasks that the server has.

import { call, useResource } from "./api.js";
import { forgetSheet } from "./changes.js";
import { FileButton, ReadingProgress, WorksheetDialog, listDropped, readAsOneFile } from "./files.js";
import { go, queryString, sheetLink, taskLink } from "./router.js";
import { waitingTask } from "./start.js";
import { Confirm, Problem, Select, html, number, plural, stem, useAction, useState, useTitle } from "./ui.js";

const ENCODINGS = [
  ["", "Find it out"],
  ["utf-8", "Unicode (UTF-8)"],
  ["utf-16", "Unicode (UTF-16)"],
  ["cp1252", "Western European (Windows)"],
  ["mac-roman", "Western European (Mac)"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp1253", "Greek"],
  ["cp1254", "Turkish"],
  ["cp1255", "Hebrew"],
  ["cp1256", "Arabic"],
  ["cp932", "Japanese"],
  ["gb18030", "Chinese, simplified"],
  ["cp950", "Chinese, traditional"],
  ["cp949", "Korean"],
];

export function Home() {
  useTitle("");
  const [stamp, setStamp] = useState(0);
  /** @type {Resource<Api.Health>} */
  const { data: health } = useResource("/health");
  /** @type {Resource<Api.SheetList>} */
  const sheets = useResource("/v1/sheets", stamp);
  /** @type {Resource<Api.TaskList>} */
  const tasks = useResource("/v1/tasks", stamp);
  if (!health || !sheets.data || !tasks.data) return html`<${Problem} message=${sheets.error ?? tasks.error} />`;
  const sheetNames = sheets.data.sheets.map((sheet) => sheet.name);
  const names = [...sheetNames, ...tasks.data.tasks.map((task) => task.name)];
  const otherTasks = tasks.data.tasks.filter((task) => !sheetNames.includes(task.name));
  const refresh = () => setStamp(stamp + 1);
  return html`
    ${health.writable
      ? html`
          <${Upload} limits=${sheets.data.limits} takenNames=${names} />
          <${SheetList} sheets=${sheets.data.sheets} onChange=${refresh} />`
      : html`
          <section class="card">
            <h1>This server is read-only</h1>
            <p>
              You can try its tasks. To work on files here, whoever runs it must start it
              with <code>--workspace DIR</code>.
            </p>
          </section>`}
    ${otherTasks.length > 0 && html`<${TaskList} tasks=${otherTasks} onChange=${refresh} />`}`;
}

/** @param {{limits: Api.PageLimits, takenNames: string[]}} props */
function Upload({ limits, takenNames }) {
  const { run, isRunning, error } = useAction();
  const [encoding, setEncoding] = useState("");
  const [isOver, setIsOver] = useState(false);
  const [workbook, setWorkbook] = useState(/** @type {{file: File, worksheets: string[]} | null} */ (null));
  const [reading, setReading] = useState("");
  const task = waitingTask.use();
  const megabytes = limits.upload_bytes / 1e6;

  /** @param {File} file */
  async function send(file, worksheet = "") {
    const name = chooseName(file.name, takenNames);
    setReading(name);
    try {
      await call("PUT", `/v1/sheets/${name}${queryString({ file: file.name, worksheet, encoding })}`, file);
    } catch (refusal) {
      if (refusal.status === 409) takenNames.push(name); // By another window, a moment ago.
      if (refusal.answer?.is_task) waitingTask.set(file);
      else if (refusal.answer?.worksheets) setWorkbook({ file, worksheets: refusal.answer.worksheets });
      else throw refusal;
      return;
    }
    forgetSheet(name);
    go(sheetLink(name, "questions"));
  }

  const bring = (/** @type {ChosenFile[] | Promise<ChosenFile[]>} */ picked) =>
    run(async () => send(await readAsOneFile(await picked, limits)));

  /** @param {DragEvent} event */
  function onDrag(event) {
    event.preventDefault();
    setIsOver(event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer) bring(listDropped(event.dataTransfer));
  }

  function chooseWorksheet(/** @type {string} */ worksheet) {
    setWorkbook(null);
    if (workbook) run(() => send(workbook.file, worksheet));
  }

  return html`
    <section class="card drop ${isOver ? "over" : ""}" onDragOver=${onDrag} onDragLeave=${onDrag} onDrop=${onDrag}>
      <h1>Drop a spreadsheet or some documents here</h1>
      <p>Then say what you want to know of each row, check a few, and take the answers away.</p>
      <p class="actions centred">
        <${FileButton} isPrimary onPicked=${bring}>Choose files<//>
        <${FileButton} folder onPicked=${bring}>Choose a folder<//>
      </p>
      <${ReadingProgress} name=${isRunning ? reading : ""} />
      ${task && html`<p class="warning" role="status"><bdi>${task.name}</bdi> holds a task. Now bring the file that it is to answer.</p>`}
      <${Problem} message=${error} />
      <p class="quiet">
        A table: Excel, ods, CSV, JSON, Parquet, SPSS, RIS or plain lines, of up to ${number(limits.rows)} rows.
        Documents: PDF, scans, photos, docx, email, html or txt, or a folder or zip of them, of up to ${limits.document_pages} pages each.
        At most ${megabytes} MB. Nothing leaves this server unasked.
      </p>
      <details open=${Boolean(encoding) || /encoding/.test(error ?? "")}>
        <summary>Do letters come out wrong?</summary>
        <${Select} label="Text encoding" value=${encoding} options=${ENCODINGS} onChange=${setEncoding} />
      </details>
      ${workbook && html`
        <${WorksheetDialog} worksheets=${workbook.worksheets} onChoose=${chooseWorksheet} onClose=${() => setWorkbook(null)} />`}
    </section>`;
}

/** Returns a free name that is safe for a folder. The page itself shows the file's name.
 * @param {string} fileName @param {string[]} takenNames */
function chooseName(fileName, takenNames) {
  const words = stem(fileName).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g) ?? ["sheet"];
  const base = words.join("-").slice(0, 50).replace(/^(con|prn|aux|nul|com\d|lpt\d)$/, "$1-sheet");
  const taken = new Set(takenNames.map((name) => name.toLowerCase()));
  let name = base;
  for (let copy = 2; taken.has(name); copy += 1) name = `${base}-${copy}`;
  return name;
}

/** @param {{sheets: Api.SheetSummary[], onChange: Action}} props */
function SheetList({ sheets, onChange }) {
  const newestFirst = [...sheets].sort((a, b) => b.uploaded.localeCompare(a.uploaded));
  const when = (/** @type {string} */ date) => new Date(date).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return html`
    <section class="card">
      <h2>Your files</h2>
      ${sheets.length === 0 && html`<p class="quiet">There are none yet.</p>`}
      <ul class="entries">
        ${newestFirst.map((sheet) => html`
          <li key=${sheet.name}>
            <div>
              <a href="#/sheet/${sheet.name}"><bdi>${sheet.title}</bdi></a>
              <p class="quiet">
                ${sheet.rows === null
                  ? "This sheet cannot be read. Open it to see why."
                  : html`
                      <time datetime=${sheet.uploaded}>${when(sheet.uploaded)}</time>
                      ${` · You answered ${number(sheet.answered)} of ${plural(sheet.rows, "row")} · `}
                      <bdi>${sheet.questions.join(", ") || "Nothing is asked yet"}</bdi>`}
              </p>
            </div>
            <${DeleteButton} name=${sheet.name} title=${sheet.title} onDeleted=${onChange}>
              The server's copy of the file, your ${plural(sheet.answered, "answered row")} and the task
              will be deleted. This cannot be undone.
            <//>
          </li>`)}
      </ul>
    </section>`;
}

/** @param {{tasks: Api.TaskDescription[], onChange: Action}} props */
function TaskList({ tasks, onChange }) {
  /** @param {Api.TaskDescription} task */
  const outputs = (task) => (task.labels ?? task.fields ?? []).map((output) => output.label ?? output.name);
  return html`
    <section class="card">
      <h2>Tasks</h2>
      <ul class="entries">
        ${tasks.map((task) => html`
          <li key=${task.name}>
            <div>
              <a href=${taskLink(task.name)}><bdi>${task.name}</bdi></a>
              <p class="quiet clipped" dir="auto">${outputs(task).join(", ")}</p>
            </div>
            ${!task.read_only && html`
              <${DeleteButton} name=${task.name} title=${task.name} onDeleted=${onChange}>
                The task and its examples will be deleted. This cannot be undone.
              <//>`}
          </li>`)}
      </ul>
    </section>`;
}

/** @param {{name: string, title: string, onDeleted: Action, children: Children}} props */
function DeleteButton({ name, title, onDeleted, children }) {
  const [isAsking, setIsAsking] = useState(false);
  const { run, error } = useAction();
  const remove = () => run(async () => {
    await call("DELETE", `/v1/tasks/${name}`);
    setIsAsking(false);
    onDeleted();
  });
  return html`
    <button type="button" aria-label="Delete ${title}" onClick=${() => setIsAsking(true)}>Delete</button>
    ${isAsking && html`
      <${Confirm} title="Delete ${title}?" action="Delete it" onConfirm=${remove} onClose=${() => setIsAsking(false)}>
        <p>${children}</p>
        <${Problem} message=${error} />
      <//>`}`;
}
