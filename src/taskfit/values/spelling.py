"""Where a value may start and end in a text, and finding a labelled value there."""

import re
import unicodedata


def is_boundary(text: str, position: int) -> bool:
    """Return whether a value may start or end before the character at `position`.

    >>> is_boundary("12 pears", 2), is_boundary("12 pears", 1), is_boundary("12 pears", 7)
    (True, False, False)
    """
    if position in (0, len(text)):
        return True
    before, after = text[position - 1], text[position]
    if is_mark(after):
        return False
    # Chinese and Japanese put no space between words.
    if "W" in (unicodedata.east_asian_width(before), unicodedata.east_asian_width(after)):
        return True
    inside_word = (before.isalpha() or is_mark(before)) and after.isalpha()
    inside_number = before.isdigit() and after.isdigit()
    return not (inside_word or inside_number)


def is_mark(character: str) -> bool:
    """Return whether a character is an accent or another mark that belongs to the one before."""
    return unicodedata.category(character).startswith("M")


def find_value(text: str, value: str) -> list[tuple[int, int]]:
    """Return the spans in which `text` spells `value`, whatever the case, spacing or encoding.

    >>> find_value("New  York, not new yorker", "new york")
    [(0, 9)]
    """
    forms = {value, unicodedata.normalize("NFC", value), unicodedata.normalize("NFD", value)}
    patterns = [r"\s+".join(map(re.escape, form.split())) for form in sorted(forms)]
    spans = []
    for match in re.finditer("|".join(patterns), text, re.IGNORECASE):
        if is_boundary(text, match.start()) and is_boundary(text, match.end()):
            spans.append(match.span())
    return spans


def find_spelling(text: str, value: str) -> str | None:
    """Return the text's own spelling of `value`, or None if no whole span has it."""
    spellings = [text[start:end] for start, end in find_value(text, value)]
    if value in spellings:
        return value
    return spellings[0] if spellings else None
