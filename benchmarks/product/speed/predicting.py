"""How soon prediction starts, and its rate, against sentence-transformers."""

import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from speed import rivals
from speed.report import Row, format_rate, format_ratios, format_seconds
from speed.setting import Setting
from speed.timing import call_in, new_process, take_turns, time_call


def time_python(*arguments: object) -> float:
    """Return the seconds from the start of a Python process to its end."""
    command = [sys.executable, *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return time_call(partial(subprocess.run, command, check=True, **quiet))


def measure_start(setting: Setting) -> Iterator[Row]:
    table = setting.write_csv("ten.csv", ["text"], [[text] for text in list(setting.sources)[:10]])
    timers = {
        "ours": partial(time_python, "-m", "taskfit", "predict", setting.folders[0], table),
        "import": partial(time_python, "-c", "import sentence_transformers"),
    }
    take_turns(timers, rounds=1)  # The first run fills the caches of both.
    seconds = take_turns(timers, min(setting.rounds, 2))
    yield Row(
        what="`taskfit predict` on 10 rows, against `import sentence_transformers`",
        ours=format_seconds(seconds["ours"]),
        peer=format_seconds(seconds["import"]),
        ratio=format_ratios(seconds["ours"], seconds["import"]),
        aim="0.25; 0.1",
    )


@cache
def _load(folder: Path, runtime: str | None) -> Any:
    from taskfit import load

    return load(folder) if runtime is None else load(folder, runtime=runtime)


def time_predict(folder: Path, runtime: str | None, texts: list[str]) -> float:
    """Return the seconds that a saved task takes, once loaded. None is the default runtime."""
    return time_call(_load(folder, runtime).predict, texts)


def measure_rates(setting: Setting) -> Iterator[Row]:
    texts = setting.sample
    seconds, tunings = _time_all(setting, texts)

    def compare(what: str, ours: str, peer: str, aim: str) -> Row:
        return Row(
            what=what,
            ours=format_rate(len(texts), seconds[ours]),
            peer=f"{format_rate(len(texts), seconds[peer])} ({tunings[peer]})",
            ratio=format_ratios(seconds[peer], seconds[ours]),
            aim=aim,
            share=setting.share(texts, seconds[ours], int8=ours == "onnx-int8"),
        )

    against = "against sentence-transformers"
    yield compare(f"`predict` with no options, {against}", "default", "fp32", "2; 2.5")
    yield compare(f"`predict` in `onnx-int8`, {against}", "onnx-int8", "fp32", "4; 6")
    yield compare(f"The same, {against}' own int8 ONNX", "onnx-int8", "int8", "1.2; 1.5")


def _time_all(setting: Setting, texts: list[str]) -> tuple[dict[str, list[float]], dict[str, str]]:
    """Return the seconds of ours and of the rivals, and how each rival was set up."""
    with (
        new_process() as ours,
        new_process() as fp32,
        new_process(setting.options.rivals / "onnx") as int8,
    ):
        processes = {"fp32": fp32, "int8": int8}
        # They load side by side, and nothing is timed until both are ready.
        loading = [
            process.submit(rivals.warm_up_encoders, name) for name, process in processes.items()
        ]
        versions = dict(zip(processes, [future.result() for future in loading], strict=True))
        timers = {}
        for name, runtime in (("default", None), ("onnx-int8", "onnx-int8")):
            timers[name] = partial(call_in, ours, time_predict, setting.folders[0], runtime, texts)
        take_turns(timers, rounds=1)
        tunings = {}
        for name, process in processes.items():
            kind, batch = call_in(process, rivals.tune_encode, name, texts[::3])
            tunings[name] = f"{versions[name]}, {kind}, batches of {batch}"
            timers[name] = partial(call_in, process, rivals.time_encode, name, kind, batch, texts)
        return take_turns(timers, setting.rounds), tunings
