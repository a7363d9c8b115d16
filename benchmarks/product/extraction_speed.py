"""Texts a second of `Extractor.predict`, against plain batched `generate` on the same backbone.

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


def merged(extractor: Extractor) -> torch.nn.Module:
    task = extractor._fitted()
    model = AutoModelForSeq2SeqLM.from_pretrained(task.record.backbone.name)
    for site, linear in linear_maps(model, TEXT_TO_TEXT[model.config.model_type]).items():
        if (weight := task.adapters[0].folded(site, linear.weight.data)) is not None:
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
        extractor = Extractor({"value": field["description"]}).fit()
        record, model = extractor._fitted().record, merged(extractor)
        tokenizer = AutoTokenizer.from_pretrained(record.backbone.name)
        extractor.predict(texts)  # Both are warmed up.
        model.generate(**tokenizer(texts, padding=True, return_tensors="pt"), max_new_tokens=2)
        count += len(texts)
        for repeat in range(options.repeats):
            start = time.perf_counter()
            extractor.predict(texts)
            middle = time.perf_counter()
            for first in range(0, len(texts), options.batch):
                some = texts[first : first + options.batch]
                prompts = [record.prompt.of(field["description"], text) for text in some]
                batch = tokenizer(prompts, padding=True, return_tensors="pt")
                written = model.generate(**batch, max_new_tokens=record.prompt.max_answer)
                tokenizer.batch_decode(written, skip_special_tokens=True)
            ours[repeat] += middle - start
            plain[repeat] += time.perf_counter() - middle
    for own, other in zip(ours, plain, strict=True):
        print(f"taskfit {count / own:.1f}, generate {count / other:.1f}: {other / own:.2f} x")


if __name__ == "__main__":
    main()
