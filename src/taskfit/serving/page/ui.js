// What every screen uses. Users' text only ever becomes text nodes, never markup.

import { h } from "./vendor/preact.js";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";

export { useEffect, useLayoutEffect, useRef, useState };
/** @type {(strings: TemplateStringsArray, ...values: (Action<any> | {} | null | undefined)[]) => Children} */
export const html = htm.bind(h);

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** Returns the shares in whole percent, with the sum that they have: not 33 and 68, but 33 and 67. @param {number[]} shares */
export function wholePercents(shares) {
  const exact = shares.map((share) => 100 * share);
  const whole = exact.map(Math.floor);
  const leftOver = Math.round(exact.reduce((sum, value) => sum + (value % 1), 0));
  const byRemainder = [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1));
  for (const at of byRemainder.slice(0, leftOver)) whole[at] += 1;
  return whole;
}

/** A model's guess is never shown as certain. */
export const describeConfidence = (confidence = 1) => `${percent(Math.min(confidence, 0.99))} sure`;
/** @type {Record<string, string>} */
const SOURCES = { person: "your answer", file: "from the file", "same text": "as another row with this text", llm: "the LLM's answer" };
/** @param {Cell} cell */
export const describeSource = (cell) => SOURCES[cell.source ?? ""] ?? describeConfidence(cell.confidence);
/** Whether a question is answered with labels, and not with parts of the text. @param {{kind: string}} question */
export const hasLabels = ({ kind }) => kind === "labels" || kind === "choices";
/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");
/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @type {<T extends {removed: boolean}>(items: T[]) => T[]} */
export const active = (items) => items.filter((item) => !item.removed);
/** @type {<T>(items: T[], item: T) => T[]} */
export const toggled = (items, item) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
/** @param {string} fileName */
export const stem = (fileName) => fileName.replace(/(\.gz)?$/i, "").replace(/\.[^.]*$/, "");
/** @param {Api.SheetFile} file @param {number} column */
export const columnName = (file, column) => file.columns[column].name || `Column ${column + 1}`;

/** A value that lives outside the components. Those that `use` it are drawn again when it is set. @template T @param {T} value */
export function createStore(value) {
  const listeners = new Set();
  const store = {
    value,
    /** @param {T} newValue */
    set(newValue) {
      if (newValue === store.value) return;
      store.value = newValue;
      for (const listener of listeners) listener();
    },
    use() {
      const [, redraw] = useReducer((count) => count + 1, 0);
      useLayoutEffect(() => {
        listeners.add(redraw);
        return () => void listeners.delete(redraw);
      }, []);
      return store.value;
    },
  };
  return store;
}

/** Returns `run`, which starts some work, and `isRunning` and `error`, which tell how it goes. */
export function useAction() {
  const [status, setStatus] = useState({ isRunning: false, error: "" });
  const isRunning = useRef(false);
  /** @param {Action} work */
  async function run(work) {
    if (isRunning.current) return;
    isRunning.current = true;
    setStatus({ isRunning: true, error: "" });
    let error = "";
    try {
      await work();
    } catch (failure) {
      error = failure.message;
    }
    isRunning.current = false;
    setStatus({ isRunning: false, error });
  }
  return { run, ...status };
}

/** Wraps the handler of a form's submit event. @type {(handler: Action<any>) => Action<Event>} */
export const submitted = (handler) => (event) => {
  event.preventDefault();
  handler(event);
};

/** Wraps a click handler, so that the second half of a double click does nothing.
 * @type {(handler: Action<any>) => Action<MouseEvent>} */
export const clickedOnce = (handler) => (event) => {
  event.preventDefault();
  if (event.detail <= 1) handler(event);
};

/** Scrolls a box, and not the window, to what a selector finds in it. @param {HTMLElement | null} box @param {string} selector */
export function scrollTo(box, selector) {
  const place = box?.querySelector(selector)?.getBoundingClientRect();
  const frame = box?.getBoundingClientRect();
  if (!box || !place || !frame || (place.top >= frame.top && place.bottom <= frame.bottom)) return;
  box.scrollTop += place.top - frame.top - frame.height / 3;
}

/** @param {string | false | undefined} title */
export function useTitle(title) {
  useEffect(() => {
    document.title = title ? `${title} · taskfit` : "taskfit";
  }, [title]);
}

/** @param {{message: string, children: Children}} props */
export function Problem({ message, children }) {
  return message ? html`<p class="problem" role="alert"><span>${message}</span>${children}</p>` : null;
}

/** `options` are pairs of a value and its text. `onChange` gets the value as a string.
 * @param {{label: string, value: string, options: [string, string][], onChange: Action<string>}} props */
export function Select({ label, value, options, onChange }) {
  return html`
    <label class="control">
      <span>${label}</span>
      <select value=${value} onChange=${(event) => onChange(event.target.value)}>
        ${options.map(([key, text]) => html`<option key=${key} value=${key}>${text}</option>`)}
      </select>
    </label>`;
}

/** @param {{checked: boolean, onChange: Action<boolean>, children: Children}} props */
export function Check({ checked, onChange, children }) {
  return html`
    <label class="check">
      <input type="checkbox" checked=${checked} onChange=${(event) => onChange(event.target.checked)} />
      <span>${children}</span>
    </label>`;
}

/** A modal dialog, which is open for as long as it is drawn. Escape calls `onClose`.
 * @param {{label: string, onClose: Action, children: Children}} props */
export function Dialog({ label, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const element = dialog.current;
    const opener = document.activeElement;
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return html`<dialog ref=${dialog} aria-label=${label} onCancel=${submitted(onClose)}>${children}</dialog>`;
}

/** @param {{title: string, action: string, onConfirm: Action, onClose: Action, children: Children}} props */
export function Confirm({ title, action, onConfirm, onClose, children }) {
  return html`
    <${Dialog} label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      ${children}
      <p class="actions">
        <button type="button" onClick=${onClose}>Cancel</button>
        <button type="button" class="primary" onClick=${onConfirm}>${action}</button>
      </p>
    <//>`;
}
