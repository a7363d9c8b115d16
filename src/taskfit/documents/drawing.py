"""A page's picture, turned as its words were, so that their boxes fit it."""

import io

from PIL.Image import Resampling

from taskfit.documents import pdf, pictures
from taskfit.documents.readers import suffix_of

_LONGEST_SIDE = 1600


def draw_upright(name: str, data: bytes, page: int) -> bytes:
    """Return a page of a PDF or a picture file as a JPEG. Pages count from 1."""
    reader = pdf if suffix_of(name) == ".pdf" else pictures
    angle = reader.read_page(data, page - 1).angle
    quarters = 90 * round(angle / 90)
    picture = reader.draw_page(data, page - 1, _LONGEST_SIDE).rotate(quarters, expand=True)
    saved = io.BytesIO()
    picture.rotate(angle - quarters, Resampling.BICUBIC, fillcolor="white").save(saved, "JPEG")
    return saved.getvalue()
