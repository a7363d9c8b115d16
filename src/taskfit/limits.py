"""Sizes beyond which input is refused.

Each bounds work or memory, not bytes: a few kilobytes of gzip can hold millions of rows.
"""

from taskfit.errors import TaskfitError, brief

# Any table.
CELL_CHARACTERS = 5_000_000
LINE_CHARACTERS = 100_000_000
COLUMNS = 200_000
JSON_DEPTH = 100
UNPACKED_BYTES = 500_000_000

# A table that is held in memory. One that is streamed may be of any length, unless it is wider
# than STREAMED_COLUMNS.
ROWS = 500_000
CELLS = 10_000_000
LINES = 5_000_000
EMPTY_CELLS = 50_000_000
JSON_OBJECTS = 1_500_000
STREAMED_COLUMNS = 16_384

# Documents. The markup is HTML, or the XML in a docx. An archive is measured unpacked.
DOCUMENT_BYTES = 50_000_000
DOCUMENT_PAGES = 500
SCANNED_PAGES = 100
PICTURE_PIXELS = 80_000_000
DOCUMENT_CHARACTERS = 2_000_000
DOCUMENT_MARKUP_BYTES = 10_000_000
HTML_DEPTH = 10_000
EMAIL_LINES = 1_000_000
EMAIL_HEADER_CHARACTERS = 10_000
EMAIL_ATTACHMENTS = 200
DOCUMENT_FILES = 100_000
ARCHIVE_BYTES = 2_000_000_000

# A task.
FIELDS_FILE_BYTES = 1_000_000
CLASSES = 1_000
LABEL_CHARACTERS = 1_000
QUESTION_CHARACTERS = 500
TEXT_TOKENS = 500_000

# Unlabelled rows. Among fewer, a row's neighbours are too often of another class. Of more, a
# random sample is read.
FEWEST_UNLABELLED_ROWS = 100
SAMPLED_ROWS = 5_000

# Finding categories, and counting them.
DISCOVERED_CATEGORIES = 200
COUNTED_GROUPS = 200

# The server and its page.
BODY_BYTES = 10_000_000
UPLOAD_BYTES = 50_000_000
REQUEST_TEXTS = 1_000
REQUEST_CHARACTERS = 2_000_000
REQUEST_FIELDS = 50
QUEUED_CHARACTERS = 5_000_000
QUEUED_FITS = 8
SHEET_ROWS = 200_000
SHEET_CELLS = 4_000_000
SHEET_TASKS = 13
ANSWER_CHARACTERS = 10_000
TABLE_ANSWER_CHARACTERS = 200_000
LLM_ROWS = 2_000


def check_classes(count: int, remedy: str) -> None:
    """Refuse a task with too many labels."""
    if count > CLASSES:
        raise TaskfitError(
            f"There are {count:,} different labels, and the limit is {CLASSES:,}. {remedy}"
        )


def check_label(label: object, place: str = "") -> None:
    """Refuse a label that is too long. `place` says where in a file it stands."""
    length = len(str(label))
    if length > LABEL_CHARACTERS:
        subject = f"{place}: the label" if place else "The label"
        raise TaskfitError(
            f"{subject} {brief(str(label))} has {length:,} characters, and the limit is "
            f"{LABEL_CHARACTERS:,}. Shorten it, or check that texts and labels are not swapped."
        )
