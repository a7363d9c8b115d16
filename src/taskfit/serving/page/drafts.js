// A plan as the form holds it: its starting points, its unsaved edits, and what is sent of it.

import { randomId } from "./api.js";
import { listSpellings, newLabel, withTypedLabels } from "./label-lists.js";
import { active } from "./ui.js";

/** @param {DraftQuestion["kind"]} kind @param {string} name @returns {DraftQuestion} */
function blank(kind, name) {
  const options = { many: false, ordered: false, sentiment: false, file_column: null, removed: false };
  return { key: randomId(), id: "", kind, name, description: "", type: "text", labels: [], ...options };
}

const named = (/** @type {string[]} */ names) => names.map((name) => newLabel(name));
/** @param {string} name @param {string} description @param {DraftLabel["type"]} type */
const column = (name, description, type) => ({ ...newLabel(name, description), type });

/** By the words of its button, what makes a new question. @type {Record<string, () => DraftQuestion>} */
export const STARTING_POINTS = {
  categories: () => blank("labels", "category"),
  themes: () => ({ ...blank("labels", "themes"), many: true }),
  "themes with feeling": () => ({ ...blank("labels", "themes"), many: true, sentiment: true }),
  "a question": () => ({ ...blank("labels", "answer"), asks: true, labels: named(["yes", "no"]) }),
  "a scale": () => ({
    ...blank("labels", "rating"),
    description: "How satisfied is the writer?",
    asks: true,
    ordered: true,
    labels: named(["very unhappy", "unhappy", "neutral", "happy", "very happy"]),
  }),
  "a field to extract": () => blank("field", ""),
  "a table": () => ({
    ...blank("table", "items"),
    description: "The lines of the bill",
    labels: [column("name", "What was bought", "text"), column("quantity", "How many", "number"), column("amount", "The line's amount", "amount")],
  }),
};

/** Returns the draft's questions with a new one, under a free name. @param {Draft} draft @param {DraftQuestion} question */
export function withQuestion({ questions }, question) {
  // The blank set of labels that a new sheet starts with gives way to what the user really wants.
  const isUntouched = (/** @type {DraftQuestion} */ other) =>
    other.isStarter && !other.labels.length && !other.typed && !other.description && other.name === "category";
  const kept = questions.filter((other) => !isUntouched(other));
  let { name } = question;
  for (let copy = 2; name && kept.some((other) => other.name === name); copy += 1) name = `${question.name} ${copy}`;
  return [...kept, { ...question, name, isNew: true }];
}

/** Returns the unsaved edits if they still apply, and else the saved plan. @param {OpenSheet} sheet @returns {Draft} */
export function openDraft({ name, file, state }) {
  const stored = JSON.parse(sessionStorage.getItem(`draft ${name}`) ?? "null");
  if (stored?.seen >= state.plan_revision && stored.uploaded === file.uploaded) return stored;
  const base = { uploaded: file.uploaded, seen: state.revision, ...state.plan };
  if (state.plan.questions.length) {
    const questions = state.plan.questions.map((question) => ({
      ...question,
      key: question.id,
      labels: question.labels.map((label) => ({ ...label, key: label.id, firstName: label.name })),
    }));
    return { ...base, questions };
  }
  const question = { ...blank("labels", "category"), isStarter: true };
  if (file.offered?.labels.length) {
    question.file_column = file.label_column;
    question.many = file.offered.many;
    question.labels = named(file.offered.labels);
  }
  const context_columns = file.holds_documents ? [0, 2] : []; // The file's name, and any problem.
  return { ...base, text_columns: [file.text_column], context_columns, questions: [question] };
}

/** Keeps the edits through a reload, or with null drops them. @param {string} name @param {Draft | null} draft */
export function keepDraft(name, draft) {
  try {
    if (draft) sessionStorage.setItem(`draft ${name}`, JSON.stringify(draft));
    else sessionStorage.removeItem(`draft ${name}`);
  } catch {
    // The storage is full. The form still has them.
  }
}

/** @param {Draft} draft */
export function toPlan({ text_columns, context_columns, size, questions }) {
  /** @param {DraftQuestion} question */
  function toQuestion({ key, isNew, isStarter, asks, typed, lastTyped, ...question }) {
    const isYesNo = question.kind === "labels" && question.description && !active(question.labels).length;
    /** @param {DraftLabel} label */
    function toLabel({ key, note, firstName, ...label }) {
      const target = question.labels.find((other) => other.key === label.merged_into);
      const spellings = question.file_column === null ? label.spellings : listSpellings({ ...label, firstName });
      return { ...label, spellings, merged_into: target ? target.id || target.name : "" };
    }
    return { ...question, labels: (isYesNo ? named(["yes", "no"]) : question.labels).map(toLabel) };
  }
  return { text_columns, context_columns, size, questions: questions.map(withTypedLabels).map(toQuestion) };
}
