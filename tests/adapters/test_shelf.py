import pickle
import tempfile

import numpy as np
import pytest

from taskfit.adapters import arrays, shelf
from taskfit.adapters.arrays import AdapterArrays
from taskfit.adapters.spec import AdapterSpec


@pytest.fixture
def tensors(monkeypatch):
    monkeypatch.setattr(arrays, "_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(shelf, "_FILE_BYTES", 10_000)
    monkeypatch.setattr(shelf, "_latest", [])
    random = np.random.default_rng(0)
    return [{"u": random.random((7, size)).T, "e": random.random(3, "f")} for size in range(1, 9)]


def test_shelved_adapters_keep_their_values(tensors):
    adapters = [AdapterArrays(AdapterSpec(), given) for given in tensors]
    assert adapters[-1].tensors is not tensors[-1]
    for adapter, given in zip(adapters, tensors, strict=True):
        np.testing.assert_equal(adapter.tensors, given)
        np.testing.assert_equal(pickle.loads(pickle.dumps(adapter)).tensors, given)


def test_without_a_temporary_folder_they_stay_in_memory(tensors, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    adapters = [AdapterArrays(AdapterSpec(), given) for given in tensors]
    assert adapters[-1].tensors is tensors[-1]
