"""Describing clusters so that a task which is fitted on the descriptions finds them again.

`fit` gives a text the label whose embedded description is nearest. So the descriptions grow
together, a phrase at a time, each by the phrase that most lowers the cross-entropy of the rows'
own clusters under that rule.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from taskfit.model.heads.pooled.neighbours import Floats, unit_rows
from taskfit.text.labels import wordings
from taskfit.workflows.phrases import Candidates, Embed

_PHRASES_IN_DESCRIPTION = 8
_SCALE = 20
"""From cosines to logits, about as in a fitted head."""
_TINY = 1e-12


def describe_clusters(
    candidates: Sequence[Candidates], vectors: Floats, clusters: NDArray[np.int64], embed: Embed
) -> list[str]:
    """Return each cluster's description: some of its phrases, the most telling first.

    Args:
        candidates: Each cluster's name and phrases.
        vectors: [rows, features], as `embed` makes them.
        clusters: [rows], the position in `candidates` of each row's cluster.
        embed: Reads texts as a fitted task would.
    """
    names = [entry.name for entry in candidates]
    chosen: list[list[int]] = [[] for _ in candidates]
    descriptions = [""] * len(candidates)
    for _ in range(_PHRASES_IN_DESCRIPTION):
        # A description's vector is only roughly the sum of its phrases', so it is read anew.
        texts = wordings(dict(zip(names, descriptions, strict=True)))
        current = embed([text or name for text, name in zip(texts, names, strict=True)])
        odds = _compute_odds(vectors, current)
        totals = odds.sum(1)
        for number, entry in enumerate(candidates):
            unused = [n for n in range(len(entry.phrases)) if n not in chosen[number]]
            if not unused:
                continue
            trials = _guess_vectors(current[number], entry, chosen[number])[unused]
            trial_odds = _compute_odds(vectors, trials)
            of_rivals = (totals - odds[:, number]).clip(min=_TINY)
            losses = np.log(trial_odds + of_rivals[:, None]).sum(0)
            losses -= np.log(trial_odds[clusters == number]).sum(0)
            if len(candidates) == 1:  # With no rival, the phrase that draws the rows nearest.
                losses = -np.log(trial_odds).sum(0)
            best = int(losses.argmin())
            odds[:, number] = trial_odds[:, best]
            totals = of_rivals + trial_odds[:, best]
            chosen[number].append(unused[best])
            descriptions[number] = ", ".join(entry.phrases[n] for n in chosen[number])
    return descriptions


def _guess_vectors(current: Floats, entry: Candidates, chosen: Sequence[int]) -> Floats:
    """Return about what the description's vector is with each phrase added: [phrases, features]."""
    # The longer a description is, the less one more phrase turns it.
    length = np.linalg.norm(current + entry.vectors[list(chosen)].sum(0))
    return unit_rows(length * current + entry.vectors)


def _compute_odds(vectors: Floats, labels: Floats) -> Floats:
    """Return the exponential of each row's logit for each label's vector: [rows, labels]."""
    odds: Floats = np.exp(_SCALE * (vectors @ labels.T), dtype=np.float64)
    return odds
