"""Tables with something to collect, and a vacuum that is held to its dry run."""

import os
import time
from contextlib import closing

import lance

from support.extension import connect, records, rows
from support.oracle import UNSHARDED, lance_scanner, with_compaction_mark
from support.shard_files import mem_wal_dir, number_of, read_manifest, stop_sharing
from support.storage.paths import file_names
from support.upkeep import call
from support.writing import flush, insert_ids, open_memtable

MINUTE, HOUR, DAY = 60, 3600, 86400


def garbage(table, older_than="0s", kind=None):
    with closing(connect()) as db:
        found = records(db, "SELECT * FROM lance_garbage(?, ?)", table, older_than)
    assert all(row["collectable"] == (row["reason"] is None) for row in found)
    return [row for row in found if kind in (None, row["kind"])]


def reasons(table, kind, older_than="0s"):
    """The reason for each generation, position or version; None where it is collectable."""

    def number(name):
        return int(name.split("_")[-1]) if "_gen_" in name else number_of(name)

    return {
        number(row["path"].split("/")[-1]): row["reason"]
        for row in garbage(table, older_than, kind)
    }


def vacuum(table, older_than="0s", db=None):
    """Also asserts that exactly the collectable files went, and that the result counts them."""
    collectable = [row for row in garbage(table, older_than) if row["collectable"]]
    paths = tuple(row["path"] for row in collectable)
    before = set(file_names(table))
    result = call("lance_vacuum", table, db=db, older_than=older_than)
    gone = before - set(file_names(table))
    below = tuple(f"{path}/" for path in paths)
    assert gone == {name for name in before if name in paths or name.startswith(below)}
    assert result["files"] == len(gone) == sum(row["file_count"] for row in collectable)
    assert result["bytes"] == sum(row["size_bytes"] for row in collectable)
    return result


def let_time_pass(table, seconds):
    """Makes every file of a table on disk that much older."""
    for path in table.rglob("*"):
        modified = min(path.lstat().st_mtime, time.time()) - seconds
        os.utime(path, (modified, modified), follow_symlinks=False)


def flush_generations(table, count, first_id=0):
    """A writer of its own epoch flushes `count` SSTables, each of three entries with one row."""
    stop_sharing(table)
    with closing(open_memtable(table)) as db:
        for id in range(first_id, first_id + 3 * count):
            insert_ids(db, id)
            if (id - first_id) % 3 == 2:
                flush(db)
    stop_sharing(table)


def compact_with_lance(table, shard=UNSHARDED):
    """Lance's own compaction of a shard, which is right where there are no tombstones."""
    merged = lance_scanner(table).to_table()
    merge = lance.dataset(str(table)).merge_insert("id")
    merge = merge.when_matched_update_all().when_not_matched_insert_all()
    generation = read_manifest(table, shard).current_generation - 1
    with_compaction_mark(merge, table, generation, shard).execute(merged)


def listed_generations(table, shard=UNSHARDED):
    return [entry.generation for entry in read_manifest(table, shard).sstables]


def sstable_directories(table, shard=UNSHARDED):
    found = (mem_wal_dir(table) / shard).glob("*_gen_*")
    return {int(path.name.split("_")[-1]): path for path in found}


def wal_positions(table, shard=UNSHARDED):
    return sorted(number_of(p.name) for p in (mem_wal_dir(table) / shard / "wal").glob("*.arrow"))


def problems(table):
    with closing(connect()) as db:
        return rows(db, "SELECT code, message FROM lance_check(?)", table)
