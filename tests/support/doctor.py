"""Tables for lance_check and lance_files, and short forms of their answers."""

import os
import shutil
import time

import lance
import pyarrow as pa

from support.extension import records, rows
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    lance_writer,
    to_table,
    with_compaction_mark,
)
from support.shard_files import mem_wal_dir, read_manifest

DAY = 86400


def numbers(start, stop):
    return pa.table({"id": range(start, stop), "text": [f"n{i}" for i in range(start, stop)]})


def append(target, start, stop, **options):
    return lance.write_dataset(numbers(start, stop), target, mode="append", **options)


def make_plain(table):
    """Version 1 has a data file that 2 overwrites; 3 deletes a row; 4 adds an index."""
    lance.write_dataset(numbers(0, 5), table)
    dataset = lance.write_dataset(numbers(0, 10), table, mode="overwrite")
    dataset.delete("id = 3")
    dataset.create_scalar_index("id", "BTREE")
    return table


def make_sharded(table):
    """Three SSTables of three rows, with a key twice in each, and then WAL entries 6 to 9."""
    create_table(table, base=[(0, "base", 0.0)])
    for key in (1, 3, 5):
        lance_flush(table, [(key, "old", 0.0), (key, "new", 1.0), (key + 1, "other", 2.0)])
    unflushed = table.with_name("unflushed")
    with lance_writer(table) as writer:
        for key in (7, 8, 9):
            writer.put(to_table(SIMPLE, [(key, "tail", 3.0)]))
        shutil.copytree(table, unflushed)  # since closing flushes
    shutil.rmtree(table)
    return unflushed.rename(table)


def mark_compacted(table, generation):
    merge = lance.dataset(table).merge_insert("id").when_not_matched_insert_all()
    merge = with_compaction_mark(merge, table, generation)
    merge.execute(to_table(SIMPLE, [(1000 + generation, "merged", 0.0)]))


def sstable_path(table, generation):
    [entry] = [e for e in read_manifest(table, UNSHARDED).sstables if e.generation == generation]
    return mem_wal_dir(table) / UNSHARDED / entry.path


def age(directory, seconds=8 * DAY):
    """Makes every file look as if it had been written so long ago."""
    then = time.time() - seconds
    for path in directory.rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)


def stray(table, name="data/stray.lance"):
    """Adds an old file that nothing refers to."""
    path = table / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"stray")
    os.utime(path, (time.time() - 8 * DAY,) * 2)
    return name


def only(paths):
    [path] = paths
    return path


def problems(db, table):
    return records(db, "SELECT * FROM lance_check(?)", table)


def codes(db, table):
    return [problem["code"] for problem in problems(db, table)]


def files(db, table):
    return {file["path"]: file for file in records(db, "SELECT * FROM lance_files(?)", table)}


def paths_in_state(db, table, state):
    found = rows(db, "SELECT path FROM lance_files(?) WHERE state = ?", table, state)
    return {path for (path,) in found}
