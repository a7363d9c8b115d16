"""Preparing a message for the model: without HTML, quoted replies and signatures; emoji as words.

It imports nothing of taskfit, because an ONNX export carries a copy. Saved tasks depend on what it
returns, so a change of behaviour needs a new field of `Preprocessing`.
"""

import html
import re
import unicodedata
from html.parser import HTMLParser
from typing import NamedTuple

_EMOJI = re.compile("([\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff])\\1*")
_EMOJI_MODIFIER = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")

_BLOCK_TAGS = "blockquote|br|div|h[1-6]|hr|li|ol|p|pre|table|tr|ul"
_HIDDEN_TAGS = "head|script|style|title"
_INLINE_TAGS = (
    "a|b|body|center|code|em|font|html|i|img|link|meta|o:p|small|span|strong|su[bp]|u|wbr"
)
_CELL_TAGS = "tbody|td|tfoot|th|thead"
_NEWER_BLOCK_TAGS = (
    "article|aside|button|d[dlt]|figcaption|figure|footer|form|header|main|nav|section"
)
_FIRST_TAGS = f"{_BLOCK_TAGS}|{_HIDDEN_TAGS}|{_INLINE_TAGS}|{_CELL_TAGS}"
_FIRST_TAG = re.compile(
    rf"<!--.*?(?:-->|\Z)|<![^<>]*>|<(/?)({_FIRST_TAGS})(?=[\s/>])[^<>]*>", re.I | re.S
)
# It takes a closing tag or a line break: a question about a <div> is not itself HTML.
_FIRST_HTML_SIGN = re.compile(rf"</(?:{_FIRST_TAGS})>|<(?:br|p) ?/?>", re.I)
_NEWER_HTML_SIGN = re.compile(rf"</(?:{_NEWER_BLOCK_TAGS})>", re.I)
_QUOTE_OR_SIGNATURE = re.compile(
    r"_quote|_signature|moz-signature|moz-cite|yahoo_quoted|<blockquote", re.I
)

_ATTRIBUTION = re.compile(r"(On|Am|Le|El) .{5,250}(wrote|schrieb.{0,80}|a écrit|escribió) ?:")
_EARLIER_MESSAGE = re.compile(r"-{2,} ?(original message|reply above this line).*", re.I)
_MAIL_HEADER = re.compile(r"\*?(sent|date|to|subject): ?.*", re.I)
_FOOTER = re.compile(
    r"--|sent from (my|mail|outlook|yahoo)\b.{0,40}|get outlook for .{0,60}"
    r"|(confidentiality notice|disclaimer)\b.*"
    r"|this (e-?mail|message)\b.{0,120}\b(confidential|intended (only|solely)).*",
    re.I,
)
_SIGN_OFF = re.compile(
    r"((best|kind|warm|warmest|with) )?(regards|wishes)|(many )?thanks( again| in advance)?"
    r"|thank you|best|all the best|cheers|(yours )?(sincerely|faithfully)",
    re.I,
)
_FORWARD = re.compile(r"(begin )?forwarded message:?", re.I)
_FORWARD_SUBJECT = re.compile(r"subject: ?fwd?:", re.I)
_ANY_HEADER = re.compile(r"\*?(from|sent|date|to|cc|reply-to|subject):", re.I)
_MOST_HEADERS = 7
_MOST_WORDS_IN_A_FOOTER = 200
_MOST_LINES_IN_A_SIGNATURE = 12
_MOST_WORDS_IN_A_NAME = 4
_MOST_WORDS_IN_A_SIGNATURE_LINE = 14


class Preprocessing(NamedTuple):
    """What is done to each text before a task reads it.

    Attributes:
        clean: Remove HTML, quoted replies and signatures.
        parses_html: With `clean`, read HTML with a parser. Tasks of format 3 match its tags.
        names_emoji: Write each emoji as its name.
        keeps_content: With `clean`, keep a forwarded message, and whatever is too long to be a
            footer or a signature. Tasks up to format 4 drop those.
    """

    clean: bool = False
    parses_html: bool = False
    names_emoji: bool = False
    keeps_content: bool = False

    def apply(self, text: str) -> str:
        """Return the text as the task reads it."""
        if self.clean:
            text = cleaned(text, parse_html=self.parses_html, keep_content=self.keeps_content)
        return name_emoji(text) if self.names_emoji else text


def has_emoji(text: str) -> bool:
    """Return whether `name_emoji` has anything to name in the text."""
    return _EMOJI.search(text) is not None


def name_emoji(text: str) -> str:
    """Return the text with each emoji as its Unicode name: to an English model, all look alike.

    >>> name_emoji("Late again😡😡")
    'Late again pouting face'
    """
    if not has_emoji(text):
        return text

    def name(match: re.Match[str]) -> str:
        return f" {unicodedata.name(match[1], match[1]).lower()} "

    return _EMOJI.sub(name, _EMOJI_MODIFIER.sub("", text)).strip()


def cleaned(text: str, *, parse_html: bool = True, keep_content: bool = True) -> str:
    """Return what the writer says or, if that would be nothing, the text with its quotes.

    >>> cleaned("<p>It is <b>broken</b>.</p><blockquote>Does it work?</blockquote>")
    'It is broken.'
    """
    remove_replies = _keep_content if keep_content else _remove_replies
    is_html = _FIRST_HTML_SIGN.search(text) or (parse_html and _NEWER_HTML_SIGN.search(text))
    if not is_html:
        return remove_replies(html.unescape(text) if ";" in text else text) or text
    strip_tags = _parse_html if parse_html else _match_tags
    # Mail programs mark a forwarded message up as a quote.
    forwards = keep_content and _FORWARD.search(text) is not None
    own_words = remove_replies(strip_tags(text, keep_quotes=forwards))
    visible = own_words or strip_tags(text, keep_quotes=True).strip()
    return visible or (text if keep_content else "")


class _VisibleText(HTMLParser):
    """Collects the text that a reader sees, with a line break for each block."""

    def __init__(self, *, keep_quotes: bool, block_tags: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._keep_quotes = keep_quotes
        self._block_tags = block_tags
        self._skipped_tag = ""
        self._skipped_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.open_element(tag, self.get_starttag_text() or "")

    def open_element(self, tag: str, source: str) -> None:
        """Start an element, given its name and its opening tag as it is written."""
        if self._skipped_depth:
            if tag == self._skipped_tag:
                self._skipped_depth += 1
            return
        self._separate(tag)
        is_quote = tag in ("blockquote", "div") and _QUOTE_OR_SIGNATURE.search(source)
        if re.fullmatch(_HIDDEN_TAGS, tag) or (is_quote and not self._keep_quotes):
            self._skipped_tag = tag
            self._skipped_depth = 1

    def handle_endtag(self, tag: str) -> None:
        if not self._skipped_depth:
            self._separate(tag)
        elif tag == self._skipped_tag:
            self._skipped_depth -= 1

    def handle_data(self, data: str) -> None:
        if not self._skipped_depth:
            self.parts.append(data)

    def _separate(self, tag: str) -> None:
        if re.fullmatch(self._block_tags, tag):
            self.parts.append("\n")
        elif re.fullmatch(f"{_CELL_TAGS}|title", tag):
            self.parts.append(" ")


def _parse_html(markup: str, *, keep_quotes: bool) -> str:
    parser = _VisibleText(keep_quotes=keep_quotes, block_tags=f"{_BLOCK_TAGS}|{_NEWER_BLOCK_TAGS}")
    # Browsers read <![...]> as a comment, where html.parser may raise an error. A last tag
    # flushes the text, since `close` takes quadratic time over tags that are left open.
    parser.feed(markup.replace("<![", "<! [") + "<br>")
    return "".join(parser.parts)


def _match_tags(markup: str, *, keep_quotes: bool) -> str:
    """Return the visible text as tasks of format 3 find it: by a pattern for the usual tags."""
    visible = _VisibleText(keep_quotes=keep_quotes, block_tags=_BLOCK_TAGS)
    position = 0
    for match in _FIRST_TAG.finditer(markup):
        visible.handle_data(markup[position : match.start()])
        tag = (match[2] or "").lower()
        if match[1]:
            visible.handle_endtag(tag)
        else:
            visible.open_element(tag, match[0])
        position = match.end()
    visible.handle_data(markup[position:])
    return html.unescape("".join(visible.parts))


def _keep_content(text: str) -> str:
    """Return the writer's own lines, and those of any message that they forward."""
    kept: list[str] = []
    for lines in _split_messages(_lines_of(text)):
        lines = [line for line in lines if not line.startswith(">")]
        lines = [line for line in lines[: _find_footer(lines)] if line.strip("_-=")]
        tail = max(len(lines) - _MOST_LINES_IN_A_SIGNATURE - 1, 0)
        end = tail + _find_signature(lines[tail:])
        # What follows "Thanks" may be the message itself.
        kept += lines if _is_sentence(_line_at(lines, end + 1)) else lines[:end]
    return "\n".join(kept)


def _split_messages(lines: list[str]) -> list[list[str]]:
    """Return the lines of the message and of each that it forwards, up to the quoted history."""
    messages: list[list[str]] = [[]]
    has_body = is_indented = False
    number = 0
    while number < len(lines):
        line, next_line = lines[number], _line_at(lines, number + 1)
        if is_indented:
            line, next_line = line.removeprefix(">").strip(), next_line.removeprefix(">").strip()
        attribution_lines = _count_attribution_lines(line, next_line)
        number += attribution_lines or 1
        if attribution_lines and _line_at(lines, number).startswith(">"):
            continue  # The answer may stand under the quote.
        starts_earlier = has_body and (attribution_lines or _starts_earlier(line, next_line))
        says_forward = starts_earlier and any(
            map(_FORWARD_SUBJECT.match, messages[-1][:_MOST_HEADERS])
        )
        if (says_forward and len(messages) == 1) or _FORWARD.fullmatch(line.strip("- ")):
            messages.append([])
            has_body, is_indented = False, next_line.startswith(">")
        elif starts_earlier:
            break
        elif line:
            messages[-1].append(line)
            has_body = has_body or not (line.startswith(">") or _ANY_HEADER.match(line))
    return messages


def _find_footer(lines: list[str]) -> int:
    """Return the line at which a footer starts, or the end. A document goes on past such a line."""
    start = len(lines)
    words = 0
    for number in range(len(lines) - 1, 0, -1):
        if _FOOTER.fullmatch(lines[number]):
            start = number
        else:
            words += len(lines[number].split())
        if words > _MOST_WORDS_IN_A_FOOTER:
            break
    return start


def _is_sentence(line: str) -> bool:
    words = line.split()
    return len(words) > 1 and words[-1].islower() and line.endswith((".", "!"))


def _lines_of(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _remove_replies(text: str) -> str:
    """Return the writer's own lines, as tasks up to format 4 find them."""
    lines = _lines_of(text)
    own_lines: list[str] = []
    number = 0
    while number < len(lines):
        line, next_line = lines[number], _line_at(lines, number + 1)
        attribution_lines = _count_attribution_lines(line, next_line)
        number += attribution_lines or 1
        if attribution_lines and _line_at(lines, number).startswith(">"):
            continue  # The answer may stand under the quote.
        ends_message = _starts_earlier(line, next_line) or _FOOTER.fullmatch(line)
        if own_lines and (attribution_lines or ends_message):
            break
        if not line.startswith(">") and line.strip("_-="):
            own_lines.append(line)
    return "\n".join(own_lines[: _find_signature(own_lines)])


def _line_at(lines: list[str], number: int) -> str:
    return lines[number] if number < len(lines) else ""


def _count_attribution_lines(line: str, next_line: str) -> int:
    """Return the lines that "On Monday, somebody wrote:" takes here. Mail programs may wrap it."""
    if _ATTRIBUTION.fullmatch(line):
        return 1
    return 2 if _ATTRIBUTION.fullmatch(f"{line} {next_line}") else 0


def _starts_earlier(line: str, next_line: str) -> bool:
    """Return whether a forwarded or earlier message starts at `line`."""
    if line.lstrip("*").lower().startswith("from:") and _MAIL_HEADER.fullmatch(next_line):
        return True
    return bool(_EARLIER_MESSAGE.fullmatch(line))


def _find_signature(lines: list[str]) -> int:
    """Return the line of a farewell that has only a name and short lines under it, or the end."""
    start = len(lines)
    for number in range(len(lines) - 1, 0, -1):
        line = lines[number]
        name_follows = len(_line_at(lines, number + 1).split()) <= _MOST_WORDS_IN_A_NAME
        is_long = len(line.split()) > _MOST_WORDS_IN_A_SIGNATURE_LINE
        if name_follows and _SIGN_OFF.fullmatch(line.rstrip(",.!")):
            start = number
        elif is_long or line.endswith("?") or line.startswith("P.S"):
            break
    return start
