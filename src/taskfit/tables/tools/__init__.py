"""What survey and labelling tools export.

Each tool has a reader, which is given the table and its first rows, and returns the table as the
tool meant it, or None if it is not that tool's. A reader may drop further header rows, add columns
at the end, say which columns hold text and label, and mark what cells mean. It never changes a
cell's text, so that `predict` gives back what it was given.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from taskfit.tables.table import Stream
from taskfit.tables.tools import hugging_face, label_studio, labelling, surveys

_Reader = Callable[[Stream, Sequence[list[str]]], Stream | None]

_SAMPLE_ROWS = 100
_SAMPLE_CELLS = 100_000
_SURVEY_READERS: tuple[_Reader, ...] = (
    surveys.read_qualtrics,
    surveys.read_surveymonkey,
)
_OTHER_READERS: tuple[_Reader, ...] = (
    label_studio.read_tasks,
    label_studio.read_flat_export,
    labelling.read_prodigy,
    labelling.read_doccano,
    labelling.read_spacy,
    hugging_face.read_class_labels,
)


def read_export(table: Stream, *, keep_header_rows: bool = False) -> Stream:
    """Return the table as the tool that exported it meant it, or as it is if none did."""
    if not table.header.has_header or not table.header.columns:
        return table
    sample_rows = min(_SAMPLE_ROWS, 3 + _SAMPLE_CELLS // len(table.header.columns))
    sample = list(islice(table.rows(), sample_rows))
    readers = _OTHER_READERS if keep_header_rows else (*_SURVEY_READERS, *_OTHER_READERS)
    for reader in readers:
        result = reader(table, sample)
        if result is not None:
            return result
    return table
