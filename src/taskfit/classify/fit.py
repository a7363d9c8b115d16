"""Fitting a classifier. The estimator, the command line and the server all call this."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from taskfit import limits
from taskfit.arrays import to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.tokenizing import WindowTokenizer, count_windows
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.cross_validate import cross_validate
from taskfit.classify.digests import digests
from taskfit.classify.fitter import Fitter as Fitter
from taskfit.classify.questions.fit import fit_question
from taskfit.classify.questions.wording import default_labels
from taskfit.classify.spec import ClassifierOptions, ClassifierSpec
from taskfit.classify.task import ClassifierTask
from taskfit.classify.training_set import TrainingSet, build_training_set
from taskfit.classify.unlabelled import learn_from_unlabelled
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.metrics.classification import Scores
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks import language
from taskfit.tasks.options import Control as Control
from taskfit.tasks.problems import cut_problem
from taskfit.text.labels import SEPARATORS
from taskfit.text.names import Columns
from taskfit.text.predictions import format_warnings

log = logging.getLogger(__name__)

_CACHE_MEGABYTES = 250


@dataclass(frozen=True)
class FitResult:
    """A fitted task.

    Attributes:
        estimate: Its cross-validated scores, if they were asked for and possible. They do not
            show what unlabelled rows add.
        unlabelled_rows: How many of those it has learned from.
    """

    task: BaseClassifierTask
    estimate: Scores | None
    unlabelled_rows: int = 0


def fit_classifier(
    texts: Any,
    labels: Any,
    options: ClassifierOptions,
    *,
    declared: Any = None,
    unlabelled: Sequence[str] = (),
    columns: Columns | None = None,
    separator: str | None = None,
    device: str | None = None,
    runtime: RuntimeName = "torch",
    estimate: bool = False,
) -> FitResult:
    """Fit a classifier on examples, on the declared labels' names, or on both.

    Args:
        texts: The examples, as a list or a column; or None.
        labels: A label for each text or, in a multi-label task, a list of them; or None.
        options: The checked options.
        declared: The labels, or a mapping from each to its description.
        unlabelled: The texts that the task is to label. Too few are passed over in silence, as
            are any beside a question; `warn_of_unused_rows` says so.
        columns: The columns that the examples came from, for the task to remember.
        separator: Between a cell's labels. By default, the first usual one that no label has.
        device: A torch device.
        runtime: What the task will predict with. Fitting is always in torch.
        estimate: Whether to cross-validate too, which up to doubles the time.
    """
    if options.question is not None and declared is None:
        declared = default_labels(labels, options)
    training_set = build_training_set(texts, labels, declared=declared, options=options)
    spec_keys = {
        "columns": columns or Columns(),
        "classes": training_set.classes,
        "separator": separator or choose_separator(training_set),
        "declared": declared is not None,
        **training_set.preprocessing._asdict(),
        "skips_empty": True,
        "fitted_with": options.shared_options(),
        **options.labelling_options(),
    }
    fit = fit_question if options.asks_question else partial(_fit_categories, unlabelled=unlabelled)
    task, scores = fit(
        training_set, options, spec_keys, device=device, runtime=runtime, estimate=estimate
    )
    unlabelled_rows = 0
    if unlabelled and isinstance(task, ClassifierTask):
        task, unlabelled_rows = learn_from_unlabelled(
            replace(task, runtime="torch"),
            unlabelled,
            examples=training_set.texts,
            seed=options.seed,
        )
        task = replace(task, runtime=runtime)
    return FitResult(task, scores, unlabelled_rows)


def warn_of_unused_rows(result: FitResult) -> None:
    """If the task has not learned from the unlabelled rows that it was given, say why."""
    if result.task.spec.asks_question:
        log.warning("The unlabelled rows were not used: a question or a scale cannot learn so.")
    elif not result.unlabelled_rows:
        log.warning(
            "The unlabelled rows were not used: that takes %d different texts beside the examples.",
            limits.FEWEST_UNLABELLED_ROWS,
        )


def _fit_categories(
    training_set: TrainingSet,
    options: ClassifierOptions,
    spec_keys: Mapping[str, Any],
    *,
    unlabelled: Sequence[str],
    device: str | None,
    runtime: RuntimeName,
    estimate: bool,
) -> tuple[BaseClassifierTask, Scores | None]:
    """Fit a classifier that has no question. The other arguments are those of `fit_question`."""
    generator = ExampleGenerator.open(options.generator, options.backbone, device, options.seed)
    encoder = generator.encoder
    names_no_model = options.generator is None and options.backbone is None
    if names_no_model and _has_foreign_texts(encoder, training_set, unlabelled):
        log.info("The texts are not all English, so the task gets the multilingual model.")
        options = options.model_copy(update={"generator": language.MULTILINGUAL_GENERATOR})
        spec_keys = {**spec_keys, "fitted_with": options.shared_options()}
        generator = ExampleGenerator.open(options.generator, None, device, options.seed)
        encoder = generator.encoder
    length = encoder.max_length(options.max_length)
    adapter_spec = generator.settings.adapter
    spec = ClassifierSpec(
        backbone=encoder.identity,
        adapter=None if options.control == "frozen" else adapter_spec,
        max_length=length,
        windows=count_windows(encoder, length) if options.max_length is None else 1,
        **spec_keys,
    )
    cache = TrunkCache(encoder, adapter_spec.layers, spec.max_length, _CACHE_MEGABYTES)
    evidence = training_set.evidence
    warn_of_examples(evidence.texts, WindowTokenizer(encoder, spec.max_length, spec.windows), cache)

    fitter = Fitter(
        generator,
        cache,
        steps=options.fixed_steps,
        control=options.control,
        seed=options.seed,
        other=spec.other_number,
        windows=spec.windows,
    )
    fitted = fitter(evidence)
    floor = fitted.calibration.floor
    task = ClassifierTask(
        spec=spec,
        adapter=None if fitted.adapter is None else fitted.adapter.to_arrays(),
        weight=to_array(fitted.weight[: len(spec.classes)]),  # Without a multi-label "no label".
        floor=None if floor is None else to_array(floor),
        examples=np.unique(digests(training_set.texts)),
        device=device,
        runtime=runtime,
    )
    if not estimate:
        return task, None
    return task, cross_validate(task, evidence, fitter, factor=fitted.calibration.factor)


def _has_foreign_texts(
    encoder: Encoder, training_set: TrainingSet, unlabelled: Sequence[str]
) -> bool:
    """Return whether the encoder cannot read the examples, the unlabelled rows or the labels."""
    evidence = training_set.evidence
    names = " ".join(filter(None, evidence.names))
    sample = unlabelled[:: len(unlabelled) // limits.SAMPLED_ROWS + 1]
    rows = [training_set.preprocessing.apply(text) for text in sample]
    return any(language.is_unreadable(encoder, texts) for texts in (evidence.texts, rows, [names]))


def choose_separator(training_set: TrainingSet) -> str:
    """Return the first of the usual separators that is in no label."""
    all_labels = "".join(str(entry.label) for entry in training_set.classes)
    for separator in SEPARATORS:
        if separator not in all_labels:
            return separator
    return "\n"


def warn_of_examples(texts: Sequence[str], tokenizer: WindowTokenizer, cache: TrunkCache) -> None:
    """Warn of examples in a language that the backbone does not read, and of cut ones."""
    language.warn_of_language(tokenizer.encoder, texts)
    cut = 0
    for text, length in zip(texts, cache.lengths(texts), strict=True):
        if length == tokenizer.length:
            cut += sum(tokenizer([text]).cut)
    if cut:
        log.warning("%s", *format_warnings({cut_problem(tokenizer).warning: cut}))
