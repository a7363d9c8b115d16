"""AMAL's own recipe, shrunk to a tiny backbone and a toy set with three classes a split."""

import json
import random
from pathlib import Path

import tiny

RECIPE = Path(__file__).parent.parent / "recipes/amal-reuters-paper.toml"
SPLITS = ("train", "val", "test")


def write_data(folder, name="reuters"):
    """Every split has classes of its own, which are the three toy topics under other names."""
    texts, topics = tiny.sentences(36)
    order = random.Random(0).sample(range(len(texts)), len(texts))
    labels = [f"{topics[n]} {SPLITS[n % 3]}" for n in order]
    tiny.write_set(folder / name, [texts[n] for n in order], labels)
    splits = {split: [f"{topic} {split}" for topic in tiny.TOPICS] for split in SPLITS}
    (folder / name / "splits.json").write_text(json.dumps(splits))
    return folder


def overrides(backbone, *more):
    return [
        f"backbone={backbone}",
        'generator.adapter={ kind = "bottleneck", layers = 2, bottleneck = 8, rank = 4 }',
        "generator.latent=8",
        "generator.inner={ ways = 3, hidden = 16, steps = 3 }",
        "episodes.max_length=16",
        *("episodes.ways=[3, 3]", "episodes.shots=[3]", "episodes.queries=9"),
        *("validation.ways=3", "validation.shots=[3]", "validation.queries=9"),
        *("validation.episodes=2", "validation.every=2", "optimisation.checkpoint_every=50"),
        *("optimisation.steps=2", "optimisation.episodes_per_step=2"),
        *more,
    ]


def flags(overrides):
    return [part for override in overrides for part in ("--set", override)]
