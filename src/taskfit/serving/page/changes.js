// The user's answers on their way to the server. They show at once, are sent in order, and wait in
// the tab's storage, through a reload too, until the server has acknowledged them.

import { call, pause, randomId } from "./api.js";
import { createStore } from "./ui.js";

export const SKIP = "skip";
const RETRY_MS = 2000;
const ACKNOWLEDGED_REMEMBERED = 50;

export const client = sessionStorage.getItem("client") ?? randomId();
sessionStorage.setItem("client", client);

export const unsent = createStore(/** @type {Change[]} */ (JSON.parse(sessionStorage.getItem("unsent") ?? "[]")));
/** Why an answer was refused, or cannot be stored yet. */
export const savingProblem = createStore("");
/** By sheet, the latest state that the server has told of. */
export const states = createStore(/** @type {Record<string, Api.SheetState>} */ ({}));

/** @type {Change[]} */
let acknowledged = [];
/** @type {Promise<void> | null} */
let sending = null;
/** @type {Change} */
let failed;

/** @param {string} sheet @param {Api.SheetState} state */
export function receiveState(sheet, state) {
  const known = states.value[sheet];
  if (known && known.uploaded !== state.uploaded)
    forgetSheet(sheet); // Another file has its name now.
  else if (known && known.revision > state.revision) return; // An older request was slower.
  states.set({ ...states.value, [sheet]: state });
}

/** @param {string} sheet */
export function forgetSheet(sheet) {
  acknowledged = acknowledged.filter((change) => change.sheet !== sheet);
  const { [sheet]: _, ...others } = states.value;
  states.set(others);
}

/** Returns what every change says of itself, so that it counts once and only for this file. @param {string} sheet */
export const sign = (sheet) => ({ client, request: randomId(), uploaded: states.value[sheet].uploaded });

/** @param {string} sheet @param {Api.SentAnswer[]} answers @param {Partial<Api.SentAnswers>} options */
export function saveAnswers(sheet, answers, options) {
  savingProblem.set("");
  setUnsent([...unsent.value, { sheet, body: { answers, ...options, ...sign(sheet) } }]);
  sendAll();
}

/** Takes back this tab's latest answers, and returns what the server said of them. @param {string} sheet */
export async function undo(sheet) {
  await sendAll();
  const latest = states.value[sheet].undo;
  if (!latest) return null;
  const body = { revision: latest.revision, ...sign(sheet) };
  receiveState(sheet, await call("POST", `/v1/sheets/${sheet}/undo`, body));
  return latest;
}

/** Resolves when the server has every answer. */
export async function sendAll() {
  while (unsent.value.length) {
    sending ??= sendFirst().finally(() => {
      sending = null;
    });
    await sending;
  }
}

/** Returns a row of the server's, with the answers that were given after the server described it.
 * @param {string} sheet @param {Row} row */
export function withLatestAnswers(sheet, row) {
  const latest = { ...row, cells: { ...row.cells } };
  for (const { body, answer } of laterAnswers(sheet, row)) {
    const source = latest.cells[answer.question]?.source;
    if (answer.question === SKIP) {
      latest.skipped = answer.values !== null;
    } else if (!(body.only_open && (source === "person" || source === "file"))) {
      latest.cells[answer.question] = answer.values && {
        values: answer.values,
        places: answer.spans,
        source: "person",
        confidence: 1,
      };
    }
  }
  return latest;
}

/** @param {string} sheet @param {Row} row */
export const isAnsweredSince = (sheet, row) => laterAnswers(sheet, row).length > 0;

/** @param {string} sheet @param {Row} row */
function laterAnswers(sheet, row) {
  const later = [];
  for (const change of [...acknowledged, ...unsent.value]) {
    if (change.sheet !== sheet || (change.revision ?? Infinity) <= row.revision) continue;
    for (const answer of change.body.answers) {
      if (answer.rows.includes(row.row)) later.push({ body: change.body, answer });
    }
  }
  return later;
}

async function sendFirst() {
  const change = unsent.value[0];
  try {
    const state = await call("POST", `/v1/sheets/${change.sheet}/answers`, change.body);
    acknowledged = [...acknowledged.slice(-ACKNOWLEDGED_REMEMBERED), { ...change, revision: state.revision }];
    receiveState(change.sheet, state);
    if (change === failed) savingProblem.set("");
  } catch (error) {
    savingProblem.set(error.message);
    if (error.status >= 500) {
      // Such as a full disk: the answer itself is good.
      failed = change;
      await pause(RETRY_MS);
      return;
    }
  }
  setUnsent(unsent.value.slice(1));
}

/** @param {Change[]} changes */
function setUnsent(changes) {
  unsent.set(changes);
  try {
    sessionStorage.setItem("unsent", JSON.stringify(changes));
  } catch {
    // The storage is full. The warning on leaving the page still guards them.
  }
}
