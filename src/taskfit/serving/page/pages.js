// A document's page as a picture, with a box on each value. A click or a drag picks words.

import { fetchBlob, useResource } from "./api.js";
import { fromCodePoints, toCodePoints } from "./highlight.js";
import { Problem, html, scrollTo, useEffect, useRef, useState } from "./ui.js";

/** In the page's width: a smaller drag is a click, and a click this near a word hits it. */
const SLACK = 0.006;

/** @typedef {Api.PageWords["words"][number]} Word */

/** Returns the words in a box of a page, or under a point. @param {Word[]} words @param {number[]} box @param {number} slack */
export function wordsIn(words, [left, top, right, bottom], slack) {
  if (right - left < slack && bottom - top < slack) {
    return words.filter(([, , , [a, b, c, d]]) => a - slack <= left && left <= c + slack && b <= top && top <= d).slice(0, 1);
  }
  const isCrossed = (/** @type {number} */ b, /** @type {number} */ d) =>
    Math.min(d, bottom) - Math.max(b, top) >= Math.min((d - b) / 3, bottom - top);
  return words.filter(([, , , [a, b, c, d]]) => a < right && left < c && isCrossed(b, d));
}

/** @param {import("./reading.js").ReadingProps} props */
export function PageView({ sheet, row, marks, target, focus, onPick }) {
  /** @type {Resource<Api.PageWords>} */
  const { data, error } = useResource(`${sheet.path}/words?row=${row.row}`);
  const [page, setPage] = useState(1);
  const [drag, setDrag] = useState(/** @type {number[] | null} */ (null));
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const marked = marks.flatMap((mark) => {
    const [start, end] = toCodePoints(row.text, mark);
    return (data?.words ?? []).filter((word) => word[0] < end && start < word[1]).map((word) => ({ mark, word }));
  });
  const first = marked.find(({ mark }) => mark.question === focus) ?? (focus ? undefined : marked[0]);
  useEffect(() => {
    if (first) setPage(first.word[2]);
  }, [focus, Boolean(first)]);
  useEffect(() => scrollTo(frame.current, `[data-question="${first?.mark.question}"]`), [focus, page, Boolean(first)]);
  if (!data) return html`<${Problem} message=${error} />`;
  const [width, height] = data.sizes[page - 1];

  /** @param {PointerEvent} event */
  function point({ currentTarget, clientX, clientY }) {
    const edges = /** @type {Element} */ (currentTarget).getBoundingClientRect();
    return [(width * (clientX - edges.left)) / edges.width, (height * (clientY - edges.top)) / edges.height];
  }
  const boxOf = (/** @type {number[]} */ [a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
  /** @param {PointerEvent} event */
  function begin(event) {
    if (!target || event.button !== 0) return;
    /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
    setDrag([...point(event), ...point(event)]);
  }
  /** @param {PointerEvent} event */
  function end(event) {
    setDrag(null);
    if (!drag || !data) return;
    const words = wordsIn(data.words.filter((word) => word[2] === page), boxOf([drag[0], drag[1], ...point(event)]), SLACK * width);
    if (!words.length) return;
    const spell = (/** @type {number[]} */ span) => row.text.slice(...Object.values(fromCodePoints(row.text, span)));
    /** @type {[number, number]} */
    const span = [words[0][0], words[words.length - 1][1]];
    const isOneRun = data.words.indexOf(words[words.length - 1]) - data.words.indexOf(words[0]) < words.length;
    onPick(isOneRun ? { value: spell(span), span } : { value: words.map(([a, b]) => spell([a, b])).join(" "), span: null });
  }
  const place = (/** @type {number[]} */ [left, top, right, bottom]) => ({
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  return html`
    <div class="frame" ref=${frame} tabindex="0" role="group" aria-label="Page ${page} of the document">
      <div class="paper" style=${{ aspectRatio: `${width} / ${height}` }} onPointerDown=${begin} onPointerUp=${end}
        onPointerMove=${(event) => drag && setDrag([drag[0], drag[1], ...point(event)])} onPointerCancel=${() => setDrag(null)}>
        <${Picture} key=${page} path="${sheet.path}/picture?row=${row.row}&page=${page}" />
        ${marked.filter(({ word }) => word[2] === page).map(({ mark, word }) => html`
          <div class="spot ${mark.colour} ${mark.question === focus ? "active" : ""}" data-question=${mark.question}
            title=${mark.name} style=${place(word[3])} />`)}
        ${drag && html`<div class="spot dragged" style=${place(boxOf(drag))} />`}
      </div>
    </div>
    <p class="actions hint">
      ${data.sizes.length > 1 && html`
        <button type="button" aria-label="Page before" disabled=${page === 1} onClick=${() => setPage(page - 1)}>←</button>
        <span class="quiet">Page ${page} of ${data.sizes.length}</span>
        <button type="button" aria-label="Next page" disabled=${page === data.sizes.length} onClick=${() => setPage(page + 1)}>→</button>`}
      ${target && html`<span class="quiet">Click or drag on the page to fill <b><bdi>${target}</bdi></b>.</span>`}
    </p>`;
}

/** An image element could not send the token. @param {{path: string}} props */
function Picture({ path }) {
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const [error, setError] = useState("");
  useEffect(() => {
    fetchBlob(path).then(createImageBitmap).then((picture) => {
      if (!canvas.current) return;
      Object.assign(canvas.current, { width: picture.width, height: picture.height });
      canvas.current.getContext("2d")?.drawImage(picture, 0, 0);
    }, (failure) => setError(failure.message));
  }, [path]);
  return html`<${Problem} message=${error} /><canvas ref=${canvas} role="img" aria-label="The page. Its words are under Text." />`;
}
