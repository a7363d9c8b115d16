"""Fitting a pooled head: its adapter and weights, and then what unlabelled rows add."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from taskfit import limits
from taskfit.arrays import Array, to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model import language
from taskfit.model.heads.base import Drafter, FitInputs, FittedHead
from taskfit.model.heads.label_fit import LabelFitter, remembering, warn_of_examples
from taskfit.model.heads.labelling import WEIGHT
from taskfit.model.heads.pooled.estimate import cross_validate
from taskfit.model.heads.pooled.fitter import Fitter
from taskfit.model.heads.pooled.head import FLOOR, PooledHead
from taskfit.model.heads.pooled.unlabelled import learn_from_unlabelled
from taskfit.model.heads.specs import PooledSpec
from taskfit.model.heads.training_set import TrainingSet, build_training_set
from taskfit.model.outputs.base import Example

log = logging.getLogger(__name__)

_CACHE_MEGABYTES = 250


class PooledFitter(LabelFitter[PooledHead]):
    """Examples and names -> generator -> adapter -> refinement -> head."""

    def fit(self, inputs: FitInputs) -> FittedHead:
        options = self.options
        gathered = build_training_set(self.outputs[0], inputs.examples)
        output, evidence = gathered.output, gathered.evidence
        generator, other_name = self._open(options.generator), None
        if self.may_choose and has_foreign_texts(generator.encoder, gathered, inputs.unlabelled):
            log.info("The texts are not all English, so the task gets the multilingual model.")
            other_name = language.MULTILINGUAL_GENERATOR
            generator = self._open(other_name)
        adapter_spec = generator.settings.adapter
        spec = PooledSpec(
            adapter=None if options.control == "frozen" else adapter_spec,
            **self.spec_keys(generator.encoder, gathered, None),
        )
        fitter = replace(
            self._make_fitter(generator, spec, output.other_number), on_step=inputs.on_step
        )
        fitted = fitter(evidence)
        head = PooledHead(
            spec=spec,
            outputs=[output],
            adapter=None if fitted.adapter is None else fitted.adapter.to_arrays(),
            weights=_to_weights(gathered, fitted.weight, fitted.calibration.floor),
            device=self.device,
        )
        warn_of_examples(head, evidence.texts)
        scores = None
        if inputs.estimate:
            scores = cross_validate(
                head, evidence, fitter, factor=fitted.calibration.factor, support=fitted.support
            )
        rows = 0
        if len(inputs.unlabelled) >= limits.FEWEST_UNLABELLED_ROWS:
            inputs.on_draft(head)
            inputs.on_step()
            examples = [text for text, _ in inputs.examples]
            head, rows = learn_from_unlabelled(
                head, inputs.unlabelled, examples=examples, seed=options.seed
            )
        return FittedHead(head, scores, rows, other_name)

    def drafter(self, head: PooledHead, examples: Sequence[Example]) -> Drafter[PooledHead]:
        """A draft keeps the adapter, and solves for the head again. Only new texts are read."""
        first = build_training_set(self.outputs[0], examples)
        generator = self._open(self.options.generator)
        fitter = self._make_fitter(generator, head.spec, first.output.other_number)
        cosine = fitter.compare_names(first.evidence)
        read = remembering(head.embed, head.encoder.device)
        read(first.evidence.all_texts)

        def draft(examples: Sequence[Example]) -> PooledHead:
            gathered = build_training_set(self.outputs[0], examples)
            embedded = gathered.evidence.embedded(read(gathered.evidence.all_texts))
            renumbered = replace(fitter, other=gathered.output.other_number)
            weight, calibration = renumbered.draft(embedded, cosine)
            weights = _to_weights(gathered, weight, calibration.floor)
            return replace(head, outputs=[gathered.output], weights=weights)

        return draft

    def _make_fitter(
        self, generator: ExampleGenerator, spec: PooledSpec, other: int | None
    ) -> Fitter:
        layers = generator.settings.adapter.layers
        return Fitter(
            generator,
            TrunkCache(generator.encoder, layers, spec.max_length, _CACHE_MEGABYTES),
            steps=self.options.fixed_steps,
            control=self.options.control,
            seed=self.options.seed,
            other=other,
            windows=spec.windows,
        )

    def _open(self, name: str | None) -> ExampleGenerator:
        return ExampleGenerator.open(name, self.options.backbone, self.device, self.options.seed)


def _to_weights(gathered: TrainingSet, weight: Tensor, floor: Tensor | None) -> dict[str, Array]:
    """Return a head's tensors, without the row for a multi-label task's "no label"."""
    weights = {WEIGHT: to_array(weight[: len(gathered.output.classes)])}
    return weights if floor is None else weights | {FLOOR: to_array(floor)}


def has_foreign_texts(encoder: Encoder, gathered: TrainingSet, unlabelled: Sequence[str]) -> bool:
    """Return whether the encoder cannot read the examples, the unlabelled rows or the labels."""
    evidence = gathered.evidence
    names = " ".join(filter(None, evidence.names))
    sample = unlabelled[:: len(unlabelled) // limits.SAMPLED_ROWS + 1]
    rows = [gathered.preprocessing.apply(text) for text in sample]
    return any(language.is_unreadable(encoder, texts) for texts in (evidence.texts, rows, [names]))
