"""The manual says what the code does: its examples run, and its limits are the real ones."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from taskfit import limits
from taskfit.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TICKETS = ROOT / "src/taskfit/cli/tickets"
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"\d+\.\d+")
LIMIT_ROW = re.compile(r"\| ([\d,]+)( MB)? \| `(\w+)` \|$", re.MULTILINE)
ROUNDING = 0.02
"""How far a printed figure may differ on another processor."""


def read_blocks(page):
    """Return each fenced block's language and text."""
    return FENCE.findall(page.read_text(encoding="utf-8"))


def list_commands(block):
    """Return the arguments of each `taskfit` command in a shell block."""
    commands = []
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("taskfit "):
            commands.append(shlex.split(line, comments=True)[1:])
    return commands


def is_same_line(shown, printed):
    if FIGURE.sub("#", shown).split() != FIGURE.sub("#", printed).split():
        return False
    expected = [float(figure) for figure in FIGURE.findall(shown)]
    actual = [float(figure) for figure in FIGURE.findall(printed)]
    return actual == pytest.approx(expected, abs=ROUNDING)


def check_output(block, output):
    """Check that the block's lines were printed, in order. A line `...` stands for any others."""
    printed_lines = iter(output.splitlines())
    for shown in block.splitlines():
        if shown.strip() not in ("", "..."):
            found = any(is_same_line(shown, printed) for printed in printed_lines)
            assert found, f"{shown!r} is not in:\n{output}"


def run_session(block, page, names):
    """Run a block of `>>>` examples, and keep the names that it defines."""
    session = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(session, out=report.append, clear_globs=False)
    assert result.attempted
    assert not result.failed, "".join(report)
    names.update(session.globs)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The current folder, with the files that the examples name."""
    shutil.copytree(TICKETS, tmp_path, dirs_exist_ok=True)
    shutil.copy(TICKETS / "new.csv", tmp_path / "checked.csv")
    (tmp_path / "emails").mkdir()
    (tmp_path / "emails/trip.eml").write_text("Subject: Trip\n\nA train from Leeds on 3 March.\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("name", ["README.md", "docs/quickstart.md"])
def test_the_first_pages_run_from_top_to_bottom_and_print_what_they_show(name, cli):
    page = ROOT / name
    names = {}
    outputs = []
    for language, block in read_blocks(page):
        if language == "pycon":
            run_session(block, page, names)
        elif language == "text":
            check_output(block, outputs[-1])
        for arguments in list_commands(block):
            if arguments != ["demo"]:  # It has a test of its own.
                outcome = cli(*arguments)
                assert outcome.status == 0, outcome.err
                outputs.append(outcome.out + outcome.err)
    assert outputs
    assert names


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("name", ["classify.md", "extract.md"])
def test_the_python_examples_of_the_how_to_pages_give_what_they_show(name):
    page = ROOT / "docs" / name
    names = {}
    for language, block in read_blocks(page):
        if language == "pycon":
            run_session(block, page, names)
    assert names


def test_every_command_in_the_manual_has_the_flags_that_it_is_given():
    subcommands = get_command(app).commands
    parsed = 0
    for page in PAGES:
        for _, block in read_blocks(page):
            for name, *arguments in list_commands(block):
                subcommands[name].make_context(f"{page.name}: taskfit {name}", arguments)
                parsed += 1
    assert parsed > len(subcommands)


def test_the_command_reference_is_what_the_commands_say():
    script = runpy.run_path(str(ROOT / "docs/commands.py"))
    committed = script["PAGE"].read_text(encoding="utf-8")
    assert committed == script["describe_commands"](), "Run `python docs/commands.py`."


def test_the_table_of_limits_has_every_limit_at_its_value():
    table = (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8")
    documented = {}
    for number, megabytes, name in LIMIT_ROW.findall(table):
        documented[name] = int(number.replace(",", "")) * (10**6 if megabytes else 1)
    assert documented == {name: value for name, value in vars(limits).items() if name.isupper()}
