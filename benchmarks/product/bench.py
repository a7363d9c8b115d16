"""The table of speed and memory, in Markdown. Each ratio is measured beside its peer.

python benchmarks/product/bench.py SUITE --rivals FOLDER [--parts PART...] [--all-tasks] [--trial]

`make bench` installs the rivals and runs this. It needs Linux, and an idle machine.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from speed import files, fitting, gpu, growth, interfaces, models, predicting, serving
from speed.report import HEADER
from speed.setting import prepare

PARTS = {
    "start": predicting.measure_start,
    "predict": predicting.measure_rates,
    "questions": models.measure_questions,
    "extraction": models.measure_extraction,
    "files": files.measure_formats,
    "server": serving.measure_server,
    "tasks": growth.measure_tasks,
    "rows": growth.measure_rows,
    "documents": growth.measure_documents,
    "fit-memory": fitting.measure_memory,
    "fit": fitting.measure_time,
}
ON_REQUEST = {
    "interfaces": interfaces.measure_interfaces,
    "scans": growth.measure_scans,
    "gpu": gpu.measure_gpu,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path, help="holds TASK/ or classification/TASK/")
    parser.add_argument("--rivals", type=Path, required=True, help="holds onnx/ and setfit/")
    parser.add_argument("--parts", nargs="+", choices=PARTS | ON_REQUEST, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--all-tasks", action="store_true", help="SetFit on every task: hours")
    parser.add_argument("--trial", action="store_true", help="tiny sizes, to see that it runs")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(options.threads)
    os.environ.pop("TOKENIZERS_PARALLELISM", None)
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        setting = prepare(options, Path(scratch))
        print(f"{setting.describe()}\n\n{HEADER}", flush=True)
        for part in options.parts:
            print(f"{time.perf_counter() - began:.0f} s: {part}", file=sys.stderr)
            for row in (PARTS | ON_REQUEST)[part](setting):
                print(row, flush=True)
    print(f"{time.perf_counter() - began:.0f} s in all", file=sys.stderr)


if __name__ == "__main__":
    main()
