"""Writes the small Parquet files here, each of which passes one limit when it is read."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def write(name: str, columns: list[pa.Array], column: str, **options: object) -> None:
    table = pa.Table.from_arrays(columns, [column] * len(columns))
    path = Path(__file__).with_name(f"{name}.parquet")
    pq.write_table(table, path, compression="zstd", store_schema=False, write_statistics=False, **options)


write("values", [pa.repeat(1, 2_000_000)] * 17, "m", row_group_size=10**7, max_rows_per_page=10**7)
write("page", [pa.array(["x" * (64 << 20)])], "gemm_dtype")
write("pages", [pa.array(["x" * (4 << 20)] * 65)], "gemm_dtype", use_dictionary=False, write_batch_size=1)
