"""A run sends nothing, writes only what it was asked to, and replaces none of its inputs."""

import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from taskfit import Classifier, load

WATCHED = """
import os, runpy, sys

def watch(event, arguments):
    is_network = event in ("socket.connect", "socket.getaddrinfo", "socket.sendto")
    if is_network:
        print("WATCH network", arguments, file=sys.stderr)
        raise OSError("refused by the test")
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (is_write or event == "os.mkdir") and not isinstance(arguments[0], int):
        print("WATCH write", os.path.abspath(arguments[0]), file=sys.stderr)

sys.addaudithook(watch)
sys.argv.pop(0)
run = runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module
run(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def watch(tmp_path):
    """Runs a program with an empty home, and gives what it left there.

    Python's calls are seen by an audit hook. Those of compiled libraries are seen by the files
    that they leave, and by a proxy that answers nobody.
    """
    home = tmp_path / "home"
    (home / "tmp").mkdir(parents=True)

    def run(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as proxy:
            address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
            environment = dict.fromkeys(["http_proxy", "https_proxy", "HTTPS_PROXY"], address) | {
                "HOME": str(home),
                "TMPDIR": str(home / "tmp"),
                "HF_HUB_CACHE": constants.HF_HUB_CACHE,
                "HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE,
                "PYTHONPATH": os.pathsep.join(sys.path),
                "OMP_NUM_THREADS": "1",
            }
            command = [sys.executable, "-B", "-c", WATCHED, *map(str, arguments)]
            done = subprocess.run(
                command, env=environment, cwd=home, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            assert select.select([proxy], [], [], 0)[0] == []
        assert "WATCH network" not in done.stderr
        lines = [line for line in done.stderr.splitlines() if line.startswith("WATCH write ")]
        for path in {Path(line.removeprefix("WATCH write ")) for line in lines} - {
            Path(os.devnull)
        }:
            assert path.is_relative_to(home) or path.is_relative_to(constants.HF_ASSETS_CACHE)
        return {path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file()}

    return run


def test_a_cached_run_in_onnx_writes_its_output_alone(watch, task, examples):
    load(task, runtime="onnx").predict(["cat"])
    assert watch("taskfit", "predict", task, examples, "-o", "out.xlsx") == {"out.xlsx"}


def test_a_fit_on_a_cached_backbone_writes_its_task_alone(watch):
    Classifier(["cat", "saw"]).fit()
    written = watch("taskfit", "fit", "--label", "cat", "--label", "saw", "-o", "task")
    assert {Path(name).parent.name for name in written} == {"task"}


def test_an_export_writes_nothing(watch, cli, task, tmp_path):
    assert cli("export", task, "--format", "onnx", "-o", tmp_path / "out").status == 0
    assert watch(tmp_path / "out/predict.py", "a cat") == set()


@pytest.fixture
def documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs/more").mkdir(parents=True)
    for name in ("docs/ok.txt", "docs/more/page.html", "linked.txt"):
        Path(name).write_text("the old cat")
    Path("docs/link.txt").symlink_to("../linked.txt")
    Path("labels.csv").write_text("file,label\nmore/page.html,animal\n")
    shutil.make_archive("docs", "zip", "docs")


@pytest.mark.parametrize(
    "command",
    [
        "predict TASK docs -o docs/ok.txt",
        "predict TASK docs -o linked.txt",
        "predict TASK docs.zip -o docs.zip",
        "discover docs -o docs/more/../ok.txt",
        "count TASK docs --report docs/more/page.html",
        "evaluate TASK labels.csv --report docs/more/page.html",
        "evaluate TASK labels.csv --documents-in docs --report docs/more/page.html",
    ],
)
def test_no_output_replaces_a_document(cli, task, documents, command):
    *arguments, output = [task if word == "TASK" else word for word in command.split()]
    before = Path(output).read_bytes()
    outcome = cli(*arguments, output)
    assert (outcome.status, Path(output).read_bytes()) == (2, before)
    assert "is also an input" in outcome.err


def test_no_output_replaces_a_file_of_the_backbone(cli, task, backbone, examples):
    outcome = cli("predict", task, examples, "-o", Path(backbone, "config.json"))
    assert "is also an input" in outcome.err


def test_results_among_the_documents_may_be_written_again(cli, task, documents):
    for _ in range(2):
        assert cli("predict", task, "docs", "-o", "docs/out.csv").status == 0


def test_an_export_does_not_replace_the_bundle_that_it_reads(cli, task, tmp_path):
    bundle = tmp_path / "bundle"
    assert cli("export", task, "--format", "bundle", "-o", bundle).status == 0
    assert cli("export", bundle, "--format", "peft", "-o", bundle).status == 2
    assert (bundle / task.name / "task.json").exists()
