import sys
from types import SimpleNamespace

import pytest

from taskfit import TaskfitError
from taskfit.schema import Record
from taskfit.training.job import Outcome
from taskfit.training.loop import check_output
from taskfit.training.methods import METHODS, Method, read_recipe


class CountingRecipe(Record):
    steps: int


def test_a_new_method_takes_one_module_and_one_row(cli, tmp_path, monkeypatch):
    def train(recipe, job):
        return Outcome(best={"step": 3, "accuracy": 0.5}, steps=recipe.steps)

    monkeypatch.setitem(sys.modules, "counting", SimpleNamespace(train=train))
    monkeypatch.setitem(METHODS, "counting", Method(CountingRecipe, "counting"))
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('method = "counting"\nsteps = 4')
    outcome = cli("train", recipe, "--data", tmp_path, "-o", tmp_path / "out", "--set", "steps=7")
    assert "from step 3 of 7" in outcome.out


def test_an_unknown_method_is_named(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('method = "hyptre"')
    with pytest.raises(TaskfitError, match="Did you mean 'hypter'"):
        read_recipe(recipe)


def test_what_a_kill_in_the_first_save_leaves_is_no_obstacle(tmp_path):
    (tmp_path / "grid/1/.taskfit-0.tmp").mkdir(parents=True)
    check_output(tmp_path, subfolders=["grid/1"])
    (tmp_path / "grid/notes.txt").write_text("mine")
    with pytest.raises(TaskfitError, match="left alone"):
        check_output(tmp_path, subfolders=["grid/1"])
