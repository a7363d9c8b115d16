import sys

import data_frames
import duckdb
import polars as pl
import pytest
import tiny

from taskfit import load

TEXTS = [*tiny.sentences(6)[0], None]


@pytest.fixture
def labels(task):
    given = load(task).predict(TEXTS).tolist()
    assert given[-1] is None
    assert len(set(given)) > 2
    return given


def test_polars(task, labels):
    assert data_frames.in_polars(pl.DataFrame({"text": TEXTS}), task)["label"].to_list() == labels


def test_duckdb(task, labels):
    with duckdb.connect() as connection:
        data_frames.in_duckdb(connection, task)
        rows = connection.execute("SELECT label(text) FROM unnest(?) t(text)", [TEXTS]).fetchall()
    assert [label for (label,) in rows] == labels


@pytest.mark.filterwarnings("ignore")  # Spark leaves its sockets open.
def test_spark(task, labels, monkeypatch):
    sql = pytest.importorskip("pyspark.sql", reason="It needs pyspark and Java.")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    builder = sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        frame = spark.createDataFrame([(text,) for text in TEXTS], "text string")
        assert [row.label for row in data_frames.in_spark(frame, task).collect()] == labels
