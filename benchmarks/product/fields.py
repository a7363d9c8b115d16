"""The extractor on the suite's fields: F1 beside the controls, calibration, and CPU time.

python benchmarks/product/fields.py SUITE [--methods ...] [--generator NAME] [--runtime NAME]

Run it on one thread. The times are of this process's CPU, with the backbone loaded already.
"""

import argparse
import logging
import time
from pathlib import Path
from statistics import median

from fields_suite import normalised, print_row, read_sets, texts_of, value_f1

from taskfit import Extractor
from taskfit.metrics.confidence import Confidences

METHODS = {
    "descriptions": {},
    "ten-rows": {},
    "shuffled": {"control": "shuffled"},
    "shared": {"control": "shared"},
    "frozen": {"control": "frozen"},
    "flan-t5-small": {"generator": "flan-t5-small", "runtime": "torch"},
}
MANY_FIELDS = 12
TIMED_TEXTS = 10
REPEATS = 5


def fit(task: dict, method: str, options: dict) -> Extractor:
    fields = task["fields"]
    if method == "flan-t5-small":  # It gives one value a field.
        fields = {name: field["description"] for name, field in fields.items()}
    extractor = Extractor(fields, **options | METHODS[method])
    if method != "ten-rows":
        return extractor.fit()
    labelled = []
    for row in task["shots"]:
        values = {}
        for name, field in task["fields"].items():
            given = row["values"][name]
            values[name] = given if field["many"] else next(iter(given), None)
        labelled.append(values)
    return extractor.fit(texts_of(task["shots"]), labelled)


def run_method(sets: dict[str, dict], method: str, options: dict) -> None:
    scores = []
    confidences = []
    right = []
    fitting = 0.0
    predicting = 0.0
    Extractor({"city": "A city"}, **options | METHODS[method]).fit().predict(["To York"])
    for task in sets.values():
        started = time.process_time()
        extractor = fit(task, method, options)
        fitted = time.process_time()
        details = extractor.predict_details(texts_of(task["test"]))
        fitting += fitted - started
        predicting += time.process_time() - fitted
        records = []
        for row, row_details in zip(task["test"], details, strict=True):
            records.append({name: [] for name in task["fields"]})
            for name, entry in list_values(row_details):
                records[-1][name].append(entry["value"])
                confidences.append(entry["confidence"])
                true_values = map(normalised, row["values"][name])
                right.append(normalised(entry["value"]) in true_values)
        scores.append(value_f1(task, records))
    print_row(method, scores)
    error = Confidences(confidences, right).calibration_error() if right else float("nan")
    print(
        f"  {len(right)} values, calibration error {error:.3f}; "
        f"{fitting:.1f} s to fit, {predicting:.1f} s to predict",
        flush=True,
    )


def list_values(row_details: dict) -> list[tuple[str, dict]]:
    values = []
    for name, details in row_details.items():
        for entry in details if isinstance(details, list) else [details]:
            if entry["value"] is not None:
                values.append((name, entry))
    return values


def compare_field_counts(sets: dict[str, dict], options: dict) -> None:
    """Time twelve of the suite's fields against one, in turns, on some texts of every set."""
    fields = {}
    texts = []
    for task in sets.values():
        fields |= task["fields"]
        texts += texts_of(task["test"])[:TIMED_TEXTS]
    pairs = list(fields.items())
    extractors = [Extractor(dict(pairs[:count]), **options).fit() for count in (1, MANY_FIELDS)]
    ratios = []
    for _ in range(REPEATS):
        seconds = []
        for extractor in extractors:
            started = time.process_time()
            extractor.predict(texts)
            seconds.append(time.process_time() - started)
        ratios.append(seconds[1] / seconds[0])
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"Twelve fields against one: {median(ratios):.2f} ({spread})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    choices = [*METHODS, "twelve-fields"]
    parser.add_argument("--methods", nargs="+", choices=choices, default=choices)
    parser.add_argument("--generator")
    parser.add_argument("--runtime", default="torch")
    arguments = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    sets = read_sets(arguments.suite)
    options = {"generator": arguments.generator, "runtime": arguments.runtime}
    print(f"| | {' | '.join(sets)} | mean |")
    for method in arguments.methods:
        if method in METHODS:
            run_method(sets, method, options)
        else:
            compare_field_counts(sets, options)


if __name__ == "__main__":
    main()
