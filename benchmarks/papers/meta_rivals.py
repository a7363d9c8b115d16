"""Meta-learners that AMAL's paper compares with. Most also learn one adapter for all tasks.

That adapter has the shape of AMAL's, so that no rival loses for lack of room.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, softplus

from taskfit.research import (
    AdapterSpec,
    Backbone,
    Evidence,
    InnerLoop,
    Kernels,
    Learner,
    Prediction,
    descend,
)


class MetaLearner(Learner):
    def __init__(self, backbone: Backbone, spec: AdapterSpec, ways: int) -> None:
        super().__init__()
        self.backbone, self.ways, self.features = backbone, ways, backbone.features
        self.kernels = Kernels(backbone.adapter(spec))
        self.build()

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        vectors = self.backbone.embed([*evidence.texts, *queries], self.kernels.adapter())
        support = torch.stack([vectors[members] for members in evidence.by_class()])
        return self.classify(support, vectors[len(evidence.texts) :])

    def build(self) -> None:
        raise NotImplementedError

    def classify(self, support: Tensor, queries: Tensor) -> Prediction:
        """support: [ways, shots, features]. queries: [queries, features]."""
        raise NotImplementedError


def support_loss(logits: Tensor) -> Tensor:
    """logits: [ways, shots, ways]."""
    targets = torch.arange(len(logits), device=logits.device).repeat_interleave(logits.shape[1])
    return cross_entropy(logits.flatten(0, 1), targets)


class Prototypical(MetaLearner):
    """Snell et al. 2017: the squared distance to each class's mean, with a learned scale."""

    def build(self) -> None:
        self.log_scale = nn.Parameter(torch.tensor(2.0))

    def classify(self, support: Tensor, queries: Tensor) -> Prediction:
        distances = (queries[:, None] - support.mean(1)).square().sum(-1)
        return Prediction(-self.log_scale.exp() * distances)


class FrozenPrototypical(Learner):
    """The same as the paper's section 5.1 suggests: no adapter, and a network on mean vectors."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.network = nn.Sequential(nn.Linear(backbone.features, 300), nn.ReLU())

    def forward(self, evidence: Evidence, queries: Sequence[str]) -> Prediction:
        vectors = self.backbone.embed([*evidence.texts, *queries])
        points = self.network(vectors * self.backbone.features**0.5)
        means = torch.stack([points[members].mean(0) for members in evidence.by_class()])
        return Prediction(-(points[len(evidence.texts) :, None] - means).square().sum(-1))


class Maml(MetaLearner):
    """Finn et al. 2017, in second order, on a classifier of the size of AMAL's."""

    inner = InnerLoop(steps=10, rate=0.1, optimiser="sgd", order=2)

    def build(self) -> None:
        self.layers = nn.ModuleList([nn.Linear(self.features, 300), nn.Linear(300, self.ways)])

    def classify(self, support: Tensor, queries: Tensor) -> Prediction:
        def logits(vectors: Tensor, values: Sequence[Tensor]) -> Tensor:
            return linear(linear(vectors * self.features**0.5, *values[:2]).relu(), *values[2:])

        start = list(self.layers.parameters())
        values = descend(lambda values: support_loss(logits(support, values)), start, self.inner)
        return Prediction(logits(queries, values))


class Leo(MetaLearner):
    """Rusu et al. 2019: steps on a latent code that is decoded to a classifier, then on that."""

    latent = 64
    inner = InnerLoop(steps=5, rate=1.0, optimiser="sgd", order=2)

    def build(self) -> None:
        width = 2 * self.latent
        self.encoder = nn.Sequential(nn.Dropout(0.3), nn.Linear(self.features, self.latent))
        self.relation = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.decoder = nn.Linear(self.latent, self.features)

    def classify(self, support: Tensor, queries: Tensor) -> Prediction:
        spread = self.features**0.5
        codes = self.encoder(spread * support).flatten(0, 1)
        pairs = torch.cat(torch.broadcast_tensors(codes[:, None], codes[None]), dim=-1)
        mean, raw = self.relation(pairs).mean(1).unflatten(0, support.shape[:2]).mean(1).chunk(2, 1)
        scale = softplus(raw - 2) + 1e-6
        first = mean + scale * torch.randn_like(mean) if self.training else mean

        def loss(weights: Tensor) -> Tensor:
            return support_loss(spread * support @ weights.T)

        def decode(z: Tensor) -> Tensor:
            return self.decoder(z) / spread

        (z,) = descend(lambda values: loss(decode(values[0])), [first], self.inner)
        gentler = self.inner.model_copy(update={"rate": 0.01})
        (weights,) = descend(lambda values: loss(values[0]), [decode(z)], gentler)
        divergence = ((mean**2 + scale**2 - 1) / 2 - scale.log()).mean()
        penalty = 1e-3 * divergence + 1e-4 * (z.detach() - first).square().mean()
        return Prediction(spread * queries @ weights.T, penalty)


class Induction(MetaLearner):
    """Geng et al. 2019: class vectors by dynamic routing, scored by a neural tensor layer."""

    def build(self) -> None:
        self.transform = nn.Linear(self.features, self.features)
        nn.init.eye_(self.transform.weight)
        nn.init.zeros_(self.transform.bias)
        # The slices start near the identity, so that training starts from a similarity.
        noise = 0.01 * torch.randn(16, self.features, self.features)
        self.slices = nn.Parameter(torch.eye(self.features) + noise)
        self.weights = nn.Parameter(torch.ones(16))

    def classify(self, support: Tensor, queries: Tensor) -> Prediction:
        votes = squash(self.transform(support) * self.features**0.5)
        agreement = votes.new_zeros(*support.shape[:2], 1)
        for _ in range(3):
            classes = squash((agreement.softmax(1) * votes).sum(1))
            agreement = agreement + votes @ classes[..., None]
        relations = torch.einsum("qf,kfg,cg->qck", queries, self.slices, classes)
        return Prediction(relations.relu() @ self.weights)


def squash(vectors: Tensor) -> Tensor:
    square = vectors.square().sum(-1, keepdim=True)
    return square / (1 + square) * normalize(vectors, dim=-1)


META = {"prototypical": Prototypical, "maml": Maml, "leo": Leo, "induction": Induction}
