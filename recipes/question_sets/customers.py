"""Sets of searches and messages, put together by program.

The texts of a group share one domain, so a question cannot be answered by the topic alone.
"""

import random
import tomllib
from typing import Any

import wordings as ask
from written import HERE, QuestionSet, Row

ROWS_PER_DOMAIN = 400
WORDINGS = 24
GREETINGS = ["", "", "", "", "hi, ", "hello. ", "yes, ", "sorry, ", "ok "]


def write_searches(rng: random.Random) -> QuestionSet:
    """Return requests with conditions, in a group for each domain in searches.toml."""
    sets = {}
    for domain, conditions in tomllib.loads((HERE / "searches.toml").read_text()).items():
        openings = conditions.pop("openings").split(";")
        rows = []
        for _ in range(ROWS_PER_DOMAIN):
            chosen = rng.sample(sorted(conditions), rng.choice([1, 2, 2, 3]))
            phrases = [_pick(conditions[key], rng) for key in chosen]
            text = " ".join([rng.choice(openings), *phrases])
            rows.append({"text": text, "answers": dict.fromkeys(chosen, "yes")})
        questions = {key: _ask_presence(ask.MENTIONS, key, rng) for key in conditions}
        sets[domain] = rows, questions
    return _join_domains(sets)


def write_messages(rng: random.Random) -> QuestionSet:
    """Return messages with one or two wishes, in a group for each business in messages.toml."""
    source = tomllib.loads((HERE / "messages.toml").read_text())
    acts = source["acts"]
    sets = {}
    for business, things in source["things"].items():
        rows = [_write_message(acts, things, rng) for _ in range(ROWS_PER_DOMAIN)]
        questions = {key: _ask_presence(ask.WANTS + ask.ABOUT, key, rng) for key in things}
        for key in acts:
            wordings = []
            for _ in range(WORDINGS // 4):
                wordings.append(ask.word_yes_no(ask.fill(key.split(";"), "", rng), ["yes"], rng))
            questions[key] = {"wordings": wordings}
        sets[business] = rows, questions
    return _join_domains(sets)


def _write_message(acts: dict[str, str], things: dict[str, str], rng: random.Random) -> Row:
    answers = {}
    sentences = []
    for _ in range(rng.choice([1, 1, 2])):
        act, thing = rng.choice(sorted(acts)), rng.choice(sorted(things))
        answers |= {act: "yes", thing: "yes"}
        sentences.append(_pick(acts[act], rng).format(x=_pick(things[thing], rng)))
    text = rng.choice(GREETINGS) + rng.choice([". ", ", and ", ". also "]).join(sentences)
    return {"text": text, "answers": answers}


def _ask_presence(templates: list[str], names: str, rng: random.Random) -> dict[str, Any]:
    wordings = []
    for _ in range(WORDINGS):
        wordings.append(ask.word_presence(templates, _pick(names, rng), ["yes"], rng))
    return {"wordings": wordings}


def _join_domains(sets: dict[str, QuestionSet]) -> QuestionSet:
    """Return one set with a group for each domain. Other domains' answers stay unknown."""
    all_rows = []
    all_questions = {}
    for group, (domain, (rows, questions)) in enumerate(sets.items()):
        keys = {key: f"{domain}: {key.split(';')[0]}" for key in questions}
        for row in rows:
            answers = {keys[key]: row["answers"].get(key, "no") for key in questions}
            all_rows.append({"text": row["text"], "group": group, "answers": answers})
        all_questions |= {keys[key]: question for key, question in questions.items()}
    return all_rows, all_questions


def _pick(choices: str, rng: random.Random) -> str:
    return rng.choice(choices.split(";"))
