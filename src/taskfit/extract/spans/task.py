"""A fitted span extractor: all that prediction needs, and nothing of the generator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from taskfit.arrays import Array
from taskfit.extract.spans.decoding import Candidate, Choice, FieldRule, choose_values
from taskfit.extract.spans.reading import tag_texts
from taskfit.extract.spans.shapes import FIELDS, WORDS, tagger_network, weight_shapes
from taskfit.extract.spans.spec import SpanFieldRecord, SpanSpec
from taskfit.extract.spans.tokens import Tokens, tokenize
from taskfit.extract.values import parse_span
from taskfit.runtimes.needs import WIDTH, Needs, fill_sizes
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.base import OnProgress, Task, ignore_progress, part_of
from taskfit.tasks.encoder_task import EncoderTask, open_runtime, read_adapter
from taskfit.tasks.kinds import restore_task
from taskfit.tasks.locate import SavedTask
from taskfit.tasks.problems import language_problems, with_problems
from taskfit.text.labels import LabelSet
from taskfit.text.predictions import Prediction

_CHUNK_CHARACTERS = 200_000
"""About how much text is tokenized and tagged at a time."""
_UNKNOWN_SHARE = 0.3
_UNREADABLE = (
    "The model does not know the script of {count} of the texts, so it may miss their values. "
    "Numbers in them can still be found."
)
_UNPARSED = (
    "In {count} of the texts, a value of {name} is ambiguous (as 03/04/2026 or 1.234 is) or "
    "incomplete. It is kept as written, and its parsed value is empty."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpanTask(EncoderTask[SpanSpec]):
    """Reads a text once for all the fields that are spans, and once for all that have choices.

    Attributes:
        weights: The tagger's and those of `spec.span_fields`, by the names of `weight_shapes`.
        questions: By field, the classifiers that answer those with choices.
    """

    weights: Mapping[str, Array]
    questions: Mapping[str, Task[Any]]

    @classmethod
    def restore(cls, saved: SavedTask[SpanSpec], device: str | None, runtime: RuntimeName) -> Self:
        spec = saved.spec
        tensors = dict(saved.tensors)
        questions = {}
        for number, (name, question) in enumerate(spec.questions.items()):
            shares_backbone = question.backbone.fingerprint == spec.backbone.fingerprint
            saved_question = SavedTask(
                folder=saved.folder,
                spec=question,
                tensors=_take_prefixed(tensors, _question_prefix(number)),
                bundled_backbone=saved.bundled_backbone if shares_backbone else None,
            )
            questions[name] = restore_task(saved_question, device, runtime)
        open_shapes = weight_shapes(spec.tagger)
        task = cls(
            spec=spec,
            adapter=read_adapter(saved),
            weights={name: tensors[name] for name in open_shapes if name in tensors},
            questions=questions,
            device=device,
            runtime=runtime,
            bundled_backbone=saved.find_bundled_backbone(),
        )
        sizes = {
            WIDTH: task.outline.width,
            FIELDS: len(spec.span_fields),
            WORDS: spec.description_tokens,
        }
        shapes = {name: fill_sizes(shape, sizes) for name, shape in open_shapes.items()}
        replace(saved, tensors=tensors).check_tensors(shapes | task.adapter_shapes())
        return task

    def tensors(self) -> dict[str, Array]:
        tensors = {**self.adapter_tensors(), **self.weights}
        for number, question in enumerate(self.questions.values()):
            for name, value in question.tensors().items():
                tensors[_question_prefix(number) + name] = value
        return tensors

    @property
    def needs(self) -> Needs:
        networks = frozenset({tagger_network(self.spec.tagger)})
        return Needs(self.spec.layers, frozenset({self.spec.adapter}), networks)

    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        by_text: dict[str, dict[str, Prediction]] = {text: {} for text in texts}
        passes = bool(self.spec.span_fields) + bool(self.questions)
        if self.spec.span_fields:
            self._add_spans(by_text, part_of(on_progress, 0, 1 / passes))
        if self.questions:
            self._add_answers(by_text, part_of(on_progress, 1 - 1 / passes, 1 / passes))
        rows = []
        for text, problems in zip(texts, language_problems(self.outline, texts), strict=True):
            found = by_text[text]
            rows.append([with_problems(found[name], problems) for name in self.spec.field_names])
        return rows

    def _add_spans(self, by_text: dict[str, dict[str, Prediction]], report: OnProgress) -> None:
        fields = self.spec.span_fields
        rules = []
        for record, calibration in zip(fields, self.spec.calibrations, strict=True):
            rules.append(FieldRule(record.many, record.type, calibration))
        all_characters = max(sum(map(len, by_text)), 1)
        done = 0.0
        for texts in _split_into_chunks(list(by_text)):
            share = sum(map(len, texts)) / all_characters
            tokens = tokenize(self.outline, texts)
            logits = tag_texts(
                open_runtime([self], sum(map(len, tokens))),
                tokens,
                adapter=self.adapter,
                weights=self.weights,
                shape=self.spec.tagger,
                window=self.spec.max_length,
                on_progress=part_of(report, done, share),
            )
            done += share
            for text, text_tokens, text_logits in zip(texts, tokens, logits, strict=True):
                choices = choose_values(text, text_tokens, text_logits, rules)
                warnings = (_UNREADABLE,) if self._is_unreadable(text_tokens) else ()
                for record, choice in zip(fields, choices, strict=True):
                    by_text[text][record.name] = _to_prediction(text, record, choice, warnings)

    def _add_answers(self, by_text: dict[str, dict[str, Prediction]], report: OnProgress) -> None:
        questions = [
            task if task.runtime == self.runtime else replace(task, runtime=self.runtime)
            for task in self.questions.values()
        ]
        answers = type(questions[0]).predict_together(questions, list(by_text), report)
        for record in self.spec.fields:
            if record.name not in self.questions:
                continue
            rows = answers[list(self.questions).index(record.name)]
            for text, (answer,) in zip(by_text, rows, strict=True):
                by_text[text][record.name] = _to_field_answer(text, record, answer)

    def _is_unreadable(self, tokens: Tokens) -> bool:
        unknown_id = self.outline.facts.unknown_id
        unknown = 0 if unknown_id is None else tokens.ids.count(unknown_id)
        return unknown > _UNKNOWN_SHARE * len(tokens)


def _to_prediction(
    text: str, record: SpanFieldRecord, choice: Choice, warnings: tuple[str, ...]
) -> Prediction:
    """A list is as sure as its least sure value, or as that it lacks none."""
    items = [_to_item(text, record, value) for value in choice.values]
    if record.type != "text" and any(item.parsed is None for item in items):
        warnings += (_UNPARSED.replace("{name}", repr(record.name)),)
    nothing_missed = 1 - choice.best_rejected
    if record.many:
        confidence = min([nothing_missed, *(item.confidence for item in items)])
        prediction = Prediction.from_items(items, confidence)
    elif items:
        prediction = items[0]
    else:
        prediction = Prediction(None, nothing_missed)
    return replace(prediction, warnings=warnings)


def _to_item(text: str, record: SpanFieldRecord, candidate: Candidate) -> Prediction:
    span = (candidate.start, candidate.end)
    parsed = None if record.type == "text" else parse_span(record.type, text, *span).value
    return Prediction(text[slice(*span)], candidate.confidence, span, parsed)


def _to_field_answer(text: str, record: SpanFieldRecord, answer: Prediction) -> Prediction:
    """Return a classifier's answer as a field's value. An empty text has none."""
    if not record.many:
        return answer if text.strip() else Prediction(None, 1.0)
    labels = answer.value if text.strip() and isinstance(answer.value, LabelSet) else ()
    items = [Prediction(label, answer.confidence) for label in labels]
    listed = Prediction.from_items(items, answer.confidence if text.strip() else 1.0)
    return replace(listed, warnings=answer.warnings, problem=answer.problem)


def _split_into_chunks(texts: Sequence[str]) -> Iterator[list[str]]:
    """Yield texts of like length together, so that their batches need little padding."""
    chunk: list[str] = []
    characters = 0
    for text in sorted(texts, key=len):
        chunk.append(text)
        characters += len(text)
        if characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            characters = 0
    if chunk:
        yield chunk


def _question_prefix(number: int) -> str:
    return f"question.{number}."


def _take_prefixed(tensors: dict[str, Array], prefix: str) -> dict[str, Array]:
    """Remove the tensors whose names start with `prefix`, and return them without it."""
    taken = {}
    for name in list(tensors):
        if name.startswith(prefix):
            taken[name.removeprefix(prefix)] = tensors.pop(name)
    return taken
