"""The text of an email: its main headers, its body and the documents attached to it."""

import codecs
import email
import email.policy
from collections.abc import Callable
from email.errors import MessageError
from email.message import EmailMessage, MIMEPart
from typing import Any, cast

from taskfit import limits
from taskfit.documents.content import Content, check_length, decode_text
from taskfit.documents.html import strip_markup
from taskfit.errors import TaskfitError

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_MOST_ATTACHMENTS = 20
# The email package parses headers lazily, and meets malformed ones with any of these.
_MAIL_ERRORS = (MessageError, ValueError, LookupError, AttributeError, TypeError, RecursionError)

ReadAttachment = Callable[[str, bytes], Content]


class _Policy(email.policy.EmailPolicy):
    """Parsing a header takes quadratic time and memory, so a long one is cut first."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return super().header_fetch_parse(name, value[: limits.EMAIL_HEADER_CHARACTERS])


def read_mail(
    name: str, data: bytes, *, encoding: str | None, read_attachment: ReadAttachment
) -> Content:
    """Return the headers, the body and then each attachment, with empty lines between them."""
    if max(data.count(b"\n"), data.count(b"\r")) > limits.EMAIL_LINES:
        raise TaskfitError(
            f"The email has more lines than the limit of {limits.EMAIL_LINES:,}. Save its text "
            "and its attachments as separate files."
        )
    try:
        data = data.removeprefix(codecs.BOM_UTF8).lstrip()
        message = cast(EmailMessage, email.message_from_bytes(data, policy=_Policy()))
        headers = [f"{header}: {message[header]}" for header in _HEADERS if message[header]]
        texts = ["\n".join(headers), _read_body(name, message, encoding)]
        attachments = _list_attachments(message)
    except TaskfitError:
        raise
    except _MAIL_ERRORS:
        raise TaskfitError("The email is damaged. Save it again as eml.") from None

    problems = []
    for header, value in message.raw_items():
        if header.title() in _HEADERS and len(value) > limits.EMAIL_HEADER_CHARACTERS:
            problems.append(
                f"The header {header} was cut at the limit of "
                f"{limits.EMAIL_HEADER_CHARACTERS:,} characters."
            )
    if len(attachments) > _MOST_ATTACHMENTS:
        problems.append(f"Only the first {_MOST_ATTACHMENTS} attachments were read.")
    for file_name, payload in attachments[:_MOST_ATTACHMENTS]:
        content = read_attachment(file_name, payload)
        texts.append(content.text)
        check_length(sum(map(len, texts)))
        if content.problem:
            problems.append(f"Attachment {file_name}: {content.problem}")
    return Content("\n\n".join(texts), " ".join(problems))


def _read_body(name: str, message: MIMEPart, encoding: str | None) -> str:
    """Return the plain body or, where that is missing or empty, the text of the HTML one."""
    for subtype in ("plain", "html"):
        body = message.get_body([subtype])
        if body is None:
            continue
        charset = body.get_content_charset()
        if charset == "us-ascii":  # Often declared for bodies that are not.
            charset = None
        text = decode_text(name, _decode_payload(body), charset or encoding)
        if text.strip():
            return strip_markup(text) if subtype == "html" else text
    return ""


def _list_attachments(message: MIMEPart) -> list[tuple[str, bytes]]:
    """Return the name and bytes of each attached file, but not of logos in the body."""
    attachments = []
    for part in message.walk():
        file_name = part.get_filename()
        is_logo = part.get_content_maintype() == "image" and not part.is_attachment()
        if file_name and not is_logo:
            attachments.append((file_name, _decode_payload(part)))
    return attachments


def _decode_payload(part: MIMEPart) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""
