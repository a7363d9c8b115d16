"""`taskfit demo`."""

import time
from pathlib import Path

from taskfit.cli import console
from taskfit.data.files import read_table

_TICKETS = Path(__file__).parent / "tickets"


def demo() -> None:
    """Sort some tickets by label names, then by a few examples."""
    from taskfit.tasks.classifier import Classifier

    texts, labels = zip(*read_table(_TICKETS / "examples.csv").rows, strict=True)
    new, wanted = zip(*read_table(_TICKETS / "new.csv").rows, strict=True)
    names = sorted(set(labels))
    console.notice("Loading the backbone. The first run downloads it (90 MB).")
    from_names = Classifier(labels=names).fit().predict(new)
    started = time.perf_counter()
    classifier = Classifier().fit(texts, labels)
    seconds = time.perf_counter() - started
    predicted, confidence = classifier.predict(new), classifier.predict_proba(new).max(axis=1)

    console.result(f"Labels: {', '.join(names)}.")
    console.result(f"Fitted on {len(texts)} examples in {seconds:.1f} s. New tickets:")
    console.result()
    rows = zip(new, from_names, predicted, (f"{p:.2f}" for p in confidence), strict=True)
    console.table([("text", "from names", "from examples", "confidence"), *rows], "<<<>")
    console.result()
    console.result(
        f"Right, of {len(new)}: {sum(from_names == wanted)} from the names alone, "
        f"{sum(predicted == wanted)} with the examples."
    )
    console.result("On your own files:")
    console.result("  taskfit fit examples.csv -o tickets")
    console.result("  taskfit predict tickets new.csv -o labelled.csv")
