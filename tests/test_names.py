"""A class's name says which class it is."""

import ast
from collections import defaultdict
from pathlib import Path

import taskfit

RESEARCH = {"Prediction": "training/amal/learners.py", "Scores": "training/amal/benchmark.py"}
"""Public in `taskfit.research`, so they keep names that the product uses too."""


def test_no_two_classes_have_one_name():
    package = Path(taskfit.__file__).parent
    files_by_name = defaultdict(list)
    for path in package.rglob("*.py"):
        file = path.relative_to(package).as_posix()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef) and RESEARCH.get(node.name) != file:
                files_by_name[node.name].append(file)
    assert "Classifier" in files_by_name
    files_by_name["Model"].remove("export/packaged_script.py")  # Every export offers this name.
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}
