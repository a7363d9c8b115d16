"""Makes the data folder that recipes/questions.toml trains on.

python recipes/question_sets/make_sets.py DATA OUTPUT

DATA holds the folders `questions`, `classification` and `fields`. Every set is written as
NAME.jsonl and NAME.questions.json, with many wordings of each question.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import wordings as ask
from customers import write_messages, write_searches
from opinions import mine_opinions
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from written import (
    QuestionSet,
    Row,
    ask_aspects,
    join_reviews,
    write_requests,
    write_reviews,
)

from taskfit.training.amal.datasets import read_index, read_set

MAX_CHARACTERS = 450
ROWS_PER_CLASS = 150
REVIEWS = ["cebab_restaurants", "mams_restaurants", "memd_books", "oats_fine_foods"]
ASKED = [
    "nlupp_banking",
    "goemotions",
    "emobank",
    "convabuse",
    "contractnli_clauses",
    "semeval16_stance",
]
INTENTS = ["clinc150", "hwu64", "acid", "mtop_intent", "dstc11_finance"]
TOPICS = ["huffpost", "reddit_titles", "arxiv_titles", "dbpedia14", "cuad_clauses"]
FIELDS = [
    "slurp_home_assistant",
    "snips_slots",
    "multidogo_support_chats",
    "multidogo_food_orders",
    "nlupp_banking_slots",
    "restaurants8k_bookings",
    "oamine_product_titles",
    "presidio_pii",
    "wnut17_social",
    "wet_lab_protocols",
]
# These keep their questions as published, without the rare labels neutral and mixed.
HELD_OUT = ["memd_clothing", "semeval16_restaurants", "disaster_messages"]
# Words of intents' names, and what a question calls them.
ACTIONS = {
    "create|set|add|make|open|apply|order|book|schedule": "making, adding or booking something",
    "delete|remove|cancel|close|stop": "cancelling or removing something",
    "update|change|reset|edit": "changing something",
    "get|query|check|status|info|question|explanation": "getting information",
}


def read_rows(path: Path) -> list[Row]:
    """Return the rows of a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_asked(data: Path, name: str) -> QuestionSet:
    """Return a set of the folder `questions`, as published."""
    questions = json.loads((data / "questions" / f"{name}.questions.json").read_bytes())
    return read_rows(data / "questions" / f"{name}.jsonl"), questions


def read_classes(data: Path, name: str) -> dict[str, list[str]]:
    """Return the texts of each class that index.json allows to be trained on."""
    use = read_index(data / "classification")[name]["use"]
    if not use.startswith("training"):
        raise SystemExit(f"{name} is for {use}.")
    return read_set(data / "classification" / name, None if use == "training" else "train")


def find_groups(documents: list[str], count: int) -> list[int]:
    """Return the number of each document's cluster, by the words that they share."""
    vectors = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(documents)
    return KMeans(max(count, 1), n_init=3, random_state=0).fit_predict(vectors).tolist()


def reword_reviews(rows: list[Row], questions: dict[str, Any], rng: random.Random) -> QuestionSet:
    """Return a set of sentiment by aspect with many wordings, and with longer reviews added."""
    for row in rows:
        for key, label in row["answers"].items():
            row["answers"][key] = ask.ABSENT if label == "cannot tell" else label
    aspects = {}
    scales = {}
    for key, entry in questions.items():
        if entry["ordered"]:
            scales[key] = reword(entry, rng)
        else:
            aspects[key] = entry["question"].split(" about ", 1)[1].rstrip("?")
    rows = rows + join_reviews(rows, len(rows) // 3, rng)
    return rows, ask_aspects(rows, aspects, rng) | scales


def reword(entry: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    """Return a published question with other words for the text, its writer and its answers."""
    wordings = []
    for _ in range(40):
        question = re.sub("the (writer|customer|user)", "{writer}", entry["question"])
        question = re.sub("the message|this sentence", "{text}", question)
        question = ask.fill([question], "", rng)
        subject = re.fullmatch(r"Is this about (.*)\?", entry["question"])
        labels = entry["labels"]
        if entry["ordered"]:
            wordings.append(ask.word_scale(question, labels, labels, rng))
        elif labels != ["yes", "no"]:
            wordings.append({"question": question, "answers": {x: x for x in labels}})
        elif subject:
            wordings.append(ask.word_presence(ask.ABOUT, subject[1], ["yes"], rng))
        else:
            wordings.append(ask.word_yes_no(question, ["yes"], rng))
    return {"wordings": wordings}


def ask_classes(classes: dict[str, list[str]], intents: bool, rng: random.Random) -> QuestionSet:
    """Return yes/no and multiple-choice questions on the classes of a labelled set."""
    rows = []
    for label, texts in classes.items():
        short = [text for text in texts if len(text) <= MAX_CHARACTERS]
        for text in rng.sample(short, min(len(short), ROWS_PER_CLASS)):
            rows.append({"text": text, "answers": {"class": label}})
    counts = Counter(row["answers"]["class"] for row in rows)
    labels = [label for label, count in counts.items() if count >= 8]
    templates = ask.WANTS if intents else ask.ABOUT
    documents = [" ".join(classes[label]) for label in counts]
    groups = dict(zip(counts, find_groups(documents, len(counts) // 12), strict=True))
    for row in rows:
        row["group"] = groups[row["answers"]["class"]]
    wordings = []
    for label in labels:
        related = [other for other in labels if groups[other] == groups[label]]
        wordings += [ask.word_choice(labels, rng), ask.word_choice(related, rng)]
    for label in labels * 10:
        wordings.append(ask.word_presence(templates, label, [label], rng))
    for _ in labels:
        either = rng.sample(labels, 2)
        wordings.append(ask.word_presence(templates, " or ".join(either), either, rng))
    questions = {"class": {"wordings": wordings}}
    if intents:
        questions |= ask_name_words(rows, labels, rng)
    return rows, questions


def ask_name_words(rows: list[Row], labels: list[str], rng: random.Random) -> dict[str, Any]:
    """Return questions on what several intents share, and add their answers to `rows`.

    "delete alarm" is both about an alarm and about removing something.
    """
    subjects = dict(ACTIONS)
    counts = Counter(word for label in labels for word in label.split())
    for word, count in counts.items():
        if count >= 2 and len(word) > 3 and not re.fullmatch("|".join(ACTIONS), word):
            subjects[word] = word
    questions = {}
    for pattern, subject in subjects.items():
        whole_word = re.compile(rf"\b({pattern})s?\b", re.IGNORECASE)
        for row in rows:
            if whole_word.search(row["answers"]["class"]):
                row["answers"][subject] = "yes"
            elif whole_word.search(row["text"]):
                row["answers"][subject] = None
        count = 30 if pattern in ACTIONS else 12
        wordings = [ask.word_presence(ask.ABOUT, subject, ["yes"], rng) for _ in range(count)]
        questions[subject] = {"default": "no", "wordings": wordings}
    return questions


def ask_fields(data: Path, name: str, rng: random.Random) -> QuestionSet:
    """Return "does it mention this field?" for each field, and "which?" for common values."""
    fields = json.loads((data / "fields" / f"{name}.fields.json").read_bytes())
    rows = []
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for row in read_rows(data / "fields" / f"{name}.jsonl"):
        answers = {}
        for start, end, field in row["spans"]:
            answers[field] = row["text"][start:end].lower()
            values[field][answers[field]] += 1
        rows.append({"text": row["text"], "answers": answers})
    documents = [" ".join([row["text"], *row["answers"]]) for row in rows]
    for row, group in zip(rows, find_groups(documents, len(fields) // 5), strict=True):
        row["group"] = group
    questions = {}
    for field, entry in fields.items():
        description = entry["description"][0].lower() + entry["description"][1:].rstrip(".")
        article = "an" if field[0] in "aeiou" else "a"
        subjects = [f"{article} {field}", f"{article} {field}", f"the {field}", description]
        wordings = []
        for _ in range(30):
            # Worded from the side of absence, since every other label is a value.
            wording = ask.word_presence(ask.MENTIONS, rng.choice(subjects), [ask.ABSENT], rng)
            present, absent = wording["answers"][ask.ABSENT], wording["rest"]
            wordings.append(wording | {"answers": {ask.ABSENT: absent}, "rest": present})
        common = [value for value, count in values[field].most_common(12) if count >= 4]
        for _ in range(3 if len(common) >= 4 else 0):
            answers = {value: value for value in rng.sample(common, 3)}
            answers[ask.ABSENT] = rng.choice(ask.ABSENCES)
            question = rng.choice([f"What is the {field}?", f"Which {field} is it?"])
            wordings.append({"question": question, "answers": answers})
        questions[field] = {"default": ask.ABSENT, "wordings": wordings}
    return rows, questions


def ask_sentiment(classes: dict[str, list[str]], rng: random.Random) -> QuestionSet:
    """Return questions on the sentiment of whole texts."""
    rows = []
    for label, texts in classes.items():
        rows += [{"text": text, "answers": {"sentiment": label}} for text in texts]
    scale = ["negative", "neutral", "positive"]
    asked = ["What is the sentiment?", "How does {writer} feel?", "What is the tone of {text}?"]
    wordings = []
    for _ in range(40):
        good, bad = rng.choice(ask.POLES)
        question = ask.fill(asked, "", rng)
        wordings.append(ask.word_scale(question, scale, [bad, "neutral", good], rng))
        wordings.append({"question": question, "answers": {"positive": good, "negative": bad}})
        label = rng.choice(["positive", "negative"])
        wordings.append(ask.word_yes_no(ask.fill(["Is {text} {x}?"], label, rng), [label], rng))
    return rows, {"sentiment": {"wordings": wordings}}


def make_sets(data: Path, rng: random.Random) -> dict[str, QuestionSet]:
    """Return every set, by name."""
    sets = write_reviews(rng)
    for name in REVIEWS:
        sets[name] = reword_reviews(*read_asked(data, name), rng)
    for name in ASKED:
        rows, questions = read_asked(data, name)
        sets[name] = rows, {key: reword(entry, rng) for key, entry in questions.items()}
    for name in INTENTS + TOPICS:
        sets[name] = ask_classes(read_classes(data, name), name in INTENTS, rng)
    for name in FIELDS:
        sets[name] = ask_fields(data, name, rng)
    sets["tweet_sentiment"] = ask_sentiment(read_classes(data, "tweet_sentiment"), rng)
    sets["amazon_opinions"] = mine_opinions(read_classes(data, "amazon_partial"), rng)
    sets["written_searches"] = write_searches(rng)
    sets["written_messages"] = write_messages(rng)
    requests = [row["text"] for name in ("acid", "clinc150") for row in sets[name][0]]
    sets["written_requests"] = write_requests(requests, rng)
    for name, (rows, questions) in sets.items():
        sets[name] = [row for row in rows if len(row["text"]) <= MAX_CHARACTERS], questions
    for name in HELD_OUT:
        sets[name] = read_asked(data, name)
        for entry in sets[name][1].values():
            entry["labels"] = [x for x in entry["labels"] if x not in ("neutral", "mixed")]
    sets["atis_flights"] = ask_fields(data, "atis_flights", rng)
    sets["hint3_powerplay11"] = ask_classes(read_classes(data, "hint3_powerplay11"), True, rng)
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, (rows, questions) in make_sets(arguments.data, random.Random(0)).items():
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (arguments.output / f"{name}.jsonl").write_text(lines)
        (arguments.output / f"{name}.questions.json").write_text(json.dumps(questions))
        print(f"{name}: {len(rows)} rows, {len(questions)} questions")


if __name__ == "__main__":
    main()
