// The choices about models: the smaller or the larger, and an LLM that answers some rows.

import { call } from "./api.js";
import { sendAll, sign } from "./changes.js";
import { Confirm, Problem, active, columnName, hasLabels, html, number, plural, useAction, useState } from "./ui.js";

const USUAL_LLM_ROWS = 100;

/** @param {number} seconds */
export function describeTime(seconds) {
  if (seconds < 10) return "a few seconds";
  if (seconds < 55) return `about ${10 * Math.round(seconds / 10)} seconds`;
  return `about ${seconds < 5400 ? plural(Math.round(seconds / 60), "minute") : plural(Math.round(seconds / 3600), "hour")}`;
}

/** @param {{file: Api.SheetFile, draft: Draft, change: Edit<Draft>}} props */
export function SizeChoice({ file, draft, change }) {
  const questions = active(draft.questions);
  const labelled = questions.filter(hasLabels).length;
  if (!labelled) return null; // Fields have one model.
  /** @param {"fast" | "accurate"} size @param {string} title @param {string} what */
  function option(size, title, what) {
    const once = (/** @type {number[]} */ pace) => draft.text_columns.reduce((sum, column) => sum + pace[column], 0);
    const seconds = labelled * once(file.pace[size]) + (questions.length > labelled ? 3 * once(file.pace.fast) : 0);
    return html`
      <label class="button size">
        <input type="radio" name="size" checked=${draft.size === size} onChange=${() => change({ size })} />
        <span><b>${title}</b>: ${describeTime(seconds)} for this file.<br /><span class="quiet">${what}</span></span>
      </label>`;
  }
  return html`
    <fieldset class="card">
      <legend class="unseen">Which model?</legend>
      <h2>Which model?</h2>
      <div class="options">
        ${option("fast", "Fast", "Good at sorting into categories, and learns from each answer at once.")}
        ${option("accurate", "Accurate", "Understands questions, themes and fields better. Its first use downloads 600 MB.")}
      </div>
    </fieldset>`;
}

/** Shown only where the server was started with an LLM. @param {{sheet: OpenSheet}} props */
export function AskLlm({ sheet }) {
  const { name, path, file, state } = sheet;
  const [rows, setRows] = useState(/** @type {number | null} */ (null));
  const { run, error } = useAction();
  if (!file.llm) return null;
  const { is_running, done, wanted, note } = state.llm;
  const tasks = new Set(sheet.questions.map(({ kind, id }) => (kind === "labels" ? id : "fields"))).size;
  const send = () => run(async () => {
    await sendAll();
    await call("POST", `${path}/llm`, { rows, ...sign(name) });
    setRows(null);
  });
  return html`
    <div class="actions llm">
      ${is_running
        ? html`<button type="button" onClick=${() => call("DELETE", `${path}/llm`)}>Stop the LLM</button>`
        : html`<button type="button" onClick=${() => setRows(Math.min(USUAL_LLM_ROWS, file.rows))}>Let an LLM answer some rows…</button>`}
      <span class="quiet" role="status">${is_running ? `Asked about ${number(done)} of up to ${plural(wanted, "row")}…` : note}</span>
    </div>
    ${rows !== null && html`
      <${Confirm} title="Send rows to ${file.llm.host}?" action="Send them" onConfirm=${send} onClose=${() => setRows(null)}>
        <p>
          This sends your questions and labels, and the text of up to ${plural(rows, "row")} (from <bdi>${state.plan.text_columns.map((column) => columnName(file, column)).join(", ")}</bdi>),
          to the model <b><bdi>${file.llm.model}</bdi></b> at <b><bdi>${file.llm.host}</bdi></b>${tasks > 1 ? `, once for each of your ${tasks} tasks` : ""}.
          No other column is sent, and none of your answers.
        </p>
        <label class="control">
          <span>Rows to send</span>
          <input type="number" min="1" max=${file.limits.llm_rows} defaultValue=${Math.min(USUAL_LLM_ROWS, file.rows)}
            onInput=${(event) => setRows(event.target.valueAsNumber || 1)} />
        </label>
        <p class="quiet">Its answers teach the model. They are marked as a model's, lose to yours, and never count as checks.</p>
        <${Problem} message=${error} />
      <//>`}`;
}
