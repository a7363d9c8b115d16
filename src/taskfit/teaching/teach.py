"""Rounds in which a teacher answers the rows that a draft of the task would learn most from."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.model.digests import digests
from taskfit.model.fit import TaskFitter
from taskfit.model.outputs.base import Example, Output
from taskfit.teaching.choose import choose_rows
from taskfit.teaching.prompt import LlmPrompt, Reading, prompt_for
from taskfit.teaching.replies import KeptReplies, Teacher, default_cache

log = logging.getLogger(__name__)

_ROUNDS = 5
_PATIENCE = 10
"""A teacher that has given no usable answer to so many rows is asked no more."""


@dataclass
class Taught:
    """What a teacher has answered. It is model-labelled: fit on it, and check nothing against it.

    Attributes:
        examples: The rows that got an answer, without any that a person has given.
        asked: Every text that it was asked about, in this run or an earlier one.
        reused: How many of those had a reply in the cache.
        problems: For each reason why an answer was dropped, the number of rows.
    """

    examples: list[Example] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    reused: int = 0
    problems: Counter[str] = field(default_factory=Counter)


def find_open_rows(
    outputs: Sequence[Output], texts: Sequence[str], examples: Sequence[Example]
) -> dict[str, set[str]]:
    """Return each different text that lacks a person's answer, with the outputs that lack one.

    Case and spacing do not make a text different.
    """
    answered: dict[int, set[str]] = defaultdict(set)
    keys = digests(text for text, _ in examples).tolist()
    for key, (_, answers) in zip(keys, examples, strict=True):
        answered[key].update(answers)
    names = {output.name for output in outputs}
    by_key: dict[int, str] = {}
    for key, text in zip(digests(texts).tolist(), texts, strict=True):
        if text.strip() and not answered[key] >= names:
            by_key.setdefault(key, text)
    return {text: names - answered[key] for key, text in by_key.items()}


def teach(
    fitter: TaskFitter,
    teacher: Teacher,
    open_rows: Mapping[str, set[str]],
    examples: Sequence[Example] = (),
    *,
    rows: int,
    cache: Path | None = None,
    on_row: Callable[[int], object] = lambda done: None,
) -> Taught:
    """Have the teacher answer up to `rows` of the open rows.

    Rows that it has answered before come first. So a run that was stopped, or is given more rows,
    pays only for the rest, whichever rows it would have chosen.

    Args:
        fitter: Makes the drafts that choose the rows. The caller makes the last fit.
        open_rows: What `find_open_rows` gave.
        examples: People's answers.
        cache: The folder of replies, if not the user's own.
        on_row: Told how many rows are done. It stops the run by raising an exception.
    """
    texts = list(open_rows)
    # Enough rows to show their language, and too few for the slow learning from them.
    sample = texts[:: len(texts) // (limits.FEWEST_UNLABELLED_ROWS - 1) + 1]
    task = fitter.fit(examples, unlabelled=sample).task
    _warn_of_codes(task.spec.outputs)
    prompt = LlmPrompt(task.spec.outputs)
    replies = KeptReplies(teacher, prompt, cache or default_cache())
    rows = min(rows, len(texts))
    kept = replies.among(texts)[:rows]
    taught = Taught(reused=len(kept))

    def ask(chosen: Sequence[str]) -> None:
        for text in chosen:
            reply = replies.get(text)
            if reply.problem:
                answers, problems = Reading({}, {reply.problem})
            else:
                answers, problems = prompt.read(reply.content, text)
            answers = {name: answers[name] for name in answers if name in open_rows[text]}
            if answers:
                taught.examples.append((text, answers))
            taught.asked.append(text)
            taught.problems.update(sorted(problems))
            on_row(len(taught.asked))
            if not taught.examples and len(taught.asked) >= min(max(_PATIENCE, len(kept)), rows):
                replies.forget(taught.asked)  # So that a mended server is asked again.
                raise _give_up(taught)

    ask(kept)
    draft = fitter.drafter(task, examples) if len(kept) < rows < len(texts) else None
    while len(taught.asked) < rows:
        asked = set(taught.asked)
        remaining = [text for text in texts if text not in asked]
        if draft is None:
            ask(remaining)
            continue
        known = [*taught.examples, *examples]
        count = min(math.ceil(rows / _ROUNDS), rows - len(asked))
        task = draft(known) if asked else task
        ask(choose_rows(task, remaining, count, has_examples=bool(known)))
    return taught


def _give_up(taught: Taught) -> TaskfitError:
    ((problem, _),) = taught.problems.most_common(1)
    return TaskfitError(
        f"None of the LLM's {len(taught.asked):,} replies was usable; most often, {problem}. Use a "
        "stronger model, on a server that enforces a JSON schema."
    )


def _warn_of_codes(outputs: Sequence[Output]) -> None:
    """The teacher sees no examples, so labels such as 0 and 1 tell it nothing."""
    for output in outputs:
        if codes := prompt_for(output).list_codes():
            log.warning("Nothing tells the LLM what %s means. Describe it.", listing(codes))
