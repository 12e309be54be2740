"""The memory of a compaction follows max_bytes, and not the backlog or the base table."""

import os
import re
import sys
from contextlib import closing

import lance
import pyarrow as pa
import pytest
from support.extension import quote, shell
from support.oracle import UNSHARDED
from support.shard_files import commit_change, read_manifest
from support.upkeep import compact, create, enable
from support.writing import flush, open_memtable, refused

MIB = 2**20
SSTABLES = int(os.environ.get("COMPACT_SSTABLES", 300))
PEAK = ".shell grep VmHWM /proc/$PPID/status\n"


def growth_while_compacting(table, max_bytes):
    done = shell(f"{PEAK}SELECT lance_compact({quote(table)}, 'max_bytes={max_bytes}');\n{PEAK}")
    assert done.stderr == ""
    before, after = map(int, re.findall(r"(\d+) kB", done.stdout))
    return (after - before) * 1024


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("sstables", "count", "width"),
    [(24, 1000, 4000), (1, 24_000, 4000), (12, 60_000, 1)],
    ids=["wide", "one_large", "narrow"],
)
def test_memory_stays_near_max_bytes(scratch, sstables, count, width):
    table = create(scratch / "t.lance", "id INTEGER PRIMARY KEY, body BLOB")
    schema = lance.dataset(table).schema
    base = 3_000_000
    lance.dataset(table).insert(pa.table([pa.arange(0, base), pa.nulls(base, "binary")], schema))
    with closing(open_memtable(table)) as db:
        for number in range(sstables):
            db.execute(
                """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT ?)
                INSERT INTO t SELECT i * 25 + ?, randomblob(?) FROM n""",
                [count, number, width],
            )
            flush(db)
    assert growth_while_compacting(table, "16MiB") < 28 * MIB
    dataset = lance.dataset(table)
    assert dataset.count_rows() == base
    assert dataset.count_rows("body IS NOT NULL") == sstables * count


def test_a_long_backlog_drains_in_one_call(scratch):
    table, entries = create(scratch / "t.lance"), []
    for first in range(0, SSTABLES, 100):
        with closing(open_memtable(table)) as db:
            for id in range(first, first + 100):
                db.execute("INSERT INTO t VALUES (?, 'own', 0), (-1, 'shared', ?)", [id, id])
                flush(db)
        # A list that is emptied now and then keeps the manifests small.
        entries += read_manifest(table, UNSHARDED).sstables
        commit_change(table, UNSHARDED, sstables=[])
    commit_change(table, UNSHARDED, sstables=entries)
    done = compact(table)
    assert (done["sstables"], done["passes"], done["rows_written"]) == (SSTABLES, 1, SSTABLES + 1)
    found = lance.dataset(table).to_table().sort_by("id")
    assert found["id"].to_pylist() == list(range(-1, SSTABLES))
    assert found["score"][0].as_py() == SSTABLES - 1


@pytest.mark.skipif("MANY_KEYS" not in os.environ, reason="set MANY_KEYS=5000000 to run it")
def test_keys_that_do_not_fit_in_memory_at_once_are_checked_in_shares(scratch):
    count, table = int(os.environ["MANY_KEYS"]), scratch / "t.lance"
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    dataset = lance.write_dataset(pa.table([pa.arange(0, count)], schema), table)
    for repeated in (0, 1, 2, count - 1, count - 2):
        dataset.insert(pa.table([[repeated]], schema))
        with refused(f'such as {{"id":{repeated}}}'):
            enable(table, key="id")
        dataset.delete(f"id = {repeated}")
    enable(table, key="id")
