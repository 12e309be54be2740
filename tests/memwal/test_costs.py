"""Work and memory follow what a statement does, on both sides of each limit."""

import random
import sqlite3

import lance
import pyarrow as pa
import pytest
from support.extension import ROOT, connect, rows, scalar
from support.optimizing import growth_of_a_new_process
from support.oracle import UNSHARDED, create_table, key_field
from support.probe import connect_probed, store_requests
from support.shard_files import (
    invent_shard,
    manifest_path,
    manifest_versions,
    mem_wal_dir,
    read_manifest,
    write_manifest,
)
from support.shard_ids import bucket_shard_id
from support.views import stored_rows
from support.writing import flush, insert_ids, open_lance, refused

MIB = 1 << 20
KEY = key_field("id", pa.int64())
BLOBS = pa.schema([KEY, ("n", pa.int64()), ("blob", pa.binary())])


def count_to(end):
    return f"WITH RECURSIVE c(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM c WHERE i + 1 < {end})"


def files_read(db, sql, expected):
    with store_requests() as requests:
        assert rows(db, sql) == expected
    return {request.key for request in requests if request.operation == "read"}


@pytest.mark.heavy
def test_a_wal_above_the_caches_limit_is_read_once(tmp_path):
    table = create_table(tmp_path / "t.lance", BLOBS)
    db = open_lance(table, connect_probed(), sync="off")
    db.execute(f"{count_to(140)} REPLACE INTO t SELECT i, -i, zeroblob({MIB}) FROM c")
    assert any("/wal/" in key for key in files_read(db, "SELECT n FROM t WHERE id = 5", [(-5,)]))
    assert not files_read(db, "SELECT n FROM t WHERE id = 6", [(-6,)])


@pytest.mark.heavy
def test_only_the_sstables_above_the_caches_limit_are_opened_again(tmp_path):
    table, count = create_table(tmp_path / "t.lance"), 3400
    db = open_lance(table, connect_probed())
    for id in (0, 1):
        insert_ids(db, id)
        flush(db)
    manifest, shard = read_manifest(table, UNSHARDED), mem_wal_dir(table) / UNSHARDED
    second = manifest.sstables[1]
    for generation in range(3, count + 1):
        entry = manifest.sstables.add(generation=generation, path=f"0000abcd_gen_{generation}")
        (shard / entry.path).symlink_to(second.path)
    manifest.version += 1
    manifest.current_generation = count + 1
    write_manifest(table, UNSHARDED, manifest)

    def opened():
        keys = files_read(db, "SELECT name FROM t WHERE id = 0", [("n0",)])
        return sum(key.endswith(".manifest") and "_gen_" in key for key in keys)

    assert opened() == count
    assert 0 < opened() == opened() < count // 10


@pytest.mark.heavy
def test_only_the_keys_above_the_caches_limit_are_read_again(tmp_path):
    table, fragment = tmp_path / "t.lance", 1_000_000
    ids = pa.table([pa.arange(0, 12 * fragment)], pa.schema([KEY]))
    lance.write_dataset(ids, table, max_rows_per_file=fragment)
    db = open_lance(table, connect_probed())
    misses = f"{count_to(5)} SELECT count(*) FROM c CROSS JOIN t ON id = -1 - i"
    assert scalar(db, misses) == 0
    for id in (0, 11 * fragment - 1, 11 * fragment, 12 * fragment - 1, 7, 8, 9):
        read = files_read(db, f"SELECT id FROM t WHERE id = {id}", [(id,)])
        assert 1 <= sum(key.startswith("data/") for key in read) <= 2


@pytest.fixture
def many_keys(tmp_path):
    table = tmp_path / "t.lance"
    ids = pa.table([pa.arange(0, 1_000_000)], pa.schema([KEY]))
    lance.write_dataset(ids, table).initialize_mem_wal(unsharded=True)
    return table


@pytest.mark.heavy
@pytest.mark.parametrize("statement", ["DELETE FROM t", "UPDATE t SET id = -id"])
def test_a_change_far_past_the_limit_keeps_no_note_of_each_row(many_keys, statement):
    prepare = f"""
sys.path.insert(0, "{ROOT}/tests")
from support.writing import open_lance, refused
db = open_lance("{many_keys}", max_transaction_size=1_000_000)"""
    work = f'with refused("size limit of 1000000 bytes"): db.execute("{statement}")'
    # SQLite's own list of rowids takes 24 MB of this. Notes of all the rows would take 170.
    assert growth_of_a_new_process(prepare, work) < 80 * MIB


def test_an_update_without_mem_wal_stops_at_the_limit(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(pa.table({"id": range(2000), "text": ["x" * 4000] * 2000}), table)
    db = open_lance(table, max_transaction_size=1_000_000)
    db.execute("BEGIN")
    db.execute("UPDATE t SET text = 'early' WHERE id < 10")
    with refused("size limit of 1000000 bytes.*max_transaction_size"):
        db.execute("UPDATE t SET id = -id")
    db.execute("UPDATE t SET text = 'late' WHERE id BETWEEN 10 AND 29")
    db.execute("DELETE FROM t WHERE id >= 100")
    db.execute("COMMIT")
    found = lance.dataset(table).to_table().sort_by("id").to_pydict()
    assert found["id"] == list(range(100))
    assert found["text"] == ["early"] * 10 + ["late"] * 20 + ["x" * 4000] * 70


def test_a_query_may_read_more_rowids_than_a_transaction_could_change(many_keys):
    db = open_lance(many_keys, max_transaction_size=1000)
    db.execute("BEGIN")
    db.execute("DELETE FROM t WHERE id = 1")
    reader = db.execute("SELECT rowid FROM t")
    assert len(reader.fetchmany(200_000)) == 200_000
    db.execute("DELETE FROM t WHERE id = 2")
    reader.close()
    with refused("size limit"):
        db.execute("DELETE FROM t WHERE id < 200000")
    db.execute("DELETE FROM t WHERE id < 50000 AND rowid % 10000 = 3")
    db.execute("COMMIT")
    assert scalar(open_lance(many_keys), "SELECT count(*) FROM t") == 1_000_000 - 7


@pytest.mark.heavy
def test_a_rollback_to_a_savepoint_copies_no_earlier_row(tmp_path):
    table = create_table(tmp_path / "t.lance", BLOBS)
    # The open query holds the first copy, so that a second could not reuse its memory.
    prepare = f"""
sys.path.insert(0, "{ROOT}/tests")
from support.writing import open_lance
db = open_lance("{table}")
db.execute("BEGIN")
db.execute("{count_to(64)} REPLACE INTO t SELECT i, i, zeroblob({MIB}) FROM c")
db.execute("REPLACE INTO t VALUES (-1, 0, NULL)")
reader = db.execute("SELECT id FROM t")"""
    work = """
for sql in ["SAVEPOINT s", "UPDATE t SET n = 1 WHERE id = -1", "ROLLBACK TO s"]: db.execute(sql)
assert db.execute("SELECT n FROM t WHERE id = -1").fetchall() == [(0,)]"""
    assert growth_of_a_new_process(prepare, work) < 32 * MIB


@pytest.mark.parametrize("sharding", [{}, {"bucket_column": "id", "num_buckets": 4}])
def test_rollbacks_within_a_long_transaction_leave_what_a_plain_table_has(tmp_path, sharding):
    table = create_table(tmp_path / "t.lance", **sharding)
    ours, plain, chance = open_lance(table), connect(), random.Random(1)
    plain.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, score REAL)")

    def both(sql):
        outcomes = []
        for db in (ours, plain):
            try:
                outcomes.append(sorted(rows(db, sql)))
            except sqlite3.IntegrityError:
                outcomes.append("refused")
        assert outcomes[0] == outcomes[1], sql

    both("BEGIN")
    both(f"{count_to(200)} INSERT INTO t SELECT i, 'first', 0 FROM c")
    both("SAVEPOINT s")
    for step in range(1500):
        id = chance.randrange(190, 215)
        statements = [
            f"UPDATE t SET name = 'step {step}' WHERE id = {id}",
            f"DELETE FROM t WHERE id = {id}",
            f"INSERT INTO t VALUES ({id}, 'a{step}', 1), ({id + 1}, 'b{step}', 2)",
            f"SELECT * FROM t WHERE id = {id}",
            "SELECT * FROM t WHERE id + 0 >= 190",
            chance.choice(["SAVEPOINT s", "ROLLBACK TO s", "ROLLBACK TO s"]),
        ]
        both(chance.choice(statements))
    both("COMMIT")
    assert sorted(stored_rows(table)) == sorted(rows(plain, "SELECT * FROM t"))


def test_many_shards_keep_their_order_and_their_errors(db, scratch):
    table = create_table(scratch / "t.lance", bucket_column="id", num_buckets=300)
    shards = sorted(bucket_shard_id(bucket) for bucket in range(300))
    for shard in shards:
        invent_shard(table, shard, 2)
    sql = "SELECT shard_id, generation FROM lance_sstables(?)"
    expected = [(shard, generation) for shard in shards for generation in (1, 2)]
    assert rows(db, sql, table) == expected

    with store_requests() as requests:
        assert rows(connect_probed(), sql + " LIMIT 3", table) == expected[:3]
    assert len(requests) < 10

    manifest_path(table, shards[200], manifest_versions(table, shards[200])[-1]).write_bytes(b"")
    with refused(f"{shards[200]}.*empty"):
        rows(db, sql, table)
    assert rows(db, sql + " WHERE on_error = 'skip'", table) == expected[:400] + expected[402:]
