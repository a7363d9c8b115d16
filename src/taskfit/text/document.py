"""A text that knows where its words stand. Importing it needs no NumPy, as `--help` does not."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, final

if TYPE_CHECKING:
    from taskfit.arrays import Array

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, from the top left corner of the page."""


class Word(NamedTuple):
    """A word of a document: `document[start:end]`, in `box` on `page`, which counts from 1."""

    text: str
    start: int
    end: int
    page: int
    box: Box


class Place(NamedTuple):
    """A box on a page, which counts from 1."""

    page: int
    box: Box


@final
@dataclass(frozen=True, eq=False)
class WordPlaces:
    """Where the words of a text stand, in the order of the text. A word holds no white space.

    Attributes:
        spans: Each word's first character and the one after its last, [words, 2] in int32.
        pages: Each word's page, from 1, [words] in int32.
        boxes: Each word's left, top, right and bottom, [words, 4] in float32.
        page_sizes: Each page's width and height, in the boxes' unit, [pages, 2] in float32.
        printed: Whether these are the pages of a file, rather than a guess at how a text looks.
    """

    spans: Array
    pages: Array
    boxes: Array
    page_sizes: Array
    printed: bool = True

    @classmethod
    def of(
        cls, spans: Any, pages: Any, boxes: Any, page_sizes: Any, *, printed: bool = True
    ) -> Self:
        """Return the layout with these values, which may be lists."""
        import numpy as np

        return cls(
            np.asarray(spans, np.int32).reshape(-1, 2),
            np.asarray(pages, np.int32),
            np.asarray(boxes, np.float32).reshape(-1, 4),
            np.asarray(page_sizes, np.float32).reshape(-1, 2),
            printed,
        )

    def __eq__(self, other: object) -> bool:
        from numpy import array_equal

        return isinstance(other, WordPlaces) and all(
            array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def words_in(self, start: int, end: int) -> slice:
        """Return the numbers of the words that have a character from `start` up to `end`."""
        first = int(self.spans[:, 1].searchsorted(start, side="right"))
        last = int(self.spans[:, 0].searchsorted(end))
        return slice(first, last if start < end else first)

    def locate(self, start: int, end: int) -> list[Place]:
        """Return a box for each line of the characters from `start` up to `end`."""
        words = self.words_in(start, end)
        places: list[Place] = []
        for (first, last), page, (left, top, right, bottom) in zip(
            self.spans[words].tolist(),
            self.pages[words].tolist(),
            self.boxes[words].tolist(),
            strict=True,
        ):
            step = (right - left) / (last - first)
            left += step * max(start - first, 0)
            right -= step * max(last - end, 0)
            box = (left, top, right, bottom)
            if places and places[-1].page == page and _share_a_line(places[-1].box, box):
                box = box_around([places.pop().box, box])
            places.append(Place(page, box))
        return [Place(page, _rounded(box)) for page, box in places]

    def place_of(self, spans: Iterable[tuple[int, int]]) -> Place | None:
        """Return one box around the spans, or around what they have on the first of their pages."""
        places = [place for span in spans for place in self.locate(*span)]
        if not places:
            return None
        page = places[0].page
        return Place(page, box_around([place.box for place in places if place.page == page]))


@final
class Document(str):
    """The text of a file, in reading order. It is a `str`, so it goes wherever texts do.

    Two documents are equal if their texts are, and their words stand in the same places.

    Attributes:
        name: The file's path inside its folder or zip.
        problem: Why some or all of the text is missing, or else an empty string.
    """

    name: str
    problem: str
    layout: WordPlaces | None
    stored: str | None
    """A PDF's text in the file's own order, which tasks of the first release were fitted on."""

    def __new__(
        cls,
        text: str = "",
        layout: WordPlaces | None = None,
        *,
        name: str = "",
        problem: str = "",
        stored: str | None = None,
    ) -> Self:
        document = super().__new__(cls, text)
        document.layout = layout
        document.name = name
        document.problem = problem
        document.stored = stored
        return document

    @property
    def text(self) -> str:
        """The text as a plain string. A tab stands for a wide gap in a line."""
        return str(self)

    @property
    def page_sizes(self) -> list[tuple[float, float]]:
        """Each page's width and height: in points for a PDF, and in pixels for a picture."""
        layout = printed_layout(self)
        return [(w, h) for w, h in layout.page_sizes.tolist()] if layout else []

    @property
    def words(self) -> list[Word]:
        """The words, each with `text`, `start`, `end`, `page` and `box`.

        A box is left, top, right and bottom, from the page's top left corner. Only PDFs and
        pictures have pages: for other files, the list is empty.
        """
        layout = printed_layout(self)
        if layout is None:
            return []
        rows = zip(layout.spans.tolist(), layout.pages.tolist(), layout.boxes.tolist(), strict=True)
        return [Word(self[a:b], a, b, page, _rounded(box)) for (a, b), page, box in rows]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Document) and self.layout != other.layout:
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def printed_layout(text: str) -> WordPlaces | None:
    """Return where a text's words stand on the pages of its file, if it has any."""
    layout = text.layout if isinstance(text, Document) else None
    return layout if layout is not None and layout.printed else None


def fingerprint(texts: Iterable[str]) -> bytes:
    """Return a digest of some texts, and of where their words stand."""
    digest = hashlib.blake2b(digest_size=16)
    for text in texts:
        digest.update(ascii(text).encode())
        if isinstance(text, Document) and text.layout is not None:
            digest.update(text.layout.boxes.tobytes())
    return digest.digest()


def stack_layouts(layouts: Sequence[WordPlaces], starts: Sequence[int]) -> WordPlaces:
    """Return the layout of texts that follow each other from `starts`, each on its own pages."""
    import numpy as np

    pages_before = np.cumsum([0, *(len(layout.page_sizes) for layout in layouts)])
    moved = [
        replace(layout, spans=layout.spans + start, pages=layout.pages + before)
        for layout, start, before in zip(layouts, starts, pages_before[:-1], strict=True)
    ]
    arrays = ("spans", "pages", "boxes", "page_sizes")
    return WordPlaces.of(
        *(np.concatenate([getattr(layout, name) for layout in moved]) for name in arrays),
        printed=all(layout.printed for layout in layouts),
    )


def box_around(boxes: Sequence[Box]) -> Box:
    """Return the smallest box that holds all the boxes."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _share_a_line(one: Box, other: Box) -> bool:
    overlap = min(one[3], other[3]) - max(one[1], other[1])
    return overlap > min(one[3] - one[1], other[3] - other[1]) / 2


def _rounded(box: Sequence[float]) -> Box:
    left, top, right, bottom = (round(edge, 2) for edge in box)
    return left, top, right, bottom
