// Trying a task on one text, and the screen of a task that has no sheet.

import { call, download, useResource } from "./api.js";
import { Highlighted, colourOf, fromCodePoints } from "./highlight.js";
import { Problem, describeConfidence, html, submitted, useAction, useState, useTitle } from "./ui.js";

/** @param {{name: string}} props */
export function TaskScreen({ name }) {
  const path = `/v1/tasks/${name}`;
  /** @type {Resource<Api.TaskDescription>} */
  const { data: task, error } = useResource(path);
  const downloading = useAction();
  useTitle(task?.name);
  if (!task) return html`<${Problem} message=${error} />`;

  /** @param {string} text */
  async function predict(text) {
    /** @type {Api.Predictions} */
    const { predictions, warnings } = await call("POST", `${path}/predict`, { texts: [text] });
    return [{ ...task, prediction: predictions[0], warnings }];
  }

  return html`
    <h1 class="title"><bdi>${task.name}</bdi></h1>
    <${TryBox} predict=${predict} />
    <section class="card">
      <h2>${task.question ?? (task.labels ? "Its labels" : "Its fields")}</h2>
      <dl class="pairs">
        ${(task.labels ?? task.fields ?? []).map((output) => html`
          <dt dir="auto">${String(output.label ?? output.name)}</dt>
          <dd dir="auto">${output.description}</dd>`)}
      </dl>
      <p class="actions">
        <button type="button" onClick=${() => downloading.run(() => download(`${path}/download`, task.name))}>
          Download the task
        </button>
      </p>
      <${Problem} message=${downloading.error} />
    </section>`;
}

/** `predict` takes a text, and returns the description of each task with its `prediction`.
 * @param {{predict: (text: string) => Promise<Api.TriedTask[]>}} props */
export function TryBox({ predict }) {
  const [text, setText] = useState("");
  const [tried, setTried] = useState(/** @type {{text: string, tasks: Api.TriedTask[]} | null} */ (null));
  const { run, isRunning, error } = useAction();
  const tryIt = () => run(async () => setTried({ text, tasks: await predict(text) }));
  return html`
    <form class="card" onSubmit=${submitted(tryIt)}>
      <h2>Try it on one text</h2>
      <label class="control">
        <span>Text to try</span>
        <textarea rows="3" dir="auto" required value=${text} onInput=${(event) => setText(event.target.value)} />
      </label>
      <p class="actions"><button class="primary">${isRunning ? "Trying…" : "Try"}</button></p>
      <${Problem} message=${error} />
      <div aria-live="polite">${tried?.tasks.map((task) => html`<${Tried} text=${tried.text} task=${task} />`)}</div>
    </form>`;
}

/** @param {{text: string, task: Api.TriedTask}} props */
function Tried({ text, task }) {
  const warnings = task.warnings?.map((warning) => html`<p class="warning">${warning}</p>`);
  /** @param {number} confidence */
  const sureness = (confidence) => html`<span class="quiet"> ${describeConfidence(confidence)}</span>`;
  if (task.labels) {
    const { label, confidence } = task.prediction;
    return html`
      <dl class="pairs">
        <dt dir="auto">${task.question ?? task.name}</dt>
        <dd><bdi>${[label ?? []].flat().join(", ") || "No label"}</bdi>${sureness(confidence)}</dd>
      </dl>
      ${warnings}`;
  }
  const fields = (task.fields ?? []).map(({ name, columns }, position) => ({
    name,
    colour: colourOf(position),
    isTable: Boolean(columns),
    items: [task.prediction[name]].flat().flatMap((item) => (columns ? Object.values(item) : item)).filter((item) => item.value !== null),
  }));
  const marks = fields.flatMap(({ name, colour, items }) =>
    items.filter((item) => item.start !== null)
      .map((item) => ({ ...fromCodePoints(text, [item.start, item.end]), name, colour })));
  return html`
    <p class="text" dir="auto"><${Highlighted} text=${text} marks=${marks} /></p>
    <dl class="pairs">
      ${fields.map(({ name, colour, items, isTable }) => html`
        <dt><span class="swatch ${colour}" /><bdi>${name}</bdi></dt>
        <dd>
          ${items.length === 0 && html`<span class="quiet">Not in the text</span>`}
          ${isTable
            ? task.prediction[name].map((/** @type {Record<string, any>} */ row) => html`
                <div dir="auto">${Object.values(row).map((cell) => cell.value ?? "–").join(" | ")}</div>`)
            : items.map((item) => html`<div><bdi>${item.value}</bdi>${sureness(item.confidence)}</div>`)}
        </dd>`)}
    </dl>
    ${warnings}`;
}
