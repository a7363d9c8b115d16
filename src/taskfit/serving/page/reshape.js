// Merging labels, splitting one, and giving a removed label's answers to another.

import { call } from "./api.js";
import { newLabel, withLabels } from "./label-lists.js";
import { Problem, Select, active, html, percent, plural, useAction, useState } from "./ui.js";

/** Returns labels that a sample of the rows falls into. @param {string} path @param {{text_columns: number[], question?: string, label?: string}} wanted */
export async function proposeLabels(path, wanted) {
  /** @type {Api.Proposal[]} */
  const categories = await call("POST", `${path}/categories`, wanted);
  return categories.map(({ name, description, share, typical }) =>
    newLabel(name, description, `About ${percent(share)} of the rows, such as “${typical}”`));
}

/** @param {QuestionProps} props */
export function Reshape({ sheet, question, textColumns, change }) {
  const labels = active(question.labels);
  const [keys, setKeys] = useState({ from: "", to: "" });
  const { run, isRunning, error } = useAction();
  if (labels.length < 2) return null;
  const from = labels.find(({ key }) => key === keys.from) ?? labels[0];
  const others = labels.filter((label) => label !== from);
  const to = others.find(({ key }) => key === keys.to) ?? others[0];
  /** @param {DraftLabel[]} all @param {string} merged_into */
  const without = (all, merged_into) =>
    all.map((label) => (label.key === from.key ? { ...label, removed: true, is_other: false, merged_into } : label));
  const merge = () => change((old) => {
    const spellings = from.id ? [] : [from.name, from.firstName, ...from.spellings]; // An unsaved label is not kept.
    const widen = (/** @type {DraftLabel} */ label) => (label.key === to.key ? { ...label, spellings: [...label.spellings, ...spellings] } : label);
    return { labels: without(old.labels, to.key).map(widen) };
  });
  const split = () => run(async () => {
    const parts = await proposeLabels(sheet.path, { text_columns: textColumns, question: question.id, label: from.id });
    change((old) => ({ labels: withLabels(without(old.labels, ""), parts) }));
  });
  const options = (/** @type {DraftLabel[]} */ some) => some.map(({ key, name }) => [key, name]);
  return html`
    <details class="reshape">
      <summary>Merge or split labels</summary>
      <div class="line">
        <${Select} label="Take the label" value=${from.key} options=${options(labels)} onChange=${(key) => setKeys({ ...keys, from: key })} />
        <${Select} label="Into" value=${to.key} options=${options(others)} onChange=${(key) => setKeys({ ...keys, to: key })} />
        <button type="button" onClick=${merge}>Merge</button>
        ${from.id && html`
          <button type="button" aria-disabled=${isRunning} onClick=${split}>${isRunning ? "Reading its rows…" : "Split it by its own rows"}</button>`}
      </div>
      <p class="quiet">Before anything is saved, you see what it does to your answers. It can be undone.</p>
      <${Problem} message=${error} />
    </details>`;
}

/** @param {{question: DraftQuestion, counts: Record<string, number>, changeLabel: (key: string, changes: Partial<DraftLabel>) => void}} props */
export function RemovedLabels({ question, counts, changeLabel }) {
  const targets = active(question.labels).map(({ key, name }) => [key, `Count as ${name}`]);
  return question.labels.filter((label) => label.removed && (counts[label.id] || label.merged_into)).map((label) => html`
    <div class="line removed" key=${label.key}>
      <${Select} label="Removed: ${label.name}, with ${plural(counts[label.id] ?? 0, "answer")}" value=${label.merged_into}
        options=${[["", "Set them aside"], ...targets]} onChange=${(merged_into) => changeLabel(label.key, { merged_into })} />
      <button type="button" aria-label="Restore ${label.name}" onClick=${() => changeLabel(label.key, { removed: false, merged_into: "" })}>
        Restore
      </button>
    </div>`);
}
