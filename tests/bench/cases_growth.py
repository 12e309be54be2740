"""Costs that must not grow with a table's history or its shards. The floor is the smaller size."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from bench.harness import case
from support.extension import connect, scalar
from support.oracle import UNSHARDED, create_table
from support.shard_files import commit_change, numbered_name, wal_path
from support.writing import flush, insert_ids, open_lance, unflushed_ids

LINKS_TO_A_FILE = 50_000
COUNT_ENTRIES = "SELECT count(*) FROM lance_wal(?)"
INSERT_RANGE = """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
                  INSERT OR REPLACE INTO t(id) SELECT i FROM n"""


def with_history(commits):
    """Makes a table with so many flushed entries, as links to save time, and one row more."""

    def make(path, _):
        with closing(open_lance(create_table(path))) as db:
            insert_ids(db, 0)
            flush(db)
        source = wal_path(path, UNSHARDED, 1)
        for position in range(2, commits + 1):
            entry = source.with_name(numbered_name(position, ".arrow"))
            if position % LINKS_TO_A_FILE:
                os.link(source, entry)
            else:
                source = shutil.copy(source, entry)
        commit_change(path, UNSHARDED, replay_after_wal_entry_position=commits)
        with closing(open_lance(path)) as db:
            insert_ids(db, 1)

    return make


def history(work, commits):
    return work.data(f"history-{commits}", with_history(commits))


@case("history-select", "SELECT again after 200,000 commits, beside 2,000", floor=1.5, scale=None)
def repeated_select(work):
    def select_in(table):
        db = open_lance(table)
        unflushed_ids(db)

        def run(timer):
            with timer:
                found = [unflushed_ids(db) for _ in range(100)]
            assert found[0] == found[-1] == [1]

        return run

    return {"ours": select_in(history(work, 200_000)), "floor": select_in(history(work, 2000))}


@case("history-claim", "Claim after 200,000 commits, beside a listing", floor=1.25, scale=None)
def first_commit(work):
    table = history(work, 200_000)

    def ours(timer):
        with closing(connect()) as db:
            with timer:
                insert_ids(open_lance(table, db), 1)
            assert unflushed_ids(db) == [1]

    def floor(timer):
        directory = os.fsencode(wal_path(table, UNSHARDED, 1).parent)
        with timer:
            names = os.listdir(directory)
        assert len(names) > 200_000

    return {"ours": ours, "floor": floor}


def memory_directory():
    """Where there is one, since 100,000 syncs would hide what we do ourselves."""
    return tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)


def shard_for_each_row(directory):
    table = create_table(Path(directory) / "t.lance", identity_column="id")
    return table, open_lance(table)


@case("shards-held", "200 commits with 7,000 shards held, beside 700", floor=1.5, scale=None)
def held_shards(_):
    def holding(count, directory):
        table, db = shard_for_each_row(directory)
        db.execute(INSERT_RANGE, [count])

        def run(timer):
            before = scalar(db, COUNT_ENTRIES, table)
            with timer:
                for id in range(200):
                    insert_ids(db, id)
            assert scalar(db, COUNT_ENTRIES, table) == before + 200

        return run

    with memory_directory() as large, memory_directory() as small:
        yield {"ours": holding(7000, large), "floor": holding(700, small)}


@case(
    "shards-touched",
    "A transaction over 20,000 shards, beside ten over 2,000",
    floor=1.25,
    scale=None,
    rounds=3,
)
def touched_shards(_):
    def run(timer, *counts):
        for count in counts:
            with memory_directory() as directory:
                table, db = shard_for_each_row(directory)
                with timer:
                    db.execute(INSERT_RANGE, [count])
                assert scalar(db, "SELECT count(*) FROM lance_shards(?)", table) == count
                db.close()

    return {"ours": lambda timer: run(timer, 20_000), "floor": lambda t: run(t, *[2000] * 10)}
