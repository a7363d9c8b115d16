import pytest
import tiny

from taskfit.model.spec import TaskSpec
from taskfit.tables.io import write_table
from taskfit.tables.table import Table


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Sixty different texts, which go in parts of seven."""
    monkeypatch.setattr(TaskSpec, "rows_per_part", 7)
    rows = [[f"{n:03}", text] for n, text in enumerate(tiny.sentences(20)[0])]
    write_table(Table("", ["id", "text"], rows, []), tmp_path / "in.csv")
    return tmp_path / "in.csv"
