"""Texts a second of the `flan-t5-small` extractor, against plain batched `generate`.

python benchmarks/product/extraction_speed.py FIELDS.jsonl [--fields 4] [--repeats 3]

The plain model has the field's adapter merged into its weights beforehand, untimed, so that both
write answers of the same length. It gets its texts sorted by length, as ours are.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from taskfit import Extractor
from taskfit.backbones.families import TEXT_TO_TEXT
from taskfit.backbones.hooks import linear_maps


def load_merged_model(extractor: Extractor) -> torch.nn.Module:
    task = extractor.task_
    model = AutoModelForSeq2SeqLM.from_pretrained(task.spec.backbone.name)
    for site, linear in linear_maps(model, TEXT_TO_TEXT[model.config.model_type]).items():
        weight = task.adapters[0].folded(site, linear.weight.data)
        if weight is not None:
            linear.weight.data = weight
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--fields", type=int, default=4, help="evenly spaced ones")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch", type=int, default=32)
    options = parser.parse_args()
    fields = list(map(json.loads, options.suite.read_text(encoding="utf-8").splitlines()))
    ours, plain, count = [0.0] * options.repeats, [0.0] * options.repeats, 0
    for field in fields[:: len(fields) // options.fields]:
        texts = sorted({row["input"] for row in field["examples"] + field["shots"]}, key=len)
        extractor = Extractor({"value": field["description"]}, generator="flan-t5-small").fit()
        spec, model = extractor.task_.spec, load_merged_model(extractor)
        tokenizer = AutoTokenizer.from_pretrained(spec.backbone.name)
        extractor.predict(texts)  # Both are warmed up.
        model.generate(**tokenizer(texts, padding=True, return_tensors="pt"), max_new_tokens=2)
        count += len(texts)
        for repeat in range(options.repeats):
            start = time.perf_counter()
            extractor.predict(texts)
            middle = time.perf_counter()
            for first in range(0, len(texts), options.batch):
                some = texts[first : first + options.batch]
                prompts = [spec.prompt.of(field["description"], text) for text in some]
                batch = tokenizer(prompts, padding=True, return_tensors="pt")
                written = model.generate(**batch, max_new_tokens=spec.prompt.max_answer)
                tokenizer.batch_decode(written, skip_special_tokens=True)
            ours[repeat] += middle - start
            plain[repeat] += time.perf_counter() - middle
    for our_seconds, plain_seconds in zip(ours, plain, strict=True):
        rates = f"taskfit {count / our_seconds:.1f}, generate {count / plain_seconds:.1f}"
        print(f"{rates}: {plain_seconds / our_seconds:.2f} x")


if __name__ == "__main__":
    main()
