"""Compaction beside Lance's merge-insert, a backlog of many SSTables, and the steady loop."""

from contextlib import closing
from statistics import median

import lance
import numpy
import pyarrow as pa
import pyarrow.compute as pc
from bench.harness import Timer, case
from bench.writing import new_table, simple_rows, sstables
from support.extension import connect
from support.oracle import SIMPLE, UNSHARDED, with_compaction_mark
from support.shard_files import commit_change, read_manifest
from support.upkeep import call, compact, create, flushed, new_row
from support.writing import flush, open_lance

BASE_ROWS = 1_000_000
SSTABLES = 20
SSTABLE_ROWS = 10_000
SMALL_SSTABLES = 12_000
LOOP_KEYS = 10_000
ALLOWED_GROWTH = 1.5


def make_backlog(path, scale):
    """Half of each SSTable updates rows from all over the base table, and half is new."""
    base, half = BASE_ROWS * scale, SSTABLE_ROWS * scale // 2
    lance.write_dataset(simple_rows(base), path).initialize_mem_wal(unsharded=True)
    chance = numpy.random.default_rng(1)
    with closing(open_lance(path, max_memtable_rows=4 * half)) as db:
        for number in range(SSTABLES):
            first_new = base + number * half
            ids = [*chance.choice(base, half, replace=False), *range(first_new, first_new + half)]
            db.execute("BEGIN")
            db.executemany(
                "REPLACE INTO t VALUES (?, ?, ?)",
                [(int(id), f"new-{id}", -1.0 - number) for id in chance.permutation(ids)],
            )
            db.execute("COMMIT")
            flush(db)


def newest_rows(paths):
    """The fastest way found in pylance: plain scans, and one grouping to drop replaced rows."""
    rows = pa.concat_tables(lance.dataset(path).to_table(SIMPLE.names) for path in paths)
    numbered = pa.table({"id": rows["id"], "n": pa.arange(0, len(rows))})
    return rows.take(numbered.group_by("id").aggregate([("n", "max")])["n_max"])


@case("compact", "Compact 20 SSTables of 10,000 rows, half updates, into 1,000,000", faster=2)
def compaction(work):
    template = work.data("backlog", make_backlog)
    pending = newest_rows(sstables(template)).sort_by("id")
    count = (BASE_ROWS + SSTABLES * SSTABLE_ROWS // 2) * work.scale

    def check(table):
        dataset = lance.dataset(table)
        assert dataset.count_rows() == count
        assert dataset.to_table(filter="score < 0").sort_by("id").columns == pending.columns

    def ours(timer):
        table, db = work.scratch(template), connect()
        with timer:
            compact(table, db=db)
        check(table)

    def pylance(timer):
        table = work.scratch(template)
        paths = sstables(table)
        with timer:
            merge = lance.dataset(table).merge_insert("id")
            merge = merge.when_matched_update_all().when_not_matched_insert_all()
            with_compaction_mark(merge, table, SSTABLES).execute(newest_rows(paths))
        check(table)

    return {"ours": ours, "pylance": pylance}


def make_small_sstables(path, scale):
    """Each is flushed into a list that is then emptied, or the manifests would take gigabytes."""
    new_table(path)
    entries = []
    for first in range(0, SMALL_SSTABLES * scale, 200):
        with closing(open_lance(path, sync="off")) as db:
            for id in range(first, first + 200):
                db.execute("REPLACE INTO t VALUES (?, 'new', 0), (-1, 'last', ?)", [id, id])
                flush(db)
        entries += read_manifest(path, UNSHARDED).sstables
        commit_change(path, UNSHARDED, sstables=[])
    commit_change(path, UNSHARDED, sstables=entries)


@case("compact-small", "Compact 12,000 SSTables of two rows", scale=None, rounds=3)
def small_sstables(work):
    template = work.data("small-sstables", make_small_sstables)

    def ours(timer):
        lance.dataset(template, version=2).restore()
        with timer:
            assert compact(template)["sstables"] == SMALL_SSTABLES
        dataset = lance.dataset(template)
        assert dataset.count_rows() == SMALL_SSTABLES + 1
        assert dataset.to_table(filter="id = -1")["score"].to_pylist() == [SMALL_SSTABLES - 1]

    return {"ours": ours}


@case("compact-memory", "The compaction of 20 SSTables with max_bytes=8MiB", rounds=1)
def bounded_memory(work):
    template = work.data("backlog", make_backlog)

    def ours(timer):
        table, db = work.scratch(template), connect()
        with timer:
            assert compact(table, db=db, max_bytes="8MiB")["passes"] > 1

    yield {"ours": ours}
    ours(timer := Timer(memory=True))
    if timer.peak is not None:
        work.note(f"the resident set grew by {timer.peak / 2**20:.1f} MiB")


@case("steady", "100 rounds of 1,000 updates, flush, compact and vacuum", scale=None, rounds=1)
def steady_loop(work):
    ratios = []

    def ours(timer):
        table = create(work.scratch())
        flushed(table, *map(new_row, range(LOOP_KEYS)))
        db, times = open_lance(table), []
        for round in range(102):
            before = timer.seconds
            with timer:
                db.execute(
                    """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 1000)
                    REPLACE INTO t SELECT i * 10 + :round % 10, 'name-' || i, :round FROM n""",
                    {"round": round},
                )
                flush(db)
                compact(table, db=db)
                call("lance_vacuum", table, older_than="0s", db=db)
            times.append(timer.seconds - before)
            lance.dataset(table).optimize.compact_files()
        scores = lance.dataset(table).to_table()["score"]
        assert len(scores) == LOOP_KEYS and pc.min_max(scores).as_py() == {"min": 92, "max": 101}
        # One round is too short to time, so each stands with two neighbours on either side.
        ratios.append((median(times[7:12]), median(times[97:102])))

    yield {"ours": ours}
    tenth, hundredth = ratios[-1]
    work.note(
        f"the tenth round takes {tenth * 1000:.1f} ms and the hundredth {hundredth * 1000:.1f} ms,"
        f" {hundredth / tenth:.2f}x",
        hundredth / tenth <= ALLOWED_GROWTH,
    )
