"""Adding a saved classifier's labels to a table, in polars, DuckDB and Spark.

Each hands over whole batches, which is many times quicker than a call for each row.
"""

from collections.abc import Iterator

import taskfit


def in_polars(frame, task):
    import polars as pl

    classifier = taskfit.load(task)

    def predict(texts):
        return pl.Series(classifier.predict(texts.to_list()).tolist(), dtype=pl.String)

    return frame.with_columns(label=pl.col("text").map_batches(predict, pl.String))


def in_duckdb(connection, task):
    """Afterwards, `SELECT label(text) FROM ...` works on that connection."""
    import pyarrow as pa

    classifier = taskfit.load(task)

    def predict(texts):
        return pa.array(classifier.predict(texts.to_pylist()).tolist(), pa.string())

    options = {"type": "arrow", "null_handling": "special"}
    connection.create_function("label", predict, ["VARCHAR"], "VARCHAR", **options)


def in_spark(frame, task):
    """Every worker needs taskfit, the task at this path, and OMP_NUM_THREADS=1."""
    import pandas as pd
    from pyspark.sql.functions import pandas_udf

    @pandas_udf("string")
    def predict(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        classifier = taskfit.load(task)
        for texts in batches:
            yield pd.Series(classifier.predict(texts), dtype=object)

    return frame.withColumn("label", predict("text"))
