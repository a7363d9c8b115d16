// A text with its values marked. A mark is in JavaScript's offsets.

import { hasLabels, html } from "./ui.js";

const COLOURS = 6;
/** A letter of a script that puts spaces between its words. */
const SPACED = "[\\p{L}--[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}]]";

/** @param {number} position */
export const colourOf = (position) => `colour-${position % COLOURS}`;

/** The server counts code points, and JavaScript counts an emoji as two. @param {string} text @param {number[]} span */
export function fromCodePoints(text, [start, end]) {
  const characters = Array.from(text.slice(0, 2 * end));
  const before = characters.slice(0, start).join("").length;
  return { start: before, end: before + characters.slice(start, end).join("").length };
}

/** Returns where the text first spells a value as whole words, in any case and spacing, or null.
 * @param {string} text @param {string} value */
export function findValue(text, value) {
  const words = value.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  if (!words[0]) return null;
  const edge = `(?!(?<=${SPACED})${SPACED}|(?<=\\d)\\d)`;
  const match = new RegExp(`${edge}${words.join("\\s+")}${edge}`, "iv").exec(text);
  return match && { start: match.index, end: match.index + match[0].length };
}

/** The reverse of `fromCodePoints`. @param {string} text @param {{start: number, end: number}} place @returns {[number, number]} */
export function toCodePoints(text, { start, end }) {
  const count = (/** @type {number} */ offset) => offset - (text.slice(0, offset).match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
  return [count(start), count(end)];
}

/** Returns a selection without outer spaces, and widened to whole words and figures. Null if it is empty.
 * @param {string} text @param {number} start @param {number} end */
export function wholeWords(text, start, end) {
  const selected = text.slice(start, end);
  if (!selected.trim()) return null;
  const place = { start: end - selected.trimStart().length, end: start + selected.trimEnd().length };
  const inside = new RegExp(`(?<=${SPACED})${SPACED}|(?<=\\d)[.,]?\\d|(?<=\\d[.,])\\d`, "vy");
  const isInside = (/** @type {number} */ at) => Object.assign(inside, { lastIndex: at }).test(text);
  while (isInside(place.start)) place.start -= 1;
  while (isInside(place.end)) place.end += 1;
  return place;
}

/** Returns the marks of a row's fields and tables. A value without a span is looked for.
 * @param {string} text @param {Api.PlanQuestion[]} questions @param {Cells} cells @returns {Mark[]} */
export function markFields(text, questions, cells) {
  return questions.flatMap((question, position) => {
    const cell = cells[question.id];
    if (hasLabels(question) || !cell) return [];
    const values = question.kind === "table" ? cell.values.flatMap((row) => Object.values(JSON.parse(row))) : cell.values;
    const spans = cell.spans ?? values.map((_, at) => cell.places?.[at]);
    const places = spans.map((span, at) => (span ? fromCodePoints(text, span) : findValue(text, values[at])));
    const owner = { name: question.name, question: question.id, colour: colourOf(position) };
    return places.filter((place) => place !== null).map((place) => ({ ...place, ...owner }));
  });
}

/** @param {{text: string, marks: Mark[]}} props */
export function Highlighted({ text, marks }) {
  const pieces = [];
  let done = 0;
  for (const { start, end, name, question, colour } of [...marks].sort((a, b) => a.start - b.start)) {
    const from = Math.max(start, done);
    if (from >= end) continue;
    pieces.push(text.slice(done, from), html`<mark class=${colour} title=${name} data-question=${question}>${text.slice(from, end)}</mark>`);
    done = end;
  }
  return [...pieces, text.slice(done)];
}
