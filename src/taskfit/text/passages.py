"""Cutting a text into sentences, with their places."""

import re

Span = tuple[int, int]

_LONGEST = 400
"""Characters. A longer run without a stop is cut at a space."""
_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs))(?<!\b(?:Mrs|e\.g|i\.e))[.!?…]+[\"'”’)\]]*(?=\s)"
    r"|[。！？]+|\n(?=\s*\n|\s*[^\sa-z])"
)
_WORD_CHARACTER = re.compile(r"\w")


def sentences(text: str) -> list[Span]:
    """Return the start and end of each sentence. A line that goes on in lower case is no new one.

    >>> text = "Dr. Rao paid 3.50! It was\\nlate.\\nThanks"
    >>> [text[start:end] for start, end in sentences(text)]
    ['Dr. Rao paid 3.50!', 'It was\\nlate.', 'Thanks']
    """
    spans = []
    start = 0
    for end in [*(match.end() for match in _END.finditer(text)), len(text)]:
        while end - start > _LONGEST:
            space = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST)
            cut = space if space > 0 else start + _LONGEST
            spans.append(_trimmed(text, start, cut))
            start = cut
        spans.append(_trimmed(text, start, end))
        start = end
    worded = [span for span in spans if _WORD_CHARACTER.search(text, *span)]
    return worded or [span for span in spans if span[0] < span[1]]


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())
