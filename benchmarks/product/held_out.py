"""How a generator answers on settings that none has trained on. The suite only confirms this.

PYTHONPATH=recipes/written python benchmarks/product/held_out.py SETS --generator NAME

SETS is the folder that recipes/question_sets wrote. `written` are model-labelled, and the others
were labelled by people. Scores are means over questions. Everything goes through `Classifier`.
"""

import argparse
import json
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from batches import Line, Written, read_batches
from sklearn.metrics import f1_score

from taskfit import Classifier
from taskfit.text.passages import sentences
from taskfit.training.questions.datasets import UNKNOWN, read_question_set
from taskfit.training.questions.recipe import QuestionValidation

VALIDATION = Path(__file__).parents[2] / "recipes" / "written" / "validation"
PUBLIC = ["memd_clothing", "semeval16_restaurants", "disaster_messages", "atis_flights"]
KINDS = {"Y": "yes/no", "C": "labels", "S": "scales", "T": "themes"}


class Asked(NamedTuple):
    """A task, and its texts with their true answers."""

    group: str
    options: dict[str, Any]
    texts: list[str]
    truth: list[Any]


def read_written(count: int) -> list[Written]:
    """Return some validation batches, the same at every call."""
    batches = [b for path in sorted(VALIDATION.glob("held-*.txt")) for b in read_batches(path)[0]]
    return random.Random(0).sample(batches, count)


def declare(line: Line) -> dict[str, Any]:
    """Return the options of the classifier for a written line."""
    if line.kind == "Y":
        return {"question": line.question}
    labels = dict(label.partition(": ")[::2] for label in line.texts_by_label)
    kind = {"ordered": line.kind == "S", "multi_label": line.kind == "T"}
    return {"labels": labels, "question": line.question or None, **kind}


def ask_written(batch: Written) -> Iterator[Asked]:
    """Yield a batch's tasks."""
    for line in batch.lines:
        truth: dict[int, Any] = {}
        for number in batch.texts.keys() - set(line.doubtful):
            labels = [k.partition(": ")[0] for k, v in line.texts_by_label.items() if number in v]
            if labels or line.kind in "YT":
                truth[number] = labels if line.kind == "T" else next(iter(labels), "no")
        texts = [batch.texts[number] for number in truth]
        yield Asked(f"written {KINDS[line.kind]}", declare(line), texts, list(truth.values()))


def ask_public(sets: Path, name: str, questions: int, texts_per_answer: int) -> Iterator[Asked]:
    """Yield some questions of a set, each with about so many texts for each answer."""
    settings = QuestionValidation(
        sets=[name], questions=questions, texts_per_answer=texts_per_answer
    )
    for batch in read_question_set(sets, name).validation_batches(settings):
        for question, targets in zip(batch.questions, batch.targets, strict=True):
            by_answer = defaultdict(list)
            for text, target in zip(batch.texts, targets, strict=True):
                if target != UNKNOWN:
                    by_answer[question.answers[target]].append(text)
            rows = [(t, a) for a, texts in by_answer.items() for t in texts[:texts_per_answer]]
            options = {"labels": list(question.answers), "question": question.text or None}
            yield Asked(name, options, [text for text, _ in rows], [answer for _, answer in rows])


def score(asked: Asked, classes: list[str], probabilities: np.ndarray) -> float:
    """Return macro-F1 over the answers that occur or, for themes, the mean F1 of finding each."""
    if asked.options.get("multi_label"):
        true = np.array([[label in row for label in classes] for row in asked.truth])
        occurs = true.any(0)
        return 100 * f1_score(true[:, occurs], probabilities[:, occurs] >= 0.5, average="macro")
    given = np.array(classes)[probabilities.argmax(1)]
    return 100 * f1_score(asked.truth, given, labels=sorted(set(asked.truth)), average="macro")


def measure_answers(tasks: list[Asked], options: dict[str, Any], dump: Path | None) -> None:
    """Print each group's mean score, with a 95% interval over its questions."""
    scores, records = defaultdict(list), []
    for asked in tasks:
        classifier = Classifier(**asked.options, **options).fit()
        classes, probabilities = list(classifier.classes_), classifier.predict_proba(asked.texts)
        scores[asked.group].append(score(asked, classes, probabilities))
        records.append(asked._asdict() | {"classes": classes, "given": probabilities.tolist()})
    for group, found in scores.items():
        margin = 1.96 * np.std(found, ddof=1) / len(found) ** 0.5 if len(found) > 1 else np.nan
        print(f"| {group} | {len(found)} | {fmean(found):.1f} ± {margin:.1f} |")
    if dump is not None:
        dump.write_text(json.dumps(records))


def measure_examples(tasks: list[Asked], options: dict[str, Any], shots: list[int]) -> None:
    """Print the mean score after so many examples of each answer, on the texts that are left."""
    scores = defaultdict(list)
    for asked in tasks:
        ranks = np.array([asked.truth[:at].count(label) for at, label in enumerate(asked.truth)])
        texts, truth = np.array(asked.texts), np.array(asked.truth)
        left = ranks >= max(shots)
        rest = asked._replace(truth=list(truth[left]))
        for count in shots if len(set(rest.truth)) > 1 else ():
            classifier = Classifier(**asked.options, **options)
            classifier.fit(texts[ranks < count], truth[ranks < count])
            given = classifier.predict_proba(texts[left])
            scores[count].append(score(rest, list(classifier.classes_), given))
    for count, found in scores.items():
        print(f"| {count} examples of each answer | {len(found)} | {fmean(found):.1f} |")


def measure_evidence(batches: list[Written], options: dict[str, Any]) -> None:
    """Print how passages compare with the written ones, and what deleting one does to the yes."""
    rng, rows = random.Random(0), []
    for batch in batches:
        for line in (line for line in batch.lines if line.kind == "Y" and line.quotes):
            classifier = Classifier(**declare(line), **options).fit()
            for number, quote in line.quotes.items():
                text = batch.texts[number]
                (found,), spans = classifier.predict_details([text]), sentences(text)
                if found["label"] != "yes" or found["start"] is None or len(spans) < 3:
                    continue
                passages = [(found["start"], found["end"]), rng.choice(spans)]
                without = [text[:start] + text[end:] for start, end in passages]
                falls = found["confidence"] - classifier.predict_proba(without)[:, 1]
                rows.append([*(quote in text[start:end] for start, end in passages), *falls])
    means, margins = np.mean(rows, 0), 1.96 * np.std(rows, 0, ddof=1) / len(rows) ** 0.5
    print(f"| of {len(rows)} long texts that got a yes | the passage | a random sentence |")
    for title, at in (("holds the written evidence", 0), ("fall in yes once deleted", 2)):
        cells = (f"{means[n]:.2f} ± {margins[n]:.2f}" for n in (at, at + 1))
        print(f"| {title} | {' | '.join(cells)} |")


def measure_length(batches: list[Written], options: dict[str, Any]) -> None:
    """Print how often a yes is given for a remark, and for none, among texts that each got no."""
    rng, rows = random.Random(0), []
    for asked in (a for batch in batches for a in ask_written(batch)):
        # Only questions that are mostly a no: to "anything but billing", more text may say yes.
        bar = 2 * asked.truth.count("yes")
        if not 0 < bar < asked.truth.count("no"):
            continue
        classifier = Classifier(**asked.options, **options).fit()
        given = classifier.predict(asked.texts)
        right = [(t, a) for t, a, g in zip(asked.texts, asked.truth, given, strict=True) if a == g]
        noes, yeses = ([text for text, answer in right if answer == side] for side in ("no", "yes"))
        if yeses and len(noes) > bar:
            at = rng.randrange(len(noes))
            joined = ["\n".join([*noes[:at], *added, *noes[at:]]) for added in (yeses[:1], [])]
            rows.append([*(classifier.predict(joined) == "yes"), len(joined[1].split())])
    found, invented, words = np.mean(rows, 0)
    print(f"| {len(rows)} texts of about {words:.0f} words | with the remark | without |")
    print(f"| share that gets a yes | {found:.2f} | {invented:.2f} |")


def measure_long(options: dict[str, Any]) -> None:
    """Print the share of right answers on texts that were written long, by the true answer."""
    right = defaultdict(list)
    for batch in read_batches(VALIDATION / "long-01.txt")[0]:
        for asked in ask_written(batch):
            given = Classifier(**asked.options, **options).fit().predict(asked.texts)
            for true, answer in zip(asked.truth, given, strict=True):
                right[true if true in ("yes", "no") else "a label"].append(answer == true)
    for true, found in right.items():
        print(f"| {len(found)} long texts whose answer is {true} | {fmean(found):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--generator", required=True)
    parser.add_argument("--control")
    parser.add_argument("--runtime", default="auto")
    parser.add_argument(
        "--parts", nargs="+", default=["answers"], help="or examples evidence length long"
    )
    parser.add_argument("--batches", type=int, default=12, help="of the written ones")
    parser.add_argument("--public", nargs="*", default=[*PUBLIC, "held_out_names"])
    parser.add_argument("--dump", type=Path, help="a JSON file for every answer's probabilities")
    arguments = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    options = {key: getattr(arguments, key) for key in ("generator", "control", "runtime")}
    batches = read_written(arguments.batches)
    if "answers" in arguments.parts:
        tasks = [asked for batch in batches for asked in ask_written(batch)]
        tasks += [a for name in arguments.public for a in ask_public(arguments.sets, name, 6, 10)]
        measure_answers(tasks, options, arguments.dump)
    if "examples" in arguments.parts:
        tasks = [a for name in arguments.public for a in ask_public(arguments.sets, name, 3, 28)]
        measure_examples(tasks, options, [0, 2, 16])
    if "evidence" in arguments.parts:
        measure_evidence(batches, options)
    if "length" in arguments.parts:
        measure_length(batches, options)
    if "long" in arguments.parts:
        measure_long(options)


if __name__ == "__main__":
    main()
