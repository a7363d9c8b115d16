"""Adds the sets of ready batches to the folder that make_sets.py wrote.

PYTHONPATH=recipes/written python recipes/question_sets/make_batches.py DATA CLASS_SETS OUTPUT

They are the written batches, and the public sets in which each row has a question of its own.
CLASS_SETS is the folder that class_sets/make_sets.py wrote.
"""

import argparse
import gzip
import json
import random
import re
from pathlib import Path

import wordings as ask
from batches import Written, read_batches
from pydantic import TypeAdapter

from taskfit.generators.cloze_schema import YES_NO, theme_question
from taskfit.generators.question_schema import Question
from taskfit.training.amal.datasets import read_index, read_set
from taskfit.training.amal.pools import Pool, load_pools
from taskfit.training.methods import read_recipe
from taskfit.training.questions.datasets import UNKNOWN, Batch

WRITTEN = Path(__file__).parents[1] / "written"
CLASS_RECIPE = Path(__file__).parents[1] / "minilm.toml"
MAX_CHARACTERS = 600
MAX_CLASSES = 10
# These tasks' sources are under terms of their own, which may rule out a shipped generator.
LEFT_OUT = ("task397", "task398", "task399", "task746")
PER_ROW = ["snli_revised", "boolq", "vast_stance"]
CLASSES = [
    *("clinc150", "hwu64", "massive_en", "acid", "dstc11_banking", "mtop_domain", "huffpost"),
    *("reddit_titles", "arxiv_titles", "dbpedia14", "sib200_en", "goemotions", "tweet_emotion"),
    *("tweet_sentiment", "poem_sentiment", "climate_sentiment", "political_message", "20news"),
    *("student_questions", "amazon_partial", "clickbait", "scicite"),
    *("mag_fields", "few_nerd", "fewrel_train64", "court_paragraphs", "climate_tcfd", "acl_arc"),
    *("logical_fallacy", "disaster_tweets", "cuad_clauses"),
]
_DETERMINED = re.compile(r"(the|an?|another|any|each|every|their|his|her|how) |wh")
HELD_OUT_CLASSES = ["bbc_news", "dailydialog_acts", "atis", "hint3_powerplay11"]


def convert(written: Written) -> Batch:
    """Return a written batch's questions and answers. Each theme is a question."""
    questions, targets = [], []
    for line in written.lines:
        labels = line.texts_by_label
        if line.kind in "CS":
            questions.append(Question(line.question, tuple(labels), line.kind == "S"))
            answers = {n: at for at, numbers in enumerate(labels.values()) for n in numbers}
            targets.append([answers.get(number, UNKNOWN) for number in written.texts])
            continue
        for label, numbers in labels.items():
            is_theme = line.kind == "T"
            questions.append(theme_question(label) if is_theme else Question(line.question, YES_NO))
            targets.append(
                [UNKNOWN if n in line.doubtful else int(n in numbers) for n in written.texts]
            )
    known = [number for number, row in enumerate(targets) if set(row) != {UNKNOWN}]
    texts = list(written.texts.values())
    return Batch(texts, [questions[n] for n in known], [targets[n] for n in known])


def ask_presence(written: Written, rng: random.Random) -> Batch:
    """Return "does it say this?" for each field that only some of a batch's texts have."""
    questions, targets = [], []
    for line in written.fields:
        having = line.texts_by_label["yes"]
        name, _, description = line.question.partition(": ")
        if 0 < len(having) < len(written.texts) and "each row" not in name and description:
            subject = description[0].lower() + description[1:].rstrip(".")
            if not _DETERMINED.match(subject):
                subject = f"the {subject}"
            templates = [each for each in ask.MENTIONS if not re.search("ask for|Is there", each)]
            questions.append(Question(ask.fill(templates, subject, rng), YES_NO))
            targets.append([int(number in having) for number in written.texts])
    return Batch(list(written.texts.values()), questions, targets)


def read_written(folder: str) -> list[Written]:
    """Return the batches of `train` or `validation`."""
    files = sorted((WRITTEN / folder).glob("*.txt"))
    return [batch for file in files for batch in read_batches(file)[0]]


def single(text: str, question: str, labels: list[str], answer: str) -> Batch:
    """Return a batch of one text and one question."""
    return Batch([text], [Question(question, tuple(labels))], [[labels.index(answer)]])


def read_instructions(data: Path) -> dict[str, list[Batch]]:
    """Return the tasks that have one question, and those that have one for each row."""
    sets: dict[str, list[Batch]] = {"instructions": [], "statements": []}
    for path in sorted((data / "instructions").glob("*.jsonl.gz")):
        if path.name.startswith(LEFT_OUT):
            continue
        rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
        rows = [row for row in rows if len(row["text"] + row["question"]) <= MAX_CHARACTERS]
        is_per_row = len({row["question"] for row in rows}) > 20
        for row in rows:
            sets["statements" if is_per_row else "instructions"].append(single(**row))
    return sets


def read_per_row(data: Path, name: str) -> list[Batch]:
    """Return a set of the folder `questions` whose rows have questions of their own."""
    labels = json.loads((data / "questions" / f"{name}.questions.json").read_bytes())["*"]["labels"]
    batches = []
    for line in (data / "questions" / f"{name}.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        questions = [Question(question, tuple(labels)) for question in row["answers"]]
        targets = [[labels.index(answer)] for answer in row["answers"].values()]
        batches.append(Batch([row["text"]], questions, targets))
    return batches


def ask_names(data: Path, name: str, count: int, texts: int, rng: random.Random) -> list[Batch]:
    """Return batches that ask which of up to eight classes a text is of, by their names alone."""
    use = read_index(data / "classification")[name]["use"]
    if name in CLASSES and not use.startswith("training"):
        raise SystemExit(f"{name} is for {use}.")
    classes = read_set(data / "classification" / name, "train" if "splits.json" in use else None)
    batches = []
    for _ in range(count):
        labels = rng.sample(sorted(classes), min(len(classes), 8))
        targets = rng.choices(range(len(labels)), k=texts)
        drawn = [rng.choice(classes[labels[target]])[:MAX_CHARACTERS] for target in targets]
        batches.append(Batch(drawn, [Question("", tuple(labels))], [targets]))
    return batches


def ask_wordings(pool: Pool, rng: random.Random) -> Batch:
    """Return two texts, with classes in one of their wordings. Half are near misses by name."""
    first = rng.choice(pool.classes)
    words = set(re.findall(r"[a-z]+", first.wordings[0].lower()))
    others = rng.sample([c for c in pool.classes if c is not first], len(pool.classes) - 1)
    near = sorted(others, key=lambda c: -len(words & set(re.findall(r"[a-z]+", c.wordings[0]))))
    chosen = [first, *near[: MAX_CLASSES // 2]]
    chosen += [c for c in others if c not in chosen][: MAX_CLASSES - len(chosen)]
    rng.shuffle(chosen)
    wording = rng.randrange(max(len(each.wordings) for each in chosen))
    labels = tuple(each.wordings[wording % len(each.wordings)] for each in chosen)
    targets = [chosen.index(first), rng.randrange(len(chosen))]
    texts = [rng.choice(chosen[target].texts)[:MAX_CHARACTERS] for target in targets]
    return Batch(texts, [Question("", labels)], [targets])


def make_batches(data: Path, class_sets: Path, rng: random.Random) -> dict[str, list[Batch]]:
    """Return every set, by name."""
    sets = read_instructions(data)
    sets |= {name: read_per_row(data, name) for name in PER_ROW}
    sets["class_names"] = [b for name in CLASSES for b in ask_names(data, name, 500, 2, rng)]
    pools, _ = load_pools(read_recipe(CLASS_RECIPE), class_sets)
    drawn = rng.choices(pools, [pool.weight for pool in pools], k=50_000)
    sets["class_wordings"] = [ask_wordings(pool, rng) for pool in drawn]
    sets["held_out_names"] = [
        batch
        for name in HELD_OUT_CLASSES
        for batch in ask_names(data, name, 1, 40, random.Random(name))
    ]
    written = read_written("train")
    sets["written"] = [convert(batch) for batch in written if batch.lines]
    presence = (ask_presence(batch, rng) for batch in written * 3)
    sets["written_presence"] = [batch for batch in presence if batch.questions]
    sets["written_held_out"] = [convert(b) for b in read_written("validation") if b.lines]
    random.Random(0).shuffle(sets["written_held_out"])
    return sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("class_sets", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    dump = TypeAdapter(Batch).dump_json
    sets = make_batches(arguments.data, arguments.class_sets, random.Random(0))
    for name, batches in sets.items():
        (arguments.output / f"{name}.jsonl").write_bytes(b"\n".join(map(dump, batches)))
        print(f"{name}: {len(batches)} batches")


if __name__ == "__main__":
    main()
