"""Predicting on a CUDA GPU, against sentence-transformers in fp16 on the same backbone."""

from collections.abc import Iterator
from functools import partial

from speed.report import Row, format_rate, format_ratios
from speed.setting import Setting, number_texts
from speed.timing import take_turns, time_call

_DEVICE = "cuda"
_TEXTS = 20_000
_BATCHES = (64, 256, 1024)
_QUESTION = "Is this a complaint?"


def measure_gpu(setting: Setting) -> Iterator[Row]:
    """Both return arrays in the main memory, so the clock waits for the GPU."""
    from sentence_transformers import SentenceTransformer

    from taskfit import Classifier

    texts = number_texts(list(setting.sources), setting.size(_TEXTS))
    for what, options, rival_texts in [
        ("Categories", {"labels": setting.suite[0].labels}, texts),
        ("A question on `accurate`", {"question": _QUESTION}, [f"{t} {_QUESTION}" for t in texts]),
    ]:
        ours = Classifier(**options, device=_DEVICE, runtime="torch").fit()
        rival = SentenceTransformer(ours.task_.head.spec.backbone.name, device=_DEVICE).half()
        timers = {"ours": partial(time_call, ours.predict, texts)}
        for size in _BATCHES:
            timers[f"{size}"] = partial(
                time_call, partial(rival.encode, batch_size=size), rival_texts
            )
        take_turns(timers, rounds=1)
        seconds = take_turns(timers, setting.rounds)
        own = seconds.pop("ours")
        peer = min(seconds.values(), key=sum)
        yield Row(
            what=f"{what} on a GPU, against sentence-transformers in fp16",
            ours=format_rate(len(texts), own),
            peer=format_rate(len(texts), peer),
            ratio=format_ratios(peer, own),
        )
