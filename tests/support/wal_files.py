"""The entries of an unsharded table's WAL, as files."""

import pyarrow as pa

from support.oracle import UNSHARDED
from support.shard_files import number_of, wal_path


def entries(table):
    return sorted(wal_path(table, UNSHARDED, 1).parent.iterdir(), key=lambda p: number_of(p.name))


def metadata_of(path):
    return pa.ipc.open_stream(path.read_bytes()).schema.metadata


def tags(table):
    """Of the entries that hold rows; 0 for none."""
    found = map(metadata_of, entries(table))
    return [int(each.get(b"generation", 0)) for each in found if b"fence_sentinel" not in each]
