import json
import os
import socket
import subprocess
import sys

import pytest
import torch
import toy_amal
from tiny_text import conflicting_subtasks, write_rows
from toy_amal import flags

from taskfit.training.checkpoint import CHECKPOINTS

HYPTER = toy_amal.RECIPE.with_name("hypter-zest.toml")
LAUNCHED = """
import json, sys
from taskfit.cli.app import app
from taskfit.training.distributed import Processes
Processes.disband, disband = lambda self: None, Processes.disband
for command in json.loads(sys.argv[1]):
    app(command, standalone_mode=False)
disband(Processes("cpu"))
"""


@pytest.fixture(scope="module")
def commands(tmp_path_factory, backbone, bart):
    """Both loops, with a number of tasks that two processes cannot share evenly."""
    data = toy_amal.write_data(tmp_path_factory.mktemp("sets"))
    write_rows(data / "zest/train.jsonl", conflicting_subtasks(["{}"], 4, 0))
    write_rows(data / "zest/dev.jsonl", conflicting_subtasks(["a {}"], 1, 0))
    amal = toy_amal.overrides(backbone, "optimisation.episodes_per_step=3", "optimisation.steps=1")
    hypter = [f"backbone={bart}", f"hypernetwork.encoder={backbone}", "hypernetwork.gain=1.0"]
    hypter += ["fine_tuning.steps=1", "adaptation.steps=1", "adaptation.tasks=3"]
    hypter += ["hypernetwork.width=2", "prompt.max_answer=3"]

    def write_to(folder, *options):
        return [
            list(
                map(
                    str,
                    ["train", recipe, "--data", data, "-o", folder / name, *flags(keys), *options],
                )
            )
            for name, recipe, keys in (("amal", toy_amal.RECIPE, amal), ("hypter", HYPTER, hypter))
        ]

    return write_to


@pytest.fixture
def train(cli, commands, tmp_path):
    def run(name, *options):
        for command in commands(tmp_path / name, *options):
            outcome = cli(*command)
            assert outcome.status == 0, outcome.err
        return gradients(tmp_path / name)

    return run


def gradients(folder):
    """After one step, Adam's first moment is a tenth of the gradient."""
    found = {}
    for run in ("amal", "hypter/stage-1", "hypter"):
        tensors = CHECKPOINTS.load(folder / run / "checkpoint")[1]
        moments = [v.flatten() for n, v in sorted(tensors.items()) if n.endswith(":exp_avg")]
        found[run] = torch.cat(moments)
    return found


def distance(first, second):
    return {run: ((first[run] - second[run]).norm() / first[run].norm()).item() for run in first}


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_make_the_update_of_one(train, commands, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    group |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    script = [
        sys.executable,
        "-c",
        LAUNCHED,
        json.dumps(commands(tmp_path / "two", "--device", "cpu")),
    ]
    processes = [
        subprocess.Popen(script, env=os.environ | group | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert (
        max(distance(train("one", "--device", "cpu"), gradients(tmp_path / "two")).values()) < 1e-4
    )
    one, two = (CHECKPOINTS.describe(tmp_path / n / "amal/checkpoint") for n in ("one", "two"))
    assert two.metrics[-1]["validation_loss"] == pytest.approx(
        one.metrics[-1]["validation_loss"], rel=1e-3
    )


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        ),
    ],
)
def test_mixed_precision_gives_nearly_the_same_gradient(train, device):
    full, mixed = (
        train(name, "--device", device, "--precision", name) for name in ("fp32", "bf16")
    )
    assert all(1e-4 < value < 0.5 for value in distance(full, mixed).values())


def test_half_precision_is_refused(cli, commands, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "fp16")
    assert "Use bf16 or fp32" in cli(*commands(tmp_path)[0]).err
