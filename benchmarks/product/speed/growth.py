"""How time and memory grow with tasks, rows and documents. Each size has a process of its own."""

import email.message
import html
import os
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

from speed.predicting import time_python
from speed.report import Row, format_ratios, format_seconds
from speed.setting import Setting, number_texts
from speed.timing import Cost, call_apart, measure_cost

_TASKS = 100
_TEXTS_FOR_EACH_TASK = 32
_ROWS = (10_000, 100_000)
_SHORT_CHARACTERS = 60
"""Longer texts would only add to the model's part, and hide any growth in the rest."""
_DOCUMENTS = (100, 1_000)
_PARAGRAPHS = 6
_SCAN_PIXELS = (900, 740)


def measure_tasks(setting: Setting) -> Iterator[Row]:
    texts = list(setting.sources)[:_TEXTS_FOR_EACH_TASK]
    folders = list(islice(cycle(setting.folders), setting.size(_TASKS)))
    one = call_apart(measure_cost, _use_tasks, folders[:1], texts)
    many = call_apart(measure_cost, _use_tasks, folders, texts)
    yield Row(
        what=f"Memory with {len(folders)} tasks, against one",
        ours=f"{many.megabytes:,.0f} MB",
        peer=f"{one.megabytes:,.0f} MB",
        ratio=format_ratios([many.megabytes], [one.megabytes]),
        aim="1.2; 1.1",
    )

    table = setting.write_csv("sample.csv", ["text"], [[text] for text in setting.sample])
    alone = time_python("-m", "taskfit", "predict", setting.folders[0], table)
    together = time_python("-m", "taskfit", "predict", *setting.folders, table)
    yield Row(
        what=f"`taskfit predict` with {len(setting.folders)} tasks at once, against one",
        ours=format_seconds([together]),
        peer=format_seconds([alone]),
        ratio=format_ratios([together], [alone]),
    )


def _use_tasks(folders: Sequence[Path], texts: list[str]) -> None:
    """Load, use and keep every task."""
    from taskfit import load

    tasks = []
    for folder in folders:
        tasks.append(load(folder))
        tasks[-1].predict(texts)


def measure_rows(setting: Setting) -> Iterator[Row]:
    short_texts = [text for text in setting.sources if len(text) <= _SHORT_CHARACTERS]
    counts = [setting.size(count) for count in _ROWS]
    costs = []
    for count in counts:
        texts = number_texts(short_texts, count)
        table = setting.write_csv("rows.csv", ["id", "text"], enumerate(texts))
        costs.append(_measure_command(setting, table))
    share = setting.share(texts, [costs[1].seconds], int8=True)
    yield _compare(f"{counts[1]:,} short rows in `onnx-int8`, against {counts[0]:,}", costs, share)


def measure_documents(setting: Setting) -> Iterator[Row]:
    counts = [setting.size(count) for count in _DOCUMENTS]
    costs = []
    for count in counts:
        folder = setting.scratch / f"documents-{len(costs)}"
        folder.mkdir()
        paragraphs = iter(number_texts(list(setting.sources), count * _PARAGRAPHS))
        texts = []
        for number, suffix in zip(range(count), cycle([".txt", ".html", ".eml", ".docx"])):
            own_paragraphs = list(islice(paragraphs, _PARAGRAPHS))
            _write_document(folder / f"{number}{suffix}", own_paragraphs)
            texts.append("\n".join(own_paragraphs))
        costs.append(_measure_command(setting, folder))
    share = setting.share(texts, [costs[1].seconds], int8=True)
    yield _compare(f"{counts[1]:,} documents in `onnx-int8`, against {counts[0]:,}", costs, share)


def measure_scans(setting: Setting) -> Iterator[Row]:
    """Each page is small and has one line, since a full one would only add to OCR's time."""
    from PIL import Image, ImageDraw

    short_texts = [text for text in setting.sources if len(text) <= _SHORT_CHARACTERS]
    counts = [setting.size(count) for count in _DOCUMENTS]
    texts = iter(number_texts(short_texts, sum(counts)))
    costs = []
    for count in counts:
        folder = setting.scratch / f"scans-{len(costs)}"
        folder.mkdir()
        for number, text in enumerate(islice(texts, count)):
            page = Image.new("L", _SCAN_PIXELS, "white")
            ImageDraw.Draw(page).text((40, 40), text, font_size=24)
            page.save(folder / f"{number}.pdf", resolution=200)
        # What OCR has read before is kept in the cache, and would not be read again.
        with mock.patch.dict(os.environ, HF_ASSETS_CACHE=str(setting.scratch / "cache")):
            if not costs:
                _measure_command(setting, setting.write_csv("one.csv", ["text"], [["a"]]))
            costs.append(_measure_command(setting, folder))
    yield _compare(f"{counts[1]:,} scanned pages, against {counts[0]:,}", costs, None)


def _write_document(path: Path, paragraphs: Sequence[str]) -> None:
    import docx

    if path.suffix == ".docx":
        document = docx.Document()
        for paragraph in paragraphs:
            document.add_paragraph("".join(filter(str.isprintable, paragraph)))
        document.save(path)
    elif path.suffix == ".eml":
        message = email.message.EmailMessage()
        message["Subject"] = path.stem
        message.set_content("\n".join(paragraphs))
        path.write_bytes(bytes(message))
    elif path.suffix == ".html":
        body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
        path.write_text(f"<meta charset='utf-8'>{body}", encoding="utf-8")
    else:
        path.write_text("\n".join(paragraphs), encoding="utf-8")


def _measure_command(setting: Setting, source: Path) -> Cost:
    output = setting.scratch / "predictions.csv"
    command = ["predict", setting.folders[0], source, "-o", output, "--runtime", "onnx-int8"]
    return call_apart(measure_cost, _run_command, list(map(str, command)))


def _run_command(arguments: list[str]) -> None:
    from taskfit.cli.app import app

    app(arguments, standalone_mode=False)


def _compare(what: str, costs: Sequence[Cost], share: float | None) -> Row:
    small, large = costs
    return Row(
        what=what,
        ours=str(large),
        peer=str(small),
        ratio=f"time {large.seconds / small.seconds:.1f}, "
        f"memory {large.megabytes / small.megabytes:.2f}",
        share=share,
    )
