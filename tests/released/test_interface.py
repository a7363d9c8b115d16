"""The release's functions, arguments and flags are still there. There may be more."""

import inspect
import json
import pkgutil
import runpy
import sys
from pathlib import Path

import pytest

INTERFACE = json.loads((Path(__file__).parent / "fixtures" / "interface.json").read_bytes())
CHANGED_DEFAULTS = {("taskfit:Classifier", "clean"): True}
"""Each has its upgrade step in the changelog."""
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@pytest.fixture
def exit_status(monkeypatch):
    """Runs `python -m taskfit` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["taskfit", *arguments])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("taskfit", run_name="__main__")
        return stop.value.code

    return run


@pytest.mark.parametrize("name", INTERFACE["python"])
def test_a_public_name_takes_its_released_arguments(name):
    function = pkgutil.resolve_name(name)
    released = INTERFACE["python"][name]
    if not released:
        return
    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    order = list(parameters)
    for position, argument in enumerate(released):
        parameter = parameters.pop(argument["name"])
        if argument["positional"]:
            assert parameter.kind == parameter.POSITIONAL_OR_KEYWORD, parameter
            assert order[position] == parameter.name
        if not argument["required"]:
            assert parameter.default is not parameter.empty, parameter
        if "default" in argument:
            default = CHANGED_DEFAULTS.get((name, parameter.name), argument["default"])
            assert parameter.default == default, parameter
    for added in parameters.values():
        assert added.kind in VARIADIC or added.default is not added.empty, added


@pytest.mark.parametrize("command", INTERFACE["commands"])
def test_a_command_takes_its_released_flags(command, exit_status, capsys):
    """All flags are parsed before --help ends the run, so an unknown one is still an error."""
    flags = INTERFACE["commands"][command]
    arguments = [command, "--help", *flags["switches"]]
    for option in flags["options"]:
        arguments += [option, "1"]
    assert exit_status(*arguments) == 0, capsys.readouterr().err
    assert exit_status(*arguments, "--never-released") == 2


@pytest.mark.parametrize("flag", ["--version", "--help", "-h"])
def test_the_program_takes_its_released_flags(flag, exit_status):
    assert exit_status(flag) == 0
