"""Two simple rivals on the suite's fields.

python benchmarks/product/fields_rivals.py SUITE [--rivals questions tagger]

`questions` asks a SQuAD model one question a field. `tagger` fine-tunes a token classifier on the
ten labelled rows. Each is given its best cut-off on the test rows themselves, which favours it.
"""

import argparse
import random
import re
from pathlib import Path

import torch
from fields_suite import print_row, read_sets, texts_of, value_f1
from transformers import (
    AutoModelForQuestionAnswering,
    AutoModelForTokenClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

QUESTION_MODEL = "distilbert/distilbert-base-cased-distilled-squad"
TAGGER_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 512
LONGEST_ANSWER = 50
CUTOFFS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
TAGGER_PASSES = 30
TAGGER_BATCH = 2
TAGGER_RATE = 3e-4
IGNORED = -100

Scored = dict[str, list[tuple[float, str]]]
"""By field, the values of one text with their probabilities."""


@torch.no_grad()
def ask_questions(task: dict) -> list[Scored]:
    tokenizer = AutoTokenizer.from_pretrained(QUESTION_MODEL)
    model = AutoModelForQuestionAnswering.from_pretrained(QUESTION_MODEL).eval()
    questions = []
    for field in task["fields"].values():
        description = field["description"].rstrip(".")
        questions.append(f"What is {description[0].lower()}{description[1:]}?")
    rows = []
    for text in texts_of(task["test"]):
        batch = tokenizer(
            questions,
            [text] * len(questions),
            truncation="only_second",
            max_length=MAX_TOKENS,
            padding=True,
            return_tensors="pt",
        )
        output = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])
        row = {}
        for number, name in enumerate(task["fields"]):
            pieces = batch.encodings[number]
            outside = torch.tensor([part != 1 for part in pieces.sequence_ids])
            starts = output.start_logits[number].masked_fill(outside, -1e4).softmax(0)
            ends = output.end_logits[number].masked_fill(outside, -1e4).softmax(0)
            spans = torch.outer(starts, ends).triu().tril(LONGEST_ANSWER)
            first, last = divmod(int(spans.argmax()), len(spans))
            value = text[pieces.offsets[first][0] : pieces.offsets[last][1]]
            row[name] = [(spans.max().item(), value)]
        rows.append(row)
    return rows


def fine_tune_tagger(task: dict) -> list[Scored]:
    """Tag 0 is outside; 2n + 1 begins a value of field n, and 2n + 2 goes on with it."""
    torch.manual_seed(0)
    names = list(task["fields"])
    tokenizer = AutoTokenizer.from_pretrained(TAGGER_BACKBONE)
    model = AutoModelForTokenClassification.from_pretrained(
        TAGGER_BACKBONE, num_labels=2 * len(names) + 1
    )

    def encode(rows: list[dict]):
        options = {"truncation": True, "max_length": MAX_TOKENS, "padding": True}
        return tokenizer(texts_of(rows), return_tensors="pt", **options)

    model.base_model.embeddings.requires_grad_(False)
    optimiser = torch.optim.AdamW(model.parameters(), lr=TAGGER_RATE, fused=True)
    steps = TAGGER_PASSES * len(task["shots"]) // TAGGER_BATCH
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    rng = random.Random(0)
    model.train()
    for _ in range(steps):
        rows = rng.sample(task["shots"], TAGGER_BATCH)
        batch = encode(rows)
        tags = []
        for row, pieces in zip(rows, batch.encodings, strict=True):
            tags.append(tag_values(row, names, pieces))
        optimiser.zero_grad()
        model(**batch, labels=torch.tensor(tags)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()

    predicted = []
    with torch.no_grad():
        for row in task["test"]:
            batch = encode([row])
            probabilities = model.eval()(**batch).logits[0].softmax(-1)
            predicted.append(read_tags(row["text"], names, batch.encodings[0], probabilities))
    return predicted


def tag_values(row: dict, names: list[str], pieces) -> list[int]:
    tags = [IGNORED if special else 0 for special in pieces.special_tokens_mask]
    mentions = []
    for number, name in enumerate(names):
        for value in row["values"][name]:
            pattern = r"\s+".join(map(re.escape, value.split()))
            for mention in re.finditer(rf"(?<!\w){pattern}(?!\w)", row["text"], re.IGNORECASE):
                mentions.append((number, *mention.span()))
    for number, start, end in mentions:
        tag = 2 * number + 1
        for position, (token_start, token_end) in enumerate(pieces.offsets):
            if token_start < end and token_end > start:
                tags[position] = tag
                tag = 2 * number + 2
    return tags


def read_tags(text: str, names: list[str], pieces, probabilities: torch.Tensor) -> Scored:
    runs = []
    previous_field = None
    for position in range(1, len(pieces.ids) - 1):
        tag = int(probabilities[position].argmax())
        field = (tag - 1) // 2 if tag else None
        inside_word = pieces.word_ids[position] == pieces.word_ids[position - 1]
        if previous_field is not None and (
            inside_word or (field == previous_field and tag % 2 == 0)
        ):
            runs[-1][1].append(position)
            continue
        previous_field = None if inside_word else field
        if previous_field is not None:
            runs.append((field, [position]))
    values: Scored = {name: [] for name in names}
    for field, positions in runs:
        value = text[pieces.offsets[positions[0]][0] : pieces.offsets[positions[-1]][1]]
        values[names[field]].append((probabilities[positions].amax(1).mean().item(), value))
    return values


def score_at(task: dict, rows: list[Scored], cutoff: float) -> float:
    records = []
    for row in rows:
        record = {}
        for name, field in task["fields"].items():
            values = [value for p, value in sorted(row[name], reverse=True) if p >= cutoff]
            record[name] = values if field["many"] else values[:1]
        records.append(record)
    return value_f1(task, records)


def main() -> None:
    rivals = {"tagger": fine_tune_tagger, "questions": ask_questions}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--rivals", nargs="+", choices=rivals, default=list(rivals))
    options = parser.parse_args()
    sets = read_sets(options.suite)
    print(f"| | {' | '.join(sets)} | mean |")
    for rival in options.rivals:
        by_cutoff = {cutoff: [] for cutoff in CUTOFFS}
        for task in sets.values():
            rows = rivals[rival](task)
            for cutoff, scores in by_cutoff.items():
                scores.append(score_at(task, rows, cutoff))
        best = max(CUTOFFS, key=lambda cutoff: sum(by_cutoff[cutoff]))
        print_row(f"{rival}, cut-off {best}", by_cutoff[best])


if __name__ == "__main__":
    main()
