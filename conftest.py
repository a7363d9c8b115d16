"""Gives the docstrings' examples of `taskfit.research` the names that its own docstring lists."""

import pytest

_RESEARCH_MODULES = ("taskfit.research", "taskfit.generators", "taskfit.training.amal")
_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_RECIPE = f"""
backbone = "{_MODEL}"
sources = [{{ set = "reuters", classes = "train" }}]
episodes = {{ shots = [1], queries = 3 }}

[validation]
sources = [{{ set = "reuters", classes = "val" }}]
shots = [1]
queries = 3
episodes = 1
"""


@pytest.fixture(autouse=True)
def _research_names(request):
    item = request.node
    if not isinstance(item, pytest.DoctestItem) or not item.name.startswith(_RESEARCH_MODULES):
        return
    import torch
    import toy_amal

    from taskfit import research

    folder = request.getfixturevalue("tmp_path")
    (folder / "recipe.toml").write_text(_RECIPE)
    item.dtest.globs.update(
        {name: getattr(research, name) for name in research.__all__},
        torch=torch,
        backbone=research.load_backbone(_MODEL),
        data=toy_amal.write_data(folder / "data"),
        recipe=folder / "recipe.toml",
        output=folder / "run",
    )
