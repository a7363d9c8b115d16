// Beside the counts: what has changed between waves, and typical quotes.

import { call } from "./api.js";
import { Problem, html, percent, useAction, useState } from "./ui.js";

const points = (/** @type {number} */ share) => `${share > 0.005 ? "+" : ""}${Math.round(100 * share) || 0}`;

/** @param {{question: Api.PlanQuestion, changes: Api.Change[]}} props */
export function Changes({ question, changes }) {
  if (!changes.length) return null;
  const hasGroups = changes.some(({ group }) => group !== null);
  /** @param {Api.Change} change */
  const verdict = ({ beyond_chance }) => (beyond_chance === null ? "Not known" : beyond_chance ? html`<b>Yes</b>` : "No");
  return html`
    <div class="sideways" tabindex="0" role="group" aria-label="Changes">
      <table class="changes">
        <caption>Changes, in points</caption>
        <thead>
          <tr><th>Label</th>${hasGroups && html`<th>Group</th>`}<th>From</th><th>To</th><th>Change</th><th>Beyond chance?</th></tr>
        </thead>
        <tbody>
          ${changes.map((change) => html`
            <tr>
              <th scope="row" dir="auto">${question.labels.find(({ id }) => id === change.label)?.name}</th>
              ${hasGroups && html`<td dir="auto">${change.group ?? "All"}</td>`}
              <td>${percent(change.before)} <bdi class="quiet">${change.from_wave}</bdi></td>
              <td>${percent(change.after)} <bdi class="quiet">${change.to_wave}</bdi></td>
              <td><b>${points(change.change)}</b> <span class="quiet">${change.interval?.map(points).join(" to ")}</span></td>
              <td>${verdict(change)}</td>
            </tr>`)}
        </tbody>
      </table>
    </div>
    ${changes.some(({ interval }) => !interval) && html`
      <p class="quiet">A change gets its margin once both sides have ten random rows checked. Until then it may be the model's mistakes.</p>`}`;
}

/** @param {{path: string, question: Api.PlanQuestion}} props */
export function Quotes({ path, question }) {
  const [quotes, setQuotes] = useState(/** @type {Api.Quotes["quotes"] | null} */ (null));
  const { run, isRunning, error } = useAction();
  const find = () => run(async () => setQuotes((await call("GET", `${path}/quotes?question=${question.id}`)).quotes));
  const found = Object.entries(quotes ?? {}).filter(([, some]) => some.length);
  return html`
    <p class="actions">
      <button type="button" aria-disabled=${isRunning} onClick=${find}>${isRunning ? "Finding quotes…" : "Show typical quotes"}</button>
      ${quotes && !found.length && html`<span class="quiet">There is none yet.</span>`}
    </p>
    <${Problem} message=${error} />
    ${found.length > 0 && html`
      <dl class="pairs quotes">
        ${found.map(([label, some]) => html`
          <dt dir="auto">${label}</dt>
          <dd>${some.map(({ text, sentiment }) => html`<p><q dir="auto">${text}</q> <span class="quiet">${sentiment}</span></p>`)}</dd>`)}
      </dl>`}`;
}
