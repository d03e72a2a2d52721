"""pyarrow's side of the Parquet tests.

with_pyarrow.py samples FOLDER   writes the sample files
with_pyarrow.py dump FILE...     prints every value, in the form that parquet_test.cpp builds too
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 300


def write_samples(folder: Path) -> None:
    """parquet_test.cpp works out the same values."""
    rows = range(ROWS)
    table = pa.table(
        {
            "big": pa.array([i % 50 * 10**10 - 7 for i in rows], pa.int64()),
            "small": pa.array([i // 100 for i in rows], pa.int32()),
            "real": pa.array([None if i % 7 == 0 else i % 40 / 8 for i in rows], pa.float64()),
            "single": pa.array([i % 3 / 2 for i in rows], pa.float32()),
            "flag": pa.array([i % 3 == 0 for i in rows]),
            "word": pa.array([None if i % 11 == 0 else f"é{i % 5}" for i in rows]),
        }
    )
    table = table.cast(table.schema.set(0, table.schema.field(0).with_nullable(False)))
    forms = {
        "snappy": {"compression": "snappy"},
        "zstd_v2": {"compression": "zstd", "data_page_version": "2.0", "row_group_size": 170},
        "plain": {
            "compression": "none",
            "use_dictionary": False,
            "data_page_size": 512,
            "write_batch_size": 64,
        },
        "gzip": {"compression": "gzip"},
        "delta": {"use_dictionary": False, "column_encoding": {"big": "DELTA_BINARY_PACKED"}},
    }
    for name, options in forms.items():
        pq.write_table(
            table, folder / f"{name}.parquet", store_schema=False, write_statistics=False, **options
        )
    pq.write_table(pa.table({"list": [[1, 2]]}), folder / "nested.parquet", store_schema=False)
    many = pa.table({"m": pa.repeat(1, 2_000_001)})
    pq.write_table(many, folder / "oversized.parquet", store_schema=False, max_rows_per_page=10**7)


def dump(file: str) -> None:
    table = pq.ParquetFile(file).read()
    out = sys.stdout.buffer
    for name, column in zip(table.column_names, table.columns, strict=True):
        out.write(name.encode() + b"\n")
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            out.write("".join(text + "\n" for text in column.fill_null("").to_pylist()).encode())
        else:
            values = column.cast(pa.float64()).fill_null(float("nan")).combine_chunks()
            out.write(values.buffers()[1][: 8 * len(values)])


if __name__ == "__main__":
    if sys.argv[1] == "samples":
        write_samples(Path(sys.argv[2]))
    else:
        for path in sys.argv[2:]:
            dump(path)
