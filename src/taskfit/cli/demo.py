"""`taskfit demo`."""

import time
from pathlib import Path

from taskfit.cli import console
from taskfit.tables.io import read_table

_TICKETS = Path(__file__).parent / "tickets"
_QUESTIONS = {
    "complaint": ("Is this a complaint?", None),
    "refund": ("Does the customer want their money back?", None),
    "mood": ("How does the customer feel?", ["negative", "neutral", "positive"]),
}
_REVIEWS = (
    "I ordered on Monday. The lamp arrived cracked, and nobody answers my emails.",
    "The shade is flimsy and the switch sticks. Please refund me.",
    "A lovely lamp with a warm light.",
    "Does it come in green?",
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

    tasks = [
        Classifier(labels, question=question).fit() for question, labels in _QUESTIONS.values()
    ]
    columns = [task.predict(_REVIEWS) for task in tasks]
    console.result("Questions, with no examples:")
    console.table([(name, question) for name, (question, _) in _QUESTIONS.items()], "<<")
    console.result()
    console.table([("text", *_QUESTIONS), *zip(_REVIEWS, *columns, strict=True)], "<<<<")
    console.result()
    (found,) = tasks[0].predict_details(_REVIEWS[:1])
    console.result(f"What decided the first: {_REVIEWS[0][found['start'] : found['end']]}")
    console.result("On your own files:")
    console.result(f'  taskfit fit --question "{_QUESTIONS["complaint"][0]}" -o complaint')
    console.result("  taskfit predict complaint tickets.csv --evidence -o answered.csv")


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
