"""The public names' examples. doctest skips them, since their `__module__` is the package."""

import doctest

import pytest

from taskfit import Classifier, Extractor, count, discover


@pytest.mark.parametrize("public", [Classifier, Extractor, count, discover])
def test_the_examples_give_what_they_show(public):
    examples = doctest.DocTestParser().get_doctest(public.__doc__, {}, "examples", None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0
