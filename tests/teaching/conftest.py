import os
import time
from types import SimpleNamespace

import mock_llm
import pytest
from huggingface_hub import constants
from openai import _base_client


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    """No test uses the developer's key, proxy or cache."""
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds for which the client would have slept."""
    seconds = []
    clock = SimpleNamespace(**vars(time) | {"sleep": seconds.append})
    monkeypatch.setattr(_base_client, "time", clock)
    return seconds


@pytest.fixture
def llm():
    with mock_llm.running() as server:
        yield server
