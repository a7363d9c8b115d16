"""KILT's answer scores (Petroni et al. 2021)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from taskfit.errors import TaskfitError, listing
from taskfit.metrics.extraction import normalised, token_f1
from taskfit.training.hypter.formats import KiltRow


def score_kilt(gold: Sequence[KiltRow], predictions: Sequence[KiltRow]) -> dict[str, float]:
    """Return the means of `score_answer` over the gold rows."""
    gold_by_id = _index_by_id(gold, "gold rows")
    predictions_by_id = _index_by_id(predictions, "predictions")
    missing = [row_id for row_id in gold_by_id if row_id not in predictions_by_id]
    if missing:
        raise TaskfitError(f"There is no prediction for {listing(missing, 5)}. Predict every id.")
    scores = []
    for row_id, row in gold_by_id.items():
        outputs = predictions_by_id[row_id].output
        if len(outputs) != 1:
            raise TaskfitError(
                f"The prediction for {row_id!r} must have one output. Keep the best."
            )
        scores.append(score_answer(outputs[0].answer, [output.answer for output in row.output]))
    return average_scores(scores)


def score_answer(predicted: str, golds: Sequence[str]) -> dict[str, float]:
    """Return `accuracy`, `em` and `f1`, each against the best answer. No prediction scores 0."""
    predicted = predicted.strip()
    answers = [gold.strip() for gold in golds if gold.strip()]
    if not predicted or not answers:
        return {"accuracy": 0.0, "em": 0.0, "f1": 0.0}
    return {
        "accuracy": float(predicted in answers),
        "em": float(normalised(predicted) in map(normalised, answers)),
        "f1": max(token_f1(predicted, answer) for answer in answers),
    }


def average_scores(
    rows: Sequence[Mapping[str, float]], weights: Sequence[int] | None = None
) -> dict[str, float]:
    """Return the mean of each score over the rows."""
    means = {}
    for name in rows[0]:
        means[name] = fmean([row[name] for row in rows], weights)
    return means


def _index_by_id(rows: Sequence[KiltRow], what: str) -> dict[str, KiltRow]:
    counts = Counter(row.id.strip() for row in rows)
    repeated = [row_id for row_id, count in counts.items() if count > 1]
    if repeated:
        raise TaskfitError(f"The {what} repeat the id {listing(repeated, 5)}. Keep one of each.")
    return {row.id.strip(): row for row in rows}
