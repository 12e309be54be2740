"""The MemTable under SQLite's transactions, savepoints and schema changes."""

import random
import shutil
import sqlite3

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows, scalar
from support.oracle import UNSHARDED, create_table, key_field, lance_ids, lance_rows
from support.shard_files import commit_change, drop_dir_id, mem_wal_dir, read_manifest
from support.writing import (
    flush,
    insert,
    insert_ids,
    open_memtable,
    refused,
    simple_row,
    unflushed_ids,
)


def stored_ids(table):
    return unflushed_ids(open_memtable(table))


def test_rollback_and_a_rejected_row_leave_nothing(table):
    db = open_memtable(table)
    db.execute("BEGIN")
    insert_ids(db, 1, 2)
    assert (unflushed_ids(db), stored_ids(table)) == ([1, 2], [])
    db.execute("ROLLBACK")
    with refused("score.*'x'"):
        insert(db, (3, "fine", 1), (4, "bad", "x"))
    assert unflushed_ids(db) == []
    assert not mem_wal_dir(table).exists()


@pytest.mark.parametrize("mode", ["", "OR FAIL", "OR ABORT", "OR REPLACE"])
def test_a_statement_that_fails_halfway_is_undone_alone(table, mode):
    db = open_memtable(table)
    db.execute("BEGIN")
    insert_ids(db, 1)
    with refused("score"):
        db.execute(f"INSERT {mode} INTO t VALUES (2, 'a', 1), (3, 'b', 'x'), (4, 'c', 1)")
    with refused("score"):
        insert(db, (5, "half a row", "x"))
    insert(db, (6, "whole", 1))
    db.execute("COMMIT")
    flush(db)
    assert lance_rows(table) == [(1, "n1", 0.5), (6, "whole", 1.0)]


@pytest.mark.parametrize("seed", range(4))
def test_random_savepoints_agree_with_an_ordinary_table(tmp_path, seed):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=3)
    db = open_memtable(table, open_memtable(table), "twin")
    db.execute("CREATE TABLE model(id)")
    choose = random.Random(seed)
    for id in range(0, 600, 2):
        savepoint = f"s{choose.randrange(3)}"
        control = [f"SAVEPOINT {savepoint}"] * 4 + [f"ROLLBACK TO {savepoint}"] * 4
        control += [f"RELEASE {savepoint}", "BEGIN", "COMMIT", "ROLLBACK"]
        # Each of these tears the virtual tables down.
        control += [f"ALTER TABLE model ADD c{id}", f"CREATE TABLE other{id}(x)"]
        try:
            db.execute(choose.choice(control))
        except sqlite3.OperationalError as error:
            assert "savepoint" in str(error) or "transaction" in str(error)
        for ids in [[id], [id, id + 1], []][choose.randrange(3) :][:1]:
            if ids:
                insert_ids(db, *ids, name=choose.choice(["t", "twin"]))
                db.executemany("INSERT INTO model(id) VALUES (?)", [(each,) for each in ids])
        if id % 20 == 0:
            assert unflushed_ids(db) == unflushed_ids(db, "model")
    db.commit()
    flush(db)
    assert lance_ids(table) == unflushed_ids(db, "model")


@pytest.mark.parametrize("opening", ["SAVEPOINT s", "BEGIN; SAVEPOINT s"])
def test_rolling_back_to_before_the_table_was_created(table, db, opening):
    for statement in opening.split(";"):
        db.execute(statement)
    open_memtable(table, db)
    insert_ids(db, 1)
    db.execute("ROLLBACK TO s")
    open_memtable(table, db)
    insert_ids(db, 2)
    db.execute("COMMIT")
    assert stored_ids(table) == [2]


def test_a_commit_that_meets_a_reader_can_be_tried_again(tmp_path, table):
    db = open_memtable(table, connect(tmp_path / "db", timeout=0))
    reader = connect(tmp_path / "db")
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM sqlite_schema").fetchall()
    db.execute("BEGIN")
    insert_ids(db, 1)
    with refused("locked"):
        db.execute("COMMIT")
    insert_ids(db, 2)
    reader.execute("COMMIT")
    db.execute("COMMIT")
    assert [entry["physical_rows"] for entry in flush(db)] == [2]
    assert lance_ids(table) == [1, 2]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE t SET name = 'x'",
        "UPDATE t SET name = 'x' WHERE id = 99",
        "DELETE FROM t",
        "DELETE FROM t WHERE id = 99",
        "DELETE FROM t WHERE 0",
        'WITH "into"(x) AS (SELECT \'into\') /* INTO */ DELETE FROM t WHERE name IN "into"',
    ],
)
def test_update_and_delete_always_fail(table, change):
    db = open_memtable(table)
    advice = r"INSERT INTO t\(id, _tombstone\)"
    with refused(advice, table):
        db.execute(change)
    db.execute("BEGIN")
    with refused(advice, table):
        db.execute(change)
    insert_ids(db, 1)
    if "WHERE 0" not in change:  # which SQLite ends without a word to a table that it has joined
        with refused(advice, table):
            db.execute(change)
    db.execute("COMMIT")
    assert stored_ids(table) == [1]


def test_update_and_delete_fail_in_the_transaction_that_created_the_table(table, db):
    db.execute("BEGIN")
    open_memtable(table, db)
    for change in ("DELETE FROM t WHERE id = 5", "UPDATE t SET name = 'x'"):
        with refused("UPDATE and DELETE"):
            db.execute(change)


def test_other_writes_may_read_the_memtable(table):
    db = open_memtable(table)
    db.execute("BEGIN")
    insert_ids(db, 1)
    db.execute("INSERT INTO t SELECT id + 1, 'delete', score FROM t")
    db.execute("CREATE TABLE copy AS SELECT * FROM t")
    db.execute("INSERT INTO t(id, _tombstone) SELECT id, 1 FROM t WHERE id = 1")
    db.execute("COMMIT")
    db.execute("DELETE FROM copy WHERE id IN (SELECT id FROM t)")
    assert (stored_ids(table), unflushed_ids(db, "copy")) == ([2], [1])


def test_or_ignore_and_rowids_are_refused(table):
    db = open_memtable(table)
    with refused("OR IGNORE cannot be honoured", table):
        db.execute("INSERT OR IGNORE INTO t(id) VALUES (1)")
    with refused("no rowid", table):
        db.execute("INSERT INTO t(rowid, id) VALUES (1, 1)")


def test_a_scan_keeps_its_rows_while_more_are_written(table):
    db = open_memtable(table, max_memtable_rows=4)
    insert_ids(db, 1, 2, 3)
    scan = db.execute("SELECT id FROM t")
    assert scan.fetchone() == (1,)
    insert_ids(db, 4)
    assert scan.fetchall() == [(2,), (3,)]
    assert lance_ids(table) == [1, 2, 3, 4]


def test_vacuum_alter_and_drop_keep_the_claim(tmp_path, table):
    db = open_memtable(table, connect(tmp_path / "db"))
    insert_ids(db, 1)
    db.execute("VACUUM")
    insert_ids(db, 2)
    db.execute("BEGIN")
    insert_ids(db, 3)
    db.execute("ALTER TABLE t RENAME TO u")
    insert_ids(db, 4, name="u")
    with refused("locked"):
        db.execute("DROP TABLE u")
    db.execute("COMMIT")
    connect(tmp_path / "db").execute("CREATE TABLE from_elsewhere(x)")
    insert_ids(db, 5, name="u")
    db.execute("DROP TABLE u")
    assert rows(db, "SELECT name FROM sqlite_schema") == [("from_elsewhere",)]
    assert [entry["physical_rows"] for entry in flush(open_memtable(table, db))] == [5]
    assert read_manifest(table, UNSHARDED).writer_epoch == 1
    assert lance_ids(table) == [1, 2, 3, 4, 5]


def test_a_stored_table_whose_lance_table_is_gone_says_so_and_can_be_dropped(tmp_path, table):
    open_memtable(table, connect(tmp_path / "db")).close()
    shutil.rmtree(table)
    db = connect(tmp_path / "db")
    with refused("table.lance"):
        insert_ids(db, 1)
    assert not table.exists()
    db.execute("DROP TABLE t")


def test_a_stored_table_without_its_columns_can_be_dropped(tmp_path, table):
    open_memtable(table, connect(tmp_path / "db")).close()
    shutil.rmtree(table)
    sqlite3.connect(tmp_path / "db", isolation_level=None).execute("DROP TABLE t_columns")
    db = connect(tmp_path / "db")
    with refused("must be dropped and created again"):
        rows(db, "SELECT * FROM t")
    db.execute("DROP TABLE t")


SCHEMA_CHANGES = {
    "drop": (lambda data: data.drop_columns(["name"]), (1, 0.5)),
    "rename": (lambda data: data.alter_columns({"path": "name", "name": "label"}), (1, "n1", 0.5)),
}


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("change", ["drop", "rename"])
def test_a_schema_change_is_refused_until_the_table_is_opened_again(
    tmp_path, change, in_transaction
):
    table = create_table(tmp_path / "t.lance", base=[(0, "base", 0.0)])
    alter, expected = SCHEMA_CHANGES[change]
    db = open_memtable(table, connect(tmp_path / "db"))
    insert_ids(db, 1)
    if in_transaction:
        db.execute("BEGIN")
        insert_ids(db, 2)
    alter(lance.dataset(table))
    with refused("schema.*changed", table):
        db.execute("COMMIT") if in_transaction else insert_ids(db, 2)
    with refused("schema changed.*DROP"):
        rows(db, "SELECT * FROM t")
    assert rows(connect(tmp_path / "db"), "SELECT * FROM t") == [expected]
    db.execute("DROP TABLE t")
    insert(open_memtable(table, db), (3, *expected[1:]))
    flush(db)
    assert lance_rows(table)[1:] == [expected, (3, *expected[1:])]


def test_a_table_reconnected_after_a_schema_change_does_not_drop_pending_rows(table):
    db = open_memtable(table)
    db.execute("CREATE TABLE other(x)")
    db.execute("BEGIN")
    insert_ids(db, 1, 2)
    SCHEMA_CHANGES["drop"][0](lance.dataset(table))
    db.execute("ALTER TABLE other RENAME TO reconnects_everything")
    for statement in ["INSERT INTO t(id) VALUES (3)", "INSERT INTO t(id) VALUES (4)", "COMMIT"]:
        with refused("schema.*changed", table):
            db.execute(statement)


def test_a_failed_commit_owns_up_to_rows_in_another_table(tmp_path, table):
    second = create_table(tmp_path / "second.lance")
    db = open_memtable(second, open_memtable(table), "u")
    insert_ids(db, 1, name="u")
    commit_change(second, UNSHARDED, writer_epoch=2)
    db.execute("BEGIN")
    insert_ids(db, 3)
    insert_ids(db, 4, name="u")
    with refused("may have been written.*fenced"):
        db.execute("COMMIT")
    assert stored_ids(table) == [3]


def test_a_lock_while_connecting_does_not_break_the_table(tmp_path, table):
    locker = open_memtable(table, connect(tmp_path / "db"))
    db = connect(tmp_path / "db", timeout=0)
    rows(db, "SELECT * FROM sqlite_schema")
    hidden = table.rename(tmp_path / "hidden")  # so that the columns come from the database
    locker.execute("BEGIN EXCLUSIVE")
    with refused("locked"):
        insert_ids(db, 1)
    locker.execute("COMMIT")
    hidden.rename(table)
    insert_ids(db, 2)
    assert stored_ids(table) == [2]


def test_a_commit_to_the_base_table_disturbs_nothing(table):
    db = open_memtable(table)
    insert_ids(db, 1)
    db.execute("BEGIN")
    insert_ids(db, 2)
    data = lance.dataset(table)
    data.insert(pa.table([[7], ["base"], [0.0]], schema=data.schema))
    db.execute("COMMIT")
    flush(db)
    assert lance_ids(table) == [1, 2, 7]


def test_a_table_made_again_at_the_same_path_is_noticed(table):
    db = open_memtable(drop_dir_id(table))
    insert_ids(db, 1)
    shutil.rmtree(table)
    insert_ids(open_memtable(drop_dir_id(create_table(table))), 2)
    with refused("deleted or replaced", table):
        insert_ids(db, 3)
    insert_ids(db, 4)
    flush(db)
    assert lance_ids(table) == [2, 4]


def test_field_names_stay_text(tmp_path):
    names = ['a" INTEGER, "b', "x hidden", "naïve 'name'", "); DROP TABLE y; --"]
    schema = pa.schema([key_field("id", pa.int64()), *((name, pa.int8()) for name in names)])
    db = open_memtable(create_table(tmp_path / "t.lance", schema))
    assert [name for (name,) in rows(db, "SELECT name FROM pragma_table_info('t')")] == schema.names
    insert(db, (1, 2, 3, 4, 5))
    assert scalar(db, 'SELECT "x hidden" FROM t') == 3


@pytest.mark.parametrize("kept", [1, 7, 8, 9])
def test_rows_that_follow_rolled_back_tombstones_are_no_tombstones(table, kept):
    db = open_memtable(table)
    db.execute("BEGIN")
    insert_ids(db, *range(kept))
    db.execute("SAVEPOINT before")
    db.executemany("INSERT INTO t(id, _tombstone) VALUES (?, 1)", [(id,) for id in range(10)])
    db.execute("ROLLBACK TO before")
    insert_ids(db, *range(kept, 20))
    db.execute("COMMIT")
    flush(db)
    assert lance_rows(table) == [simple_row(id) for id in range(20)]
