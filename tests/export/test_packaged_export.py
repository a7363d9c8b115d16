"""Extractors and questions on `accurate`, exported and run where only requirements.txt is."""

import json
import subprocess
import sys
import venv

import pytest

from taskfit import Classifier, Extractor, load

TEXT = "<p>Bill of 3 March 2026</p>\nItem\tAmount\nGreen tea\t9.00\nCups\t2.00\nTotal\t$11.00"
FIELDS = {
    "day": {"description": "The date of the bill", "type": "date"},
    "total": {"description": "The amount to pay", "type": "amount"},
    "items": {"description": "The lines", "columns": {"name": "What was bought", "sum": "Amount"}},
}
COMPLAINT = "The lamp is far too expensive."


@pytest.fixture(scope="module")
def run_apart(tmp_path_factory):
    """Runs an export in an empty environment, which gets the first one's requirements."""
    home = tmp_path_factory.mktemp("elsewhere")
    builder = venv.EnvBuilder()
    builder.create(home / "venv")
    python = builder.ensure_directories(home / "venv").env_exe

    def run(export, *texts):
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--quiet",
            "--no-compile",
        ]
        subprocess.run([*pip, "-r", export / "requirements.txt"], check=True)
        offline = {"HF_HOME": str(home / "cache"), "HF_HUB_OFFLINE": "1"}
        printed = subprocess.check_output([python, export / "predict.py", *texts], env=offline)
        assert not (home / "cache").exists()
        return list(map(json.loads, printed.splitlines()))

    return run


@pytest.mark.parametrize(("size", "exports"), [("fast", [[], []]), ("accurate", [["--int8"]])])
def test_an_extractor_with_types_and_a_table(cli, run_apart, tmp_path, size, exports):
    Extractor(FIELDS, generator=size).fit().save(tmp_path / "task")
    for flags in exports:  # Running it leaves nothing that would stop the next export.
        outcome = cli(
            "export", tmp_path / "task", "--format", "onnx", "-o", tmp_path / "out", *flags
        )
        assert outcome.status == 0, outcome.err
        (given,) = run_apart(tmp_path / "out", TEXT)
    assert (given["day"]["parsed"], given["total"]["parsed"]) == ("2026-03-03", 11)
    rows = [{name: cell["value"] for name, cell in row.items()} for row in given["items"]]
    assert rows == load(tmp_path / "task").predict([TEXT])[0]["items"] != []


def test_themes_with_their_feeling_on_the_accurate_model(cli, run_apart, tmp_path):
    themes = Classifier(["price", "delivery"], multi_label=True, sentiment=True).fit()
    themes.save(tmp_path / "task")
    flags = ["--format", "onnx", "--int8", "-o", tmp_path / "out"]
    outcome = cli("export", tmp_path / "task", *flags)
    assert outcome.status == 0, outcome.err
    given, _ = run_apart(tmp_path / "out", COMPLAINT, TEXT)
    assert given["label"] == ["price"]
    assert given["sentiment"] == ["negative"]
