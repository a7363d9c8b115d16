"""KILT's answer scores (Petroni et al. 2021)."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from taskfit.errors import TaskfitError, listing
from taskfit.metrics.extraction import normalised, token_f1
from taskfit.training.hypter.benchmark_files import KiltRow


def answer_scores(predicted: str, golds: Sequence[str]) -> dict[str, float]:
    """`accuracy`, `em` and `f1`, each against the best answer. An empty prediction scores 0."""
    guess = predicted.strip()
    answers = [text for gold in golds if guess and (text := gold.strip())]
    return {
        "accuracy": guess in answers,
        "em": normalised(guess) in map(normalised, answers),
        "f1": max((token_f1(guess, answer) for answer in answers), default=0),
    }


def score_kilt(gold: Sequence[KiltRow], predictions: Sequence[KiltRow]) -> dict[str, float]:
    """The means of `answer_scores` over the gold rows."""
    wanted, given = _by_id(gold, "gold rows"), _by_id(predictions, "predictions")
    if missing := [key for key in wanted if key not in given]:
        raise TaskfitError(f"There is no prediction for {listing(missing, 5)}. Predict every id.")
    scores = []
    for key, row in wanted.items():
        if len(given[key].output) != 1:
            raise TaskfitError(f"The prediction for {key!r} must have one output. Keep the best.")
        golds = [output.answer for output in row.output]
        scores.append(answer_scores(given[key].output[0].answer, golds))
    return {name: fmean(row[name] for row in scores) for name in scores[0]}


def _by_id(rows: Sequence[KiltRow], what: str) -> dict[str, KiltRow]:
    counts = Counter(row.id.strip() for row in rows)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise TaskfitError(f"The {what} repeat the id {listing(repeated, 5)}. Keep one of each.")
    return {row.id.strip(): row for row in rows}
