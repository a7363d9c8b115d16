"""A question's pooling, as the torch function that a runtime calls or traces."""

from collections.abc import Callable, Mapping

from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.generators.question_pooling import Pooling
from taskfit.runtimes.needs import MASK, STATES, Network


def build_network(
    encoder: Encoder, network: Network
) -> Callable[[Mapping[str, Tensor]], tuple[Tensor, Tensor]]:
    """Return the function that gives features [texts, features] and relevance [texts]."""

    def pool(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        weights = dict(inputs)
        states, mask = weights.pop(STATES), weights.pop(MASK)
        features, relevance = Pooling(**weights)(states, mask)
        return features[0], relevance[0]

    return pool
