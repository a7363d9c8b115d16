"""Proposing categories for texts that have none, or that fit none of a task's labels."""

import os
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, cast

import numpy as np

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.model.heads.cloze.head import ClozeHead
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.heads.pooled.neighbours import Floats, smooth
from taskfit.model.heads.pooled.unlabelled import embed_in_parts
from taskfit.model.language import warn_of_language
from taskfit.model.options import FitOptions, check_options
from taskfit.model.progress import OnProgress, ignore_progress, part_of
from taskfit.model.task import Task
from taskfit.model.validation import as_texts
from taskfit.text.cleaning import Preprocessing
from taskfit.text.labels import LabelSet, wordings
from taskfit.workflows.aspects import without_feeling, without_subject
from taskfit.workflows.clauses import clauses, have_themes
from taskfit.workflows.clustering import Assignments, cluster, cluster_and_merge
from taskfit.workflows.descriptions import describe_clusters
from taskfit.workflows.phrases import name_clusters
from taskfit.workflows.reader import Reader

_TYPICAL_ROWS = 3
_CLAUSES_READ = 12_000
"""Finding neighbours takes time by the square of their number."""
_READING_SHARE = 0.85
"""Of the time, for the progress bar."""
_FIT_SMOOTHING = 0.5
_WELL_FITTING_QUANTILE = 0.8
_SHARE_OF_WELL_FITTING = 0.5
_PLAIN_TEXT = Preprocessing(clean=True, parses_html=True, names_emoji=True, keeps_content=True)


@dataclass(frozen=True, kw_only=True)
class Category:
    """A proposed label.

    Attributes:
        size: The number of its rows; in a long input, estimated from the sample.
        typical: The positions of up to three different texts, the most typical first.
        quotes: Those texts or, for a theme, its clause in each.
        rows: The positions of its rows in the sample.
    """

    name: str
    description: str
    size: int
    typical: list[int]
    quotes: list[str]
    rows: frozenset[int]


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """Categories, the largest first.

    Attributes:
        themes: Whether they group clauses, so that a row may be in several.
        size: The number of rows in any of them, estimated as their own sizes are.
        sampled: The number of rows that were read, if those were not all.
    """

    categories: list[Category]
    themes: bool = False
    size: int = 0
    sampled: int | None = None


@dataclass(frozen=True)
class _Passages:
    """The different texts or clauses to group.

    Attributes:
        rows: For each, the positions of the rows that have it.
        layout: Of clauses: for each sentence of each different text, their positions in `texts`.
    """

    texts: list[str]
    rows: list[list[int]]
    layout: list[list[list[int]]]


def discover(
    texts: Any,
    n: int | None = None,
    *,
    themes: bool | None = None,
    generator: str | os.PathLike[str] | None = None,
    backbone: str | os.PathLike[str] | None = None,
    device: str | None = None,
    seed: int = 0,
) -> dict[str, str]:
    """Propose categories for some texts, each with a description, the largest first.

    Args:
        texts: A list, an array, or a column of pandas, polars, Arrow or datasets.
        n: The number of categories. By default it is chosen, from 2 to 30.
        themes: Whether to group clauses, for a `Classifier` with `multi_label=True`. By default
            it does so for texts that read like reviews.
        generator: What reads the texts: `fast`, which is the default, `accurate`, or a name.
        backbone: An encoder to read them with in its place: a folder or a Hub id.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        seed: For every random choice.

    Returns:
        A mapping from name to description, which `Classifier` takes as its `labels`.

    Examples:
        >>> from taskfit import Classifier, discover
        >>> texts = [
        ...     "The delivery was late", "A slow delivery again", "My delivery never came",
        ...     "I want a refund", "Where is my refund?", "The refund was too small",
        ... ]
        >>> labels = discover(texts, n=2)
        >>> sorted(name.split()[-1] for name in labels)
        ['delivery', 'refund']
        >>> Classifier(labels).fit().predict(["Give me my money back"]).tolist()
        ['refund']
    """
    given = {"generator": generator, "backbone": backbone, "seed": seed}
    options = check_options(FitOptions, given)
    if not isinstance(themes, bool | np.bool_ | None):
        raise TaskfitError(f"themes is {brief(themes)}. Give True or False, or leave it out.")
    proposal = propose(
        as_texts(texts),
        count=n,
        themes=themes,
        generator=options.generator,
        backbone=options.backbone,
        device=device,
        seed=options.seed,
    )
    return {category.name: category.description for category in proposal.categories}


discover.__module__ = "taskfit"


def find_categories(
    texts: Sequence[str],
    *,
    count: int | None = None,
    generator: str | None = None,
    backbone: str | None = None,
    device: str | None = None,
) -> list[Category]:
    """Return categories of whole texts, so that each row is in one."""
    return propose(
        texts, count=count, themes=False, generator=generator, backbone=backbone, device=device
    ).categories


def propose(
    texts: Sequence[str],
    *,
    count: int | None = None,
    themes: bool | None = None,
    task: Task | None = None,
    generator: str | None = None,
    backbone: str | None = None,
    device: str | None = None,
    seed: int = 0,
    on_progress: OnProgress = ignore_progress,
) -> Discovery:
    """Return categories for the texts. The arguments are those of `discover`.

    With a classifier as `task`, only the rows that fit none of its labels are grouped, and there
    may be none.
    """
    count = _check_count(count)
    with_text = [position for position, text in enumerate(texts) if text.strip()]
    if not with_text:
        raise TaskfitError("There is no text to find categories in. Check that they are not empty.")
    # A sample bounds both the time and the memory.
    drawn = random.Random(seed).sample(with_text, min(len(with_text), limits.SAMPLED_ROWS))
    plain = {position: _make_plain(texts[position]) for position in drawn}
    head = None if task is None else cast("LabelHead[Any]", task.head)
    taken = [] if task is None else list(map(str, task.spec.labelling().labels))
    if themes is None:
        themes = (head is None or head.output.multi_label) and have_themes(list(plain.values()))
    sample = sorted(_take_few_clauses(plain) if themes else plain)
    rows_per_sampled = len(with_text) / len(sample)
    sampled = len(sample) if len(sample) < len(with_text) else None

    # A cloze head's backbone makes poor vectors.
    if head is None or isinstance(head, ClozeHead):
        reader = Reader.open(generator, backbone, device, seed)
        warn_of_language(reader.encoder, [texts[position] for position in sample])
    else:
        reader = Reader(head.encoder, head.vector_adapter)
    if head is not None:
        misfits = _find_misfits(head, reader, [texts[position] for position in sample])
        sample = [sample[number] for number in misfits]
        if not sample:
            return Discovery(categories=[], sampled=sampled)

    passages = _gather({position: plain[position] for position in sample}, themes=themes)
    if count is not None and count > len(passages.texts):
        raise TaskfitError(
            f"{count} categories were asked for, and the different "
            f"{'clauses' if themes else 'texts'} to group number {len(passages.texts)}. "
            "Ask for fewer."
        )
    categories = []
    for nearest, name, description in _group(passages, reader, count, taken, seed, on_progress):
        rows = frozenset(row for number in nearest for row in passages.rows[number])
        quotes: dict[int, str] = {}
        for number in nearest:
            row = passages.rows[number][0]
            quotes.setdefault(row, passages.texts[number] if themes else texts[row])
        category = Category(
            name=name,
            description=description,
            size=round(len(rows) * rows_per_sampled),
            typical=list(quotes)[:_TYPICAL_ROWS],
            quotes=list(quotes.values())[:_TYPICAL_ROWS],
            rows=rows,
        )
        categories.append(category)
    categories.sort(key=lambda category: -len(category.rows))
    on_progress(1)
    size = round(len(sample) * rows_per_sampled)
    return Discovery(categories=categories, themes=themes, size=size, sampled=sampled)


def _group(
    passages: _Passages,
    reader: Reader,
    count: int | None,
    taken: Sequence[str],
    seed: int,
    on_progress: OnProgress,
) -> Iterator[tuple[list[int], str, str]]:
    """Yield each cluster's passages, the most typical first, with its name and description."""
    vectors = points = reader.embed(passages.texts, part_of(on_progress, 0, _READING_SHARE))
    weights = np.array([len(rows) for rows in passages.rows], dtype=vectors.dtype)
    if passages.layout:
        points = without_subject(without_feeling(vectors, reader.embed), passages.layout)
    split = cluster_and_merge if passages.layout else cluster
    clusters = _number_by_size(split(points, weights, count=count, seed=seed), weights)
    members = [np.flatnonzero(clusters == number) for number in range(clusters.max() + 1)]
    centres = np.stack([np.average(points[rows], 0, weights[rows]) for rows in members])
    worded = _word_clusters(reader, passages.texts, vectors, members, centres, taken=taken)
    for rows, centre, (name, description) in zip(members, centres, worded, strict=True):
        yield rows[np.argsort(-points[rows] @ centre, kind="stable")].tolist(), name, description


def _number_by_size(clusters: Assignments, weights: Floats) -> Assignments:
    """Return the rows' clusters, numbered anew from 0 for the largest."""
    _, first_rows, numbers = np.unique(clusters, return_index=True, return_inverse=True)
    largest_first = np.lexsort((first_rows, -np.bincount(numbers, weights)))
    ranks: Assignments = np.argsort(largest_first)[numbers]
    return ranks


def _word_clusters(
    reader: Reader,
    texts: Sequence[str],
    vectors: Floats,
    members: Sequence[Assignments],
    centres: Floats,
    *,
    taken: Sequence[str],
) -> list[tuple[str, str]]:
    """Return each cluster's name and description. `members` has the rows of each."""
    texts_by_cluster = []
    clusters = np.empty(len(texts), dtype=np.int64)
    for number, rows in enumerate(members):
        texts_by_cluster.append([texts[row] for row in rows])
        clusters[rows] = number
    candidates = []
    for entry in name_clusters(texts_by_cluster, centres, reader.embed, taken=taken):
        candidates.append(replace(entry, vectors=reader.adapted_part(entry.vectors)))
    descriptions = describe_clusters(
        candidates, reader.adapted_part(vectors), clusters, reader.embed_adapted
    )
    return list(zip((entry.name for entry in candidates), descriptions, strict=True))


def _check_count(count: object) -> int | None:
    if count is None:
        return None
    is_whole = isinstance(count, Integral) and not isinstance(count, bool)
    if not is_whole or count not in range(1, limits.DISCOVERED_CATEGORIES + 1):
        raise TaskfitError(
            f"The number of categories is {brief(count)}. Give a whole number from 1 to "
            f"{limits.DISCOVERED_CATEGORIES}, or leave it out."
        )
    return int(str(count))


def _make_plain(text: str) -> str:
    """Leave out markup, signatures and quoted replies, which would become the categories."""
    return _PLAIN_TEXT.apply(text).strip() or text


def _take_few_clauses(texts: Mapping[int, str]) -> Iterator[int]:
    """Yield the first positions, until their texts have clauses enough."""
    read = 0
    for position, text in texts.items():
        yield position
        read += sum(map(len, clauses(text)))
        if read >= _CLAUSES_READ:
            return


def _gather(texts: Mapping[int, str], *, themes: bool) -> _Passages:
    """Return the passages of texts, given by position, sorted so that the rows' order is moot."""
    copies = defaultdict(list)
    for position, text in texts.items():
        copies[" ".join(text.casefold().split())].append(position)
    passages = _Passages([], [], [])
    numbers: dict[str, int] = {}

    def add(passage: str, rows: list[int]) -> int:
        number = numbers.setdefault(passage.casefold(), len(numbers))
        if number == len(passages.texts):
            passages.texts.append(passage)
            passages.rows.append([])
        passages.rows[number] += rows
        return number

    for _, rows in sorted(copies.items()):
        text = texts[rows[0]]
        if themes:
            passages.layout.append([[add(part, rows) for part in parts] for parts in clauses(text)])
        else:
            add(" ".join(text.split()), rows)
    return passages


def _find_misfits(task: LabelHead[Any], reader: Reader, texts: Sequence[str]) -> list[int]:
    """Return the positions of the texts that fit none of the task's labels."""
    spec = task.output
    if spec.other is not None or spec.abstain_below is not None or spec.multi_label:
        misfits = []
        for position, (prediction,) in enumerate(task.predict(texts)):
            if prediction.value in (None, spec.other, LabelSet()):
                misfits.append(position)
        return misfits

    # The task gives every row a label, so look for regions where even the best one is far off.
    if isinstance(task, ClozeHead) and spec.role == "categories":
        meanings = {entry.label: entry.description for entry in spec.classes}
        worded = zip(wordings(meanings), meanings, strict=True)
        labels = [text or str(label) for text, label in worded]
        vectors = reader.embed_adapted(task.preprocess(texts))
        best_logits = (vectors @ reader.embed_adapted(labels).T).max(1, keepdims=True)
    else:
        measure_fit = task.measure_fit()
        vectors = embed_in_parts(task, texts)
        best_logits = measure_fit(vectors)
    if len(texts) > 1:
        best_logits = smooth(best_logits, vectors, _FIT_SMOOTHING)
    bar = _SHARE_OF_WELL_FITTING * np.quantile(best_logits, _WELL_FITTING_QUANTILE)
    positions: list[int] = np.flatnonzero(best_logits < bar).tolist()
    return positions
