"""Several writers of one shard, and the look for a key that a plain INSERT makes."""

import multiprocessing
import time
from contextlib import closing

from bench.harness import case
from bench.writing import COPY_RANGE, ROWS, check, new_table, simple_rows, source_of
from support.extension import connect, scalar
from support.probe import connect_probed, disk_calls
from support.writing import flush, insert_ids, open_lance

PROCESSES = 8
COMMITS = 1600
LONGEST_WAIT = 1.0
INSERT_OVER_UPSERT = 1.3
MOST_SYNCS = 40


def commit_each(table, ids, start, waits):
    db, longest = open_lance(table, connect(timeout=60)), 0
    start.wait()
    for id in ids:
        began = time.perf_counter()
        insert_ids(db, id)
        longest = max(longest, time.perf_counter() - began)
    waits.put(longest)


@case(
    "shared",
    f"{PROCESSES} processes make {COMMITS:,} one-row commits",
    faster=1,
    scale=None,
    rounds=3,
)
def shared(work):
    forks, waited = multiprocessing.get_context("fork"), [0]

    def run(count, timer):
        table = new_table(work.scratch())
        start, waits = forks.Barrier(count + 1), forks.Queue()
        writers = [
            forks.Process(target=commit_each, args=(table, range(n, COMMITS, count), start, waits))
            for n in range(count)
        ]
        for writer in writers:
            writer.start()
        start.wait()
        with timer:
            waited.extend(waits.get(timeout=300) for _ in writers)
        for writer in writers:
            writer.join()
        assert scalar(open_lance(table), "SELECT count(*) FROM t") == COMMITS

    yield {"ours": lambda timer: run(PROCESSES, timer), "one process": lambda timer: run(1, timer)}
    work.note(f"the longest commit took {max(waited) * 1000:.0f} ms", max(waited) < LONGEST_WAIT)


@case("first-commit", "A new connection's first commit behind 1,000 entries", scale=None, rounds=3)
def first_commit(work):
    counts = []

    def ours(timer):
        with closing(open_lance(table := new_table(work.scratch()))) as db:
            for id in range(1000):
                insert_ids(db, id)
        calls = []
        with disk_calls(lambda name, _: calls.append(name)), timer:
            insert_ids(open_lance(table, connect_probed()), 0)
        counts.append(calls.count("fsync"))

    yield {"ours": ours}
    work.note(f"it makes {max(counts)} syncs", max(counts) <= MOST_SYNCS)


def new_keys(work, count, commit_rows):
    db = source_of(data := simple_rows(count))

    def run(statement, timer):
        table = new_table(work.scratch())
        with timer:
            open_lance(table, db)
            for start in range(0, count, commit_rows):
                db.execute(statement, (start, start + commit_rows))
            flush(db)
        db.execute("DROP TABLE t")
        check(table, data)

    plain = COPY_RANGE.replace(" OR REPLACE", "")
    return {"ours": lambda timer: run(plain, timer), "floor": lambda timer: run(COPY_RANGE, timer)}


for name, count, commit_rows in [
    ("once", ROWS, ROWS),
    ("often", ROWS, 1000),
    ("many", 10**6, 10**4),
]:
    title = f"Plain INSERT of {count:,} rows, {commit_rows:,} to a commit; the floor is an upsert"
    case(f"new-keys-{name}", title, floor=INSERT_OVER_UPSERT, scale=None)(
        lambda work, sizes=(count, commit_rows): new_keys(work, *sizes)
    )
