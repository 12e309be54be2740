"""Flushes, with and without a vector index, and how well Lance searches what they leave."""

import time
from statistics import median

import lance
import lancedb
import numpy
import pyarrow as pa
from bench.harness import case
from bench.writing import (
    COPY_RANGE,
    DIMENSION,
    EMBEDDINGS,
    ROWS,
    Pylance,
    check,
    new_table,
    simple_rows,
    source_of,
    sstables,
    with_rivals,
)
from support.flushing import size_on_disk
from support.rte import with_rte
from support.writing import flush, open_lance

VECTORS = 20_000
PUT_ROWS = 1000
QUERIES = 20
NEIGHBOURS = 10


@case("flush", "The flush of 90,000 rows alone", faster=3)
def flush_alone(work):
    data = simple_rows(ROWS * work.scale)
    db = source_of(data)

    def ours(timer):
        table = new_table(work.scratch())
        open_lance(table, db, max_memtable_rows=2 * len(data))
        db.execute(COPY_RANGE, (0, len(data)))
        with timer:
            flush(db)
        db.execute("DROP TABLE t")
        check(table, data)

    def run_lance(open_writer, timer):
        table = new_table(work.scratch())
        writer = open_writer(table)
        writer.put(data)
        with timer:
            writer.flush()
        check(table, data)

    return with_rivals(ours, run_lance)


def as_rows(first_id, vectors):
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION)
    return pa.table([range(first_id, first_id + len(vectors)), column], schema=EMBEDDINGS)


def indexed_table(path):
    """Its own few vectors are too far away to be anyone's neighbours."""
    far = numpy.arange(100, 108, dtype="float32").repeat(DIMENSION).reshape(-1, DIMENSION)
    dataset = lance.write_dataset(as_rows(-len(far), far), path)
    dataset.create_index("vector", "IVF_FLAT", name="by_vector", num_partitions=1)
    options = {"durable_write": True, "max_wal_flush_interval_ms": 1}
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=["by_vector"], **options)
    return path


def search_quality(table, vectors, queries):
    """The share of the true neighbours that lancedb finds, and its median time when warm."""
    opened = lancedb.connect(table.parent).open_table(table.stem)
    found, times = 0, []
    for query in [*queries, *queries]:
        search = with_rte(opened.search(query)).select(["id", "_distance"]).limit(NEIGHBOURS)
        start = time.perf_counter()
        ids = search.to_arrow()["id"].to_pylist()
        times.append(time.perf_counter() - start)
        found += len({*ids} & {*((vectors - query) ** 2).sum(axis=1).argsort()[:NEIGHBOURS]})
    return found / (len(times) * NEIGHBOURS), median(times[len(queries) :])


# Lance takes half a minute, so it gets one round, and only pylance: lancedb builds the same graph.
@case(
    "ingest-indexed",
    "20,000 vectors of 768 floats with a maintained index, puts and flush",
    faster=20,
    rounds=1,
)
def indexed_vectors(work):
    chance = numpy.random.default_rng(1)
    vectors = chance.standard_normal((VECTORS * work.scale, DIMENSION), dtype="float32")
    data = as_rows(0, vectors)
    db = source_of(data)
    starts = range(0, len(data), PUT_ROWS)
    written = {}

    def ours(timer):
        table = written["our"] = indexed_table(work.scratch())
        with timer:
            open_lance(table, db)
            for start in starts:
                db.execute(COPY_RANGE, (start, start + PUT_ROWS))
            flush(db)
        db.execute("DROP TABLE t")
        check(table, data)

    def pylance(timer):
        table = written["Lance's"] = indexed_table(work.scratch())
        with timer:
            writer = Pylance(table)
            for start in starts:
                writer.put(data.slice(start, PUT_ROWS))
            writer.flush()
        check(table, data)

    yield {"ours": ours, "pylance": pylance}
    queries = chance.standard_normal((QUERIES, DIMENSION), dtype="float32")
    for whose, table in written.items() if work.scale == 1 else []:
        recall, seconds = search_quality(table, vectors, queries)
        size = sum(map(size_on_disk, sstables(table)))
        work.note(
            f"{whose} SSTable takes {size / 1e6:.0f} MB; lancedb searches it in"
            f" {seconds * 1000:.1f} ms and finds {recall:.0%} of the {NEIGHBOURS} nearest"
        )
