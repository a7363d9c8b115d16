"""Choose a span generator's calibration and refinement on the sets that it was validated on.

python benchmarks/product/fields_calibration.py RECIPE GENERATOR --data DIR [--rows 10]
    [--set spans.refinement.passes=20]

It prints the keys of the recipe's `spans.described` table or, with --rows, of `spans.refined`.
"""

import argparse
import logging
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.generators.span_schema import SpanCalibration
from taskfit.model.heads.tagging.fit import find_examples
from taskfit.model.heads.tagging.generator import SpanGenerator
from taskfit.model.heads.tagging.refine import refine
from taskfit.text.fields import FieldDefinition
from taskfit.training.methods import read_recipe
from taskfit.training.spans.datasets import read_span_set
from taskfit.training.spans.sets import SpanSet
from taskfit.training.spans.validation import Tally, describe_set, score_model, split_by_fields

EVERY_CANDIDATE = SpanCalibration(threshold=0.01)
THRESHOLDS = (0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5)


def tally_set(generator, span_set: SpanSet, taught: list, settings) -> Tally:
    """Score the set's rows, after refining on others."""
    encoder = generator.encoder
    model = describe_set(generator, span_set)
    fields = {}
    for name, field in span_set.fields.items():
        fields[name] = FieldDefinition(description=field.wordings[0], many=field.many)
    rows = {}
    for row in taught:
        rows[row.text] = {}
        for name in filter(fields.__contains__, row.spans):
            values = (row.text[start:end] for start, end in row.spans[name])
            rows[row.text][name] = list(dict.fromkeys(values))
    examples = find_examples(model, encoder, fields, rows, settings.window)
    options = {"encoder": encoder, "window": settings.window}
    model = refine(
        model, rows=examples, settings=settings.refinement, steps=None, seed=0, **options
    )
    with mixed_precision(gains_from_bfloat16(encoder.device, encoder.width)):
        return score_model(model, span_set, span_set.rows, calibration=EVERY_CANDIDATE, **options)


def describe_values(tally: Tally, span_set: SpanSet) -> np.ndarray:
    """Return the terms of `SpanCalibration` for each value: [values, 4]."""
    fields = [field for field in span_set.fields.values() if not field.table]
    terms = []
    for value, _ in tally.given:
        score = logit(min(value.probability, 1 - 1e-6))
        many = fields[value.field].many
        terms.append([score, 0, 0, 1] if many else [score, np.log(value.share), 1, 0])
    return np.array(terms).reshape(-1, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipe", type=Path)
    parser.add_argument("generator")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=0)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    recipe = read_recipe(options.recipe, options.set)
    generator = SpanGenerator.open(options.generator, device="cpu")

    started = time.process_time()
    tallies = []
    terms = []
    right = []
    for name in recipe.validation.sets:
        span_set = read_span_set(options.data, name)
        if options.rows and any(field.table for field in span_set.fields.values()):
            continue  # Each of its documents has fields of its own.
        taught = span_set.rows[len(span_set.rows) - options.rows :]
        parts = list(split_by_fields(span_set, generator.encoder, recipe.validation))
        own = [tally_set(generator, part, taught, recipe.spans) for part in parts]
        tallies.append(sum(own, Tally()))
        terms.append(np.concatenate(list(map(describe_values, own, parts))))
        right.append(np.array([is_right for _, is_right in tallies[-1].given]))
    weights = np.concatenate([np.full(len(values), 100 / len(values)) for values in right])
    regression = LogisticRegression(fit_intercept=False)
    regression.fit(np.concatenate(terms), np.concatenate(right), sample_weight=weights)
    for key, value in zip(SpanCalibration.model_fields, regression.coef_[0], strict=False):
        print(f"{key} = {value:.2f}")
    for threshold in THRESHOLDS:
        scores = []
        for tally, set_terms, set_right in zip(tallies, terms, right, strict=True):
            given = regression.predict_proba(set_terms)[:, 1] >= threshold
            scores.append(200 * set_right[given].sum() / (given.sum() + tally.wanted))
        print(f"threshold {threshold}: F1 {fmean(scores):.1f}, by set {np.round(scores, 1)}")
    print(f"{time.process_time() - started:.0f} s")


if __name__ == "__main__":
    main()
