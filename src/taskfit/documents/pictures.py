"""Scans and photos. A TIFF may hold several pages."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from PIL import Image, ImageOps

from taskfit import limits
from taskfit.documents import ocr
from taskfit.errors import TaskfitError
from taskfit.text.document import Document
from taskfit.text.reading_order import Page, lay_out

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_TOO_LARGE = "The picture has more pixels than the limit of {:,}. Save it at a lower resolution."


def read_pictures(data: bytes) -> Document:
    """Return the text of a picture file. Its boxes are in the pixels of the upright picture."""
    with _opened(data) as picture:
        count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
    if count > limits.SCANNED_PAGES:
        raise TaskfitError(
            f"The file has {count:,} pages, and the limit is {limits.SCANNED_PAGES:,}. Split it."
        )
    return lay_out(read_page(data, index) for index in range(count))


def read_page(data: bytes, index: int) -> Page:
    """Return the words of one page."""
    with _opened(data, index) as picture:
        longest = max(picture.size)
    key = f"{hashlib.sha256(data).hexdigest()} {index}"
    page = ocr.read_picture(key, partial(draw_page, data, index, ocr.LONGEST_SIDE))
    return page.scaled(longest / max(page.width, page.height))


def draw_page(data: bytes, index: int, longest: int) -> Image.Image:
    """Return a page as its camera meant it, on white, with at most `longest` pixels a side."""
    with _opened(data, index) as picture:
        picture.draft("RGB", (longest, longest))
        shown = ImageOps.exif_transpose(picture)
        if shown.mode.startswith("I;16"):
            shown = shown.point(lambda level: level / 256)
        shown = shown.convert("RGBA")
        shown.thumbnail((longest, longest))
        return Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown).convert("RGB")


@contextmanager
def _opened(data: bytes, index: int = 0) -> Iterator[Image.Image]:
    too_large = TaskfitError(_TOO_LARGE.format(limits.PICTURE_PIXELS))
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(io.BytesIO(data), formats=_FORMATS)
        with picture:
            picture.seek(index)
            if picture.width * picture.height > limits.PICTURE_PIXELS:
                raise too_large
            yield picture
    except TaskfitError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, EOFError, ValueError, SyntaxError):
        raise TaskfitError("The picture is damaged. Save it again as JPEG or PNG.") from None
