"""Sets whose texts are put together by program: reviews, and requests with a tone."""

import random
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wordings import ABSENT, word_aspect, word_scale, word_yes_no

Row = dict[str, Any]
QuestionSet = tuple[list[Row], dict[str, Any]]

HERE = Path(__file__).parent
GOOD = (
    "great|good|excellent|perfect|amazing|wonderful|fantastic|nice|superb|lovely|awesome|"
    "impressive|outstanding|brilliant|terrific|pleasant|decent|solid|the best|top notch"
)
BAD = (
    "bad|poor|terrible|awful|horrible|disappointing|useless|dreadful|lousy|mediocre|annoying|"
    "frustrating|a joke|a mess|the worst|a letdown|unacceptable|weak|lacking|a nightmare"
)
CLAUSES = {
    "positive": [
        "the {part} is {good}",
        "the {part} was really {good}",
        "{good} {part}",
        "I love the {part}",
        "no complaints about the {part}",
        "very happy with the {part}",
        "the {part} could not be better",
        "the {part} is not {bad} at all",
        "the best thing is the {part}",
        "I was impressed by the {thing}'s {part}",
        "the {part} did not disappoint",
    ],
    "negative": [
        "the {part} is {bad}",
        "the {part} was really {bad}",
        "{bad} {part}",
        "I hate the {part}",
        "the {part} is not {good}",
        "the {part} could be much better",
        "I wish they would improve the {part}",
        "my only complaint is the {part}",
        "the {part} leaves a lot to be desired",
        "I had problems with the {thing}'s {part}",
        "it would be {good} with a better {part}",
        "the {part} needs work",
        "not a fan of the {part}",
    ],
}
PRICE = [
    "price;cost;value for money",
    "worth every penny;a real bargain;cheaper than the rest;very affordable",
    "far too expensive;a rip-off;overpriced for what you get;a waste of money",
]
FILLERS = [
    "I have known this {thing} for a year",
    "a friend told me about this {thing}",
    "this is my second review",
    "we chose it in June",
    "I read a lot about it beforehand",
    "my sister has tried it too",
]
VERDICTS = [
    "overall a {good} {thing};I love this {thing};highly recommended;five stars from me;"
    "I would choose it again;all in all I am very happy;{good} {thing};you will not regret it;"
    "it exceeded my expectations;best {thing} I have come across",
    "overall a {bad} {thing};I cannot recommend this {thing};avoid it;one star;never again;"
    "all in all a big disappointment;{bad} {thing};I regret choosing it;look elsewhere;"
    "I expected much more;do not bother",
]
WHOLE = ["the {thing} as a whole", "the {thing} overall", "the {thing} in general"]


def ask_aspects(
    rows: Sequence[Row],
    aspects: dict[str, str],
    rng: random.Random,
    default: str | None = None,
    thing: str | None = None,
) -> dict[str, Any]:
    """Return the questions on each aspect, by key. `aspects` gives each key's phrase.

    Some wordings name the `thing` that is reviewed, which every text is about.
    """
    questions = {}
    for key, phrase in aspects.items():
        counts = Counter(row["answers"].get(key, default) for row in rows)
        labels = [label for label, count in counts.items() if label and count >= 2]
        # "the size and fit" is also asked as "the size" and as "the fit".
        parts = [f"the {part.removeprefix('the ')}" for part in re.split(" and | or |, ", phrase)]
        wordings = []
        for _ in range(60):
            subject = phrase if rng.random() < 0.6 else rng.choice(parts)
            if thing and thing not in subject and rng.random() < 0.25:
                owned = f"the {thing}'s {subject.removeprefix('the ')}"
                subject = rng.choice([owned, f"{subject} of the {thing}"])
            wordings.append(word_aspect(subject, labels, rng))
        questions[key] = {"default": default, "wordings": wordings}
    return questions


def write_reviews(rng: random.Random) -> dict[str, QuestionSet]:
    """Return a set of reviews for each kind of thing in aspects.toml."""
    sets = {}
    for thing, aspects in tomllib.loads((HERE / "aspects.toml").read_text()).items():
        if thing not in ("employer", "bank", "film"):
            aspects["the price"] = PRICE
        rows = [_write_review(thing, aspects, rng) for _ in range(500)]
        phrases = {aspect: aspect for aspect in aspects}
        phrases["whole"] = rng.choice([WHOLE[0], *WHOLE]).format(thing=thing)
        sets[f"written_{thing}"] = rows, ask_aspects(rows, phrases, rng, ABSENT, thing)
    return sets


def _write_review(thing: str, aspects: dict[str, list[str]], rng: random.Random) -> Row:
    answers = {}
    clauses = []
    for aspect in rng.sample(sorted(aspects), rng.choice([1, 2, 2, 3, 3])):
        parts, praise, blame = (entry.split(";") for entry in aspects[aspect])
        answers[aspect] = rng.choice(["positive", "negative"])
        if rng.random() < 0.5:
            clauses.append(rng.choice(praise if answers[aspect] == "positive" else blame))
        else:
            clauses.append(
                rng.choice(CLAUSES[answers[aspect]]).replace("{part}", rng.choice(parts))
            )
    if rng.random() < 0.3:
        clauses.insert(rng.randint(0, len(clauses)), rng.choice(FILLERS))
    if rng.random() < 0.4:
        answers["whole"] = rng.choice(list(answers.values()))
        verdicts = VERDICTS[answers["whole"] == "negative"].split(";")
        clauses.insert(rng.choice([0, len(clauses)]), rng.choice(verdicts))
    text = ""
    for clause in clauses:
        if text:
            text += rng.choice([". ", ". ", ", ", " and ", ", but "])
        good, bad = rng.choice(GOOD.split("|")), rng.choice(BAD.split("|"))
        text += clause.format(good=good, bad=bad, thing=thing)
    return {"text": text + ".", "answers": answers}


def join_reviews(rows: Sequence[Row], count: int, rng: random.Random) -> list[Row]:
    """Return longer reviews, each made of two or three rows that answer every question."""
    joined = []
    for _ in range(count):
        parts = rng.sample(rows, rng.randint(2, 3))
        answers = {}
        for key in parts[0]["answers"]:
            said = {part["answers"].get(key) for part in parts} - {ABSENT}
            if {"positive", "negative"} <= said:
                answers[key] = "mixed"
            elif len(said) <= 1:
                answers[key] = said.pop() if said else ABSENT
        joined.append({"text": " ".join(part["text"] for part in parts), "answers": answers})
    return joined


def write_requests(requests: Sequence[str], rng: random.Random) -> QuestionSet:
    """Return real requests with remarks of tones.toml added, and the questions on those."""
    tones = tomllib.loads((HERE / "tones.toml").read_text())
    rows = []
    for request in rng.sample(requests, 4000):
        answers = {key: str(tone["plain"]) for key, tone in tones.items() if "plain" in tone}
        sentences = [request if request[-1] in ".?!" else request + "."]
        for key in dict.fromkeys(rng.choices([*tones, "urgency", "urgency"], k=2)):
            level = rng.randrange(len(tones[key]["levels"]))
            remark = rng.choice(tones[key]["levels"][level].split(";"))
            sentences.insert(rng.randint(0, len(sentences)), remark)
            answers[key] = str(level)
        rows.append({"text": " ".join(sentences), "answers": answers})
    questions = {}
    for key, tone in tones.items():
        levels = [str(level) for level in range(len(tone["levels"]))]
        yes = levels[tone.get("yes_from", -1) :]
        wordings = [word_yes_no(rng.choice(tone["yes_no"]), yes, rng) for _ in range(12)]
        for question in tone.get("questions", []) * 6:
            wordings.append(word_scale(question, levels, rng.choice(tone["names"]), rng))
        questions[key] = {"wordings": wordings}
    return rows, questions
