import os
import re
import subprocess
import sys
import time

from filelock import FileLock

from taskfit.runtimes.onnx_afterwards import LOCK_FILE

PATIENCE_SECONDS = 300


def test_a_small_first_job_uses_torch_and_the_next_finds_the_graphs(task, tmp_path):
    (tmp_path / "new.txt").write_text("my old cat\na red pear")
    cache = tmp_path / "assets"

    def predict():
        command = [sys.executable, "-X", "importtime", "-m", "taskfit", "predict", task, "new.txt"]
        done = subprocess.run(
            [*command, "--device", "cpu"],
            cwd=tmp_path,
            env=os.environ | {"HF_ASSETS_CACHE": str(cache)},
            capture_output=True,
            text=True,
            check=True,
        )
        assert "Preparing" not in done.stderr
        labels = [line.split(",")[1] for line in done.stdout.splitlines()]
        return labels, bool(re.search(r" torch$", done.stderr, re.MULTILINE))

    labels, used_torch = predict()
    assert used_torch
    graphs, deadline = cache / "taskfit" / "onnx", time.monotonic() + PATIENCE_SECONDS
    while not any(graphs.glob("top-*")) and time.monotonic() < deadline:
        time.sleep(0.2)
    with FileLock(graphs / LOCK_FILE):
        assert predict() == (labels, False)
