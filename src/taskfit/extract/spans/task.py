"""A fitted span extractor: all that prediction needs, and nothing of the generator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.extract.spans.decoding import Candidate, Choice, FieldRule, choose_values
from taskfit.extract.spans.model import SpanModel
from taskfit.extract.spans.spec import SpanFieldRecord, SpanSpec
from taskfit.extract.spans.tokens import Tokens, tokenize
from taskfit.extract.values import parse_value
from taskfit.runtimes.select import RuntimeName, open_runtime
from taskfit.tasks.base import OnProgress, Task, ignore_progress, part_of
from taskfit.tasks.kinds import restore_task
from taskfit.tasks.language import LanguageCheck
from taskfit.tasks.locate import SavedTask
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
class SpanTask(Task[SpanSpec]):
    """Reads a text once for all the fields that are spans, and once for all that have choices.

    Attributes:
        model: The weights for `spec.span_fields`.
        questions: By field, the classifiers that answer those with choices.
    """

    model: SpanModel
    questions: Mapping[str, Task[Any]]
    language: LanguageCheck = field(default_factory=LanguageCheck, repr=False)

    @classmethod
    def restore(cls, saved: SavedTask[SpanSpec], device: str | None, runtime: RuntimeName) -> Self:
        spec = saved.spec
        bundled = saved.find_bundled_backbone()
        encoder = load_encoder(spec.backbone, device, bundled)
        blank = SpanModel.make_blank(
            encoder,
            layers=spec.layers,
            adapter=spec.adapter,
            shape=spec.tagger,
            fields=len(spec.span_fields),
            words=spec.description_tokens,
        )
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
        replace(saved, tensors=tensors).check_tensors(blank.tensors())
        return cls(
            spec=spec,
            model=blank.with_tensors(tensors, encoder.device),
            questions=questions,
            device=device,
            runtime=runtime,
            bundled_backbone=bundled,
        )

    def tensors(self) -> dict[str, Tensor]:
        tensors = self.model.tensors()
        for number, question in enumerate(self.questions.values()):
            for name, value in question.tensors().items():
                tensors[_question_prefix(number) + name] = value.clone()
        return tensors

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.spec.backbone, self.device, self.bundled_backbone)

    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        self.language.check(self.encoder, texts)
        by_text: dict[str, dict[str, Prediction]] = {text: {} for text in texts}
        passes = bool(self.spec.span_fields) + bool(self.questions)
        if self.spec.span_fields:
            self._add_spans(by_text, part_of(on_progress, 0, 1 / passes))
        if self.questions:
            self._add_answers(by_text, part_of(on_progress, 1 - 1 / passes, 1 / passes))
        rows = []
        for text in texts:
            rows.append([by_text[text][name] for name in self.spec.field_names])
        return rows

    def _add_spans(self, by_text: dict[str, dict[str, Prediction]], report: OnProgress) -> None:
        fields = self.spec.span_fields
        rules = []
        for record, calibration in zip(fields, self.spec.calibrations, strict=True):
            rules.append(FieldRule(record.many, record.type, calibration))
        runtime = open_runtime(self.runtime, self.encoder, self.spec.layers)
        all_characters = max(sum(map(len, by_text)), 1)
        done = 0.0
        for texts in _split_into_chunks(list(by_text)):
            share = sum(map(len, texts)) / all_characters
            tokens = tokenize(self.encoder, texts)
            progress = part_of(report, done, share)
            logits = self.model.tag_texts(runtime, tokens, self.spec.max_length, progress)
            done += share
            for text, text_tokens, text_logits in zip(texts, tokens, logits, strict=True):
                choices = choose_values(text, text_tokens, text_logits, rules)
                warnings = (_UNREADABLE,) if self._is_unreadable(text_tokens) else ()
                for record, choice in zip(fields, choices, strict=True):
                    by_text[text][record.name] = _to_prediction(text, record, choice, warnings)

    def _add_answers(self, by_text: dict[str, dict[str, Prediction]], report: OnProgress) -> None:
        questions = [replace(task, runtime=self.runtime) for task in self.questions.values()]
        answers = type(questions[0]).predict_together(questions, list(by_text), report)
        for record in self.spec.fields:
            if record.name not in self.questions:
                continue
            rows = answers[list(self.questions).index(record.name)]
            for text, (answer,) in zip(by_text, rows, strict=True):
                by_text[text][record.name] = _to_field_answer(text, record, answer)

    def _is_unreadable(self, tokens: Tokens) -> bool:
        unknown = tokens.ids.count(self.encoder.tokenizer.unk_token_id)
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
    value = text[candidate.start : candidate.end]
    parsed = None if record.type == "text" else parse_value(record.type, value).value
    return Prediction(value, candidate.confidence, (candidate.start, candidate.end), parsed)


def _to_field_answer(text: str, record: SpanFieldRecord, answer: Prediction) -> Prediction:
    """Return a classifier's answer as a field's value. An empty text has none."""
    if not record.many:
        return answer if text.strip() else Prediction(None, 1.0)
    labels = answer.value if text.strip() and isinstance(answer.value, LabelSet) else ()
    items = [Prediction(label, answer.confidence) for label in labels]
    return replace(Prediction.from_items(items, answer.confidence), warnings=answer.warnings)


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


def _take_prefixed(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Remove the tensors whose names start with `prefix`, and return them without it."""
    taken = {}
    for name in list(tensors):
        if name.startswith(prefix):
            taken[name.removeprefix(prefix)] = tensors.pop(name)
    return taken
