// What every screen uses. Users' text only ever becomes text nodes, never markup.

import { h } from "./vendor/preact.js";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";

export { useEffect, useLayoutEffect, useRef, useState };
export const html = htm.bind(h);

export const percent = (share) => `${Math.round(100 * share)}%`;
/** Returns the shares in whole percent, with the sum that they have: not 33 and 68, but 33 and 67. */
export function wholePercents(shares) {
  const exact = shares.map((share) => 100 * share);
  const whole = exact.map(Math.floor);
  const leftOver = Math.round(exact.reduce((sum, value) => sum + (value % 1), 0));
  const byRemainder = [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1));
  for (const at of byRemainder.slice(0, leftOver)) whole[at] += 1;
  return whole;
}
/** A model's guess is never shown as certain. */
export const describeConfidence = (confidence) => `${percent(Math.min(confidence, 0.99))} sure`;
export const number = (value) => Math.round(value).toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const active = (items) => items.filter((item) => !item.removed);
export const toggled = (items, item) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
export const stem = (fileName) => fileName.replace(/(\.gz)?$/i, "").replace(/\.[^.]*$/, "");
export const columnName = (file, column) => file.columns[column].name || `Column ${column + 1}`;

/** A value that lives outside the components. Those that `use` it are drawn again when it is set. */
export function createStore(value) {
  const listeners = new Set();
  const store = {
    value,
    set(newValue) {
      if (newValue === store.value) return;
      store.value = newValue;
      listeners.forEach((listener) => listener());
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    use() {
      const [, redraw] = useReducer((count) => count + 1, 0);
      useLayoutEffect(() => store.subscribe(redraw), []);
      return store.value;
    },
  };
  return store;
}

/** Returns `run`, which starts some work, and `isRunning` and `error`, which tell how it goes. */
export function useAction() {
  const [status, setStatus] = useState({ isRunning: false, error: null });
  const isRunning = useRef(false);
  async function run(work) {
    if (isRunning.current) return;
    isRunning.current = true;
    setStatus({ isRunning: true, error: null });
    let error = null;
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

/** Wraps the handler of a form's submit event. */
export const submitted = (handler) => (event) => {
  event.preventDefault();
  handler(event);
};

/** Wraps a click handler, so that the second half of a double click does nothing. */
export const clickedOnce = (handler) => (event) => {
  event.preventDefault();
  if (event.detail <= 1) handler(event);
};

export function useTitle(title) {
  useEffect(() => {
    document.title = title ? `${title} · taskfit` : "taskfit";
  }, [title]);
}

export function Problem({ message, children }) {
  return message ? html`<p class="problem" role="alert"><span>${message}</span>${children}</p>` : null;
}

/** `options` are pairs of a value and its text. `onChange` gets the value as a string. */
export function Select({ label, value, options, onChange }) {
  return html`
    <label class="control">
      <span>${label}</span>
      <select value=${value} onChange=${(event) => onChange(event.target.value)}>
        ${options.map(([key, text]) => html`<option key=${key} value=${key}>${text}</option>`)}
      </select>
    </label>`;
}

export function Check({ checked, onChange, children }) {
  return html`
    <label class="check">
      <input type="checkbox" checked=${checked} onChange=${(event) => onChange(event.target.checked)} />
      <span>${children}</span>
    </label>`;
}

/** A modal dialog, which is open for as long as it is drawn. Escape calls `onClose`. */
export function Dialog({ label, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const element = dialog.current;
    const opener = document.activeElement;
    element.showModal();
    return () => {
      element.close();
      opener?.focus();
    };
  }, []);
  return html`<dialog ref=${dialog} aria-label=${label} onCancel=${submitted(onClose)}>${children}</dialog>`;
}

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
