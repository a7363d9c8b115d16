"""The text of a message that Outlook saved as `.msg`."""

import struct
from collections.abc import Iterator
from email.utils import format_datetime

from oxmsg import Message

from taskfit.documents.html import strip_markup
from taskfit.documents.mail import HEADERS, Part, ReadAttachment, join_parts
from taskfit.errors import TaskfitError
from taskfit.text.document import Document

_CONTENT_ID = 0x3712
_MSG_ERRORS = (ValueError, OSError, LookupError, TypeError, AssertionError, struct.error)


def read_outlook(data: bytes, read_attachment: ReadAttachment) -> Document:
    """Return the headers, the body and then each attachment, as for an eml."""
    try:
        message = Message.load(data)
        parts = list(_read_parts(message))
        enclosed = sum(not attachment.attached_by_value for attachment in message.attachments)
    except TaskfitError:
        raise
    except _MSG_ERRORS:
        raise TaskfitError("The file is damaged, or is not Outlook's. Save it as eml.") from None
    problems = ["An enclosed Outlook item is not read. Save it by itself."] if enclosed else []
    if not parts[1]:
        problems.append("The message has no plain or HTML body. Save it as eml.")
    return join_parts(parts, read_attachment, problems)


def _read_parts(message: Message) -> Iterator[Part]:
    recipients = ", ".join(each.email_address or each.name for each in message.recipients)
    sent = message.sent_date and format_datetime(message.sent_date)
    values = (message.sender, recipients, None, sent, message.subject)
    yield "\n".join(f"{key}: {value}" for key, value in zip(HEADERS, values, strict=True) if value)
    yield (message.body or "").strip() or strip_markup(message.html_body or "")
    for attachment in message.attachments:
        is_picture = (attachment.mime_type or "").startswith("image/")
        is_logo = is_picture and attachment.properties.str_prop_value(_CONTENT_ID)
        if attachment.attached_by_value and not is_logo:
            yield attachment.file_name or "attachment", attachment.file_bytes or b""
