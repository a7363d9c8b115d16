"""Sizes beyond which input is refused. docs/files.md and docs/serving.md list them for users."""

from taskfit.errors import TaskfitError

CELL_CHARACTERS = 5_000_000
LINE_CHARACTERS = 100_000_000
CELLS = 50_000_000
STREAMED_COLUMNS = 16_384
JSON_DEPTH = 100
UNPACKED_BYTES = 500_000_000
CLASSES = 1_000
BODY_BYTES = 10_000_000
UPLOAD_BYTES = 50_000_000
REQUEST_TEXTS = 1_000


def check_classes(count: int, remedy: str) -> None:
    if count > CLASSES:
        raise TaskfitError(
            f"There are {count:,} different labels, and the limit is {CLASSES:,}. {remedy}"
        )
