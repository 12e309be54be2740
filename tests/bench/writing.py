"""What the cases that write share: rows, tables, Lance's two writers, and checks."""

import os
import time
from contextlib import closing
from statistics import median

import lance
import lancedb
import pyarrow as pa
import pyarrow.compute as pc
from support.extension import connect, rows
from support.oracle import SIMPLE, create_table, key_field, lance_scanner, lance_writer
from support.rte import close_writers
from support.shard_files import mem_wal_dir
from support.writing import flush, open_lance

ROWS = 90_000
DIMENSION = 768
EMBEDDINGS = pa.schema([key_field("id", pa.int64()), ("vector", pa.list_(pa.float32(), DIMENSION))])
ALLOWED_RATIO = 1.25
COPY_RANGE = "INSERT OR REPLACE INTO t SELECT * FROM source WHERE id >= ? AND id < ?"


class Pylance:
    def __init__(self, table):
        writer = lance_writer(table)
        self.put, self.flush = writer.put, writer.close


class Lancedb:
    def __init__(self, table):
        self.table = lancedb.connect(table.parent).open_table(table.stem)
        self.flush = lambda: close_writers(self.table)

    def put(self, batch):
        merge = self.table.merge_insert("id").when_matched_update_all()
        merge.when_not_matched_insert_all().execute(batch)


def with_rivals(ours, run_lance):
    return {
        "ours": ours,
        "pylance": lambda timer: run_lance(Pylance, timer),
        "lancedb": lambda timer: run_lance(Lancedb, timer),
    }


def publish_bare(directory, contents, timer, sync=True):
    """For each file a write, a sync, a link and a sync of the directory."""
    directory.mkdir()
    descriptor = os.open(directory, os.O_RDONLY)
    os.fsync(descriptor)
    with timer:
        for name, content in enumerate(contents):
            temporary = f"{directory}/{name}.tmp"
            file = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            os.write(file, content)
            if sync:
                os.fsync(file)
            os.close(file)
            os.link(temporary, f"{directory}/{name}")
            os.unlink(temporary)
            if sync:
                os.fsync(descriptor)
    os.close(descriptor)
    assert sum(path.stat().st_size for path in directory.iterdir()) == sum(map(len, contents))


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
    open_lance(ours, db).execute(COPY_RANGE, (0, len(data)))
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
