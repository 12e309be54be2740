"""UPDATE, DELETE and INSERT on a `lance` table, against a plain SQLite table and against Lance."""

import os
import random
import sqlite3
import uuid
from contextlib import suppress

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.extension import rows, scalar
from support.oracle import UNSHARDED, create_table, key_field, lance_flush
from support.probe import FAIL, RUN, connect_probed, store_requests
from support.upkeep import call, compact
from support.views import (
    compact_with_lance,
    lance_merged,
    open_lance,
    ordered,
    simple_rows,
    stored_rows,
)
from support.writing import flush, insert, insert_ids, open_memtable, refused

SEEDS = range(int(os.environ.get("AGREEMENT_SEEDS", 1)))
KEY_COUNT = 40
SHARDINGS = {
    "unsharded": {"unsharded": True},
    "by key": {"bucket_column": "id", "num_buckets": 3},
    "by another column": {"bucket_column": "name", "num_buckets": 3},
}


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
            f"INSERT {choose.choice(['', 'OR ABORT', 'OR FAIL'])} INTO {{0}}"
            f" VALUES ({key}, {name}, 7), ({other}, {name}, 8)",
            f"INSERT OR {choose.choice(['IGNORE', 'FAIL', 'REPLACE'])} INTO {{0}}"
            f" VALUES ({key}, {name}, 9), (NULL, {name}, 9), ({other}, {name}, 9)",
            f"DELETE FROM {{0}} WHERE {where}",
            f"DELETE FROM {{0}} WHERE id - 1 IN (SELECT id FROM {{0}} WHERE {where})",
        ]
    )


def outcome(db, statement):
    try:
        db.execute(statement)
    except sqlite3.IntegrityError as error:
        return error.sqlite_errorname, str(error).replace("plain.", "t.")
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
    assert {0, 1, 2} <= outcomes
    assert ("SQLITE_CONSTRAINT_PRIMARYKEY", "UNIQUE constraint failed: t.id") in outcomes
    assert ("SQLITE_CONSTRAINT_NOTNULL", "NOT NULL constraint failed: t.id") in outcomes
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
    with refused("NOT NULL constraint failed: t.id"):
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
    db.execute("REPLACE INTO t VALUES (1, 'replaced', 0), (5, 'new', 0)")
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
    for statement in ("UPDATE t SET n = 2", "DELETE FROM t"):
        with refused("no primary key", untouched=table):
            open_lance(table).execute(statement)
    open_lance(table).execute("INSERT OR IGNORE INTO t VALUES (1)")
    assert stored_rows(table) == [(1,), (1,)]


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


# ---- Constraints, and what a statement leaves alone


def test_or_rollback_ends_the_transaction_and_or_ignore_passes_over_a_null(spread):
    db = open_lance(spread)
    db.execute("BEGIN")
    assert db.execute("UPDATE OR IGNORE t SET id = nullif(id, 2) + 10").rowcount == 2
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):
        db.execute("INSERT OR ROLLBACK INTO t(id) VALUES (2)")
    assert not db.in_transaction and stored_rows(spread) == simple_rows(1, 2, 3)
    with pytest.raises(sqlite3.IntegrityError, match="cannot hold 'x'") as raised:
        db.execute("INSERT OR IGNORE INTO t VALUES (4, '', 'x')")
    assert raised.value.sqlite_errorname == "SQLITE_MISMATCH"


def test_or_replace_reads_no_row_and_a_tombstone_deletes(spread):
    db = open_lance(spread, connect_probed())
    db.execute("REPLACE INTO t(id) VALUES (9)")
    with store_requests() as seen:
        db.execute("REPLACE INTO t(id) VALUES (1), (2), (3)")
    assert "read" not in {request.operation for request in seen}
    db.execute("INSERT INTO t(id, _tombstone) VALUES (1, 1), (9, 1), (8, 1)")
    assert stored_rows(spread, "id, name") == [(2, None), (3, None)]


@pytest.mark.parametrize("source", ["", "FROM (SELECT 1)"])
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_an_update_keeps_the_bytes_of_other_columns(tmp_path, db, encoding, source):
    nan = pa.array([0x7FF80000000007A2, 0xFFF8000000000000], pa.uint64()).view(pa.float64())
    odd = {"id": ["a\ufffe", "b"], "s": ["\uffff"] * 2, "x": nan, "n": [0, 0]}
    odd["items"] = pa.ListArray.from_arrays([0, 2, 2], nan)
    fields = [key_field("id", pa.string()), *pa.table(odd).schema.remove(0)]
    table = tmp_path / "t.lance"
    lance.write_dataset(pa.table(odd, pa.schema(fields)), table).initialize_mem_wal(unsharded=True)
    db.execute(f"PRAGMA encoding = '{encoding}'")
    open_lance(table, db).execute(f"UPDATE t SET n = 1 {source}")
    flush(db)
    compact(table)
    found = lance.dataset(table).to_table().sort_by("id").combine_chunks()
    assert found["n"].to_pylist() == [1, 1]
    assert found.select(["id", "s"]).to_pydict() == {k: odd[k] for k in ("id", "s")}
    for floats in (found["x"].chunk(0), found["items"].chunk(0).flatten()):
        assert floats.view(pa.uint64()) == nan.view(pa.uint64())


def test_no_null_key_is_stored_in_a_nullable_key_column(tmp_path):
    table = create_table(tmp_path / "t.lance")
    manifests.make_columns_nullable(table)
    db = open_lance(table)
    insert_ids(db, 1, 2)
    for statement in ("INSERT INTO t(name) VALUES ('')", "UPDATE t SET id = NULL"):
        with refused("NOT NULL constraint failed: t.id", untouched=table):
            db.execute(statement)
    with refused("NOT NULL constraint failed: t.id", untouched=table):
        db.execute("REPLACE INTO t(id) VALUES (5), (6), (NULL)")
    db.execute("DELETE FROM t WHERE id = 1")
    assert stored_rows(table) == simple_rows(2)


REPEATS = [(1, "a", 0.0), (1, "b", 0.0), (1, "c", 0.0), (2, "a", 0.0)]


@pytest.mark.parametrize("opening", ["SELECT 1", "BEGIN"])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t WHERE name = 'a'",
        "DELETE FROM t WHERE rowid NOT IN (SELECT min(rowid) FROM t GROUP BY id)",
        "UPDATE t SET score = 1 WHERE name = 'b'",
        "UPDATE t SET score = 1",
    ],
)
def test_one_row_of_a_repeated_key_cannot_be_changed(tmp_path, opening, statement):
    table = create_table(tmp_path / "t.lance", base=REPEATS)
    with refused("several rows with one key", untouched=table):
        open_lance(table).executescript(f"{opening}; {statement}; SAVEPOINT s; COMMIT")


def test_all_rows_of_a_repeated_key_can_go(tmp_path):
    table = create_table(tmp_path / "t.lance", base=REPEATS)
    db = open_lance(table)
    db.execute("UPDATE t SET score = 1 WHERE id = 2")
    assert db.execute("DELETE FROM t WHERE id = 1").rowcount == 3
    assert stored_rows(table) == [(2, "a", 1.0)]


@pytest.mark.parametrize("open_table", [open_lance, open_memtable])
def test_no_insert_puts_a_key_in_a_second_shard(tmp_path, open_table):
    by_name = create_table(tmp_path / "a.lance", identity_column="name")
    for name in ("eu", "us"):
        open_table(by_name).execute("REPLACE INTO t VALUES (1, ?1, 0), (1, ?1 || '!', 0)", [name])
    assert stored_rows(by_name) == [(1, "us!", 0.0)]
    manual = create_table(tmp_path / "b.lance", maintained_indexes=[])
    one, other = str(uuid.uuid4()), str(uuid.uuid4())
    insert_ids(open_table(manual, shard=one), 1)
    with refused("keeps its shard", untouched=manual):
        open_table(manual, shard=other).execute("REPLACE INTO t(id) VALUES (2), (3), (1)")
    with refused("keeps its shard", untouched=manual):
        open_table(manual).execute("REPLACE INTO t(id, _shard_id) VALUES (1, ?)", [other])


def test_a_savepoint_takes_back_half_a_deletion(tmp_path):
    table = create_table(tmp_path / "t.lance", base=REPEATS)
    open_lance(table).executescript("""BEGIN; SAVEPOINT s; DELETE FROM t WHERE rowid > 0 AND id = 1;
        ROLLBACK TO s; DELETE FROM t WHERE id = 2; COMMIT""")
    assert stored_rows(table) == REPEATS[:3]


def test_a_shard_that_begins_with_a_changed_value_is_not_foreign(tmp_path):
    table = create_table(tmp_path / "t.lance", base=simple_rows(1), identity_column="name")
    open_lance(table).execute("UPDATE t SET name = 'other'")
    insert_ids(open_lance(table), 2)
    assert stored_rows(table, "id, name") == [(1, "other"), (2, "n2")]
    assert rows(open_lance(table), "SELECT code FROM lance_check(?)", table) == []
