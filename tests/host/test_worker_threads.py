"""The threads that a statement starts change nothing but its speed, and end with it."""

import os
import subprocess
import sys
from pathlib import Path

import lance
import numpy
import pyarrow as pa
import pytest
from support.extension import BUILD, quote
from support.flushing import newest_sstable
from support.oracle import key_field
from support.probe import connect_probed, probe
from support.upkeep import create
from support.writing import flush, open_lance

HOST_BUILD = Path(os.environ.get("HOST_BUILD", BUILD))
ROWS = 12_000
SCHEMA = pa.schema(
    [
        key_field("id", pa.string()),
        ("text", pa.string()),
        ("items", pa.list_(pa.int32())),
        ("vector", pa.list_(pa.float32(), 4)),
    ]
)


def make_table(path):
    base = [["a", "b"], ["", ""], [[], []], [[0, 0, 0, 1], [0, 0, 1, 0]]]
    dataset = lance.write_dataset(pa.table(base, schema=SCHEMA), path)
    dataset.create_index("vector", "IVF_FLAT", "by_vector", num_partitions=1)
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=["by_vector"])
    return path


def insert_many(label):
    """Each key comes twice."""
    return f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {2 * ROWS})
        REPLACE INTO t SELECT '{label}' || (i * 7919 % {ROWS}), hex(i * i) || ' and a few more',
            json_array(i, NULL), json_array(i, 1, 2, 3) FROM n;"""


def flushed_files(table, refuse=False):
    """How many threads a flush tried to start, and its files but the manifest, which has a time."""
    db = open_lance(make_table(table), connect_probed())
    db.execute(insert_many("k"))
    probe().probe_thread_attempts(refuse)
    try:
        flush(db)
    finally:
        attempts = probe().probe_thread_attempts(False)
    files = [path for path in newest_sstable(table).rglob("*.*") if path.suffix != ".manifest"]
    return attempts, sorted(path.read_bytes() for path in files)


def test_the_files_are_the_same_however_many_threads_start(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "1")
    attempts, alone = flushed_files(tmp_path / "alone.lance")
    assert attempts == 0 and len(alone) == 7
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "4")
    for refuse in (False, True):
        attempts, files = flushed_files(tmp_path / f"{refuse}.lance", refuse)
        assert attempts > 0 and files == alone


def run_forking(*steps):
    done = subprocess.run(
        [HOST_BUILD / "host" / "forking", HOST_BUILD / "lance", *steps],
        # ThreadSanitizer counts its own thread, and would refuse the child any more.
        env=os.environ | {"LANCE_SQLITE_THREADS": "4", "TSAN_OPTIONS": "die_after_fork=0"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="the host reads /proc")
def test_no_threads_remain_so_a_fork_may_follow(tmp_path):
    table = make_table(tmp_path / "t.lance")
    steps = [f"{insert_many(label)} SELECT lance_flush('t');" for label in "xy"]
    steps[0] = f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)});" + steps[0]
    scan = f"SELECT count(row) FROM lance_rows({quote(table)});"
    steps.append(f"{scan} SELECT lance_compact({quote(table)}); {scan}")
    run_forking(*steps)
    assert lance.dataset(table).count_rows() == 2 + 2 * ROWS


@pytest.mark.skipif(sys.platform != "linux", reason="the host reads /proc")
def test_the_threads_of_a_compaction_end_with_it(tmp_path):
    table = make_table(tmp_path / "t.lance")
    flushes = "".join(f"{insert_many(label)} SELECT lance_flush('t');" for label in "xyz")
    step = f"{flushes} SELECT lance_compact({quote(table)}, 'max_bytes=8MiB');"
    run_forking(f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)}); {step}", step)
    assert lance.dataset(table).count_rows() == 2 + 3 * ROWS


@pytest.mark.skipif(sys.platform != "linux", reason="the host reads /proc")
@pytest.mark.parametrize("index", [pa.int8(), pa.int32()], ids=["whole_files", "pieces"])
def test_the_threads_of_a_merge_end_with_it(tmp_path, index):
    table, count = tmp_path / "t.lance", 6000
    floats = numpy.random.default_rng(1).random(1000 * count, numpy.float32)
    columns = {
        "kind": pa.DictionaryArray.from_arrays(pa.array([0] * count, index), ["a"]),
        "held": [f"one of a few names: {i % 50}" for i in range(count)],
        "vector": pa.FixedSizeListArray.from_arrays(floats, 1000),
    }
    lance.write_dataset(pa.table(columns), table, max_rows_per_file=100)
    run_forking(f"SELECT lance_optimize({quote(table)}, 'max_bytes=48MiB')")
    merged, names = lance.dataset(table), ["held", "vector"]
    assert merged.version == 2 and merged.to_table(names) == pa.table(columns).select(names)


@pytest.mark.skipif(sys.platform != "linux", reason="the host reads /proc")
def test_the_threads_of_an_import_end_with_it(tmp_path):
    table, source = create(tmp_path / "t.lance", mem_wal="false"), tmp_path / "rows.csv"
    names = [f"name {id}" for id in range(100_000)]
    source.write_text("id,name\n" + "".join(f"{id},{name}\n" for id, name in enumerate(names)))
    run_forking(f"SELECT lance_import({quote(table)}, {quote(source)})")
    assert lance.dataset(table).to_table()["name"].to_pylist() == names
