import csv
import math
import os
import subprocess
import sys
import threading
from dataclasses import dataclass

import pytest
import tiny
import tiny_text
import torch
from huggingface_hub import constants

from taskfit import Classifier, Extractor
from taskfit.backbones.loading import load_encoder, load_text_to_text
from taskfit.cli.app import main
from taskfit.runtimes import auto, onnx_cache, onnx_tracing, policy

torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def _own_graph_cache(tmp_path_factory):
    """A graph from an earlier run would hide a change in how graphs are made.

    Only the tests that ask for graphs wait for them: other processes get a cache that cannot be
    written, and in this one no amount of work pays for an export.
    """
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_folder = run_folder.parent  # The workers share it.
    not_a_folder = tmp_path_factory.mktemp("no-assets") / "file"
    not_a_folder.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", str(run_folder / "assets"))
        patch.setenv("HF_ASSETS_CACHE", str(not_a_folder))
        patch.setattr(auto, "_PAYS_FOR_EXPORT", math.inf)
        policy.state_policy(policy.Policy.WHEN_IT_PAYS)
        yield


@pytest.fixture(scope="session", autouse=True)
def _quick_tracing():
    """A process of its own spends most of its time importing, and few builds need it.

    Other threads do, and so does a tagger, whose trace has failed after other tests in one process.
    """

    in_subprocess = onnx_cache.build_in_subprocess

    def build(request):
        networks = [part.network for part, _ in request.parts if part.network]
        has_tagger = any(".tagging." in network.builder for network in networks)
        if threading.current_thread() is threading.main_thread() and not has_tagger:
            return onnx_tracing.build(request)
        return in_subprocess(request)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnx_cache, "build_in_subprocess", build)
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return str(tiny.build_backbone(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def masked_backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modernbert")
    return str(tiny.build_backbone(folder, "modernbert", masked=True))


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    return str(tiny_text.build_text_to_text(tmp_path_factory.mktemp("t5"), "t5"))


@pytest.fixture(scope="session")
def bart(tmp_path_factory):
    return str(tiny_text.build_text_to_text(tmp_path_factory.mktemp("bart"), "bart"))


@pytest.fixture(scope="session", params=["t5", "bart"])
def writer(request):
    return load_text_to_text(request.getfixturevalue(request.param), "cpu")


@pytest.fixture(scope="session")
def encoder(backbone):
    return load_encoder(backbone, "cpu")


@pytest.fixture(scope="session")
def task(backbone, tmp_path_factory):
    """A saved task for the toy topics."""
    folder = tmp_path_factory.mktemp("tasks") / "topics"
    Classifier(backbone=backbone, steps=2).fit(*tiny.sentences(6)).save(folder)
    return folder


@pytest.fixture(scope="session")
def span_task(backbone, tmp_path_factory):
    """A saved span extractor, which finds a text's first word."""
    folder = tmp_path_factory.mktemp("tasks") / "words"
    texts, _ = tiny.sentences(4)
    values = [{"first": text.split()[0]} for text in texts]
    Extractor({"first": "a word"}, backbone=backbone, steps=25).fit(texts, values).save(folder)
    return folder


@pytest.fixture
def examples(tmp_path):
    path = tmp_path / "examples.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*tiny.sentences(5), strict=True)])
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.reader(self.out.splitlines(keepends=True)))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the real entry point in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["taskfit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def run_alone(tmp_path):
    """Runs the command in a new process. Gives its outcome and the packages that it imported."""

    def run(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "taskfit", *map(str, arguments)]
        environment = os.environ | {"HF_ASSETS_CACHE": constants.HF_ASSETS_CACHE}
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
        assert "typer" in imported
        return Outcome(done.returncode, done.stdout, done.stderr), imported

    return run


@pytest.fixture
def predict_without_torch(run_alone):
    """Gives the rows of `predict` with its default runtime, for tasks whose graphs are cached."""

    def predict(*arguments):
        # On a machine with a GPU, the default device is that.
        outcome, imported = run_alone("predict", *arguments, "--device", "cpu")
        assert not imported & {"torch", "transformers", "sklearn", "scipy", "onnx", "pyarrow"}
        return outcome.rows

    return predict
