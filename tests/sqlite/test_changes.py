"""UPDATE, DELETE and INSERT on a `lance` table, against a plain SQLite table and against Lance."""

import os
import random
import sqlite3
import threading
import uuid
from contextlib import suppress

import lance
import pyarrow as pa
import pytest
from support.extension import rows, scalar
from support.oracle import SIMPLE, UNSHARDED, create_table, key_field, lance_flush, to_table
from support.probe import FAIL, RUN, connect_probed, store_requests
from support.upkeep import call, compact
from support.views import compact_with_lance, lance_merged, open_lance, ordered, stored_rows
from support.writing import flush, insert, insert_ids, open_memtable, refused, simple_row

SEEDS = range(int(os.environ.get("AGREEMENT_SEEDS", 1)))
KEY_COUNT = 40
SHARDINGS = {
    "unsharded": {"unsharded": True},
    "by key": {"bucket_column": "id", "num_buckets": 3},
    "by another column": {"bucket_column": "name", "num_buckets": 3},
}


def simple_rows(*ids):
    return ordered(map(simple_row, ids))


@pytest.fixture
def spread(place):
    """Key 1 is in the base table, 2 in an SSTable and 3 in the WAL."""
    table = create_table(place / "t.lance", base=simple_rows(1))
    db = open_memtable(table)
    insert_ids(db, 2)
    flush(db)
    insert_ids(db, 3)
    db.close()
    return table


def random_statement(choose):
    """One whose outcome does not depend on the order of the rows."""
    key, other = choose.randrange(KEY_COUNT), choose.randrange(KEY_COUNT)
    name = f"'n{choose.randrange(9)}'"
    where = choose.choice(
        [f"id = {key}", f"id IN ({key}, {other})", f"id % 7 = {key % 7}", f"name = {name}"]
    )
    return choose.choice(
        [
            f"REPLACE INTO {{0}} VALUES ({key}, {name}, 1), ({other}, {name}, 2)",
            f"REPLACE INTO {{0}} SELECT (id + 1) % {KEY_COUNT}, name, 3 FROM {{0}} WHERE {where}",
            f"INSERT OR IGNORE INTO {{0}} VALUES ({key}, {name}, 4), ({other}, 'o', 5),"
            f" ({key}, '', 6)",
            f"UPDATE {{0}} SET score = score + 1, name = {name} WHERE {where}",
            f"UPDATE {{0}} SET score = (SELECT count(*) FROM {{0}} AS b WHERE b.id = {{0}}.id + 1)"
            f" WHERE {where}",
            f"UPDATE {{0}} SET score = b.n FROM (SELECT id - 1 AS k, score AS n FROM {{0}}) AS b"
            f" WHERE id = b.k AND {where}",
            f"UPDATE {choose.choice(['', 'OR IGNORE', 'OR REPLACE'])} {{0}} SET id = {other}"
            f" WHERE id = {key}",
            f"UPDATE {{0}} SET id = b.k FROM (SELECT {other} AS k) AS b WHERE id = {key}",
            f"DELETE FROM {{0}} WHERE {where}",
            f"DELETE FROM {{0}} WHERE id - 1 IN (SELECT id FROM {{0}} WHERE {where})",
        ]
    )


def outcome(db, statement):
    try:
        db.execute(statement)
    except sqlite3.IntegrityError:
        return "constraint"
    return scalar(db, "SELECT changes()")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sharding", SHARDINGS)
def test_random_statements_agree_with_a_plain_table(scratch, sharding, seed):
    choose, base = random.Random(f"{sharding} {seed}"), simple_rows(*range(0, KEY_COUNT, 2))
    table = create_table(scratch / "t.lance", base=base, **SHARDINGS[sharding])
    db = open_lance(table, max_memtable_rows=50)
    db.execute("CREATE TABLE plain(id INT NOT NULL PRIMARY KEY, name TEXT, score REAL)")
    insert(db, *base, name="plain")
    outcomes = set()
    for step in range(400):
        roll = choose.random()
        if roll < 0.7:
            statement = random_statement(choose)
            ours, plain = (outcome(db, statement.format(name)) for name in ("t", "plain"))
            assert ours == plain, statement
            outcomes.add(ours)
        elif db.in_transaction:
            db.execute(choose.choice(["SAVEPOINT s", "ROLLBACK TO s", "COMMIT", "ROLLBACK"]))
        elif roll < 0.9:
            db.execute("SAVEPOINT s")
        elif roll < 0.97:
            flush(db)
        elif roll < 0.98 or sharding != "unsharded":
            compact(table)
            call("lance_vacuum", table, older_than="0s")
        else:
            compact_with_lance(table)
            lance.dataset(table).optimize.compact_files()
        expected = ordered(rows(db, "SELECT * FROM plain"))
        assert ordered(rows(db, "SELECT * FROM t")) == expected, step
    db.commit()
    assert {0, 1, 2, "constraint"} <= outcomes
    assert stored_rows(table) == expected
    flush(db)
    assert lance_merged(table) == expected


@pytest.mark.any_storage
def test_rows_change_wherever_they_lie(spread):
    db = open_lance(spread)
    db.execute("BEGIN")
    insert_ids(db, 4)
    assert db.execute("UPDATE t SET name = name || '!'").rowcount == 4
    assert db.execute("INSERT OR IGNORE INTO t(id) VALUES (1), (2), (3), (4), (5)").rowcount == 1
    assert db.execute("DELETE FROM t WHERE id IN (1, 3, 5)").rowcount == 3
    db.execute("COMMIT")
    flush(db)
    assert lance_merged(spread) == stored_rows(spread) == [(2, "n2!", 1.0), (4, "n4!", 2.0)]


def test_changing_keys_onto_each_other_loses_nothing(spread):
    db = open_lance(spread)
    db.execute("BEGIN")
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE constraint failed: t.id"):
        db.execute("UPDATE t SET id = CASE id WHEN 1 THEN 9 ELSE 5 - id END")
    with pytest.raises(sqlite3.IntegrityError):
        db.execute("UPDATE t SET id = 7")
    with refused("cannot hold NULL"):
        db.execute("UPDATE t SET id = NULL WHERE id = 1")
    db.execute("UPDATE t SET id = '1' WHERE id = 1")
    db.execute("COMMIT")
    assert stored_rows(spread) == simple_rows(1, 2, 3)
    db.execute("UPDATE OR REPLACE t SET id = 5 - id WHERE id > 1")
    assert stored_rows(spread, "id, name")[1:] in ([(2, "n3")], [(3, "n2")])


def test_a_failed_commit_across_shards_may_leave_both_keys_but_never_neither(tmp_path):
    base, counts = simple_rows(*range(8)), []
    for failing in range(9):
        table = create_table(tmp_path / f"{failing}", base=base, bucket_column="id", num_buckets=2)
        db, appended = open_lance(table, connect_probed()), []

        def fail_one(request, appended=appended, failing=failing):
            if request.operation == "create" and "/wal/" in request.key:
                appended.append(request.key)
                return FAIL if len(appended) == failing + 1 else RUN

        with store_requests(fail_one), suppress(sqlite3.OperationalError):
            db.execute("UPDATE t SET id = id + 100")
        found = stored_rows(table)
        assert {name for _, name, _ in found} == {name for _, name, _ in base}
        counts.append(len(found))
    assert max(counts) > 8 and [id for id, _, _ in found] == list(range(100, 108))


def test_a_key_keeps_the_shard_that_pylance_chose(table):
    chosen = str(uuid.uuid4())
    lance_flush(table, simple_rows(1, 2, 3, 4), shard=chosen)
    db = open_lance(table)
    db.execute("INSERT INTO t VALUES (1, 'replaced', 0), (5, 'new', 0)")
    db.execute("UPDATE t SET name = 'updated' WHERE id = 2")
    db.execute("DELETE FROM t WHERE id = 3")
    db.execute("UPDATE t SET id = 6 WHERE id = 4")
    db.execute("UPDATE t SET id = 3 WHERE id = 5")
    with refused("keeps its shard"):
        db.execute("UPDATE t SET _shard_id = ? WHERE id = 1", [UNSHARDED])
    assert stored_rows(table, "id, name, _shard_id") == [
        (1, "replaced", chosen),
        (2, "updated", chosen),
        (3, "new", chosen),
        (6, "n4", chosen),
    ]


def test_manual_sharding_needs_a_shard_only_for_rows_that_have_none(tmp_path):
    table = create_table(tmp_path / "t.lance", base=simple_rows(1), maintained_indexes=[])
    one, other = str(uuid.uuid4()), str(uuid.uuid4())
    lance_flush(table, simple_rows(2), shard=one)
    db = open_lance(table)
    with refused("sharded manually", untouched=table):
        db.execute("DELETE FROM t WHERE id = 1")
    db.execute("UPDATE t SET id = 3 WHERE id = 2")
    open_lance(table, db, "named", shard=other).execute("UPDATE named SET name = 'x'")
    assert stored_rows(table, "id, name, _shard_id") == [(1, "x", other), (3, "x", one)]


def test_every_kind_of_key_can_be_deleted_and_moved(tmp_path):
    kinds = [pa.string(), pa.uint64(), pa.binary(), pa.bool_()]
    schema = pa.schema([key_field(f"k{n}", kind, n + 1) for n, kind in enumerate(kinds)])
    base = [("", 2**64 - 1, b"", True), ("a\0", 2**63, b"\0", False)]
    table = create_table(tmp_path / "t.lance", schema, base, identity_column="k0")
    db = open_lance(table)
    db.execute("DELETE FROM t WHERE k3")
    db.execute("UPDATE t SET k0 = 'b'")
    flush(db)
    assert lance_merged(table) == [("b", *base[1][1:])]


@pytest.mark.parametrize(
    ("options", "statement", "pattern"),
    [
        ({"view": "flushed"}, "DELETE FROM t WHERE id = 9", "only the merged view"),
        ({"at": 2}, "INSERT INTO t(id) VALUES (9)", "only the merged view"),
        ({}, "INSERT INTO t(id, _source) VALUES (9, 'base')", "cannot be set"),
        ({}, "INSERT INTO t(rowid, id) VALUES (9, 9)", "no rowid to set"),
        ({}, "UPDATE t SET rowid = 9", "no rowid to set"),
        ({}, "UPDATE t SET score = iif(id = 2, 'high', 0)", 'column "score"'),
    ],
)
def test_refusals_write_nothing(spread, options, statement, pattern):
    with refused(pattern, untouched=spread):
        open_lance(spread, **options).execute(statement)


def test_changes_need_a_key(tmp_path):
    table = create_table(tmp_path / "t.lance", pa.schema([("n", pa.int64())]), [(1,)])
    for statement in ("UPDATE t SET n = 2", "DELETE FROM t", "INSERT OR IGNORE INTO t VALUES (1)"):
        with refused("no primary key", untouched=table):
            open_lance(table).execute(statement)


def test_a_rowid_of_an_earlier_statement_names_no_other_row(spread):
    db = open_lance(spread)
    rowid = scalar(db, "SELECT rowid FROM t WHERE id = 3")
    flush(db, "all")
    insert_ids(db, 4)
    assert db.execute("DELETE FROM t WHERE rowid = ?", [rowid]).rowcount == 0


def test_a_table_made_in_the_transaction_follows_its_savepoints(spread, db):
    db.execute("BEGIN")
    open_lance(spread, db).execute("DELETE FROM t WHERE id = 1")
    db.execute("SAVEPOINT s")
    db.execute("UPDATE t SET id = id + 10")
    db.execute("ROLLBACK TO s")
    with pytest.raises(sqlite3.IntegrityError):
        db.execute("UPDATE t SET id = 7")
    db.execute("COMMIT")
    assert stored_rows(spread) == simple_rows(2, 3)


def test_the_first_statement_of_such_a_table_is_atomic_too(spread, db):
    db.execute("BEGIN")
    with pytest.raises(sqlite3.IntegrityError):
        open_lance(spread, db).execute("UPDATE t SET id = 7")
    db.execute("COMMIT")
    assert stored_rows(spread) == simple_rows(1, 2, 3)


def test_a_transaction_of_inserts_outlasts_a_vacuum(spread):
    db = open_lance(spread)
    db.execute("BEGIN")
    assert db.execute("INSERT OR IGNORE INTO t(id) VALUES (3)").rowcount == 0
    compact(spread)
    call("lance_vacuum", spread, older_than="0s")
    assert not list(spread.glob("*/*/*_gen_1"))
    assert db.execute("INSERT OR IGNORE INTO t(id) VALUES (2), (4)").rowcount == 1
    db.execute("COMMIT")
    assert stored_rows(spread, "id") == [(1,), (2,), (3,), (4,)]


# ---- Other writers

CHANGES = [
    "UPDATE t SET score = score + 1 WHERE id = 1",
    "DELETE FROM t WHERE id = 1",
    "UPDATE t SET id = 9 WHERE id = 1",
    "INSERT OR IGNORE INTO t(id) VALUES (9)",
    "INSERT INTO t SELECT id, name, score + 1 FROM t WHERE id = 1",
    "INSERT INTO t(id, score) VALUES (9, coalesce((SELECT score FROM t WHERE id = 9), 0) + 1)",
]


def begun(table, statement):
    db = open_lance(table)
    db.execute("BEGIN")
    db.execute(statement)
    return db


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("statement", CHANGES)
def test_another_writer_in_the_shard_fails_the_commit(spread, statement, flushes):
    db, other = begun(spread, statement), open_memtable(spread)
    insert_ids(other, 9)
    if flushes:
        flush(other)
    with refused("wrote no rows", untouched=spread):
        db.execute("COMMIT")
    insert_ids(other, 10)  # it was not fenced either
    assert stored_rows(spread) == simple_rows(1, 2, 3, 9, 10)


def test_the_oldest_read_of_a_shard_decides_the_commit(spread):
    db = begun(spread, "INSERT OR IGNORE INTO t(id) VALUES (1)")
    db.execute(f"CREATE VIRTUAL TABLE temp.again USING lance('{spread}')")
    insert_ids(open_memtable(spread), 9)
    db.execute("DELETE FROM again WHERE id = 2")
    db.execute("INSERT OR IGNORE INTO t(id) VALUES (9)")
    with refused("wrote no rows", untouched=spread):
        db.execute("COMMIT")


def test_insert_or_ignore_knows_what_an_earlier_statement_saw(spread):
    db = begun(spread, "INSERT OR IGNORE INTO t(id) VALUES (1)")
    other = open_lance(spread)
    other.execute("UPDATE t SET id = 9 WHERE id = 3")
    assert rows(db, "SELECT id FROM t WHERE id IN (3, 9)") == [(9,)]
    db.execute("INSERT OR IGNORE INTO t(id, name) VALUES (3, 'ours'), (9, 'ours')")
    db.execute("COMMIT")
    assert rows(open_lance(spread), "SELECT id FROM t WHERE name = 'ours'") == [(3,)]


@pytest.mark.parametrize(
    ("statement", "commit"),
    [
        (CHANGES[0], lambda dataset: dataset.update({"name": "'theirs'"}, "id = 1")),
        (CHANGES[0], lambda dataset: dataset.delete("id = 1")),
        (CHANGES[1], lambda dataset: dataset.update({"name": "NULL"}, "id = 1")),
        (CHANGES[2], lambda dataset: dataset.insert(to_table(SIMPLE, simple_rows(9)))),
        (CHANGES[3], lambda dataset: dataset.insert(to_table(SIMPLE, simple_rows(9)))),
    ],
)
def test_a_base_commit_that_changes_the_rows_fails_the_commit(spread, statement, commit):
    db = begun(spread, statement)
    commit(lance.dataset(spread))
    expected = stored_rows(spread)
    with refused("wrote no rows.*have changed since"):
        db.execute("COMMIT")
    assert stored_rows(spread) == expected
    db.execute(CHANGES[0])


@pytest.mark.any_storage
def test_compactions_and_other_rows_do_not_fail_the_commit(spread):
    db = begun(spread, "UPDATE t SET id = id + 10")
    compact_with_lance(spread)
    lance.dataset(str(spread)).insert(to_table(SIMPLE, simple_rows(7)))
    lance.dataset(str(spread)).optimize.compact_files()
    db.execute("COMMIT")
    assert stored_rows(spread, "id") == [(11,), (12,), (13,), (7,)]


def test_a_writer_in_another_shard_does_not_fail_the_commit(tmp_path):
    table = create_table(tmp_path / "t", base=simple_rows(1), bucket_column="id", num_buckets=8)
    db = begun(table, "DELETE FROM t WHERE id = 1")
    insert_ids(open_memtable(table), 42)
    db.execute("COMMIT")
    assert stored_rows(table) == simple_rows(42)


def test_no_acknowledged_increment_is_lost(scratch):
    table = create_table(scratch / "t.lance", base=[(1, "counter", 0.0)])
    acknowledged, in_doubt = [], []

    def increment():
        for _ in range(60):
            db = open_lance(table, max_memtable_rows=7)
            try:
                for _ in range(2):
                    db.execute("UPDATE t SET score = score + 1 WHERE id = 1")
                    acknowledged.append(1)
            except sqlite3.OperationalError as error:
                if "may have been written" in str(error):
                    in_doubt.append(1)
            db.close()

    threads = [threading.Thread(target=increment) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    [(total,)] = stored_rows(table, "score")
    assert 0 < len(acknowledged) <= total <= len(acknowledged) + len(in_doubt)
