"""The layout of a classification suite: a folder per task, with fixed draws and a test file."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SuiteTask:
    """`labels.txt`, `test.csv` and `Kshot-D.csv` files, the tables with `text` and `label`."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def labels(self) -> list[str]:
        return (self.folder / "labels.txt").read_text(encoding="utf-8").splitlines()

    def test(self) -> tuple[list[str], list[str]]:
        return self._read("test.csv")

    def examples(self, shots: int, draw: int) -> tuple[list[str], list[str]]:
        return self._read(f"{shots}shot-{draw}.csv") if shots else ([], [])

    def _read(self, name: str) -> tuple[list[str], list[str]]:
        with (self.folder / name).open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        return [row["text"] for row in rows], [row["label"] for row in rows]


def find_tasks(suite: Path) -> list[SuiteTask]:
    tasks = [SuiteTask(path.parent) for path in sorted(suite.glob("*/labels.txt"))]
    if not tasks:
        raise SystemExit(f"{suite} holds no task. Give the folder that holds TASK/labels.txt.")
    return tasks
