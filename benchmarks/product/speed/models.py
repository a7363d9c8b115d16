"""Questions on `accurate`, and extraction, each against a library on the same backbone."""

import os
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from unittest import mock

from filelock import FileLock

from speed.predicting import time_predict, time_python
from speed.report import Row, format_rate, format_ratios, format_seconds
from speed.setting import Setting
from speed.timing import call_apart, call_in, measure_cost, new_process, take_turns, time_call

ZERO_SHOT_MODEL = "facebook/bart-large-mnli"
_TOPICS = ["money", "sport", "a fault", "a person", "a place", "a date", "health", "food", "work"]
_QUESTIONS = ["Is this a complaint?", *(f"Does it mention {topic}?" for topic in _TOPICS)]
_FIELDS = {"person": "A person's name", "place": "A town or country", "amount": "A sum of money"}
_BATCHES = (4, 16)
_STARTING_SECONDS = 3


def measure_questions(setting: Setting) -> Iterator[Row]:
    texts = setting.sample[: setting.size(100)]
    few = texts[: setting.size(25)]
    folders = [setting.scratch / f"question{number}" for number in range(len(_QUESTIONS))]
    backbone = call_apart(_save_questions, folders)
    with new_process() as ours, new_process() as peer:
        timers = {
            "one": partial(call_in, ours, time_predict, folders[0], None, texts),
            "few": partial(call_in, ours, _time_together, folders[:1], few),
            "ten": partial(call_in, ours, _time_together, folders, few),
            "encode": partial(call_in, peer, _time_rival, _encoder, backbone, texts),
            "nli": partial(call_in, peer, _time_rival, _zero_shot, ZERO_SHOT_MODEL, few),
        }
        timers["ten"]()
        seconds = take_turns(timers, setting.rounds)
    for what, one, other, count, aim in [
        ("sentence-transformers on its backbone", "one", "encode", len(texts), "2.5; 5"),
        ("the zero-shot pipeline with bart-large-mnli", "few", "nli", len(few), "8; 20"),
    ]:
        rates = (format_rate(count, seconds[name]) for name in (one, other))
        ratio = format_ratios(seconds[other], seconds[one])
        yield _row(f"A question on `accurate`, against {what}", *rates, ratio, aim)
    yield _slower("Ten such questions, against one", seconds["ten"], seconds["few"], "6; 3")

    table = setting.write_csv("ten.csv", ["text"], [[text] for text in texts[:10]])
    command = ("-m", "taskfit", "predict")
    timers = {
        "first": partial(_time_first, setting.scratch, *command, folders[0], table),
        "small": partial(_time_first, setting.scratch, *command, setting.folders[0], table),
        "later": partial(time_python, *command, folders[0], table),
        "import": partial(time_python, "-c", "import sentence_transformers"),
    }
    starts = take_turns(timers, min(setting.rounds, 2))
    for name, what, aim in [
        ("first", "A first `predict` of 10 rows on `accurate`", "1.3; 0.5"),
        ("small", "A first one on `fast`", "1.3; 0.5"),
        ("later", "A later one on `accurate`", "0.25; 0.12"),
    ]:
        yield _slower(f"{what}, against that import", starts[name], starts["import"], aim)
    cost = call_apart(measure_cost, time_predict, folders[0], None, texts)
    yield _row("Peak memory on `accurate`", f"{cost.megabytes:,.0f} MB", "", "", "1,500 MB")


def measure_extraction(setting: Setting) -> Iterator[Row]:
    texts, folder = setting.sample, setting.scratch / "fields"
    backbone = call_apart(_save_fields, folder)
    with new_process() as ours, new_process() as peer:
        timers = {
            "ours": partial(call_in, ours, time_predict, folder, None, texts),
            "peer": partial(call_in, peer, _time_rival, _tagger, backbone, texts),
        }
        timers["ours"]()
        seconds = take_turns(timers, setting.rounds)
    rates = (format_rate(len(texts), seconds[name]) for name in timers)
    ratio = format_ratios(seconds["peer"], seconds["ours"])
    yield _row(
        "Three fields on `fast`, against a token classifier's pipeline", *rates, ratio, "2; 4"
    )


def _row(what: str, ours: str, peer: str, ratio: str, aim: str) -> Row:
    return Row(what=what, ours=ours, peer=peer, ratio=ratio, aim=aim)


def _slower(what: str, ours: list[float], peer: list[float], aim: str) -> Row:
    return _row(what, format_seconds(ours), format_seconds(peer), format_ratios(ours, peer), aim)


def _save_questions(folders: list[Path]) -> str:
    from taskfit import Classifier

    for question, folder in zip(_QUESTIONS, folders, strict=True):
        classifier = Classifier(question=question, device="cpu").fit()
        classifier.save(folder)
    return classifier.task_.head.spec.backbone.name


def _save_fields(folder: Path) -> str:
    from taskfit import Extractor

    extractor = Extractor(_FIELDS, generator="fast", device="cpu").fit()
    extractor.save(folder)
    return extractor.task_.head.spec.backbone.name


@cache
def _open(folder: Path) -> Any:
    from taskfit import load

    return load(folder).task_


def _time_together(folders: list[Path], texts: list[str]) -> float:
    from taskfit.model.task import predict_together

    return time_call(predict_together, list(map(_open, folders)), [texts] * len(folders))


def _time_first(scratch: Path, *arguments: object) -> float:
    cache = Path(mkdtemp(dir=scratch))
    with mock.patch.dict(os.environ, HF_ASSETS_CACHE=str(cache)):
        seconds = time_python(*arguments)
    time.sleep(_STARTING_SECONDS)  # The export that it leaves behind must not slow the next.
    for lock in cache.rglob("afterwards.lock"):
        FileLock(lock).acquire().lock.release()
    return seconds


def _encoder(name: str) -> Callable[..., object]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    return lambda texts, size: model.encode(
        [f"{t} {_QUESTIONS[0]}" for t in texts], batch_size=size
    )


def _zero_shot(name: str) -> Callable[..., object]:
    from transformers import pipeline

    model = pipeline("zero-shot-classification", name, device="cpu")
    # One label is one pass a text, the least that it can do for a yes or no.
    return lambda texts, size: model(sorted(texts, key=len), ["a complaint"], batch_size=size)


def _tagger(name: str) -> Callable[..., object]:
    from transformers import pipeline

    model = pipeline("token-classification", name, device="cpu", aggregation_strategy="simple")
    return lambda texts, size: model(sorted(texts, key=len), batch_size=size)


@cache
def _tune(make: Callable[[str], Any], name: str, texts: tuple[str, ...]) -> Callable[..., object]:
    """Return the rival with its quickest size of batch."""
    run = make(name)
    run(list(texts[:2]), 2)
    return partial(run, size=min(_BATCHES, key=lambda size: time_call(run, list(texts), size)))


def _time_rival(make: Callable[[str], Any], name: str, texts: list[str]) -> float:
    return time_call(_tune(make, name, tuple(texts)), texts)
