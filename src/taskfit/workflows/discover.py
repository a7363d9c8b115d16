"""Proposing categories for texts that have none, or that fit none of a task's labels."""

import os
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, cast

import numpy as np

from taskfit import limits
from taskfit.errors import TaskfitError, brief
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.heads.pooled.neighbours import Floats, smooth
from taskfit.model.heads.pooled.unlabelled import embed_in_parts
from taskfit.model.language import warn_of_language
from taskfit.model.options import FitOptions, check_options
from taskfit.model.progress import OnProgress, ignore_progress, part_of
from taskfit.model.task import Task
from taskfit.model.validation import as_texts
from taskfit.text.cleaning import Preprocessing
from taskfit.text.labels import LabelSet
from taskfit.workflows.clustering import Assignments, cluster
from taskfit.workflows.descriptions import describe_clusters
from taskfit.workflows.phrases import name_clusters
from taskfit.workflows.reader import Reader

_TYPICAL_ROWS = 3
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
    """

    name: str
    description: str
    size: int
    typical: list[int]


def discover(
    texts: Any,
    n: int | None = None,
    *,
    generator: str | os.PathLike[str] | None = None,
    backbone: str | os.PathLike[str] | None = None,
    device: str | None = None,
    seed: int = 0,
) -> dict[str, str]:
    """Propose categories for some texts, each with a description, the largest first.

    Args:
        texts: A list, an array, or a column of pandas, polars, Arrow or datasets.
        n: The number of categories. By default it is chosen, from 2 to 30.
        generator: What reads the texts; give `Classifier` the same. By default `minilm`.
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
    categories = find_categories(
        as_texts(texts),
        count=n,
        generator=options.generator,
        backbone=options.backbone,
        device=device,
        seed=options.seed,
    )
    return {category.name: category.description for category in categories}


discover.__module__ = "taskfit"


def find_categories(
    texts: Sequence[str],
    *,
    count: int | None = None,
    task: Task | None = None,
    generator: str | None = None,
    backbone: str | None = None,
    device: str | None = None,
    seed: int = 0,
    on_progress: OnProgress = ignore_progress,
) -> list[Category]:
    """Return categories for the texts, the largest first. The arguments are those of `discover`.

    With a classifier as `task`, only the rows that fit none of its labels are grouped, by its
    backbone, and there may be none.
    """
    count = _check_count(count)
    with_text = [position for position, text in enumerate(texts) if text.strip()]
    if not with_text:
        raise TaskfitError("There is no text to find categories in. Check that they are not empty.")
    # A sample bounds both the time and the memory.
    sample_size = min(len(with_text), limits.SAMPLED_ROWS)
    sample = sorted(random.Random(seed).sample(with_text, sample_size))
    rows_per_sampled = len(with_text) / len(sample)

    taken: list[str] = []
    if task is None:
        network = ExampleGenerator.open(generator, backbone, device, seed)
        encoder = network.encoder
        reader = Reader(encoder, network.shared().to_arrays())
        warn_of_language(encoder, [texts[position] for position in sample])
    else:
        taken = list(map(str, task.spec.labelling().labels))
        head = cast("LabelHead[Any]", task.head)
        reader = Reader(head.encoder, head.vector_adapter)
        misfits = _find_misfits(head, [texts[position] for position in sample])
        sample = [sample[number] for number in misfits]
        if not sample:
            return []

    copies = _gather_copies(texts, sample)
    different = list(copies)
    if count is not None and count > len(different):
        raise TaskfitError(
            f"{count} categories were asked for, and the different texts to group number "
            f"{len(different)}. Ask for fewer."
        )
    vectors = reader.embed(different, part_of(on_progress, 0, _READING_SHARE))
    weights = np.array([len(positions) for positions in copies.values()], dtype=vectors.dtype)
    clusters = _number_by_size(cluster(vectors, weights, count=count, seed=seed), weights)
    members = [np.flatnonzero(clusters == number) for number in range(clusters.max() + 1)]
    centres = np.stack([np.average(vectors[rows], 0, weights[rows]) for rows in members])
    wordings = _word_clusters(reader, different, vectors, members, centres, taken=taken)

    categories = []
    for rows, centre, (name, description) in zip(members, centres, wordings, strict=True):
        nearest = rows[np.argsort(-vectors[rows] @ centre, kind="stable")[:_TYPICAL_ROWS]]
        category = Category(
            name=name,
            description=description,
            size=round(float(weights[rows].sum()) * rows_per_sampled),
            typical=[copies[different[row]][0] for row in nearest],
        )
        categories.append(category)
    on_progress(1)
    return categories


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


def _gather_copies(texts: Sequence[str], positions: Sequence[int]) -> dict[str, list[int]]:
    """Return each different text with its positions, sorted so that the rows' order is moot.

    Markup, signatures and quoted replies are left out, or they would become the categories.
    """
    copies = defaultdict(list)
    spellings: dict[str, str] = {}
    for position in positions:
        text = " ".join((_PLAIN_TEXT.apply(texts[position]).strip() or texts[position]).split())
        copies[spellings.setdefault(text.casefold(), text)].append(position)
    return dict(sorted(copies.items(), key=lambda item: item[0].casefold()))


def _find_misfits(task: LabelHead[Any], texts: Sequence[str]) -> list[int]:
    """Return the positions of the texts that fit none of the task's labels."""
    spec = task.output
    if spec.other is not None or spec.abstain_below is not None or spec.multi_label:
        misfits = []
        for position, (prediction,) in enumerate(task.predict(texts)):
            if prediction.value in (None, spec.other, LabelSet()):
                misfits.append(position)
        return misfits

    # The task gives every row a label, so look for regions where even the best one is far off.
    measure_fit = task.measure_fit()
    vectors = embed_in_parts(task, texts)
    best_logits = measure_fit(vectors)
    if len(texts) > 1:
        best_logits = smooth(best_logits, vectors, _FIT_SMOOTHING)
    bar = _SHARE_OF_WELL_FITTING * np.quantile(best_logits, _WELL_FITTING_QUANTILE)
    positions: list[int] = np.flatnonzero(best_logits < bar).tolist()
    return positions
