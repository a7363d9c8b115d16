// A table's rows, to be added, removed and corrected. Each value of its cell is a row, as JSON.

import { active, describeSource, html } from "./ui.js";

/** @param {Cell | null | undefined} cell @returns {Record<string, string>[]} */
export const rowsOf = (cell) => (cell?.values ?? []).map((row) => JSON.parse(row));

/** Returns the values with one cell changed. @param {Cell | null | undefined} cell @param {number} row @param {string} column @param {string} value */
export function withCell(cell, row, column, value) {
  const rows = rowsOf(cell);
  rows[row] = { ...rows[row], [column]: value };
  return Array.from(rows, (each) => JSON.stringify(each ?? {}));
}

/** @param {{table: Api.PlanQuestion, cell?: Cell, colour: string, target: Target, onFocus: Action<Target>, onChange: Action<string[]>}} props */
export function Grid({ table, cell, colour, target, onFocus, onChange }) {
  const columns = active(table.labels);
  const values = cell?.values ?? [];
  /** @param {MouseEvent} event */
  function addRow({ currentTarget }) {
    onChange([...values, "{}"]);
    const grid = /** @type {Element} */ (currentTarget).closest("fieldset");
    setTimeout(() => /** @type {HTMLElement | null | undefined} */ (grid?.querySelector("tbody tr:last-child input"))?.focus());
  }
  /** @param {MouseEvent} event @param {number} row */
  function removeRow({ currentTarget }, row) {
    /** @type {HTMLElement | null | undefined} */ (/** @type {Element} */ (currentTarget).closest("fieldset")?.querySelector(".add"))?.focus();
    onChange(values.toSpliced(row, 1));
    onFocus({ id: table.id });
  }
  return html`
    <fieldset class="choice grid">
      <legend>
        <span class="swatch ${colour}" /><bdi>${table.name}</bdi>${" "}
        <span class="quiet">${cell ? cell.source !== "edit" && describeSource(cell) : "…"}</span>
      </legend>
      <div class="sideways">
        <table>
          <thead><tr>${columns.map(({ name }) => html`<th scope="col" dir="auto">${name}</th>`)}<td /></tr></thead>
          <tbody>
            ${rowsOf(cell).map((cells, row) => html`
              <tr>
                ${columns.map(({ id, name, type }) => html`
                  <td class=${type}>
                    <input dir="auto" autocomplete="off" aria-label="${name}, row ${row + 1}" value=${cells[id] ?? ""}
                      class=${target.id === table.id && target.row === row && target.column === id ? "active" : ""}
                      onFocus=${() => onFocus({ id: table.id, row, column: id })}
                      onInput=${(event) => onChange(withCell(cell, row, id, event.target.value))} />
                  </td>`)}
                <td><button type="button" aria-label="Remove row ${row + 1} of ${table.name}" onClick=${(event) => removeRow(event, row)}>✕</button></td>
              </tr>`)}
          </tbody>
        </table>
      </div>
      <p class="actions"><button type="button" class="add" onClick=${addRow}>Add a row</button></p>
      ${Boolean(cell?.unlearnable?.length) && html`
        <p class="warning">The text does not spell “<bdi>${cell?.unlearnable?.[0]}</bdi>”. It is kept, but the model cannot learn from it.</p>`}
    </fieldset>`;
}
