"""Ways to ask one thing: templates for questions, and names for their answers. Model-written.

A wording is `{"question", "answers": {label: name}, "rest": name, "ordered"}`. Labels that share a
name are merged, and those that are not listed take the name `rest` or are left out.
"""

import random
from collections.abc import Sequence
from typing import Any

Wording = dict[str, Any]

ABSENT = "not mentioned"
NONE = "none of these"
TEXTS = ["the text", "the message", "this", "it", "the request", "the query", "the comment"]
WRITERS = ["the writer", "the customer", "the user", "the reviewer", "the author", "the person"]
YES_NO = [("yes", "no")] * 12 + [("true", "false"), ("yes", "not stated"), ("yes", NONE)]
ABOUT = [
    "Is {text} about {x}?",
    "Is this about {x}?",
    "Does {text} concern {x}?",
    "Does {text} have to do with {x}?",
    "Is {writer} talking about {x}?",
    "Is {text} related to {x}?",
    "Does {text} mention {x}?",
    "{x}?",
]
WANTS = [
    *ABOUT[:3],
    "Does {writer} ask about {x}?",
    "Does {writer} want {x}?",
    "Is {writer} asking for {x}?",
    "Is this a request about {x}?",
]
MENTIONS = [
    "Does {text} mention {x}?",
    "Does {text} name {x}?",
    "Does {text} say {x}?",
    "Does {text} give {x}?",
    "Does {writer} specify {x}?",
    "Does {writer} ask for {x}?",
    "Does {text} say anything about {x}?",
    "Is {x} mentioned?",
    "Is there {x} in {text}?",
]
NEGATED = [
    "Does {text} leave out {x}?",
    "Is {text} unrelated to {x}?",
    "Is {text} not about {x}?",
    "Is there no mention of {x}?",
]
CHOICES = [
    "What is {text} about?",
    "Which topic fits best?",
    "What does {writer} want?",
    "Which category is it?",
    "What kind of message is this?",
    "Which of these does {text} mention?",
    "Which team should handle it?",
]
FEELINGS = [
    "How does {writer} feel about {x}?",
    "How does {writer} feel about {x}?",
    "What does {writer} think of {x}?",
    "What is the sentiment about {x}?",
    "What is {writer}'s opinion of {x}?",
    "How is {x} rated?",
    "How was {x}?",
    "What does the review say about {x}?",
]
PLEASED = [
    "Is {writer} happy with {x}?",
    "Does {writer} like {x}?",
    "Does {writer} praise {x}?",
    "Is {writer} satisfied with {x}?",
    "Was {x} good?",
]
DISPLEASED = [
    "Is {writer} unhappy with {x}?",
    "Does {writer} complain about {x}?",
    "Does {writer} criticise {x}?",
    "Is there a problem with {x}?",
    "Was {x} bad?",
]
POLES = [("positive", "negative")] * 6 + [
    ("good", "bad"),
    ("happy", "unhappy"),
    ("satisfied", "dissatisfied"),
    ("likes it", "dislikes it"),
    ("praise", "complaint"),
]
ABSENCES = [ABSENT] * 5 + ["cannot tell", "not stated", "no opinion", "unknown", "n/a", NONE]


def fill(templates: Sequence[str], subject: str, rng: random.Random) -> str:
    """Return one of the templates as a question about `subject`."""
    template = rng.choice(templates)
    question = template.format(x=subject, text=rng.choice(TEXTS), writer=rng.choice(WRITERS))
    return question[0].upper() + question[1:]


def word_yes_no(question: str, labels: Sequence[str], rng: random.Random) -> Wording:
    """Return `question`, answered yes for `labels` and no for all others."""
    yes, no = rng.choice(YES_NO)
    return {"question": question, "answers": dict.fromkeys(labels, yes), "rest": no}


def word_presence(
    templates: Sequence[str], subject: str, labels: Sequence[str], rng: random.Random
) -> Wording:
    """Return a yes/no question on whether a text is about `subject`, now and then negated."""
    if rng.random() < 0.05:
        question = fill(NEGATED, subject, rng)
        return {"question": question, "answers": dict.fromkeys(labels, "no"), "rest": "yes"}
    return word_yes_no(fill(templates, subject, rng), labels, rng)


def word_choice(labels: Sequence[str], rng: random.Random) -> Wording:
    """Return a multiple-choice question over a few of `labels`."""
    chosen = rng.sample(labels, min(len(labels), rng.randint(2, 5)))
    wording: Wording = {"question": fill(CHOICES, "", rng), "answers": {x: x for x in chosen}}
    if len(chosen) < len(labels) and rng.random() < 0.5:
        wording["rest"] = rng.choice([NONE, NONE, "other", "something else"])
    return wording


def word_aspect(aspect: str, labels: Sequence[str], rng: random.Random) -> Wording:
    """Return a question on the sentiment toward `aspect`. `labels`: those that occur."""
    draw = rng.random()
    if draw < 0.24:
        templates, label = rng.choice([(PLEASED, "positive"), (DISPLEASED, "negative")])
        answers = {"positive": "no", "negative": "no", label: "yes"}
        answers[ABSENT] = rng.choice(["no", "no", rng.choice(ABSENCES)])
        return {"question": fill(templates, aspect, rng), "answers": answers}
    if draw < 0.32:
        mentioned = [label for label in labels if label != ABSENT]
        return word_presence(ABOUT, aspect, mentioned, rng)
    answers = dict(zip(("positive", "negative"), rng.choice(POLES), strict=True))
    if draw < 0.92:
        answers[ABSENT] = rng.choice(ABSENCES) if draw < 0.88 else "neutral"
    for rare in ("neutral", "mixed"):
        if rare in labels and rng.random() < 0.2:
            answers[rare] = rare
    return {"question": fill(FEELINGS, aspect, rng), "answers": answers}


def word_scale(
    question: str, labels: Sequence[str], names: Sequence[str], rng: random.Random
) -> Wording:
    """Return a question whose answers run from low to high, by name or by number."""
    ordered = rng.random() < 0.7
    if rng.random() < 0.25:
        names = [str(number + 1) for number in range(len(labels))]
        ordered = True
    answers = dict(zip(labels, names, strict=True))
    return {"question": question, "answers": answers, "ordered": ordered}
