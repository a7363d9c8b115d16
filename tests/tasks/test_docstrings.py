"""The estimators' examples. doctest skips them, since their `__module__` is the package."""

import doctest

import pytest

from taskfit import Classifier, Extractor


@pytest.mark.parametrize("estimator", [Classifier, Extractor])
def test_the_examples_give_what_they_show(estimator):
    examples = doctest.DocTestParser().get_doctest(estimator.__doc__, {}, "examples", None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0
