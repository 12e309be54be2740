"""On a disk our writers wait for each other as busy_timeout says, and do not conflict."""

import sqlite3
import threading

import pytest
from support.extension import connect, rows, scalar
from support.oracle import create_table
from support.probe import connect_probed, creates, once_before, store_requests
from support.views import stored_rows
from support.writing import flush, insert_ids, open_lance, refused

INCREMENT = "UPDATE t SET score = score + 1 WHERE id = 2"
CHANGES = [INCREMENT, "INSERT INTO t(id) VALUES (7)", "REPLACE INTO t SELECT * FROM t WHERE id = 2"]


def impatient(table, database=":memory:"):
    return open_lance(table, connect(database, timeout=0))


def code_of(db, statement):
    with pytest.raises(sqlite3.OperationalError, match="database is locked") as raised:
        db.execute(statement)
    return raised.value.sqlite_errorname


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK", "close"])
@pytest.mark.parametrize("reads_first", [False, True])
@pytest.mark.parametrize("change", CHANGES[:2])
def test_a_change_holds_the_table_until_its_transaction_ends(table, change, reads_first, end):
    insert_ids(db := open_lance(table), 2)
    other = impatient(table)
    db.execute("BEGIN")
    if reads_first:
        rows(db, "SELECT * FROM t WHERE id = 5")
        insert_ids(other, 3)
    db.execute(change)
    assert {code_of(other, each) for each in CHANGES} == {"SQLITE_BUSY"}
    assert rows(other, "SELECT score FROM t WHERE id = 2") == [(1.0,)] and len(flush(other)) == 1
    db.close() if end == "close" else db.execute(end)
    other.execute(INCREMENT)


def test_a_commit_that_is_busy_keeps_its_rows(table):
    db, other = open_lance(table), impatient(table)
    other.execute("BEGIN")
    insert_ids(other, 1)
    db.execute("BEGIN")
    db.execute(CHANGES[1])
    assert code_of(other, "COMMIT") == "SQLITE_BUSY" and other.in_transaction
    db.execute("COMMIT")
    other.execute("COMMIT")
    assert stored_rows(table, "id") == [(1,), (7,)]


def test_a_statement_that_fails_lets_go(table):
    insert_ids(db := open_lance(table), 7)
    with refused("UNIQUE"):
        db.execute(CHANGES[1])
    insert_ids(impatient(table), 1)


def test_upserts_to_different_shards_do_not_wait(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="id")
    db, other = open_lance(table, connect_probed()), impatient(table)
    with store_requests(once_before(creates("wal"), lambda: insert_ids(other, 2))):
        insert_ids(db, 1)
    assert stored_rows(table, "id") == [(1,), (2,)]


def test_a_table_that_was_only_read_is_held_during_the_commit(table, tmp_path):
    read = create_table(tmp_path / "read.lance")
    db, other = open_lance(read, open_lance(table, connect_probed()), "source"), impatient(read)
    db.execute("BEGIN")
    insert_ids(db, scalar(db, "SELECT count(*) FROM source"))
    codes = []
    with store_requests(
        once_before(creates("wal"), lambda: codes.append(code_of(other, CHANGES[1])))
    ):
        db.execute("COMMIT")
    other.execute(CHANGES[1])
    assert codes == ["SQLITE_BUSY"]


def test_every_increment_of_every_thread_succeeds(scratch):
    table = create_table(scratch / "t.lance", base=[(2, "counter", 0.0)])

    def increment():
        for _ in range(15):
            db = open_lance(table, connect(timeout=60), max_memtable_rows=1)
            for _ in range(2):
                db.execute(INCREMENT)
            db.close()

    threads = [threading.Thread(target=increment) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert stored_rows(table, "score") == [(120.0,)]
