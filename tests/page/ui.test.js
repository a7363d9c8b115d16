import assert from "node:assert/strict";
import { test } from "node:test";
import { wholePercents } from "../../src/taskfit/serving/page/ui.js";

test("shares that add up are shown as percentages that do", () => {
  assert.deepEqual(wholePercents([0.325, 0.675]), [33, 67]);
  assert.deepEqual(wholePercents([1 / 3, 1 / 3, 1 / 3]), [34, 33, 33]);
  assert.deepEqual(wholePercents([0.29, 0.58, 0.13, 0]), [29, 58, 13, 0]);
});
