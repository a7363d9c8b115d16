"""What `accurate` would lose on yes/no questions if `fast` spared it some of the reading.

PYTHONPATH=recipes/written python benchmarks/product/cascades.py [--batches 12]

It uses the held-out written batches. A long text is a question's noes joined, with one of its
yeses among them or without.
"""

import argparse
import logging
import random
from collections import defaultdict

import numpy as np
from held_out import Asked, ask_written, read_written, score

from taskfit import Classifier

SURE = (0.9, 0.8)
WINDOWS = (2, 3)
LEAST_NOES = 8

Tried = dict[str, tuple[float, float]]
"""For each cascade, the points that it loses, and the share of the reading that it spares."""


def keep_sure_rows(asked: Asked, fast: Classifier, accurate: Classifier) -> Tried:
    """`fast` answers the rows on which it is sure. Points are macro-F1."""
    quick, slow = (model.predict_proba(asked.texts) for model in (fast, accurate))
    classes, tried = list(accurate.classes_), {}
    for sure in SURE:
        kept = quick.max(1, keepdims=True) >= sure
        both = np.where(kept, quick, slow)
        lost = score(asked, classes, slow) - score(asked, classes, both)
        tried[f"`fast` keeps rows from {sure}"] = lost, kept.mean()
    return tried


def choose_windows(asked: Asked, fast: Classifier, accurate: Classifier) -> Tried:
    """`accurate` reads the windows to which `fast` most says yes. Points are answers in 100."""
    pairs = list(zip(asked.texts, asked.truth, strict=True))
    noes, yeses = ([text for text, answer in pairs if answer == side] for side in ("no", "yes"))
    if not yeses or len(noes) < LEAST_NOES:
        return {}
    rng, head, tried = random.Random(asked.texts[0]), accurate.task_.head, {}
    at = rng.randrange(len(noes))
    for kind, added in (("with a remark", [rng.choice(yeses)]), ("without", [])):
        tokens = head.tokenizer(["\n".join([*noes[:at], *added, *noes[at:]])]).tokens
        windows = head.encoder.tokenizer.backend_tokenizer.decode_batch(tokens)
        quick, slow = (model.predict_proba(windows)[:, 1] for model in (fast, accurate))
        for count in WINDOWS:
            read = slow[np.argsort(-quick)[:count]]
            whole, part = (int((yes.max() >= 0.5) == bool(added)) for yes in (slow, read))
            spared = 1 - len(read) / len(slow)
            tried[f"`fast` chooses {count} windows, {kind}"] = 100 * (whole - part), spared
    return tried


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=12)
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    results = defaultdict(list)
    for batch in read_written(parser.parse_args().batches):
        for asked in (a for a in ask_written(batch) if "labels" not in a.options):
            models = [Classifier(**asked.options, generator=g).fit() for g in ("fast", "accurate")]
            tried = keep_sure_rows(asked, *models) | choose_windows(asked, *models)
            for name, figures in tried.items():
                results[name].append(figures)
    print("| | questions | points lost | reading spared |\n| --- | --- | --- | --- |")
    for name, rows in results.items():
        (lost, spared), margin = np.mean(rows, 0), 1.96 * np.std(rows, 0)[0] / len(rows) ** 0.5
        print(f"| {name} | {len(rows)} | {lost:.1f} ± {margin:.1f} | {spared:.0%} |")


if __name__ == "__main__":
    main()
