import json
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def released_answers():
    """What the release answered, by the name of the fixture."""
    return json.loads((FIXTURES / "answers.json").read_bytes())


@pytest.fixture(scope="session")
def assert_contains():
    """Checks that a value holds all that was released. It may have more keys."""

    def check(actual, released, where="answer"):
        if isinstance(released, dict):
            for key, value in released.items():
                assert key in actual, f"{where} lacks {key}"
                check(actual[key], value, f"{where}.{key}")
        elif isinstance(released, list):
            assert len(actual) == len(released), where
            for number, value in enumerate(released):
                check(actual[number], value, f"{where}[{number}]")
        elif isinstance(released, float):
            assert actual == pytest.approx(released, abs=2e-4), where
        else:
            assert actual == released, where

    return check
