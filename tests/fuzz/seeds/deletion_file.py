"""Deletion files as Lance writes them, and bitmaps with runs, which it only reads."""

import struct
import tempfile
from pathlib import Path

import lance
import pyarrow as pa


def with_runs(groups):
    """Each group holds 10 to 12 and 20."""
    head = struct.pack("<HHB", 12347, groups - 1, 2**groups - 1)
    head += b"".join(struct.pack("<HH", group, 3) for group in range(groups))
    body = struct.pack("<5H", 2, 10, 2, 20, 0)
    if groups >= 4:
        start = len(head) + 4 * groups
        head += b"".join(struct.pack("<I", start + len(body) * group) for group in range(groups))
    return head + body * groups


def seeds():
    with tempfile.TemporaryDirectory() as directory:
        dataset = lance.write_dataset(pa.table({"id": range(70000)}), directory)
        for condition in ["id = 3", "id < 300", "id < 6000 OR id = 69000"]:
            dataset.delete(condition)
        for path in Path(directory, "_deletions").iterdir():
            yield path.read_bytes()
    yield from map(with_runs, [1, 3, 5])
