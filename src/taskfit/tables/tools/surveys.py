"""Qualtrics and SurveyMonkey, whose exports have more than one header row."""

import logging
import re
from collections.abc import Sequence

from taskfit.tables.table import Stream

log = logging.getLogger(__name__)

_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_RESPONSE_ID = re.compile(r"R_\w+")
_QUALTRICS_NAMES = frozenset(["startdate", "enddate", "responseid", "recordeddate", "ipaddress"])
_SURVEYMONKEY_IDS = frozenset(["respondentid", "collectorid"])
_ANSWER_KINDS = frozenset(["Response", "Open-Ended Response"])


def read_qualtrics(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Drop the row of the questions' wording, and the row of import ids that may follow it.

    The wording becomes the columns' titles, by which they can be named too.
    """
    if len(sample) > 1 and _is_import_ids(sample[1]):
        header_rows = 2
    elif sample and _is_import_ids(sample[0]):
        return _without_header_rows(table, 1, "Qualtrics")
    elif sample and _is_wording(table.header.columns, sample):
        header_rows = 1
    else:
        return None
    return _without_header_rows(table, header_rows, "Qualtrics").with_header(titles=sample[0])


def read_surveymonkey(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Drop the second header row, and name the columns that have only a part of it.

    A question's wording stands over the first of its columns. Those of its tick boxes all get that
    name, and so are together a row's labels. Any other becomes "Question - Part".
    """
    if not sample or not _is_second_header(table.header.columns, sample[0]):
        return None
    questions = table.header.columns
    parts, *responses = sample
    names = []
    question = ""
    for column, part in enumerate(parts):
        question = questions[column] or question
        shares_question = not questions[column] or questions[column + 1 : column + 2] == [""]
        answers = {row[column] for row in responses} - {""}
        is_tick_box = answers <= {part} and not part.casefold().startswith("other")
        if not shares_question or not part or part in _ANSWER_KINDS or is_tick_box:
            names.append(question if part else questions[column])
        else:
            names.append(f"{question} - {part}")
    return _without_header_rows(table, 1, "SurveyMonkey").with_header(columns=names, titles=parts)


def _without_header_rows(table: Stream, count: int, tool: str) -> Stream:
    source = table.header.source
    log.info("%s is read as an export of %s, with %d header rows.", source, tool, count + 1)
    return table.after(count)


def _is_import_ids(row: Sequence[str]) -> bool:
    filled = list(filter(None, row))
    return sum(1 for cell in filled if _IMPORT_ID.match(cell)) > len(filled) / 2


def _is_wording(names: Sequence[str], sample: Sequence[list[str]]) -> bool:
    """Return whether a row spells out Qualtrics' own columns, as in its xlsx and older CSV."""
    for column, name in enumerate(names):
        title = sample[0][column]
        is_system_column = _squeezed(title) in _QUALTRICS_NAMES
        if is_system_column and (_squeezed(name) == _squeezed(title) or re.fullmatch(r"V\d", name)):
            return True
        # In another language, the title is known only by not being an id.
        if name == "ResponseId" and title and len(sample) > 1:
            return not _RESPONSE_ID.match(title) and bool(_RESPONSE_ID.match(sample[1][column]))
    return False


def _is_second_header(names: Sequence[str], row: Sequence[str]) -> bool:
    filled = set(row) - {""}
    if "Open-Ended Response" in filled or (filled == {"Response"} and len(row) > 1):
        return True
    under_ids = []
    for name, cell in zip(names, row, strict=True):
        if _squeezed(name) in _SURVEYMONKEY_IDS:
            under_ids.append(cell)
    return len(under_ids) == len(_SURVEYMONKEY_IDS) and not any(under_ids)


def _squeezed(name: str) -> str:
    return name.replace(" ", "").replace("_", "").casefold()
