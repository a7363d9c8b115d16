"""The settings of a cloze generator, and the words in which it asks. Nothing here needs torch."""

from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.branches import Branch
from taskfit.backbones.outline import EncoderOutline
from taskfit.generators.question_schema import Question
from taskfit.generators.schema import TrainedRecord
from taskfit.schema import Record

YES_NO = ("no", "yes")
_MOST_STEM_TOKENS = 160
_MOST_LEAF_TOKENS = 64


class ClozeSettings(Record):
    """The shape of a cloze generator.

    The others act only outside training, where yes is rarer and the questions are new.

    Attributes:
        yes_shift: Added to the logit of yes.
        theme_shift: The same for each of several labels a text.
        temperature: Then divides all logits.
    """

    adapter: AdapterSpec = AdapterSpec(layers=22)
    yes_shift: float = 0.0
    theme_shift: float = 0.0
    temperature: PositiveFloat = 1.0


class ClozeGeneratorRecord(TrainedRecord):
    """`max_length`: the tokens of a text that were read in training."""

    kind: Literal["cloze"] = "cloze"
    settings: ClozeSettings
    max_length: PositiveInt


def is_yes_no(question: Question) -> bool:
    """Return whether one blank answers the question. Otherwise each answer has its own."""
    return sorted(question.answers) == sorted(YES_NO)


def theme_question(theme: str) -> Question:
    """Return the question that asks for one of several labels by itself."""
    return Question(f"Is it about {theme}?", YES_NO)


def text_tokens(encoder: EncoderOutline, texts: Sequence[str]) -> list[list[int]]:
    """Return each whole text's ids in its frame. No spelling in a text makes a blank."""
    return [encoder.add_special_tokens(text.ids) for text in encoder.tokenize_with_offsets(texts)]


def word_branches(
    encoder: EncoderOutline, questions: Sequence[Question], mask_id: int
) -> list[Branch]:
    """Return each question's tokens. A blank, to be filled with yes or no, follows each answer.

    A yes/no question has no leaves, and its one blank in the stem.
    """
    branches = []
    for question in questions:
        stem = f"Question: {question.text or 'What is it?'}"
        if is_yes_no(question):
            leaves = ["\nAnswer:"]
        else:
            leaves = [f" {answer}?" for answer in question.answers]
            # A leaf does not see the others, and a point of a scale means little without its ends.
            ends = [question.answers[end].partition(": ")[0] for end in (0, -1)]
            stem += f" ({ends[0]} to {ends[1]})" if question.ordered else ""
        first, *others = (text.ids for text in encoder.tokenize_with_offsets([stem, *leaves]))
        # Without its own closing token, a blank gets no answer from the pretrained model.
        blanks = [[*ids[:_MOST_LEAF_TOKENS], mask_id, encoder.frame[-1]] for ids in others]
        first = first[:_MOST_STEM_TOKENS]
        is_one = is_yes_no(question)
        branches.append(Branch(first + blanks[0], ()) if is_one else Branch(first, blanks))
    return branches
