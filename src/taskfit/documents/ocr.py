"""The words in a picture of a page, read by RapidOCR and kept for the next task."""

import hashlib
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import TypeAdapter

from taskfit.extras import require
from taskfit.storage.cache import cache_folder, keep_privately
from taskfit.text.blocks import Boxed
from taskfit.text.reading_order import Page

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 2000
"""In pixels: a picture is read at this size or less."""

_UPRIGHT_SCORE = 0.9
"""The mean confidence is near 1 for upright print, and about 0.7 for print on its head."""
_LEAST_SCORE = 0.5
_MARGIN = 0.14
"""The share of a box's height that is blank above its letters, and again below them."""
_LEAST_SKEW = 0.2
_KEPT: TypeAdapter[Any] = TypeAdapter(tuple[float, float, list[Boxed], float])
_LOCK = threading.Lock()


def read_picture(key: str, open_picture: Callable[[], "Image"]) -> Page:
    """Return the page, turned upright, in pixels. `key` stands for the picture in the cache."""
    require("ocr", "Reading a scan or a photo")
    name = hashlib.sha256(f"{version('rapidocr')} {key}".encode()).hexdigest()
    path = cache_folder("ocr") / name
    with suppress(OSError, ValueError):
        return Page(*_KEPT.validate_json(path.read_bytes()))
    page = _read_upright(open_picture().convert("RGB"))
    keep_privately(path, _KEPT.dump_json((page.width, page.height, list(page.words), page.angle)))
    return page


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    threads = os.environ.get("OMP_NUM_THREADS", "")
    # Its own check turns single lines over, a 6 into a 9. A whole page is the better judge.
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,
            "Global.return_word_box": True,
            "Global.text_score": 0.0,
            "EngineConfig.onnxruntime.intra_op_num_threads": int(threads or -1),
        }
    )


def _read_upright(picture: "Image") -> Page:
    def read(angle: int) -> Any:
        turned = np.asarray(picture.rotate(angle, expand=True))[..., ::-1]
        with _LOCK:
            return _engine()(np.ascontiguousarray(turned))

    tried = {0: read(0)}
    if not getattr(tried[0], "txts", None):
        return Page(*picture.size, [])
    sides = np.ptp(tried[0].boxes, axis=1)
    if (sides[:, 1] > 1.5 * sides[:, 0]).sum() > (sides[:, 0] > 1.5 * sides[:, 1]).sum():
        # RapidOCR turns a tall line to the left, so a good score says which way is up.
        angle = 90 if _score(tried[0]) >= _UPRIGHT_SCORE else 270
        tried = {angle: read(angle)}
    for angle, result in list(tried.items()):
        if _score(result) < _UPRIGHT_SCORE:
            tried[(angle + 180) % 360] = read(angle + 180)
    angle = max(tried, key=lambda angle: _score(tried[angle]))
    width, height = picture.size[:: -1 if angle % 180 else 1]
    return (
        _straighten(tried[angle], width, height, angle) if _score(tried[angle]) else Page(1, 1, [])
    )


def _score(result: Any) -> float:
    return fmean(getattr(result, "scores", None) or [0])


def _straighten(result: Any, width: int, height: int, angle: int) -> Page:
    """Return the words, turned round the page's centre until its long lines are level."""
    tops = (result.boxes[:, 1] - result.boxes[:, 0]).tolist()
    longest = sorted(tops, reverse=True)[: len(tops) // 3 + 1]
    skew = median(math.degrees(math.atan2(fall, run)) for run, fall in longest)
    skew = skew if abs(skew) >= _LEAST_SKEW else 0.0
    cos, sin = math.cos(math.radians(skew)), math.sin(math.radians(skew))
    centre = np.array([width, height]) / 2
    words = []
    for text, score, corners in (word for line in result.word_results for word in line):
        level = (np.array(corners) - centre) @ np.array([[cos, -sin], [sin, cos]]) + centre
        left, right = level[[0, 3], 0].mean(), level[1:3, 0].mean()
        top, bottom = level[:2, 1].mean(), level[2:, 1].mean()
        margin = _MARGIN * (bottom - top)
        if score >= _LEAST_SCORE:
            words.append((text, *map(float, (left, top + margin, right, bottom - margin))))
    return Page(width, height, words, angle + skew)
