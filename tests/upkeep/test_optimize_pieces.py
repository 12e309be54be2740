"""A large data file goes to a disk in pieces."""

import errno
import itertools
import os

import lance
import numpy
import pyarrow as pa
import pytest
from support.optimizing import optimize, sizes
from support.ordinary import unnamed_files
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls
from support.writing import refused

ROWS = 6000


@pytest.fixture
def large(tmp_path):
    """24 MB that do not compress, in three fragments."""
    floats = numpy.random.default_rng(1).random(1000 * ROWS, numpy.float32)
    rows = pa.table({"id": range(ROWS), "v": pa.FixedSizeListArray.from_arrays(floats, 1000)})
    lance.write_dataset(rows, tmp_path / "t.lance", max_rows_per_file=ROWS // 3)
    return tmp_path / "t.lance", rows


def is_data_file(descriptor):
    return "/data/" in os.path.realpath(f"/dev/fd/{descriptor}")


@pytest.mark.parametrize("threads", ["1", "4"])
def test_the_whole_file_outlasts_a_power_cut(large, tmp_path, monkeypatch, threads):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", threads)
    (table, rows), disk = large, Disk(large[0])
    with disk_calls(disk.observe):
        optimize(table, db=connect_probed())
    cut = restore(disk.image(keep_names=False), tmp_path / "cut.lance")
    assert sizes(cut) == [ROWS] and lance.dataset(cut).to_table() == rows


@pytest.mark.parametrize(("call", "passed"), [("fsync", 0), ("fsync", 2), ("write", 20)])
def test_a_failure_in_any_piece_fails_the_merge_and_leaves_no_file(large, call, passed):
    (table, _), seen = large, itertools.count()

    def fail_once(name, file):
        return errno.EIO if name == call and is_data_file(file) and next(seen) == passed else None

    with disk_calls(fail_once), refused("Input/output error"):
        optimize(table, db=connect_probed())
    assert len(sizes(table)) == 3 and unnamed_files(table) == []


@pytest.mark.parametrize("index", [pa.int8(), pa.int32()], ids=["whole_files", "steps"])
def test_vectors_that_wait_to_be_written_outlast_the_next_rows(tmp_path, monkeypatch, index):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "1")  # then reading is always ahead of writing
    floats = numpy.random.default_rng(1).random(1000 * ROWS, numpy.float32)
    kinds = pa.DictionaryArray.from_arrays(pa.array([0] * ROWS, index), ["a"])
    rows = pa.table({"kind": kinds, "v": pa.FixedSizeListArray.from_arrays(floats, 1000)})
    lance.write_dataset(rows, tmp_path / "t.lance", max_rows_per_file=100)
    assert optimize(tmp_path / "t.lance", max_bytes=32 << 20)["fragments_removed"] == ROWS // 100
    assert lance.dataset(tmp_path / "t.lance").to_table()["v"] == rows["v"]
