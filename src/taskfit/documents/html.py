"""The text that a browser would show of an HTML page."""

from taskfit import limits
from taskfit.documents.content import check_markup_size
from taskfit.errors import TaskfitError

_UNSEEN = ("script", "style", "template", "title")
_CELLS = ("td", "th")
_BLOCK_NAMES = (
    "address article aside blockquote caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary "
    "table tr ul"
)
_BLOCKS = frozenset(_BLOCK_NAMES.split())


class _TextCollector:
    """Collects a line for each block, with tabs between the cells of a table's row."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        # What goes before the next text, if any follows: nothing, a space, a tab or a line break.
        self._gap = ""
        self._cell_is_empty = False
        self._depth = 0
        self._unseen_depth = 0
        self._preformatted = False

    def start(self, tag: str, attributes: object) -> None:
        self._depth += 1
        if self._depth > limits.HTML_DEPTH:  # Each stray end tag is compared with all open ones.
            raise TaskfitError(
                f"The HTML has more open tags than the limit of {limits.HTML_DEPTH:,}. "
                "Save it as PDF."
            )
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

    def end(self, tag: str) -> None:
        self._depth -= 1
        if tag in _UNSEEN:
            self._unseen_depth = max(0, self._unseen_depth - 1)
        elif tag in _CELLS and not self._cell_is_empty:
            self._gap = "\t"
        elif tag in _BLOCKS:
            self._gap = "\n"
        if tag == "pre":
            self._preformatted = False

    def data(self, data: str) -> None:
        if self._unseen_depth:
            return
        text = data if self._preformatted else " ".join(data.split())
        if data[:1].isspace() and not self._preformatted:
            self._gap = self._gap or " "
        if text:
            self._pieces += [self._gap, text]
            self._gap = " " if data[-1].isspace() and not self._preformatted else ""
            self._cell_is_empty = False

    def close(self) -> str:
        return "".join(self._pieces).strip()


def strip_markup(markup: str) -> str:
    """Return a page's text. Nothing that the page links to is fetched.

    >>> strip_markup("<h1>Invoice</h1><table><tr><td>Total<td>&pound;5</table>")
    'Invoice\\nTotal\\t£5'
    """
    from lxml import etree

    check_markup_size(len(markup))
    # Python's own parser takes quadratic time over tags that are never closed.
    parser = etree.HTMLParser(target=_TextCollector(), encoding="utf-8", huge_tree=True)
    parser.feed(markup.encode(errors="replace") or b" ")
    return str(parser.close())
