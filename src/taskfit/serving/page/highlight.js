// A text with its values marked. A mark is in JavaScript's offsets.

import { html } from "./ui.js";

const COLOURS = 6;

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
  const spaced = "[\\p{L}--[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}]]";
  const edge = `(?!(?<=${spaced})${spaced}|(?<=\\d)\\d)`;
  const match = new RegExp(`${edge}${words.join("\\s+")}${edge}`, "iv").exec(text);
  return match && { start: match.index, end: match.index + match[0].length };
}

/** Returns the marks of a row's fields. A cell without `spans` has its values looked for.
 * @param {string} text @param {Api.PlanQuestion[]} questions @param {Cells} cells */
export function markFields(text, questions, cells) {
  return questions.flatMap((question, position) => {
    const cell = cells[question.id];
    if (question.kind !== "field" || !cell) return [];
    const places = cell.spans?.map((span) => fromCodePoints(text, span))
      ?? cell.values.map((value) => findValue(text, value));
    return places.filter((place) => place !== null).map((place) => ({ ...place, name: question.name, colour: colourOf(position) }));
  });
}

/** @param {{text: string, marks: Mark[]}} props */
export function Highlighted({ text, marks }) {
  const pieces = [];
  let done = 0;
  for (const { start, end, name, colour } of [...marks].sort((a, b) => a.start - b.start)) {
    const from = Math.max(start, done);
    if (from >= end) continue;
    pieces.push(text.slice(done, from), html`<mark class=${colour} title=${name}>${text.slice(from, end)}</mark>`);
    done = end;
  }
  return [...pieces, text.slice(done)];
}
