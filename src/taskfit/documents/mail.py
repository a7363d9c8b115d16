"""The text of an email: its main headers, its body and the documents attached to it."""

import codecs
import email
import email.policy
import mimetypes
import re
from collections.abc import Callable, Iterable, Iterator
from email.errors import MessageError
from email.message import EmailMessage
from typing import Any, cast

from taskfit import limits
from taskfit.documents.content import check_length, decode_text, tidy_text
from taskfit.documents.html import strip_markup
from taskfit.errors import TaskfitError, listing
from taskfit.text.document import Document
from taskfit.text.grid import join_texts

HEADERS = ("From", "To", "Cc", "Date", "Subject")
# The email package parses headers lazily, and meets malformed ones with any of these.
_MAIL_ERRORS = (MessageError, ValueError, LookupError, AttributeError, TypeError, RecursionError)
_FORWARDED = "---------- Forwarded message ----------"
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
_STUB_WORDS = 40
_POINTS_TO_HTML = re.compile(r"\bhtml\b|\bbrowser\b|(e-?mail|mail) (client|reader|program)", re.I)

ReadAttachment = Callable[[str, bytes], Document]
Part = str | tuple[str, bytes]
"""Some of a message's text, or an attached file's name and bytes."""


class _Policy(email.policy.EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        """Parsing a header takes quadratic time and memory, so a long one is cut first."""
        value = value[: limits.EMAIL_HEADER_CHARACTERS]
        try:
            return super().header_fetch_parse(name, value)
        except _MAIL_ERRORS:  # A malformed address is no reason to lose the message.
            return " ".join(value.split())


def read_mail(
    name: str, data: bytes, *, encoding: str | None, read_attachment: ReadAttachment
) -> Document:
    """Return the headers, the body and then each attachment, with empty lines between them."""
    if max(data.count(b"\n"), data.count(b"\r")) > limits.EMAIL_LINES:
        raise TaskfitError(
            f"The email has more lines than the limit of {limits.EMAIL_LINES:,}. Save its text "
            "and its attachments as separate files."
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = decode_text(name, data, "utf-16").encode()
    try:
        data = data.removeprefix(codecs.BOM_UTF8).lstrip()
        message = cast(EmailMessage, email.message_from_bytes(data, policy=_Policy()))
        parts = list(_read_message(name, message, encoding))
    except TaskfitError:
        raise
    except _MAIL_ERRORS:
        raise TaskfitError("The email is damaged. Save it again as eml.") from None
    longest = limits.EMAIL_HEADER_CHARACTERS
    problems = [
        f"The header {header} was cut at the limit of {longest:,} characters."
        for header, value in message.raw_items()
        if header.title() in HEADERS and len(value) > longest
    ]
    return join_parts(parts, read_attachment, problems)


def join_parts(
    parts: Iterable[Part], read_attachment: ReadAttachment, problems: Iterable[str] = ()
) -> Document:
    """Return a message's own text, followed by that of its attachments."""
    parts = list(parts)
    texts = [tidy_text(part) for part in parts if isinstance(part, str)]
    unread: dict[str, list[str]] = {}
    files = [part for part in parts if not isinstance(part, str)]
    for file_name, payload in files[: limits.EMAIL_ATTACHMENTS]:
        texts.append(attached := read_attachment(file_name, payload))
        check_length(sum(map(len, texts)))
        if attached.problem:
            unread.setdefault(attached.problem, []).append(file_name)
    problems = [*problems, *(f"Attachment {listing(n, 3)}: {why}" for why, n in unread.items())]
    if len(files) > limits.EMAIL_ATTACHMENTS:
        problems.append(f"Attachments past the limit of {limits.EMAIL_ATTACHMENTS} were not read.")
    texts = [text for text in texts if text]
    joined = join_texts(texts)
    stored = "\n\n".join(getattr(text, "stored", None) or text for text in texts)
    layout = joined.layout if isinstance(joined, Document) else None
    return Document(joined, layout, problem=" ".join(problems), stored=stored if layout else None)


def _read_message(name: str, message: EmailMessage, encoding: str | None) -> Iterator[Part]:
    yield "\n".join(f"{header}: {message[header]}" for header in HEADERS if message[header])
    yield from _read_part(name, message, encoding)


def _read_part(name: str, part: EmailMessage, encoding: str | None) -> Iterator[Part]:
    kind, file_name = part.get_content_type(), part.get_filename()
    children = cast(list[EmailMessage], part.get_payload()) if part.is_multipart() else []
    is_attached = str(part.get("Content-Disposition", "")).lower().startswith("attachment")
    if kind == "message/rfc822":
        for child in children:
            yield _FORWARDED
            yield from _read_message(name, child, encoding)
    elif kind == "multipart/alternative" and children:
        yield from _choose([list(_read_part(name, child, encoding)) for child in children])
    elif part.is_multipart():
        for child in children:
            yield from _read_part(name, child, encoding)
    elif kind in ("text/plain", "text/html") and not (file_name and is_attached):
        yield _read_text(name, part, encoding)
    elif part.get_content_subtype() not in _SIGNATURES:
        # A picture that the body places by its id is a logo, or some other ornament.
        is_logo = kind.startswith("image/") and not is_attached and "Content-ID" in part
        if not is_logo:
            suffix = mimetypes.guess_extension(kind) or ""
            yield file_name or f"attachment{suffix}", _decode_payload(part)


def _choose(versions: list[list[Part]]) -> list[Part]:
    """Return the first version's text, unless it only points to another, and every attachment."""
    texts = ["\n\n".join(p for p in parts if isinstance(p, str)).strip() for parts in versions]
    first = texts[0]
    is_stub = not first or (len(first.split()) < _STUB_WORDS and _POINTS_TO_HTML.search(first))
    others = [text for text in texts[1:] if text]
    files = dict.fromkeys(part for parts in versions for part in parts if not isinstance(part, str))
    return [others[0] if is_stub and others else first, *files]


def _read_text(name: str, part: EmailMessage, encoding: str | None) -> str:
    text = decode_text(name, _decode_payload(part), encoding, label=part.get_content_charset())
    if part.get_content_subtype() == "html":
        return strip_markup(text)
    if str(part.get_param("format", "")).lower() != "flowed":
        return text
    # RFC 3676: a line that ends in a space goes on in the next.
    gap = "" if str(part.get_param("delsp", "")).lower() == "yes" else " "
    return re.sub(r"(?m)(?<!^--) \r?\n(?![>\r\n]) ?", gap, text)


def _decode_payload(part: EmailMessage) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""
