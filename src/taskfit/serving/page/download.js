// Taking the work away: the file with its results, and the task for other files.

import { call, download } from "./api.js";
import { sendAll } from "./changes.js";
import { TryBox } from "./try.js";
import { Problem, html, plural, stem, useAction } from "./ui.js";

/** @param {ScreenProps} props */
export function DownloadScreen({ sheet }) {
  const { name, path, file, state } = sheet;
  const parts = listParts(sheet.questions);
  const predict = (/** @type {string} */ text) => call("POST", `${path}/try`, { text });
  return html`
    <section class="card">
      <h2>The file</h2>
      <p>
        ${file.holds_documents ? "A workbook with a row for each document. It has" : "Your file as it came, with new columns:"}
        ${" "}each answer, how sure the model is of it, and who gave it (<code>person</code>, <code>file</code>,
        ${" "}<code>same text</code> or <code>model</code>).
      </p>
      <${DownloadButton} path="${path}/download" fileName="${stem(file.title)}-labelled" isPrimary
        waiting=${state.unswept ? `${plural(state.unswept, "row")} still to predict…` : "Getting it ready…"}>
        Download the file
      <//>
    </section>
    <section class="card">
      <h2>The task</h2>
      <p>What the model has learned, to use on other files. It holds none of your texts. The zip works as it is:</p>
      <pre>taskfit predict ${name}.zip ${file.holds_documents ? "folder" : "next-week.csv"} -o results.xlsx</pre>
      <${DownloadButton} path="${path}/tasks" fileName=${name} waiting="Learning your latest answers…">Download the task<//>
      ${parts.length > 1 && html`
        <p class="quiet">The zip holds a task for each of these. Python's <code>load</code> takes one at a time:</p>
        <div class="actions">
          ${parts.map(([part, title]) => html`
            <${DownloadButton} key=${part} path="${path}/tasks?part=${part}" fileName="${name}-${title}" waiting="Learning…">
              <span>Only <bdi>${title}</bdi></span>
            <//>`)}
        </div>`}
    </section>
    <${TryBox} predict=${predict} />`;
}

/** Returns the key and the title of each task: one for each set of labels, and one for the fields.
 * @param {Api.PlanQuestion[]} questions */
function listParts(questions) {
  return [...new Map(questions.map(({ kind, id, name }) => (kind === "labels" ? [id, name] : ["fields", "fields"])))];
}

/** @param {{path: string, fileName: string, waiting: string, isPrimary?: boolean, children: Children}} props */
export function DownloadButton({ path, fileName, waiting, isPrimary, children }) {
  const { run, isRunning, error } = useAction();
  const start = () => run(async () => {
    await sendAll();
    await download(path, fileName);
  });
  return html`
    <p class="actions">
      <button type="button" class=${isPrimary ? "primary" : ""} aria-disabled=${isRunning} onClick=${start}>${children}</button>
      <span class="quiet" role="status">${isRunning ? waiting : ""}</span>
    </p>
    <${Problem} message=${error} />`;
}
