"""Why a task cannot read a text: it is too long, or in another language."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from taskfit.backbones.outline import EncoderOutline
from taskfit.backbones.tokenizing import WindowTokenizer
from taskfit.model.language import find_foreign, language_warning
from taskfit.text.predictions import Prediction


class Problem(NamedTuple):
    """The sentence for one text's row, and the warning that counts all such texts."""

    sentence: str
    warning: str


Problems = tuple[Problem, ...]


def language_problems(encoder: EncoderOutline, texts: Sequence[str]) -> list[Problems]:
    """Return for each text the problem that it is foreign, or none."""
    problem = Problem(
        "The text does not look like English, which is all that the task reads well.",
        language_warning(encoder),
    )
    return [(problem,) if foreign else () for foreign in find_foreign(encoder, texts)]


def cut_problem(tokenizer: WindowTokenizer) -> Problem:
    """Return the problem of a text that is longer than the tokenizer's windows hold."""
    start = f"Only the first {tokenizer.reach} tokens of"
    warning = f"{start} a text are read, and {{count}} of the texts reach that."
    if tokenizer.is_short:
        warning += " Fit again without max_length, to read them whole."
    return Problem(f"{start} the text were read.", warning)


def with_problems(prediction: Prediction, problems: Problems) -> Prediction:
    """Return the prediction, marked with any of the problems that it does not have yet."""
    for sentence, warning in problems:
        if warning not in prediction.warnings:
            prediction = replace(
                prediction,
                problem=f"{prediction.problem} {sentence}".strip(),
                warnings=(*prediction.warnings, warning),
            )
    return prediction
