"""Each kind of output on each size of model, through Python, the command and HTTP."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import httpx

from speed.predicting import time_predict, time_python
from speed.report import Row, format_ratios
from speed.serving import serve
from speed.setting import Setting, number_texts
from speed.timing import call_apart, call_in, new_process, time_call
from taskfit.limits import REQUEST_TEXTS

_TOPICS = ["money", "sport", "software", "travel", "family"]
_LABELS = {
    "question": {"question": "Is this a complaint?"},
    "categories": {"labels": _TOPICS},
    "themes": {"labels": _TOPICS, "multi_label": True},
    "scale": {
        "labels": ["sad", "neutral", "glad"],
        "question": "What is the mood?",
        "ordered": True,
    },
}
_COLUMNS = {"person": "A person's name", "amount": "A sum of money"}
_FIELDS = {
    "fields": _COLUMNS,
    "table": {"payments": {"description": "Payments", "columns": _COLUMNS}},
}
_TASKS = list(product([*_LABELS, *_FIELDS], ("fast", "accurate")))
_ROWS = 10_000
_FEW = 10
_TEXTS_IN_A_LONG_ONE = 60


def measure_interfaces(setting: Setting) -> Iterator[Row]:
    folders = [setting.scratch / f"{kind}-{size}" for kind, size in _TASKS]
    call_apart(_save, folders)
    texts, few = list(setting.sources), setting.size(_FEW)
    pieces = number_texts(texts, few * setting.size(_TEXTS_IN_A_LONG_ONE))
    long_texts = [" ".join(pieces[number::few]) for number in range(few)]
    with serve(folders) as port, new_process() as python:
        for folder, (kind, size) in zip(folders, _TASKS, strict=True):
            # Each has loaded the model, and the graphs are made, before anything is timed.
            call_in(python, time_predict, folder, None, texts[-2:])
            _post(port, folder.name, setting.sample[-(2 if size == "accurate" else 200) :])
            many = number_texts(texts, setting.size(_ROWS))
            for name, rows in (("rows", texts[:few]), ("rows", many), ("long texts", long_texts)):
                table = setting.write_csv("rows.csv", ["text"], [[text] for text in rows])
                own = call_in(python, time_predict, folder, None, rows)
                command = time_python("-m", "taskfit", "predict", folder, table)
                http = time_call(_post, port, folder.name, rows)
                yield Row(
                    what=f"{kind} on `{size}`, {len(rows):,} {name}: command; HTTP, against Python",
                    ours=f"{command:.2f} s; {http:.2f} s",
                    peer=f"{own:.2f} s",
                    ratio="; ".join(format_ratios([seconds], [own]) for seconds in (command, http)),
                )


def _save(folders: list[Path]) -> None:
    from taskfit import Classifier, Extractor

    for folder, (kind, size) in zip(folders, _TASKS, strict=True):
        model = Classifier(**_LABELS[kind]) if kind in _LABELS else Extractor(_FIELDS[kind])
        model.set_params(generator=size, device="cpu").fit().save(folder)


def _post(port: int, task: str, texts: list[str]) -> None:
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client:
        for start in range(0, len(texts), REQUEST_TEXTS):
            body = {"texts": texts[start : start + REQUEST_TEXTS]}
            client.post(f"/v1/tasks/{task}/predict", json=body).raise_for_status()
