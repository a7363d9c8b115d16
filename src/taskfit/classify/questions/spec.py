"""The task.json of a classifier that answers a question. It needs no torch."""

from typing import Literal

from pydantic import PositiveInt

from taskfit.classify.spec import ClassifierSpec
from taskfit.tasks.schema import Capability


class QuestionSpec(ClassifierSpec):
    """A classifier whose pooling and head were generated from a question.

    Attributes:
        adapter: The shape of the adapter that all questions of one generator share.
        hidden: The width of the generated adapter.
        probes: The number of vectors that the tokens are compared with.
    """

    task: Literal["question"] = "question"  # type: ignore[assignment]
    hidden: PositiveInt
    probes: PositiveInt

    @property
    def capabilities(self) -> frozenset[Capability]:
        # PEFT has no place for a pooling that depends on the question.
        return super().capabilities - {"peft"}
