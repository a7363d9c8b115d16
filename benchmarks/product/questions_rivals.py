"""Macro-F1 on questions without examples, beside an NLI model and a prompted one.

python benchmarks/product/questions_rivals.py FOLDER... [--methods METHOD...] [--one-in 4]

Each FOLDER is as for questions.py. All methods get the same share of each answer's rows. Every
wording of a rival is printed, so that its best can be taken.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from questions import Question, fit
from sklearn.metrics import f1_score
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

NLI_MODEL = "facebook/bart-large-mnli"
PROMPTED_MODEL = "google/flan-t5-base"
HYPOTHESES = [
    ("{question} Yes.", "{question} {answer}."),
    ('The answer to "{question}" is yes.', 'The answer to "{question}" is {answer}.'),
    ("{question}", "This is {answer}."),
]
"""For a yes/no question, and for each answer of any other."""
PROMPTS = [
    "{text}\n\n{question}\nOPTIONS:\n- {listed}",
    "Read the text and answer the question.\nText: {text}\n"
    "Question: {question}\nAnswer with {joined}.",
    "{question} ({joined})\n\n{text}",
]
BATCH = 4

Answers = Iterator[tuple[str, list[str]]]
"""The name of each way to ask, and its answer for each text."""


@cache
def load(kind: Any, name: str) -> tuple[Any, Any]:
    return AutoTokenizer.from_pretrained(name), kind.from_pretrained(name, dtype=torch.bfloat16)


@torch.inference_mode()
def entail(texts: list[str], hypothesis: str) -> np.ndarray:
    """Return the logits of contradiction, neutral and entailment: [texts, 3]."""
    tokenizer, model = load(AutoModelForSequenceClassification, NLI_MODEL)
    logits = []
    for start in range(0, len(texts), BATCH):
        some = texts[start : start + BATCH]
        pairs = tokenizer(some, [hypothesis] * len(some), padding=True, return_tensors="pt")
        logits.append(model(**pairs).logits.float().numpy())
    return np.concatenate(logits)


def ask_nli(question: Question, texts: list[str]) -> Answers:
    """A yes must beat contradiction, as in the zero-shot pipeline, or else both other classes."""
    labels = question["labels"]
    for number, (of_yes, of_answer) in enumerate(HYPOTHESES, 1):
        if sorted(labels) == ["no", "yes"]:
            logits = entail(texts, of_yes.format(**question))
            rules = logits[:, 2] > logits[:, 0], logits.argmax(1) == 2
            given = [np.where(is_yes, "yes", "no").tolist() for is_yes in rules]
        else:
            scores = [entail(texts, of_answer.format(answer=a, **question))[:, 2] for a in labels]
            given = [[labels[at] for at in np.argmax(scores, 0)]] * 2
        yield from zip((f"wording {number}", f"wording {number}, strict"), given, strict=True)


@torch.inference_mode()
def ask_prompted(question: Question, texts: list[str]) -> Answers:
    """The likeliest of the allowed answers is taken."""
    tokenizer, model = load(AutoModelForSeq2SeqLM, PROMPTED_MODEL)
    labels = question["labels"]
    targets = tokenizer(labels, padding=True, return_tensors="pt")
    words = {"listed": "\n- ".join(labels), "joined": " or ".join(labels), **question}
    for number, prompt in enumerate(PROMPTS, 1):
        given = []
        for text in texts:
            ids = tokenizer(prompt.format(text=text, **words), return_tensors="pt").input_ids
            states = model.get_encoder()(ids).last_hidden_state.expand(len(labels), -1, -1)
            logits = model(encoder_outputs=(states,), labels=targets.input_ids).logits.float()
            own = logits.log_softmax(-1).gather(-1, targets.input_ids[..., None])[..., 0]
            given.append(labels[(own * targets.attention_mask).sum(1).argmax()])
        yield f"wording {number}", given


def ask_taskfit(question: Question, texts: list[str]) -> Answers:
    for size in ("fast", "accurate"):
        yield size, list(fit(question, False, generator=size).predict(texts))


METHODS = {"taskfit": ask_taskfit, "nli": ask_nli, "prompted": ask_prompted}


def take_rows(question: Question, one_in: int) -> tuple[list[str], list[str]]:
    """Return some texts of each answer, shortest first, and their answers."""
    rows = []
    for label in question["labels"]:
        rows += [row for row in question["test"] if row["label"] == label][::one_in]
    rows.sort(key=lambda row: len(row["text"]))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def score_folder(folder: Path, method: str, one_in: int) -> None:
    """Print the mean over sets of the mean over questions."""
    scores = defaultdict(lambda: defaultdict(list))
    for file in sorted(folder.glob("*.json")):
        for question in json.loads(file.read_bytes()):
            texts, truth = take_rows(question, one_in)
            for way, given in METHODS[method](question, texts):
                f1 = f1_score(truth, given, labels=sorted(set(truth)), average="macro")
                scores[way][file].append(100 * f1)
    for way, by_set in scores.items():
        mean = fmean(map(fmean, by_set.values()))
        print(f"| {folder.name}: {method}, {way} | {mean:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--one-in", type=int, default=4)
    options = parser.parse_args()
    for method in options.methods:
        for folder in options.folders:
            score_folder(folder, method, options.one_in)


if __name__ == "__main__":
    main()
