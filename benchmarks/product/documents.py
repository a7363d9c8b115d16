"""Score fields and rows on sets of pages, which are drawn as PDFs, beside pdfplumber's tables.

python benchmarks/product/documents.py FOLDER SET... [--shots] [--scans] [--rival] [--control NAME]

FOLDER holds SET.jsonl.gz and SET.fields.json, in the format of ../README.md.
"""

import argparse
import difflib
import gzip
import json
import logging
import tempfile
import time
from collections import Counter
from pathlib import Path

import pdfplumber
import pypdfium2
from fields_suite import normalised
from reportlab.pdfgen.canvas import Canvas
from scipy.optimize import linear_sum_assignment

from taskfit import Extractor, read_documents
from taskfit.metrics.rows import CellCount, count_cells

WIDTH = 612
SHOTS = 10
MOST_SHARED_NAMES = 40
STRATEGIES = {
    "lines": {},
    "text": {"vertical_strategy": "text", "horizontal_strategy": "text"},
    "text, 2 words": {
        "vertical_strategy": "text",
        "horizontal_strategy": "text",
        "min_words_vertical": 2,
    },
    "text, 6 words": {
        "vertical_strategy": "text",
        "horizontal_strategy": "text",
        "min_words_vertical": 6,
    },
}


def draw(document: dict, path: Path, *, scanned: bool) -> None:
    """Write a PDF in which each word fills its box, or a picture of it at 200 dots an inch."""
    canvas = Canvas(str(path), invariant=True)
    for page in document["pages"]:
        scale = WIDTH / page["width"]
        canvas.setPageSize((WIDTH, scale * page["height"]))
        for word, *box in page["words"]:
            left, top, right, bottom = (scale * edge for edge in box)
            size = max(0.85 * (bottom - top), 2)
            stretch = max(right - left, 0.5) / (canvas.stringWidth(word, "Helvetica", size) or 1)
            line = canvas.beginText(left, scale * page["height"] - bottom + size / 5)
            line.setFont("Helvetica", size)
            line.setHorizScale(100 * stretch)
            line.textOut(f"{word} ")
            canvas.drawText(line)
        canvas.showPage()
    canvas.save()
    if scanned:
        with pypdfium2.PdfDocument(path.read_bytes()) as pages:
            pictures = [page.render(200 / 72, grayscale=True).to_pil() for page in pages]
        pictures[0].save(path, save_all=True, append_images=pictures[1:], resolution=200)


def declare(names: dict, document: dict) -> dict:
    """Return a set's fields or, where each document has names of its own, that one's."""
    is_shared = len(names["fields"]) <= MOST_SHARED_NAMES and len(names["records"]) < 2
    fields = {k: v for k, v in names["fields"].items() if is_shared or k in document["fields"]}
    for table, columns in names["records"].items():
        used = {key for row in document["records"].get(table, ()) for key in row}
        if columns := {k: v for k, v in columns.items() if is_shared or k in used}:
            fields[table] = {"description": table.replace("_", " "), "columns": columns}
    return fields


def plumb(path: Path, columns: dict[str, str], settings: dict) -> list[dict[str, str]]:
    """Return the rows under the line of each of pdfplumber's tables that best names the columns."""

    def likeness(heading: str | None, name: str) -> float:
        wordings = [name.replace("_", " "), *name.split("_"), *columns[name].lower().split()]
        matchers = (difflib.SequenceMatcher(None, (heading or "").lower(), w) for w in wordings)
        return max(
            matcher.ratio() for matcher in matchers if len(matcher.b) > 3 or matcher.b == name
        )

    def match(row: list) -> dict[str, tuple[int, float]]:
        scores = [[likeness(cell, name) for cell in row] for name in names]
        pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
        return {names[a]: (b, scores[a][b]) for a, b in pairs if scores[a][b] >= 0.6}

    names, rows = list(columns), []
    with pdfplumber.open(path) as document:
        for table in (table for page in document.pages for table in page.extract_tables(settings)):
            matches = list(map(match, table))
            top = max(range(len(table)), key=lambda n: sum(s for _, s in matches[n].values()))
            for line in table[top + 1 :]:
                row = {name: line[at] for name, (at, _) in matches[top].items() if line[at]}
                rows += [row] if len(row) > max(len(matches[top]) / 2, 1) else []
    return rows


def score_set(name: str, options: argparse.Namespace, scratch: Path) -> None:
    names = json.loads((options.folder / f"{name}.fields.json").read_bytes())
    with gzip.open(options.folder / f"{name}.jsonl.gz") as file:
        documents = sorted(map(json.loads, file), key=lambda each: each.get("split") != "shots")
    skipped = SHOTS if options.shots or documents[0].get("split") == "shots" else 0
    documents = documents[: skipped + options.documents]
    for number, document in enumerate(documents):
        draw(document, scratch / f"{number}.pdf", scanned=options.scans)
    started = time.process_time()
    texts = read_documents(scratch)
    values, rows, extractors = Counter(), {}, {}
    for number, document in list(enumerate(documents))[skipped:]:
        fields = declare(names, document)
        if repr(fields) not in extractors:
            answers = [answers_of(each, fields) for each in documents[: SHOTS * options.shots]]
            extractor = Extractor(fields, generator=options.generator, control=options.control)
            extractors[repr(fields)] = extractor.fit(texts[: len(answers)], answers)
        (found,) = extractors[repr(fields)].predict([texts[number]])
        for key, given in found.items():
            if key in names["fields"]:
                true = set(map(normalised, document["fields"].get(key, ())))
                hit = given is not None and normalised(given) in true
                values.update(hits=hit, counted=bool(true) + (given is not None))
                continue
            rivals = {"taskfit": given}
            for strategy, settings in STRATEGIES.items() if options.rival else ():
                found_rows = plumb(scratch / f"{number}.pdf", fields[key]["columns"], settings)
                rivals[f"pdfplumber ({strategy})"] = found_rows
            for rival, own in rivals.items():
                counted = count_cells(document["records"].get(key, []), own)
                rows[rival] = rows.get(rival, CellCount()) + counted
    cells = [f"fields {200 * values['hits'] / max(values['counted'], 1):.1f}"]
    cells += [f"rows of {rival} {100 * count.f1:.1f}" for rival, count in rows.items()]
    print(f"| {name} | {' | '.join(cells)} |", f"{time.process_time() - started:.0f} s", flush=True)


def answers_of(document: dict, fields: dict) -> dict:
    values = {key: each[0] for key, each in document["fields"].items() if each}
    return {key: (values | document["records"]).get(key) for key in fields}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--documents", type=int, default=100)
    parser.add_argument("--generator")
    parser.add_argument("--control")
    for flag in ("--shots", "--scans", "--rival"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    for name in options.sets:
        with tempfile.TemporaryDirectory() as scratch:
            score_set(name, options, Path(scratch))


if __name__ == "__main__":
    main()
