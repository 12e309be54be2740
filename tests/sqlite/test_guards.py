"""What a transaction has read is guarded at its COMMIT, and nothing else is."""

import sqlite3
import threading
import time
import uuid

import lance
import pyarrow as pa
import pytest
from support.extension import connect, quote, rows, scalar
from support.oracle import SIMPLE, create_table, key_field, to_table
from support.upkeep import compact
from support.views import compact_with_lance, open_lance, ordered, simple_rows, stored_rows
from support.writing import flush, insert, insert_ids, open_memtable, open_unlocked, refused

CHANGES = [
    "UPDATE t SET score = score + 1 WHERE id = 1",
    "DELETE FROM t WHERE id = 1 AND name NOT NULL",
    "UPDATE t SET id = 9 WHERE id = 1",
    "INSERT OR IGNORE INTO t(id) VALUES (9)",
    "REPLACE INTO t SELECT id, name, score + 1 FROM t WHERE id = 1",
    "INSERT INTO t(id, score) VALUES (9, coalesce((SELECT score FROM t WHERE id = 9), 0) + 1)",
    "INSERT INTO t(id) VALUES (9)",
]


def run_each(db, script):
    """Unlike executescript, it does not commit first."""
    for statement in script.split(";"):
        db.execute(statement).fetchall()


def begun(table, statement):
    db = open_lance(table)
    db.execute("BEGIN")
    db.execute(statement)
    return db


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("statement", CHANGES)
def test_another_writer_of_the_keys_fails_the_commit(spread, statement, flushes):
    db, other = begun(spread, statement), open_unlocked(spread, "lance_memtable")
    insert(other, (1, "theirs", 7), (9, "theirs", 7))
    if flushes:
        flush(other)
    with refused("wrote no rows", untouched=spread):
        db.execute("COMMIT")
    insert_ids(other, 1, 9, 10)  # it was not fenced either
    assert stored_rows(spread) == simple_rows(1, 2, 3, 9, 10)


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("statement", CHANGES)
def test_another_writer_of_other_keys_does_not(spread, statement, flushes):
    db, other = begun(spread, statement), open_unlocked(spread, "lance_memtable")
    expected = ordered(rows(db, "SELECT * FROM t WHERE id IN (1, 2, 3, 9)") + simple_rows(7))
    insert_ids(other, 7)
    if flushes:
        flush(other)
    db.execute("COMMIT")
    assert stored_rows(spread) == expected


def test_the_oldest_read_of_a_key_decides_the_commit(spread):
    db = begun(spread, "SELECT * FROM t WHERE id = 9")
    db.execute(f"CREATE VIRTUAL TABLE temp.again USING lance('{spread}')")
    insert_ids(open_memtable(spread), 9)
    db.execute("DELETE FROM again WHERE id = 2")
    db.execute("INSERT OR IGNORE INTO t(id) VALUES (9)")
    with refused("wrote no rows", untouched=spread):
        db.execute("COMMIT")


def test_insert_or_ignore_knows_what_an_earlier_statement_saw(spread):
    db = begun(spread, "INSERT OR IGNORE INTO t(id) VALUES (1)")
    other = open_unlocked(spread)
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
        (CHANGES[4], lambda dataset: dataset.update({"score": "7"}, "id = 1")),
        ("DELETE FROM t", lambda dataset: dataset.insert(to_table(SIMPLE, simple_rows(9)))),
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


def test_compactions_do_not_fail_the_commit_of_a_scan(spread):
    db = begun(spread, "UPDATE t SET id = id + 10")
    flush(open_memtable(spread), "all")
    compact(spread)
    lance.dataset(spread).optimize.compact_files()
    db.execute("COMMIT")
    assert stored_rows(spread, "id") == [(11,), (12,), (13,)]


@pytest.mark.any_storage
def test_compactions_and_other_rows_do_not_fail_the_commit(spread):
    db = begun(spread, "UPDATE t SET id = id + 10 WHERE id IN (1, 2, 3)")
    compact_with_lance(spread)
    lance.dataset(str(spread)).insert(to_table(SIMPLE, simple_rows(7)))
    lance.dataset(str(spread)).optimize.compact_files()
    db.execute("COMMIT")
    assert stored_rows(spread, "id") == [(11,), (12,), (13,), (7,)]


def test_a_writer_in_another_shard_does_not_fail_the_commit(tmp_path):
    table = create_table(tmp_path / "t", base=simple_rows(1), bucket_column="id", num_buckets=8)
    db = begun(table, "DELETE FROM t WHERE id = 1")
    insert_ids(open_unlocked(table), 42)
    db.execute("COMMIT")
    assert stored_rows(table) == simple_rows(42)


def commit_outcome(db):
    try:
        db.execute("COMMIT")
    except sqlite3.OperationalError as error:
        assert not db.in_transaction
        return error.sqlite_errorname
    return "committed"


@pytest.fixture
def by_key(tmp_path):
    """Each key has a shard of its own."""
    table = create_table(tmp_path / "t.lance", identity_column="id")
    insert_ids(open_memtable(table), 1, 2, 3)
    return table


@pytest.mark.parametrize(
    ("read", "conflicts"),
    [
        ("SELECT score FROM t WHERE id = 2", True),
        ("SELECT score FROM t WHERE id IN (1, 2)", True),
        ("SELECT sum(score) FROM t", True),
        ("SELECT score FROM t LIMIT 1", True),
        ("SELECT score FROM log", True),
        ("SELECT row FROM lance_rows(:uri)", True),
        ("SELECT t.score FROM (VALUES (2), (3)) JOIN t ON id = column1", True),
        ("SELECT score FROM t WHERE id = 3", False),
        ("SELECT name FROM t WHERE id = 2", False),
    ],
)
@pytest.mark.parametrize("target", ["t", "elsewhere"])
def test_a_separate_select_is_guarded(by_key, table, read, conflicts, target):
    db = open_lance(table, open_memtable(by_key, open_lance(by_key), "log"), "elsewhere")
    db.execute("BEGIN")
    db.execute(read, {"uri": str(by_key)}).fetchall()
    open_lance(by_key).execute("UPDATE t SET score = 7 WHERE id = 2")
    db.execute(f"REPLACE INTO {target} VALUES (1, 'ours', 0)")
    assert commit_outcome(db) == ("SQLITE_BUSY_SNAPSHOT" if conflicts else "committed")
    assert (("ours",) in stored_rows(by_key, "name") + stored_rows(table, "name")) != conflicts


@pytest.mark.parametrize(
    ("changed", "outcome"), [("A", "SQLITE_BUSY_SNAPSHOT"), ("z", "committed")]
)
def test_a_list_of_text_guards_its_keys_alone(tmp_path, changed, outcome):
    table = create_table(tmp_path / "t.lance", pa.schema([key_field("k", pa.string())]), [("b",)])
    db = begun(table, "DELETE FROM t WHERE k IN (SELECT 'a' COLLATE NOCASE UNION SELECT 'b')")
    insert(open_unlocked(table), (changed,))
    assert commit_outcome(db) == outcome


@pytest.mark.parametrize("changes_first_key", [False, True])
def test_reads_in_many_states_are_all_guarded(by_key, changes_first_key):
    db, other = begun(by_key, "SELECT score FROM t WHERE id = 2"), open_lance(by_key, sync="off")
    other.execute("UPDATE t SET score = score + ? WHERE id = 2", [changes_first_key])
    for count in range(150):
        insert(other.execute("DELETE FROM t WHERE id = 3").connection, (3, "", count))
        assert rows(db, "SELECT * FROM t WHERE id = ?", 100 + count) == []
    db.execute("UPDATE t SET name = 'ours' WHERE id = 1")
    assert commit_outcome(db) == ("SQLITE_BUSY_SNAPSHOT" if changes_first_key else "committed")


@pytest.mark.parametrize("home", [":memory:", "file", "temp", "query_only"])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("first", ["BEGIN", "BEGIN IMMEDIATE", "SAVEPOINT s"])
def test_reads_end_with_their_transaction(by_key, tmp_path, home, end, first):
    db = connect(home if home == ":memory:" else tmp_path / "file.db")
    open_lance(by_key, db, "temp.t" if home == "temp" else "t")
    other = open_lance(by_key)
    for second in ["BEGIN", "BEGIN IMMEDIATE", "SAVEPOINT s", "SELECT 1"]:
        is_marked = home == "query_only" or (home == "file" and first != "BEGIN IMMEDIATE")
        if second == "BEGIN IMMEDIATE" and is_marked and (end == "ROLLBACK" or home != "file"):
            continue  # SQLite shows no trace of the end of such a transaction
        db.execute(first)
        db.execute(f"PRAGMA query_only = {home == 'query_only'}")
        rows(db, "SELECT * FROM t")
        run_each(db, f"{end}; PRAGMA query_only = off")
        other.execute("UPDATE t SET score = score + 1 WHERE id = 2")
        db.execute(second)
        db.execute("UPDATE t SET score = score + 1 WHERE id = 1")
        db.commit()
    db.execute(first)
    db.execute("SAVEPOINT inner")
    rows(db, "SELECT * FROM t")
    run_each(db, "ROLLBACK TO inner; CREATE TEMP TABLE scratch(x)")
    other.execute("UPDATE t SET score = score + 1 WHERE id = 2")
    db.execute("UPDATE t SET score = score + 1 WHERE id = 1")
    assert commit_outcome(db) == "SQLITE_BUSY_SNAPSHOT"


def test_reading_in_a_transaction_locks_nobody_out_of_the_database(by_key, tmp_path):
    db = open_lance(by_key, connect(tmp_path / "file.db"))
    run_each(db, "PRAGMA journal_mode = WAL; BEGIN; SELECT * FROM t")
    connect(tmp_path / "file.db", timeout=0).execute("DELETE FROM t WHERE id = 1")
    assert commit_outcome(db) == "committed"


def test_reads_stay_guarded_when_their_virtual_table_is_dropped(by_key, table):
    db = open_lance(table, open_lance(by_key), "elsewhere")
    run_each(db, "BEGIN; SELECT * FROM t; DROP TABLE t")
    open_lance(by_key).execute("DELETE FROM t WHERE id = 2")
    insert_ids(db, 1, name="elsewhere")
    assert commit_outcome(db) == "SQLITE_BUSY_SNAPSHOT"


@pytest.mark.parametrize("verb", ["INSERT", "REPLACE"])
def test_two_transactions_do_not_put_a_key_in_two_shards(tmp_path, verb):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    db = begun(table, f"{verb} INTO t VALUES (1, 'eu', 0)")
    insert(open_unlocked(table), (1, "us", 0))
    assert commit_outcome(db) == "SQLITE_BUSY_SNAPSHOT"
    assert stored_rows(table) == [(1, "us", 0.0)]


def test_nor_do_commits_at_the_same_moment(scratch):
    table = create_table(scratch / "t.lance", maintained_indexes=[])
    together, taken = threading.Barrier(2, timeout=30), []

    def insert_each():
        db = open_lance(table, sync="off", shard=str(uuid.uuid4()))
        db.execute("PRAGMA busy_timeout = 20000")
        for id in range(100):
            together.wait()
            taken.append(db.execute("INSERT OR IGNORE INTO t(id) VALUES (?)", [id]).rowcount)

    threads = [threading.Thread(target=insert_each) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(stored_rows(table, "id")) == [(id,) for id in range(100)]
    assert taken.count(1) == taken.count(0) == 100


@pytest.mark.parametrize("locked", ["main", "other"])
def test_a_commit_that_meets_a_lock_has_written_nothing(table, tmp_path, locked):
    db = open_lance(table, connect(tmp_path / "main", timeout=0, check_same_thread=False))
    run_each(db, f"ATTACH {quote(tmp_path / 'other')} AS other; CREATE TABLE other.log(x)")
    reader = connect(tmp_path / locked, check_same_thread=False)
    run_each(reader, "BEGIN; SELECT count(*) FROM sqlite_schema")
    run_each(db, "BEGIN; INSERT INTO t(id) VALUES (1); INSERT INTO log VALUES (1)")
    with refused("database is locked", untouched=table):
        db.execute("COMMIT")
    db.execute("PRAGMA busy_timeout = 20000")
    threading.Thread(target=lambda: (time.sleep(0.05), reader.execute("COMMIT"))).start()
    db.execute("COMMIT")
    assert (stored_rows(table, "id"), scalar(db, "SELECT count(*) FROM log")) == ([(1,)], 1)
    connect(tmp_path / locked, timeout=0).execute("CREATE TABLE unlocked(x)")
