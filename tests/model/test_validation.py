import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from taskfit import Classifier, TaskfitError
from taskfit.model.validation import as_labels, as_texts
from taskfit.text.labels import wordings

CONTAINERS = {
    "tuple": tuple,
    "iterator": iter,
    "numpy": np.array,
    "numpy scalars": lambda values: list(np.array(values)),
    "numpy column": lambda values: np.array(values)[:, None],
    "pandas": lambda values: pd.Series(values, index=[7, 3]),
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "pandas frame": lambda values: pd.DataFrame({"x": values}),
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"x": values}),
    "arrow": pa.array,
    "datasets": lambda values: datasets.Dataset.from_dict({"x": values})["x"],
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(container):
    assert as_texts(container(["b", "a"])) == ["b", "a"]
    for labels in (["y", "x"], [2, 1], [True, False]):
        assert repr(as_labels(container(labels))) == repr(labels)


@pytest.mark.parametrize(
    ("options", "texts", "labels", "message"),
    [
        ({}, [7, "b"], ["x", "y"], "position 0 is 7"),
        ({}, ["a", "b"], ["x", float("nan")], "Position 1 of the labels is nan"),
        ({}, ["a", "b"], ["x", 1], "mixed types"),
        ({}, ["a", "b"], [["x"], ["y"]], "Position 0 of the labels"),
        ({}, ["a", "b", "c"], ["x", "y"], "3 texts and 2 labels"),
        ({}, "ab", ["x", "y"], "texts are one string"),
        ({}, ["a", "b"], "xy", "labels are one string"),
        ({}, pd.DataFrame({"a": ["x"], "b": ["y"]}), ["x"], "one column"),
        ({}, ["a", "b"], None, "together"),
        ({}, None, None, "nothing to fit"),
        ({}, ["a", "b"], ["spam", "spam"], "only one class.*yes/no task.*'not spam'"),
        ({}, ["a"] * 1001, range(1001), "limit is 1,000"),
        ({"labels": "xy"}, None, None, "declared labels are one string"),
        ({"labels": {"x": 1, "y": 2}}, None, None, "description of 'x'"),
        ({"labels": ["billing", "bug"]}, ["a"], ["biling"], "Did you mean 'billing'"),
        ({"steps": -1}, ["a", "b"], ["x", "y"], "steps is -1"),
        ({"steps": "many"}, ["a", "b"], ["x", "y"], "'auto' or a whole number"),
        ({"control": "off"}, ["a", "b"], ["x", "y"], "'frozen', 'shared' or 'shuffled'"),
        ({"seed": None}, ["a", "b"], ["x", "y"], "seed is None"),
    ],
)
def test_mistakes_are_named_before_anything_is_loaded(options, texts, labels, message):
    with pytest.raises(TaskfitError, match=message):
        Classifier(backbone="/no/such/backbone", **options).fit(texts, labels)


def test_a_length_that_the_backbone_cannot_read(backbone):
    with pytest.raises(TaskfitError, match="from 4 to 64 tokens"):
        Classifier(["a", "b"], backbone=backbone, max_length=65).fit()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["card_not_working", "topUpFailed"], ["card not working", "top Up Failed"]),
        (["iPhone", "C", "R"], ["iPhone", "C", "R"]),
        (["1 star", "5 stars"], ["1 star", "5 stars"]),
        (["404", "timeout"], [None, "timeout"]),
        *[
            (codes, [None, None])
            for codes in ([0, 1], [True, False], "AB", ["LABEL_0", "LABEL_12"])
        ],
    ],
)
def test_what_is_read_of_a_name(labels, expected):
    assert wordings(dict.fromkeys(labels, "")) == expected


def test_descriptions_join_names_and_replace_codes():
    assert wordings({"bug": "it broke", "idea": ""}) == ["bug: it broke", "idea"]
    assert wordings({0: "it broke", 1: ""}) == ["it broke", None]
