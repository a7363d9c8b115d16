// A row's text or its pages, with the marks, from which the user picks a value.

import { Highlighted, toCodePoints, wholeWords } from "./highlight.js";
import { PageView } from "./pages.js";
import { createStore, html, scrollTo, useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

const showsPages = createStore(true);

/** `target` names what a selection is given to, and `focus` is the question to scroll to.
 * @typedef {{sheet: OpenSheet, row: Row, marks: Mark[], target?: string, focus?: string, onPick: Action<Picked>}} ReadingProps
 * @param {ReadingProps} props */
export function Reading(props) {
  const { has_pages } = props.row;
  const isPages = showsPages.use() && has_pages;
  return html`
    ${has_pages && html`
      <div class="options views" role="group" aria-label="Show">
        <button type="button" aria-pressed=${isPages} onClick=${() => showsPages.set(true)}>Page</button>
        <button type="button" aria-pressed=${!isPages} onClick=${() => showsPages.set(false)}>Text</button>
      </div>`}
    <${isPages ? PageView : SelectableText} ...${props} />`;
}

/** @param {ReadingProps} props */
function SelectableText({ row: { text }, marks, target, focus, onPick }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const [hasSelection, setHasSelection] = useState(false);
  function readSelection() {
    const selection = getSelection();
    if (!selection?.rangeCount) return null;
    const range = selection.getRangeAt(0).cloneRange();
    if (!box.current?.contains(range.startContainer)) return null;
    if (!box.current.contains(range.endContainer)) range.setEnd(box.current, box.current.childNodes.length);
    const { length } = range.toString();
    range.setStart(box.current, 0);
    const end = range.toString().length;
    return wholeWords(text, end - length, end);
  }
  function take() {
    const place = readSelection();
    if (!target || !place) return;
    onPick({ value: text.slice(place.start, place.end), span: toCodePoints(text, place) });
    getSelection()?.removeAllRanges();
  }
  useLayoutEffect(() => {
    const onChange = () => setHasSelection(readSelection() !== null);
    document.addEventListener("selectionchange", onChange);
    return () => document.removeEventListener("selectionchange", onChange);
  }, []);
  const first = marks.find((mark) => mark.question === focus) ?? marks[0];
  useEffect(() => scrollTo(box.current, `mark[data-question="${first?.question}"]`), [focus, Boolean(first)]);
  // A mouse's selection is taken when it ends. One by touch or by keys has no end, and needs the button.
  return html`
    <blockquote class="text" ref=${box} dir="auto" tabindex="0" onPointerUp=${(event) => event.pointerType === "mouse" && take()}>
      <${Highlighted} text=${text} marks=${marks} />
    </blockquote>
    ${target && html`
      <p class="actions hint">
        ${hasSelection
          ? html`<button type="button" onPointerDown=${(event) => event.preventDefault()} onClick=${take}>Use as <bdi>${target}</bdi></button>`
          : html`<span class="quiet">Select words in the text to give them to <b><bdi>${target}</bdi></b>.</span>`}
      </p>`}`;
}
