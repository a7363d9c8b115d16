// The queue of unsent answers, against a server and a tab's storage that the tests play.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";

const STATE = { uploaded: "monday", revision: 1, undo: null };
const answer = (row, values = ["l1"], question = "q1") => [{ rows: [row], question, values }];
const row = (number, cells = {}, revision = 1) => ({ row: number, revision, cells, skipped: false });

let requests;
let pauses;
let loads = 0;

beforeEach((context) => {
  requests = [];
  pauses = [];
  const stored = new Map();
  globalThis.sessionStorage = { getItem: (key) => stored.get(key) ?? null, setItem: (key, value) => stored.set(key, value) };
  context.mock.method(globalThis, "setTimeout", (resume) => pauses.push(resume));
  context.mock.method(globalThis, "fetch", (path, { body }) => {
    return new Promise((resolve, reject) => requests.push({ path, body: JSON.parse(body), resolve, reject }));
  });
});

/** Loads the module anew, as a reload of the page does. */
async function openTab() {
  const tab = await import(`../../src/taskfit/serving/page/changes.js?${loads++}`);
  tab.receiveState("s", STATE);
  return tab;
}

/** Answers the latest request, or fails it without a status, and lets the page go on. */
async function reply(status, body = {}) {
  const { resolve, reject } = requests.at(-1);
  if (status) resolve(Response.json({ ...STATE, ...body }, { status }));
  else reject(new TypeError("Failed to fetch"));
  for (let turn = 0; turn < 20; turn += 1) await settle();
}

async function endPause() {
  pauses.shift()();
  await settle();
}

const sentRows = () => requests.map(({ body }) => body.answers[0].rows[0]);

test("answers are sent one at a time, in order, and kept until they are acknowledged", async () => {
  const tab = await openTab();
  tab.saveAnswers("s", answer(3), { seen: 1 });
  tab.saveAnswers("s", answer(4), {});
  assert.deepEqual(sentRows(), [3]);
  assert.equal(tab.unsent.value.length, 2);
  await reply(200, { revision: 2 });
  assert.deepEqual(sentRows(), [3, 4]);
  await reply(200, { revision: 3 });
  assert.equal(sessionStorage.getItem("unsent"), "[]");
  assert.equal(tab.states.value.s.revision, 3);
  assert.equal(requests[0].body.uploaded, "monday");
  assert.notEqual(requests[0].body.request, requests[1].body.request);
});

test("after a reload, an answer is sent again under its own name, and only when the page says so", async () => {
  const before = await openTab();
  before.saveAnswers("s", answer(3), {});
  const after = await openTab();
  assert.equal(requests.length, 1);
  assert.equal(after.client, before.client);
  const done = after.sendAll();
  assert.deepEqual(requests[1].body, requests[0].body);
  await reply(200, { revision: 2 });
  await done;
  assert.deepEqual(after.unsent.value, []);
});

for (const status of [null, 503, 507, 500]) {
  test(`an answer waits out ${status ?? "a lost connection"}, and none overtakes it`, async () => {
    const tab = await openTab();
    tab.saveAnswers("s", answer(3), {});
    tab.saveAnswers("s", answer(4), {});
    await reply(status, { detail: "The disk is full." });
    assert.equal(tab.savingProblem.value, [500, 507].includes(status) ? "The disk is full." : "");
    await endPause();
    assert.deepEqual(requests[1].body, requests[0].body);
    await reply(200, { revision: 2 });
    assert.deepEqual(sentRows(), [3, 3, 4]);
    assert.equal(tab.savingProblem.value, "");
  });
}

test("an answer waits for a token", async () => {
  const { isLocked } = await import("../../src/taskfit/serving/page/api.js");
  const tab = await openTab();
  tab.saveAnswers("s", answer(3), {});
  await reply(401);
  await endPause();
  assert.deepEqual(sentRows(), [3]);
  isLocked.set(false);
  await endPause();
  assert.deepEqual(sentRows(), [3, 3]);
});

test("a refused answer is dropped with its reason, which the next success leaves standing", async () => {
  const tab = await openTab();
  tab.saveAnswers("s", answer(3), {});
  tab.saveAnswers("s", answer(4), {});
  await reply(409, { detail: "Answered in another window." });
  await reply(200, { revision: 2 });
  assert.deepEqual(sentRows(), [3, 4]);
  assert.equal(tab.savingProblem.value, "Answered in another window.");
  assert.equal(tab.isAnsweredSince("s", row(3)), false);
});

test("an answer is sent even if the tab's storage is full", async () => {
  const tab = await openTab();
  sessionStorage.setItem = () => assert.fail("Quota exceeded");
  tab.saveAnswers("s", answer(3), {});
  assert.deepEqual(sentRows(), [3]);
});

test("a row shows an answer until the server has described it with that answer", async () => {
  const tab = await openTab();
  const guess = { q1: { values: ["l2"], source: "model" } };
  tab.saveAnswers("s", answer(3), {});
  assert.deepEqual(tab.withLatestAnswers("s", row(3, guess)).cells.q1.values, ["l1"]);
  assert.deepEqual(tab.withLatestAnswers("another", row(3, guess)).cells, guess);
  await reply(200, { revision: 2 });
  assert.equal(tab.withLatestAnswers("s", row(3, guess)).cells.q1.source, "person");
  assert.deepEqual(tab.withLatestAnswers("s", row(3, guess, 2)).cells, guess);
});

test("a skip, a clearing and an answer for open rows show as the server will store them", async () => {
  const tab = await openTab();
  const own = { q1: { values: ["l2"], source: "file" } };
  tab.saveAnswers("s", answer(1, [], tab.SKIP), {});
  tab.saveAnswers("s", answer(2, null), {});
  tab.saveAnswers("s", answer(3), { only_open: true });
  assert.equal(tab.withLatestAnswers("s", row(1)).skipped, true);
  assert.equal(tab.withLatestAnswers("s", row(2, own)).cells.q1, null);
  assert.deepEqual(tab.withLatestAnswers("s", row(3, own)).cells, own);
});

test("undo waits for the queue, and takes back its last answer", async () => {
  const tab = await openTab();
  tab.saveAnswers("s", answer(3), {});
  const undone = tab.undo("s");
  assert.equal(requests.length, 1);
  await reply(200, { revision: 2, undo: { revision: 2, row: 3 } });
  assert.equal(requests[1].path, "/v1/sheets/s/undo");
  assert.equal(requests[1].body.revision, 2);
  await reply(200, { revision: 3 });
  assert.equal((await undone).row, 3);
});

test("an older state is ignored, but another file of the same name starts afresh", async () => {
  const tab = await openTab();
  tab.saveAnswers("s", answer(3), {});
  await reply(200, { revision: 5 });
  tab.receiveState("s", STATE);
  assert.equal(tab.states.value.s.revision, 5);
  tab.receiveState("s", { ...STATE, uploaded: "tuesday" });
  assert.equal(tab.states.value.s.revision, 1);
  assert.equal(tab.isAnsweredSince("s", row(3)), false);
});
