"""The classifier in situations that the suite lacks.

python benchmarks/product/situations.py PART --data DATA [--sets SET...] [--generator NAME]

The parts are the functions below. Each has its own default sets.
"""

import argparse
import logging
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from taskfit import Classifier
from taskfit.metrics.classification import score_sets
from taskfit.model.language import MULTILINGUAL
from taskfit.tables.io import read_table
from taskfit.training.amal.datasets import read_set

Rows = tuple[list[str], list[str]]
Table = Iterable[dict[str, float]]

FIRST_TOKENS = 256
# Model-written, as the cleaner is: real mail is more varied.
WRAPPERS = (
    '<html><head><style>p {{ margin: 0 }}</style></head><body><div dir="ltr"><p>{text}</p></div>'
    '<div class="gmail_quote"><blockquote>{earlier}</blockquote></div></body></html>',
    "Hello,\n\n{text}\n\nKind regards,\nA. Customer\nOffice Manager, Example Ltd\n020 7946 0000",
    "{text}\n\nSent from my phone\n\nOn 3 March, Support <help@example.com> wrote:\n> {earlier}",
    "{text}\n\nA. Customer\nExample Ltd\n\nFrom: Support\nSent: 3 March\nSubject: Re\n\n{earlier}",
)


@dataclass(frozen=True)
class Sample:
    """A set's classes, shuffled. The test rows come from the start, the examples from the end."""

    folder: Path
    classes: dict[str, list[str]]
    make: Callable[..., Classifier]

    def test(self, rows: int) -> Rows:
        each = max(rows // len(self.classes), 1)
        return _rows(
            {
                label: members[: min(each, len(members) // 2)]
                for label, members in self.classes.items()
            }
        )

    def examples(self, shots: int) -> Rows:
        halves = {label: members[len(members) // 2 :] for label, members in self.classes.items()}
        return _rows({label: members[:shots] for label, members in halves.items()})

    def fit(self, rows: Rows, **options: object) -> Classifier:
        return self.make(list(self.classes), **options).fit(*rows)

    def read(self, stem: str) -> Rows:
        table = read_table(next(self.folder.glob(f"{stem}.*")))
        text, label = map(table.columns.index, ("text", "label"))
        return [row[text] for row in table.rows], [row[label] for row in table.rows]


def _rows(classes: dict[str, list[str]]) -> Rows:
    pairs = [(text, label) for label, texts in classes.items() for text in texts]
    return [text for text, _ in pairs], [label for _, label in pairs]


def scope(sample: Sample) -> Table:
    """At 5 shots: the confidence's AUROC for in against out of scope, and what `other` takes."""
    (texts, truth), outside = sample.read("test"), sample.read("oos_test")[0]
    inside = random.Random(0).sample(range(len(texts)), min(len(texts), 1000))
    texts, truth = [texts[n] for n in inside], np.array(truth)[inside]
    for control in (None, "frozen"):
        model = sample.fit(sample.examples(5), other="(other)", control=control)
        predicted, real = model.predict_proba([*texts, *outside]), model.classes_ != "(other)"
        confidence = predicted[:, real].max(1) / predicted[:, real].sum(
            1
        )  # As it is without `other`.
        said, known = model.classes_[predicted.argmax(1)], np.arange(len(predicted)) < len(texts)
        yield {
            "control": control,
            "AUROC": roc_auc_score(known, confidence),
            "out of scope taken": np.mean(said[~known] == "(other)"),
            "in scope taken": np.mean(said[known] == "(other)"),
            "in scope right": np.mean(said[known] == truth),
        }


def noise(sample: Sample) -> Table:
    """At 5 shots, with every text in a mail that quotes another of the set."""
    rng, rows, test = random.Random(0), sample.examples(5), sample.test(200)

    def wrapped(texts: list[str], labels: list[str]) -> Rows:
        return [
            rng.choice(WRAPPERS).format(text=t, earlier=rng.choice(texts)) for t in texts
        ], labels

    noisy_rows, noisy_test = wrapped(*rows), wrapped(*test)
    yield {
        "without noise": sample.fit(rows).score(*test),
        "noisy": sample.fit(noisy_rows, clean=False).score(*noisy_test),
        "cleaned": sample.fit(noisy_rows).score(*noisy_test),
    }


def long(sample: Sample) -> Table:
    """At 1 shot, on the documents of over 300 words."""
    classes = {
        c: [t for t in members if len(t.split()) > 300] for c, members in sample.classes.items()
    }
    sample = Sample(sample.folder, {c: t for c, t in classes.items() if len(t) > 20}, sample.make)
    rows, test = sample.examples(1), sample.test(150)
    lengths = {f"first {FIRST_TOKENS} tokens": FIRST_TOKENS, "windows": None}
    yield {name: sample.fit(rows, max_length=n).score(*test) for name, n in lengths.items()}


def several(sample: Sample) -> Table:
    """Multi-label macro-F1 by the number of rows, on one to three texts of 8 classes joined."""
    rng = random.Random(0)
    labels = rng.sample(sorted(sample.classes), min(len(sample.classes), 8))

    def joined(count: int, half: int) -> tuple[list[str], list[list[str]]]:
        sets = [rng.sample(labels, rng.choice([1, 1, 2, 3])) for _ in range(count)]
        pools = {label: sample.classes[label][half::2] for label in labels}
        return [" ".join(rng.choice(pools[label]) for label in members) for members in sets], sets

    texts, truth = joined(200, 0)
    models = {n: sample.make(labels, multi_label=True).fit(*joined(n, 1)) for n in (0, 20, 80)}
    yield {str(n): score_sets(truth, model.predict(texts)).macro_f1 for n, model in models.items()}


def languages(sample: Sample) -> Table:
    """At 5 shots, with the set's English label names."""
    rows, test = sample.examples(5), sample.test(200)
    many = partial(sample.fit, rows, generator="multilingual")
    yield {
        "default": sample.fit(rows).score(*test),
        "minilm": sample.fit(rows, generator="minilm").score(*test),
        "shared": many(control="shared").score(*test),
        "no generator": many(generator=None, backbone=MULTILINGUAL).score(*test),
    }


PARTS = {
    scope: "clinc150 hint3_sofmattress",
    noise: "cr emotion hint3_sofmattress trec_coarse",
    long: "bbc_news 20news",
    several: "banking77 stackoverflow emotion",
    languages: "sib200_de sib200_es sib200_zh",
}


def main(arguments: list[str] | None = None) -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--generator")
    options = parser.parse_args(arguments)
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    part, make = parts[options.part], partial(Classifier, generator=options.generator)
    for name in options.sets or PARTS[part].split():
        rng, folder = random.Random(0), options.data / name
        classes = {
            label: rng.sample(members, len(members)) for label, members in read_set(folder).items()
        }
        for row in part(Sample(folder, classes, make)):
            shown = (f"{k}: {f'{v:.1%}' if isinstance(v, float) else v}" for k, v in row.items())
            print(name, *shown, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
