"""Writing through a shard. Lance has its Arrow batches ready, and we have a table in memory.

Opening and claiming the shard are timed on both sides, except where a title says "alone".
"""

import os
import random
import shutil
import time
from contextlib import closing
from statistics import median

import lance
import lancedb
import pyarrow as pa
import pyarrow.compute as pc
from bench.harness import case
from support.extension import connect, rows
from support.oracle import SIMPLE, UNSHARDED, create_table, key_field, lance_scanner, lance_writer
from support.shard_files import mem_wal_dir, wal_path
from support.writing import flush, open_memtable

ROWS = 90_000
DIMENSION = 768
EMBEDDINGS = pa.schema([key_field("id", pa.int64()), ("vector", pa.list_(pa.float32(), DIMENSION))])
ALLOWED_RATIO = 1.25
COPY_RANGE = "INSERT INTO t SELECT * FROM source WHERE id >= ? AND id < ?"


class Pylance:
    def __init__(self, table):
        writer = lance_writer(table)
        self.put, self.flush = writer.put, writer.close


class Lancedb:
    def __init__(self, table):
        self.table = lancedb.connect(table.parent).open_table(table.stem)
        self.flush = self.table.close_lsm_writers

    def put(self, batch):
        merge = self.table.merge_insert("id").when_matched_update_all()
        merge.when_not_matched_insert_all().execute(batch)


def with_rivals(ours, run_lance):
    return {
        "ours": ours,
        "pylance": lambda timer: run_lance(Pylance, timer),
        "lancedb": lambda timer: run_lance(Lancedb, timer),
    }


def new_table(path, schema=SIMPLE):
    return create_table(
        path, schema, unsharded=True, durable_write=True, max_wal_flush_interval_ms=1
    )


def simple_rows(count):
    ids = pa.arange(0, count)
    names = pc.binary_join_element_wise("name-", ids.cast(pa.string()), "")
    return pa.table([ids, names, pc.divide(ids, 2.0)], schema=SIMPLE)


def embedding_rows(count):
    items = pc.random(count * DIMENSION, initializer=1).cast(pa.float32()).to_numpy()
    vectors = pa.FixedSizeListArray.from_arrays(items, DIMENSION)
    return pa.table([range(count), vectors], schema=EMBEDDINGS)


def source_of(data):
    """A connection that has the rows in its table `source`, with vectors as BLOBs."""
    db = connect()
    db.execute(f"CREATE TABLE source(id INTEGER PRIMARY KEY, {', '.join(data.column_names[1:])})")
    columns = [
        (item.values.to_numpy().tobytes() for item in column)
        if pa.types.is_fixed_size_list(column.type)
        else column.to_pylist()
        for column in data.columns
    ]
    marks = ",".join("?" * len(columns))
    db.executemany(f"INSERT INTO source VALUES ({marks})", zip(*columns, strict=True))
    return db


def sstables(table):
    with closing(connect()) as db:
        paths = rows(db, "SELECT shard_id, path FROM lance_sstables(?) ORDER BY generation", table)
    return [mem_wal_dir(table) / shard / path for shard, path in paths]


def check(table, data):
    parts = [lance.dataset(path).to_table(data.column_names) for path in sstables(table)]
    assert pa.concat_tables(parts).columns == data.columns


def scan_ratio(scan, ours, theirs):
    times = {ours: [], theirs: []}
    for table in [ours, theirs] * 21:
        run = scan(table)
        start = time.perf_counter()
        run()
        times[table].append(time.perf_counter() - start)
    return median(times[ours]) / median(times[theirs])


def compare_sstables(work, db, data):
    """Notes how our SSTable compares with Lance's for the same rows."""
    ours, theirs = (new_table(work.scratch(), data.schema) for _ in range(2))
    open_memtable(ours, db).execute(COPY_RANGE, (0, len(data)))
    flush(db)
    db.execute("DROP TABLE t")
    with lance_writer(theirs) as writer:
        writer.put(data)
    our_size, their_size = (
        sum(path.stat().st_size for path in sstables(table)[0].rglob("*") if path.is_file())
        for table in (ours, theirs)
    )
    ratios = {
        f"our SSTable of {our_size:,} bytes is {{}} the size of Lance's": our_size / their_size,
        "Lance's merged scan of it takes {} the time of its own": scan_ratio(
            lambda table: lance_scanner(table).to_table, ours, theirs
        ),
        "Lance's scan of its data file alone takes {} the time": scan_ratio(
            lambda table: lance.dataset(sstables(table)[0]).to_table, ours, theirs
        ),
    }
    for text, ratio in ratios.items():
        work.note(text.format(f"{ratio:.2f}x"), ratio <= ALLOWED_RATIO)


def publish_bare(directory, contents, timer):
    """The floor: for each file a write, a sync, a link and a sync of the directory."""
    directory.mkdir()
    descriptor = os.open(directory, os.O_RDONLY)
    os.fsync(descriptor)
    with timer:
        for name, content in enumerate(contents):
            temporary = f"{directory}/{name}.tmp"
            file = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            os.write(file, content)
            os.fsync(file)
            os.close(file)
            os.link(temporary, f"{directory}/{name}")
            os.unlink(temporary)
            os.fsync(descriptor)
    os.close(descriptor)
    assert sum(path.stat().st_size for path in directory.iterdir()) == sum(map(len, contents))


def ingest(work, data, commit_rows, compare=False, **options):
    db = source_of(data)
    starts = range(0, len(data), commit_rows)
    batches = [data.slice(start, commit_rows) for start in starts]
    written = []

    def ours(timer):
        table = new_table(work.scratch(), data.schema)
        with timer:
            open_memtable(table, db, **options)
            for start in starts:
                db.execute(COPY_RANGE, (start, start + commit_rows))
            flush(db)
        db.execute("DROP TABLE t")
        check(table, data)
        written.append(table)

    def run_lance(open_writer, timer):
        table = new_table(work.scratch(), data.schema)
        with timer:
            writer = open_writer(table)
            for batch in batches:
                writer.put(batch)
            writer.flush()
        check(table, data)

    def floor(timer):
        """Publishes the bytes of the WAL entries and of the SSTables that we last wrote."""
        contents = [path.read_bytes() for path in written[-1].glob("*_mem_wal/*/wal/*")]
        for sstable in sstables(written[-1]):
            contents.append(b"".join(p.read_bytes() for p in sstable.rglob("*") if p.is_file()))
        publish_bare(work.scratch(), contents, timer)

    yield {**with_rivals(ours, run_lance), "floor": floor}
    if compare and work.scale == 1:  # afterwards, so that memory is measured on a fresh heap
        compare_sstables(work, db, data)


@case("ingest", "INSERT ... SELECT 90,000 rows, then flush", faster=2)
def one_commit(work):
    yield from ingest(work, simple_rows(ROWS * work.scale), ROWS * work.scale, compare=True)


@case("flush", "The flush of 90,000 rows alone", faster=2)
def flush_alone(work):
    data = simple_rows(ROWS * work.scale)
    db = source_of(data)

    def ours(timer):
        table = new_table(work.scratch())
        open_memtable(table, db, max_memtable_rows=2 * len(data))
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


@case("ingest-commits", "The same rows as 90 commits, then flush", faster=2.5)
def many_commits(work):
    yield from ingest(work, simple_rows(ROWS * work.scale), 1000)


@case("ingest-embeddings", "20,000 rows with 768 floats each, then flush", faster=1.5, rounds=5)
def embeddings(work):
    count = 20_000 * work.scale
    yield from ingest(work, embedding_rows(count), count, compare=True)


@case("ingest-stream", "1,000,000 rows as 100 commits, flushed at the limit", rounds=3)
def stream(work):
    yield from ingest(work, simple_rows(1_000_000 * work.scale), 10_000)


@case("commit", "200 one-row commits alone", floor=1.25)
def one_row_commits(work):
    data = simple_rows(200 * work.scale + 1)
    first, *tuples = [tuple(row.values()) for row in data.to_pylist()]
    first_batch, *batches = [data.slice(start, 1) for start in range(len(data))]
    statement = "INSERT INTO t VALUES (?, ?, ?)"

    sample = new_table(work.scratch())
    with closing(open_memtable(sample)) as db:
        db.execute(statement, first)
    entry = max((p.read_bytes() for p in wal_path(sample, UNSHARDED, 1).parent.iterdir()), key=len)

    def ours(timer):
        table = new_table(work.scratch())
        with closing(open_memtable(table)) as db:
            db.execute(statement, first)
            with timer:
                for row in tuples:
                    db.execute(statement, row)
            flush(db)
        check(table, data)

    def run_lance(open_writer, timer):
        table = new_table(work.scratch())
        writer = open_writer(table)
        writer.put(first_batch)
        with timer:
            for batch in batches:
                writer.put(batch)
        writer.flush()
        check(table, data)

    def floor(timer):
        publish_bare(work.scratch(), [entry] * len(tuples), timer)

    return {**with_rivals(ours, run_lance), "floor": floor}


def shuffled_rows(count):
    return simple_rows(count).take(random.Random(1).sample(range(count), count))


def make_unflushed(path, scale):
    """A table whose writer stopped after 1,000 commits of 10 rows."""
    live = new_table(path.with_name("live.lance"))
    limits = {"max_memtable_rows": 20_000 * scale, "max_memtable_batches": 2000 * scale}
    with lance_writer(live, **limits) as writer:
        for batch in shuffled_rows(10_000 * scale).to_batches(10):
            writer.put(batch)
        shutil.copytree(live, path)
    shutil.rmtree(live)


# lancedb opens a shard only to write to it, so it cannot take part.
@case("replay", "Reopen, replay 1,000 WAL entries and flush", faster=2)
def replay(work):
    unflushed = work.data("unflushed", make_unflushed)
    data = shuffled_rows(10_000 * work.scale)

    def settled_copy():
        table = work.scratch(unflushed)
        os.sync()  # or the first sync of the run would pay for the copy
        return table

    def ours(timer):
        table = settled_copy()
        with closing(connect()) as db, timer:
            flush(open_memtable(table, db), "all")
        check(table, data)

    def pylance(timer):
        table = settled_copy()
        with timer:
            lance_writer(table).close()
        check(table, data)

    return {"ours": ours, "pylance": pylance}
