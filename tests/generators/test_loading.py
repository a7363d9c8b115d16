import json
from typing import Literal

import pytest
import torch

from taskfit import Classifier, TaskfitError
from taskfit.generators.loading import generator_kind, read_generator
from taskfit.generators.schema import GENERATORS, GeneratorRecord, TrainedRecord


class RhymeRecord(TrainedRecord):
    kind: Literal["rhymes"] = "rhymes"
    syllables: int


@pytest.fixture
def rhymes(tmp_path, encoder):
    """A generator of a kind that the package does not know."""
    record = RhymeRecord(
        backbone=encoder.identity, trained_on={}, validated_on={}, step=1, syllables=3
    )
    GENERATORS.save(tmp_path, record, {"weight": torch.ones(2)})
    return str(tmp_path)


@pytest.mark.parametrize(("name", "kind"), [("minilm", "amal"), ("flan-t5-small", "hypter")])
def test_the_kind_of_an_older_file_is_inferred(name, kind):
    assert generator_kind(name) == kind


def test_an_older_generator_is_written_in_the_newest_version_with_its_kind(tmp_path):
    _, record, tensors = read_generator("minilm", GeneratorRecord)
    GENERATORS.save(tmp_path, record, tensors)
    document = json.loads((tmp_path / "generator.json").read_text())
    assert (document["format_version"], document["kind"]) == (4, "amal")


def test_a_new_kind_needs_only_its_record(rhymes):
    folder, record, tensors = read_generator(rhymes, RhymeRecord)
    assert generator_kind(rhymes) == "rhymes"
    assert record.syllables == 3
    assert tensors["weight"].tolist() == [1, 1]
    assert json.loads((folder / "generator.json").read_text())["format_version"] == 4


def test_a_generator_of_another_kind_is_refused_with_one_that_suits(rhymes, cli, tmp_path):
    with pytest.raises(TaskfitError, match=r"of the kind 'rhymes'.*'minilm'"):
        Classifier(["a pear", "a saw"], generator=rhymes).fit()
    assert "taskfit evaluate" in cli("benchmark", rhymes, "--data", tmp_path).err
