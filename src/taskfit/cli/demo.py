"""`taskfit demo`."""

import time
from pathlib import Path

from taskfit.cli import console
from taskfit.tables.io import read_table

_TICKETS = Path(__file__).parent / "tickets"
_OPINIONS = ["positive", "negative", "not mentioned"]
_QUESTIONS = {
    "delivery": ("How does the writer feel about the delivery?", _OPINIONS),
    "lamp": ("How does the writer feel about the lamp?", _OPINIONS),
    "refund": ("Does the customer ask for a refund?", None),
}
_REVIEWS = (
    "The lamp is beautiful, but the delivery took three weeks.",
    "Fast delivery. Sadly the lamp is flimsy, and I want my money back.",
    "A lovely lamp with a warm light.",
    "The parcel never arrived. Please refund me.",
)
_FIELDS = {
    "origin": "City the trip starts from",
    "destination": "City the trip goes to",
    "day": "Date of travel",
}
_MESSAGES = (
    "I need a train from Leeds to York on 3 March.",
    "Can you get me to Lisbon? I'm leaving from Porto next Friday.",
    "Two tickets to Chicago, please.",
    "Is there wifi on board?",
)


def demo() -> None:
    """Sort some tickets, ask questions of some reviews, and extract some fields."""
    _classify()
    console.result()
    _ask()
    console.result()
    _extract()


def _classify() -> None:
    from taskfit.estimators.classifier import Classifier

    texts, labels = zip(*read_table(_TICKETS / "examples.csv").rows, strict=True)
    new, wanted = zip(*read_table(_TICKETS / "new.csv").rows, strict=True)
    names = sorted(set(labels))
    console.notice("Loading the backbone. The first run downloads it (90 MB).")
    from_names = Classifier(labels=names).fit().predict(new)
    started = time.perf_counter()
    classifier = Classifier().fit(texts, labels)
    seconds = time.perf_counter() - started
    predicted = classifier.predict(new)
    confidences = [f"{confidence:.2f}" for confidence in classifier.predict_proba(new).max(axis=1)]

    console.result(f"Labels: {', '.join(names)}.")
    console.result(f"Fitted on {len(texts)} examples in {seconds:.1f} s. New tickets:")
    console.result()
    rows = zip(new, from_names, predicted, confidences, strict=True)
    console.table([("text", "from names", "from examples", "confidence"), *rows], "<<<>")
    console.result()
    console.result(
        f"Right, of {len(new)}: {sum(from_names == wanted)} from the names alone, "
        f"{sum(predicted == wanted)} with the examples."
    )
    console.result("On your own files:")
    console.result("  taskfit fit examples.csv -o tickets")
    console.result("  taskfit predict tickets new.csv -o labelled.csv")


def _ask() -> None:
    from taskfit.estimators.classifier import Classifier

    columns = []
    for question, labels in _QUESTIONS.values():
        columns.append(Classifier(labels, question=question).fit().predict(_REVIEWS))
    console.result("Questions, with no examples:")
    console.table([(name, question) for name, (question, _) in _QUESTIONS.items()], "<<")
    console.result()
    console.table([("text", *_QUESTIONS), *zip(_REVIEWS, *columns, strict=True)], "<<<<")
    console.result()
    console.result("On your own files:")
    console.result(f'  taskfit fit --question "{_QUESTIONS["refund"][0]}" -o refund')
    console.result("  taskfit predict refund reviews.csv -o answered.csv")


def _extract() -> None:
    from taskfit.estimators.extractor import Extractor

    found = Extractor(_FIELDS).fit().predict(_MESSAGES)
    console.result("Fields, from their descriptions alone:")
    console.table(list(_FIELDS.items()), "<<")
    console.result()
    rows = []
    for message, values in zip(_MESSAGES, found, strict=True):
        rows.append([message, *(value or "-" for value in values.values())])
    console.table([("text", *_FIELDS), *rows], "<<<<")
    console.result()
    console.result("On your own files:")
    console.result(f'  taskfit fit --field origin="{_FIELDS["origin"]}" -o trips')
    console.result("  taskfit predict trips messages.csv -o filled.csv")
