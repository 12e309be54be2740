"""Tables without MemWAL, and what Lance finds in them."""

import lance
import pyarrow as pa

from support.extension import connect, rows
from support.oracle import SIMPLE, to_table
from support.writing import simple_row

KEYLESS = pa.schema([("id", pa.int64()), ("name", pa.string()), ("score", pa.float64())])


def make_table(directory, schema=SIMPLE, count=10, name="t", **options):
    """Ids from 0, five to a fragment."""
    table = directory / f"{name}.lance"
    content = to_table(schema, map(simple_row, range(count)))
    lance.write_dataset(content, str(table), max_rows_per_file=5, **options)
    return table


def stored(table):
    dataset = lance.dataset(str(table))
    dataset.validate()
    return sorted(tuple(row.values()) for row in dataset.to_table().to_pylist())


def version(table):
    return len(list(table.glob("_versions/*.manifest")))


def unnamed_files(table):
    return rows(
        connect(), "SELECT path FROM lance_files(?) WHERE state NOT IN ('live', 'history')", table
    )
