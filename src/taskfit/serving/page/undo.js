// The button that takes back this tab's latest answers.

import { useShortcuts } from "./card.js";
import { undo, unsent } from "./changes.js";
import { Problem, clickedOnce, html, plural, useAction, useRef } from "./ui.js";

/** `onUndone` gets the server's description of what was taken back.
 * @param {{sheet: OpenSheet, onUndone?: Action<Api.Undoable>}} props */
export function UndoButton({ sheet, onUndone }) {
  const latest = sheet.state.undo;
  const isSaving = unsent.use().length > 0;
  const { run, error } = useAction();
  const button = useRef(null);
  const takeBack = () => run(async () => {
    const undone = await undo(sheet.name);
    if (undone) await onUndone?.(undone);
  });
  useShortcuts(button, (key) => key === "z" && !document.querySelector("dialog") && takeBack);
  let what = "";
  if (latest && !isSaving) what = ` the ${latest.action} of ${latest.rows > 1 ? plural(latest.rows, "row") : `row ${latest.row + 1}`}`;
  return html`
    <button type="button" ref=${button} disabled=${!latest && !isSaving} onClick=${clickedOnce(takeBack)}>
      <kbd aria-hidden="true">Z</kbd>Undo${what}
    </button>
    <${Problem} message=${error} />`;
}
