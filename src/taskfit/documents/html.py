"""The text that a browser would show of an HTML page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from taskfit import limits
from taskfit.documents.content import TICKS, check_markup_size, table_row
from taskfit.errors import TaskfitError

_UNSEEN = ("script", "style", "template", "title", "datalist")
_CELLS = ("td", "th")
_BLOCK_NAMES = (
    "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section summary table ul"
)
_BLOCKS = frozenset(_BLOCK_NAMES.split())
_SILENT_INPUTS = ("hidden", "password", "file", "image")
_HIDING = re.compile(
    r"(^|[;\s])(display\s*:\s*none|visibility\s*:\s*hidden|opacity\s*:\s*0\s*(;|!|$))", re.I
)
_SIMPLE_SELECTOR = re.compile(r"[.#][\w-]+")
_ENDS_IN_A_PRICE = re.compile(r"([$£€¥]\s?[\d,.]*\d|\d\d)$")
_MOST_COLUMNS = 50


@dataclass
class _Flow:
    """Text as it is laid out. `gap` goes before the next text: nothing, a space or a line break."""

    pieces: list[str] = field(default_factory=list)
    gap: str = ""

    def add(self, text: str) -> None:
        if text:
            self.pieces += [self.gap, text]
            self.gap = ""

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip(" \n")


@dataclass
class _Element:
    """An open tag. `parts` has a row's cells, or a list's options."""

    tag: str
    attributes: Mapping[str, str]
    is_hidden: bool
    flow: _Flow
    parts: list[str] = field(default_factory=list)


class _TextCollector:
    """Collects a line for each block, with tabs between the cells of a table's row."""

    def __init__(self, hidden: frozenset[str]) -> None:
        self._hidden = hidden
        self._open = [_Element("", {}, False, _Flow())]
        self._preformatted = 0
        self._first_option: str | None = None
        self._chosen: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if (
            len(self._open) > limits.HTML_DEPTH
        ):  # Each stray end tag is compared with all open ones.
            raise TaskfitError(
                f"The HTML has more open tags than the limit of {limits.HTML_DEPTH:,}. "
                "Save it as PDF."
            )
        parent = self._open[-1]
        is_hidden = parent.is_hidden or tag in _UNSEEN or self._is_hidden(attributes)
        flow = _Flow() if tag in (*_CELLS, "option", "sup") else parent.flow
        self._open.append(_Element(tag, attributes, is_hidden, flow))
        self._preformatted += tag == "pre"
        if tag in _BLOCKS and not is_hidden:
            flow.gap = "\n"

    def end(self, _: str) -> None:
        if len(self._open) == 1:
            return
        element = self._open.pop()
        tag, parent, attributes = element.tag, self._open[-1], element.attributes
        self._preformatted -= tag == "pre"
        if element.is_hidden:
            return
        if tag in _CELLS and parent.tag == "tr":
            span = attributes.get("colspan", "")[:2]
            width = min(int(span), _MOST_COLUMNS) if span.isdecimal() else 1
            parent.parts += [element.flow.text, *[""] * (width - 1)]
        elif tag in (*_CELLS, "tr"):
            parent.flow.gap = "\n"
            parent.flow.add(table_row(element.parts) if tag == "tr" else element.flow.text)
            parent.flow.gap = "\n"
        elif tag == "sup":
            parent.flow.add(_raised("".join(parent.flow.pieces[-4:]), element.flow.text))
        elif tag in _BLOCKS:
            parent.flow.gap = "\n"
        else:
            self._end_control(element)

    def data(self, data: str) -> None:
        element = self._open[-1]
        if element.is_hidden:
            return
        if self._preformatted:
            element.flow.add(data)
            return
        if data[:1].isspace():
            element.flow.gap = element.flow.gap or " "
        element.flow.add(" ".join(data.split()))
        if data[-1:].isspace():
            element.flow.gap = element.flow.gap or " "

    def close(self) -> str:
        return self._open[0].flow.text

    def _end_control(self, element: _Element) -> None:
        attributes, shown = element.attributes, ""
        if element.tag == "option":
            self._first_option = self._first_option or element.flow.text
            self._chosen += [element.flow.text] if "selected" in attributes else []
        elif element.tag == "select":
            first = "" if "multiple" in attributes else self._first_option or ""
            shown = ", ".join(self._chosen) or first
            self._first_option, self._chosen = None, []
        elif element.tag == "input":
            kind = attributes.get("type", "").lower()
            shown = "" if kind in _SILENT_INPUTS else attributes.get("value", "")
            shown = TICKS["checked" in attributes] if kind in ("checkbox", "radio") else shown
        if shown:
            self.data(f" {shown} ")

    def _is_hidden(self, attributes: Mapping[str, str]) -> bool:
        if not attributes:
            return False
        names = [f".{name}" for name in attributes.get("class", "").split()]
        style = attributes.get("style", "")
        is_named = not self._hidden.isdisjoint([*names, f"#{attributes.get('id')}"])
        is_named = is_named and "display" not in style
        return is_named or "hidden" in attributes or _HIDING.search(style) is not None


def _raised(before: str, text: str) -> str:
    """Return raised text so that its digits do not run on: as cents, or else after a caret."""
    if not (before[-1:].isdigit() and text[:1].isdigit()):
        return text
    has_cents = re.search(r"[.,]\d\d?$", before)
    is_cents = (
        len(text) == 2 and text.isdigit() and _ENDS_IN_A_PRICE.search(before) and not has_cents
    )
    if is_cents and not re.search(r"(?<![\d$£€¥])10$", before):
        return ("," if re.search(r"\.\d{3}$", before) else ".") + text
    return f" ^{text}"


def _hidden_names(markup: str) -> frozenset[str]:
    """Return the classes and ids that the page's own styles hide, and that no rule shows again."""
    hidden, shown = set(), set()
    for opening in re.split(r"(?i)<style\b", markup)[1:]:
        sheet = re.split("(?i)</style", opening, maxsplit=1)[0].partition(">")[2]
        depth = 0
        for rule in sheet.split("}"):
            *heads, body = rule.split("{")
            depth += len(heads) - 1
            selectors = heads[-1].rpartition("*/")[2] if heads else ""
            if _HIDING.search(body) is None:
                shown |= set(_SIMPLE_SELECTOR.findall(selectors)) if "display" in body else set()
            elif depth == 0:  # A rule inside @media holds for some screens only.
                hidden |= set(
                    filter(_SIMPLE_SELECTOR.fullmatch, map(str.strip, selectors.split(",")))
                )
    return frozenset(hidden - shown)


def strip_markup(markup: str) -> str:
    """Return a page's text. Nothing that the page links to is fetched.

    >>> strip_markup("<h1>Invoice</h1><table><tr><td>Total<td>&pound;5<sup>50</sup></table>")
    'Invoice\\nTotal\\t£5.50'
    """
    from lxml import etree

    check_markup_size(len(markup))
    # Python's own parser takes quadratic time over tags that are never closed.
    collector = _TextCollector(_hidden_names(markup))
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    parser.feed(markup.encode(errors="replace") or b" ")
    return str(parser.close())
