"""The text that a browser would show of an HTML page."""

from html.parser import HTMLParser

from taskfit.errors import TaskfitError
from taskfit.tables.documents.content import check_markup_size

_UNSEEN = ("script", "style", "template", "title")
_CELLS = ("td", "th")
_BLOCK_NAMES = (
    "address article aside blockquote caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary "
    "table tr ul"
)
_BLOCKS = frozenset(_BLOCK_NAMES.split())


class _TextCollector(HTMLParser):
    """Collects a line for each block, with tabs between the cells of a table's row."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        # What goes before the next text, if any follows: nothing, a space, a tab or a line break.
        self._gap = ""
        self._cell_is_empty = False
        self._unseen_depth = 0
        self._preformatted = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen_depth += 1
        elif tag in _CELLS:
            self._cell_is_empty = True
            if self._gap != "\n":
                self._gap = "\t"
        elif tag in ("br", "tr") or (tag in _BLOCKS and not self._cell_is_empty):
            self._gap = "\n"
        if tag == "pre":
            self._preformatted = True

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNSEEN:
            self._unseen_depth = max(0, self._unseen_depth - 1)
        elif tag in _CELLS and not self._cell_is_empty:
            self._gap = "\t"
        elif tag in _BLOCKS:
            self._gap = "\n"
        if tag == "pre":
            self._preformatted = False

    def handle_data(self, data: str) -> None:
        if self._unseen_depth:
            return
        text = data if self._preformatted else " ".join(data.split())
        if data[:1].isspace() and not self._preformatted:
            self._gap = self._gap or " "
        if text:
            self.pieces += [self._gap, text]
            self._gap = " " if data[-1].isspace() and not self._preformatted else ""
            self._cell_is_empty = False


def strip_markup(markup: str) -> str:
    """Return a page's text. Nothing that the page links to is fetched.

    >>> strip_markup("<h1>Invoice</h1><table><tr><td>Total<td>&pound;5</table>")
    'Invoice\\nTotal\\t£5'
    """
    check_markup_size(len(markup))
    collector = _TextCollector()
    try:
        collector.feed(markup)
        collector.close()
    except (AssertionError, ValueError):  # How html.parser refuses a malformed declaration.
        raise TaskfitError("The HTML is damaged. Save the page again.") from None
    return "".join(collector.pieces).strip()
