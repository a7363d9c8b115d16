"""Removing HTML, quoted replies and signatures from a message.

It imports nothing of taskfit, because an ONNX export carries a copy.
"""

import html
import re

_BLOCKS = "blockquote|br|div|h[1-6]|hr|li|ol|p|pre|table|tr|ul"
_HIDDEN = ("head", "script", "style", "title")
_INLINE = "a|b|body|center|code|em|font|html|i|img|link|meta|o:p|small|span|strong|su[bp]|u|wbr"
_CELLS = "tbody|td|tfoot|th|thead"
_NAMES = "|".join((_BLOCKS, *_HIDDEN, _INLINE, _CELLS))
_TAG = re.compile(rf"<!--.*?(?:-->|\Z)|<![^<>]*>|<(/?)({_NAMES})(?=[\s/>])[^<>]*>", re.I | re.S)
# A question about a <div> is not itself HTML.
_IS_HTML = re.compile(rf"</(?:{_NAMES})>|<(?:br|p) ?/?>", re.I)
_MAIL_PART = re.compile(r"_quote|_signature|moz-signature|moz-cite|yahoo_quoted|<blockquote", re.I)

_WROTE = re.compile(r"(On|Am|Le|El) .{5,250}(wrote|schrieb.{0,80}|a écrit|escribió) ?:")
_EARLIER = re.compile(r"-{2,} ?(original message|reply above this line).*", re.I)
_HEADER = re.compile(r"\*?(sent|date|to|subject): ?.*", re.I)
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
_NAME_WORDS, _SIGNATURE_WORDS = 4, 14


def cleaned(text: str) -> str:
    """What the writer says. If that would be nothing, the text with its quotes."""
    if not _IS_HTML.search(text):
        return _own_lines(html.unescape(text) if ";" in text else text) or text
    return _own_lines(_plain(text, quotes=False)) or _plain(text, quotes=True).strip()


def _plain(markup: str, *, quotes: bool) -> str:
    parts, end, skipped, depth = [], 0, "", 0
    for tag in _TAG.finditer(markup):
        closes, name = tag[1], (tag[2] or "").lower()
        if not depth:
            parts.append(markup[end : tag.start()])
            parts.append("\n" if re.fullmatch(_BLOCKS, name) else " " * name.startswith("t"))
            quote = name in ("blockquote", "div") and _MAIL_PART.search(tag[0])
            if not closes and (name in _HIDDEN or (quote and not quotes)):
                skipped, depth = name, 1
        elif name == skipped:
            depth += -1 if closes else 1
        end = tag.end()
    return html.unescape("".join(parts) + markup[end:] * (not depth))


def _own_lines(text: str) -> str:
    lines = [line for line in (" ".join(line.split()) for line in text.splitlines()) if line]
    kept: list[str] = []
    number = 0
    while number < len(lines):
        line, following = lines[number], "".join(lines[number + 1 : number + 2])
        # Mail programs wrap "On Monday, somebody wrote:" over two lines.
        wrote = 1 if _WROTE.fullmatch(line) else 2 * bool(_WROTE.fullmatch(f"{line} {following}"))
        number += wrote or 1
        if wrote and "".join(lines[number : number + 1]).startswith(">"):
            continue  # The answer may stand under the quote.
        forwarded = line.lstrip("*").lower().startswith("from:") and _HEADER.fullmatch(following)
        if kept and (wrote or forwarded or _EARLIER.fullmatch(line) or _FOOTER.fullmatch(line)):
            break
        if not line.startswith(">") and line.strip("_-="):
            kept.append(line)
    return "\n".join(kept[: _signature_start(kept)])


def _signature_start(lines: list[str]) -> int:
    """A farewell on a line of its own, with only a name and short lines under it."""
    start = len(lines)
    for number in range(len(lines) - 1, 0, -1):
        line, name = lines[number], "".join(lines[number + 1 : number + 2])
        if _SIGN_OFF.fullmatch(line.rstrip(",.!")) and len(name.split()) <= _NAME_WORDS:
            start = number
        elif len(line.split()) > _SIGNATURE_WORDS or line.endswith("?") or line.startswith("P.S"):
            break
    return start
