"""An INSERT of rising integers looks few of them up, and still finds and guards each key."""

import sqlite3

import lance
import pyarrow as pa
import pytest
from support.extension import scalar
from support.upkeep import compact, create
from support.views import open_lance
from support.writing import flush, open_unlocked, refused

pytestmark = pytest.mark.parametrize("key_type", ["INTEGER", "SMALLINT"])


@pytest.fixture
def table(scratch, key_type):
    return create(scratch / "t.lance", f"name TEXT, id {key_type} PRIMARY KEY")


def insert_even(db, first, last, verb="INSERT"):
    db.execute(
        f"""WITH n(i) AS (SELECT ? UNION ALL SELECT i + 2 FROM n WHERE i < ?)
        {verb} INTO t SELECT 'ours', i FROM n""",
        [first, last],
    )


def name_of(table, key):
    return scalar(open_lance(table), "SELECT name FROM t WHERE id = ?", key)


@pytest.mark.parametrize("steps", range(4), ids=["transaction", "wal", "sstable", "base"])
@pytest.mark.parametrize("key", [-100, 1000])
def test_a_taken_key_is_found_after_a_long_run(table, steps, key):
    db = open_lance(table)
    insert_even(db, -3000, -2000)
    if steps == 0:
        db.execute("BEGIN")
    (open_lance(table) if steps else db).execute("REPLACE INTO t VALUES ('first', ?)", [key])
    if steps > 1:
        flush(db)
    if steps > 2:
        compact(table)
    with pytest.raises(sqlite3.IntegrityError):
        insert_even(db, -1000, 2000)
    insert_even(db, -1000, 2000, "INSERT OR IGNORE")
    db.commit()
    assert name_of(table, key) == "first"
    assert scalar(open_lance(table), "SELECT count(*) FROM t") == 501 + 1501


def test_a_key_that_lance_appends_between_two_runs_is_found(table):
    db = open_lance(table)
    insert_even(db, 0, 1000)
    dataset = lance.dataset(table)
    dataset.insert(pa.table({"name": ["theirs"], "id": [1900]}, dataset.schema))
    with pytest.raises(sqlite3.IntegrityError):
        insert_even(db, 1002, 2000)
    assert name_of(table, 1900) == "theirs"


def test_a_row_in_the_place_of_one_that_was_rolled_back_is_found(table):
    db = open_lance(table)
    db.execute("BEGIN")
    insert_even(db, 0, 1000)
    db.execute("SAVEPOINT before")
    db.execute("INSERT INTO t VALUES ('undone', 1002)")
    db.execute("ROLLBACK TO before")
    db.execute("REPLACE INTO t VALUES ('first', 1004)")
    with pytest.raises(sqlite3.IntegrityError):
        db.execute("INSERT INTO t VALUES ('second', 1004)")


def test_the_last_key_of_a_run_is_taken(table):
    db = open_lance(table)
    db.execute("BEGIN")
    insert_even(db, 0, 1000)
    with pytest.raises(sqlite3.IntegrityError):
        db.execute("INSERT INTO t VALUES ('again', 1000)")


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("key", [-200, -199])
def test_only_another_writer_of_its_keys_fails_the_commit(table, key, flushes):
    db, other = open_lance(table), open_unlocked(table, "lance_memtable")
    db.execute("BEGIN")
    insert_even(db, -1000, 0)
    other.execute("INSERT INTO t VALUES ('theirs', ?)", [key])
    if flushes:
        flush(other)
    if key % 2:
        db.execute("COMMIT")
    else:
        with refused("wrote no rows", untouched=table):
            db.execute("COMMIT")
    assert name_of(table, key) == "theirs"
    assert scalar(open_lance(table), "SELECT count(*) FROM t") == 1 + 501 * (key % 2)
