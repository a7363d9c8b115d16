// The frame of a sheet's screens. It keeps asking for the state, whose `stamp` tells them to reload.

import { AnswerScreen } from "./answer.js";
import { FilesScreen, Unread } from "./batches.js";
import { call, pause, useResource } from "./api.js";
import { client, receiveState, states, unsent } from "./changes.js";
import { DownloadScreen } from "./download.js";
import { PlanScreen } from "./plan.js";
import { ResultsScreen } from "./results.js";
import { go, sheetLink } from "./router.js";
import { RowsScreen } from "./rows.js";
import { Problem, active, html, number, plural, useEffect, useState, useTitle } from "./ui.js";

const TICK_MS = 250;
const IDLE_TICKS = 6;
const SCREENS = new Map([
  ["questions", { title: "Questions", Screen: PlanScreen }],
  ["answer", { title: "Answer", Screen: AnswerScreen }],
  ["rows", { title: "Review", Screen: RowsScreen }],
  ["results", { title: "Results", Screen: ResultsScreen }],
  ["download", { title: "Take away", Screen: DownloadScreen }],
  ["files", { title: "Batches", Screen: FilesScreen }],
]);

/** @param {{name: string, screen: string, query: Query}} props */
export function Sheet({ name, screen, query }) {
  const path = `/v1/sheets/${name}`;
  const { state, error } = useSheetState(name, path);
  /** @type {Resource<Api.SheetFile>} */
  const { data: file } = useResource(state ? `${path}/file` : null, `${state?.uploaded} ${state?.batch_count}`);
  const hasPlan = Boolean(state?.plan.questions.length);
  const shown = hasPlan || screen === "questions" ? SCREENS.get(screen) : undefined;
  useTitle(file && shown && `${shown.title} · ${file.title}`);
  useEffect(() => {
    if (state && !shown) go(sheetLink(name, hasPlan ? "answer" : "questions"), { replace: true });
  });
  if (error) return html`<${Problem} message=${error}><a href="#/">Go to your files</a><//>`;
  if (!state || file?.uploaded !== state.uploaded || !shown) return html`<p class="quiet" role="status">Opening…</p>`;

  const sheet = { name, path, file, state, questions: active(state.plan.questions) };
  return html`
    <div class="heading">
      <h1 class="title"><bdi>${file.title}</bdi></h1>
      <span class="quiet" id="progress">
        ${file.worksheet && html`<bdi>${file.worksheet}</bdi>${" · "}`}
        ${`${number(state.answered)} of ${plural(file.rows, "row")} answered`}
      </span>
      <${Activity} state=${state} />
    </div>
    <nav class="steps" aria-label="Steps">
      ${[...SCREENS].map(([key, { title }]) => hasPlan || key === "questions"
        ? html`<a href=${sheetLink(name, key)} aria-current=${key === screen ? "page" : null}>${title}</a>`
        : html`<span>${title}</span>`)}
    </nav>
    <${Problem} message=${state.error}>
      <button type="button" onClick=${() => call("POST", `${path}/retry`)}>Try again</button>
    <//>
    <${Unread} file=${file} />
    ${screen !== "questions" && html`<${LanguageNotice} sheet=${sheet} />`}
    <${shown.Screen} key="${screen} ${file.uploaded}" sheet=${sheet} query=${query} />`;
}

/** @param {string} name @param {string} path */
function useSheetState(name, path) {
  const [error, setError] = useState("");
  const [isFresh, setIsFresh] = useState(false);
  useEffect(() => {
    let isOpen = true;
    (async () => {
      for (let tick = 0; isOpen; tick += 1) {
        const isDue = states.value[name]?.is_busy || states.value[name]?.llm.is_running || tick % IDLE_TICKS === 0;
        if (tick === 0 || (isDue && !document.hidden)) {
          try {
            receiveState(name, await call("GET", `${path}/state?client=${client}`));
            setIsFresh(true);
            setError("");
          } catch (refusal) {
            setError(refusal.message);
          }
        }
        await pause(TICK_MS);
      }
    })();
    return () => {
      isOpen = false;
    };
  }, [name]);
  const state = states.use()[name];
  return { state: isFresh ? state : null, error };
}

/** Says that a model for English is given other texts. @param {{sheet: OpenSheet}} props */
function LanguageNotice({ sheet }) {
  const { misread } = sheet.state;
  if (!misread.length) return null;
  return html`
    <p class="warning" id="language" role="status">
      These texts do not look like English, which is all that the model for <bdi>${misread.join(", ")}</bdi> reads well.
    </p>`;
}

/** @param {{state: Api.SheetState}} props */
function Activity({ state }) {
  const isSaving = unsent.use().length > 0;
  let activity = state.revision > 0 ? "All saved" : "";
  if (state.unswept) activity = `All saved · ${plural(state.unswept, "row")} to predict`;
  if (state.unswept === null) activity = "All saved · Learning…";
  if (isSaving) activity = "Saving…";
  return html`<span class="quiet activity" id="activity">${activity}</span>`;
}
