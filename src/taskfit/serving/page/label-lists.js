// Lists of labels, as they are typed, pasted and searched.

import { randomId } from "./api.js";

/** What stands round a list that was copied from a chat or from Markdown. */
const CODE_FENCE = /^\s*(`{3,}|~{3,})[ \t]*[\w-]*[ \t]*(\r?\n|$)/gm;
/** "Returns, refunds and exchanges" is written as one name is, and not as a list. */
const ONE_NAME = /^\p{Lu}[^,]*(, \p{Ll}[^,]*)*,? (and|or|&) \p{Ll}[^,]*$/u;

/** @type {(name: string, description?: string, note?: string) => DraftLabel} */
export const newLabel = (name, description = "", note = "") => ({
  key: randomId(), id: "", name, firstName: name, description, is_other: false, spellings: [], merged_into: "", type: "text", removed: false, note,
});

/** A label that is renamed in the form keeps the file's rows that have the name it came with.
 * @param {Pick<DraftLabel, "name" | "firstName" | "spellings">} label */
export function listSpellings({ name, firstName, spellings }) {
  return name === firstName ? spellings : [...spellings, firstName];
}

/** Returns the labels with some more. One that has a removed label's name restores that.
 * @param {DraftLabel[]} labels @param {DraftLabel[]} added */
export function withLabels(labels, added) {
  const merged = [...labels];
  for (const label of added) {
    const at = merged.findIndex((other) => other.name.trim().toLowerCase() === label.name.toLowerCase());
    if (at < 0) merged.push(label);
    else merged[at] = { ...merged[at], removed: false, merged_into: "" };
  }
  return merged;
}

/** Returns the question with what stands in its box for new labels added to them. @param {DraftQuestion} question */
export function withTypedLabels(question) {
  const typed = question.typed ?? "";
  const separator = typed.includes("\n") ? "\n" : typed.includes(";") || ONE_NAME.test(typed.trim()) ? ";" : /[,，、]/;
  const names = typed.replace(CODE_FENCE, "").split(separator).map((name) => name.trim()).filter(Boolean);
  const added = names.map((name) => newLabel(name));
  const lastTyped = separator instanceof RegExp && names.length > 1 ? { text: typed.trim(), keys: added.map(({ key }) => key) } : undefined;
  return { ...question, typed: "", lastTyped, labels: withLabels(question.labels, added) };
}

/** Returns the labels that hold the letters: first one of just that name, then those that start so.
 * @type {<T extends {name: string}>(labels: T[], search: string) => T[]} */
export function findLabels(labels, search) {
  const wanted = search.trim().toLowerCase();
  const rank = (/** @type {{name: string}} */ { name }) => (name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2);
  return labels.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => rank(a) - rank(b));
}
