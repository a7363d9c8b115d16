import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskfit.tables.formats import parquet
from taskfit.tables.io import ReadOptions, open_table, read_table, write_table
from taskfit.tables.table import cell_of

COLUMNS = {
    "text": pa.array(["007", None], pa.large_string()),
    "small": pa.array([None, 7], pa.int8()),
    "price": pa.array([decimal.Decimal("1.10"), None]),
    "day": pa.array([datetime.date(2024, 1, 2), None]),
    "moment": pa.array([1, None], pa.timestamp("ns")),
    "kind": pa.array(["a", "a"]).dictionary_encode(),
    "tags": pa.array([["x"], []]),
    "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2))),
    "struct": pa.array([{"a": 1}, None]),
    "nothing": pa.nulls(2),
}


def pass_through(folder):
    """Copies in.parquet to out.parquet with a column more, as `predict` does."""
    with open_table(folder / "in.parquet", ReadOptions()) as table:
        table = table.with_header(columns=[*table.header.columns, "confidence"])
        write_table(table.map_rows(lambda row: [*row, cell_of(0.5)]), folder / "out.parquet")
    return folder / "out.parquet"


@pytest.mark.parametrize("batch_rows", [1, 64])
def test_columns_keep_their_types(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", batch_rows)
    pq.write_table(pa.table(COLUMNS), tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").rows[0][:4] == ["007", "", "1.10", "2024-01-02"]
    written = pq.read_table(pass_through(tmp_path)).drop_columns("confidence")
    assert written.equals(pq.read_table(tmp_path / "in.parquet"))


def test_pandas_gets_back_its_index_and_its_types(tmp_path):
    levels = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    columns = {
        "id": pd.array([2**53 + 1, None] * 50, dtype="Int64"),
        "level": pd.Categorical(["high", "low"] * 50, dtype=levels),
    }
    frame = pd.DataFrame(columns, index=[f"row {number}" for number in range(100)])
    frame.to_parquet(tmp_path / "in.parquet")
    written = pd.read_parquet(pass_through(tmp_path))
    pd.testing.assert_frame_equal(written, frame.assign(confidence=0.5))


def test_the_names_of_class_labels_are_kept(tmp_path):
    features = '{"info": {"features": {"label": {"names": ["a", "b"], "_type": "ClassLabel"}}}}'
    original = pa.table({"label": [1, -1]}, metadata={"huggingface": features})
    pq.write_table(original, tmp_path / "in.parquet")
    written = pq.read_table(pass_through(tmp_path))
    assert written["label"].to_pylist() == [1, -1]
    assert written.schema.metadata[b"huggingface"].decode() == features
