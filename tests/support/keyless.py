"""Tables without a key, which Lance's merged scan refuses."""

import lance
import pyarrow as pa

from support.extension import connect, rows
from support.oracle import SIMPLE

KEYLESS = SIMPLE.set(0, pa.field("id", pa.int64()))


def sstable_ids(table):
    """The ids that Lance reads in the listed SSTables, with any repeats."""
    listed = rows(connect(), "SELECT sstable_uri FROM lance_sstables(?)", table)
    return sorted(id for (uri,) in listed for id in lance.dataset(uri).to_table()["id"].to_pylist())
