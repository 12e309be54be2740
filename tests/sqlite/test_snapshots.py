"""A snapshot belongs to the connection, and its own writes lie on top, as with a plain table."""

import itertools
import random
import sqlite3

import pytest
from support.extension import connect, quote, rows
from support.oracle import create_table
from support.probe import connect_probed, store_requests
from support.views import open_lance, ordered, simple_rows, stored_rows
from support.writing import flush, insert, insert_ids, refused

BUCKETS = {"bucket_column": "id", "num_buckets": 4}


class Twin:
    """One connection to the Lance table and one to a plain table in a WAL-mode file."""

    def __init__(self, table, path):
        self.ours = open_lance(table, sync="off", max_memtable_rows=9)
        self.plain = connect(path, timeout=0)
        self.plain.execute("PRAGMA synchronous = off")
        self.cursors = []

    def run(self, sql):
        ours, plain = (db.execute(sql) for db in (self.ours, self.plain))
        assert (ordered(ours), ours.rowcount) == (ordered(plain), plain.rowcount), sql

    def open_query(self):
        sql = "SELECT score FROM (VALUES (0), (0), (0)) LEFT JOIN t ON id = column1"
        self.cursors.append([db.execute(sql) for db in (self.ours, self.plain)])

    def close_query(self, choose):
        for cursor in self.cursors.pop(choose.randrange(len(self.cursors))):
            cursor.close()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sharding", [{"unsharded": True}, BUCKETS], ids=str)
def test_two_connections_with_open_queries_agree_with_a_plain_table(scratch, sharding, seed):
    choose, base = random.Random(seed), simple_rows(*range(0, 12, 2))
    table = create_table(scratch / "t.lance", base=base, **sharding)
    plain = connect(scratch / "plain.db")
    plain.executescript(
        "PRAGMA journal_mode = WAL; CREATE TABLE t(id INT PRIMARY KEY, name, score)"
    )
    insert(plain, *base)
    writer, reader = (Twin(table, scratch / "plain.db") for _ in range(2))
    for step in range(500):
        twin, key, roll = choose.choice([writer, reader]), choose.randrange(12), choose.random()
        if roll < 0.12:
            twin.open_query()
        elif roll < 0.3 and twin.cursors:
            twin.close_query(choose)
        elif roll < 0.45 and twin is writer:
            ends = ["COMMIT", "ROLLBACK", "ROLLBACK TO s", "SAVEPOINT s"]
            twin.run(choose.choice(ends) if twin.ours.in_transaction else "SAVEPOINT s")
        elif roll < 0.8 and twin is writer:
            writes = [
                f"UPDATE t SET score = score + 1 WHERE id = {key}",
                f"UPDATE t SET score = score + 1 WHERE id % 3 = {key % 3}",
                f"UPDATE OR IGNORE t SET id = {choose.randrange(12)} WHERE id = {key}",
                f"INSERT OR IGNORE INTO t VALUES ({key}, 'new', {step})",
                f"REPLACE INTO t VALUES ({key}, 'replaced', {step})",
                f"DELETE FROM t WHERE id = {key}",
            ]
            twin.run(f"{choose.choice(writes)} -- {step}")
        twin.run(f"SELECT * FROM t WHERE id = {key}")
        twin.run("SELECT * FROM t")
    writer.ours.commit()
    assert stored_rows(table) == ordered(rows(writer.plain, "SELECT * FROM t"))


def test_a_write_on_an_old_snapshot_fails_only_where_its_rows_have_changed(tmp_path):
    table = create_table(tmp_path / "t.lance", base=simple_rows(1, 2, 3), identity_column="id")
    db = open_lance(table)
    scan = db.execute("SELECT id FROM t")
    open_lance(table).execute("UPDATE t SET name = 'theirs' WHERE id = 1")
    db.execute("UPDATE t SET name = 'ours' WHERE id = 2")
    assert ordered(rows(db, "SELECT name FROM t")) == [("n1",), ("n3",), ("ours",)]
    with pytest.raises(sqlite3.OperationalError) as raised:
        db.execute("UPDATE t SET score = 0 WHERE id = 1")
    assert raised.value.sqlite_errorname == "SQLITE_BUSY_SNAPSHOT"
    scan.close()
    assert ordered(rows(db, "SELECT name FROM t")) == [("n3",), ("ours",), ("theirs",)]


@pytest.fixture
def sharded(tmp_path):
    table = create_table(tmp_path / "t.lance", **BUCKETS)
    insert_ids(open_lance(table), *range(12))
    return table


def test_a_join_sees_one_state_of_all_shards(sharded):
    keys = ", ".join(f"({key})" for key in [0, 0, 0, *range(1, 12)])
    join = open_lance(sharded).execute(f"SELECT name FROM (VALUES {keys}) JOIN t ON id = column1")
    open_lance(sharded).execute("DELETE FROM t")
    assert len(join.fetchall()) == 14


@pytest.mark.parametrize("changed", ["id = 0", "id > 0"])
def test_an_open_look_up_is_followed_by_a_state_that_has_its_row(sharded, changed):
    db = open_lance(sharded)
    look_up = db.execute("SELECT name FROM t CROSS JOIN (VALUES (1), (2), (3)) WHERE id = ?", [0])
    open_lance(sharded).execute(f"DELETE FROM t WHERE {changed}")
    if changed == "id = 0":
        with refused("finish that query first"):
            rows(db, "SELECT id FROM t")
    else:
        assert rows(db, "SELECT id FROM t") == [(0,)]
    assert look_up.fetchall() == [("n0",)] * 3


@pytest.mark.parametrize("moves", [1, 2, 40])
def test_a_key_that_moves_while_shards_are_read_is_never_missed(tmp_path, moves):
    table = create_table(tmp_path / "t.lance", **BUCKETS)
    writer = open_lance(table, sync="off")
    insert_ids(writer, *range(100, 112))
    insert(writer, (0, "moving", 0))
    for start in range(8):
        db, listings = open_lance(table, connect_probed()), []

        def move(request, listings=listings, start=start):
            if request.operation == "list" and request.key.rstrip("/").endswith("/wal"):
                listings.append(request.key)
                if start % 4 < len(listings) <= start % 4 + moves:
                    writer.execute("UPDATE t SET id = (id + 1) % 100 WHERE name = 'moving'")

        with store_requests(move):
            [(count,)] = rows(db, "SELECT count(*) FROM t WHERE name = 'moving'")
        assert count == 1 or (count > 1 and moves > 2)
        assert len(listings) >= 4


@pytest.mark.parametrize("turns", [24, 400])
@pytest.mark.parametrize("verb", ["moves", "replaces"])
def test_nor_is_it_hidden_by_a_new_row_under_its_old_key(tmp_path, verb, turns):
    """Before each listing, every row leaves its key and another takes that."""
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=2)
    writer = open_lance(table, sync="off")
    insert_ids(writer, *range(1000))
    keys = [
        [id for (id,) in rows(writer, "SELECT id FROM t WHERE _shard_id = ?", shard)]
        for (shard,) in rows(writer, "SELECT DISTINCT _shard_id FROM t")
    ]
    writer.execute("DELETE FROM t")
    places = {name: keys[i].pop() for i, name in enumerate("ab")}
    insert(writer, *((id, name, 0) for name, id in places.items()))
    db, turn = open_lance(table, connect_probed()), itertools.count(1)

    def write(request):
        is_due = request.operation == "list" and request.key.endswith("wal")
        if not is_due or (now := next(turn)) > turns:
            return
        for i, (name, old) in enumerate(places.items()):
            if verb == "moves":
                places[name] = keys[(i + now) % 2].pop()
                writer.execute("UPDATE t SET id = ? WHERE id = ?", (places[name], old))
            else:
                writer.execute("DELETE FROM t WHERE id = ?", (old,))
            insert(writer, (old, "other" if verb == "moves" else name, 0))

    query = "SELECT DISTINCT name FROM t WHERE name != 'other' ORDER BY 1"
    with store_requests(write):
        if (verb, turns) == ("moves", 400):
            with refused("trade keys"):
                rows(db, query)
        else:
            assert rows(db, query) == [("a",), ("b",)]


@pytest.mark.parametrize("inner", ["t", "lance_rows({})"])
def test_a_subquery_beside_full_text_search_opens_the_table_once(spread, inner):
    db = open_lance(spread, connect_probed())
    db.execute("CREATE VIRTUAL TABLE notes USING fts5(body)")
    db.executemany("INSERT INTO notes VALUES (?)", [["word"]] * 20)
    flush(db, "all")
    count = f"SELECT count(*) FROM {inner.format(quote(spread))} WHERE body NOT NULL"
    with store_requests() as seen:
        assert rows(db, f"SELECT ({count}) FROM notes WHERE notes MATCH 'word'") == [(3,)] * 20
    assert sum(request.key.rstrip("/").endswith("/wal") for request in seen) == 1


@pytest.fixture
def three(tmp_path):
    return create_table(tmp_path / "t.lance", base=simple_rows(1, 2, 3, 4))


@pytest.mark.parametrize("undo", [["ROLLBACK TO s"], ["ROLLBACK", "BEGIN"]])
def test_a_query_ends_when_its_rows_are_rolled_back(three, undo):
    db = open_lance(three)
    earlier = db.execute("SELECT score FROM t")
    for statement in ("BEGIN", "SAVEPOINT s", "UPDATE t SET score = 99"):
        db.execute(statement)
    query = db.execute("SELECT rowid, * FROM t")
    for statement in undo:
        db.execute(statement)
    with pytest.raises(sqlite3.OperationalError) as raised:
        query.fetchall()
    assert raised.value.sqlite_errorname == "SQLITE_ABORT_ROLLBACK"
    assert earlier.fetchall() == [(0.5,), (1.0,), (1.5,), (2.0,)]
    insert_ids(db, 11, 12, 13)
    db.execute("DELETE FROM t WHERE id = 13")
    db.execute("COMMIT")
    assert stored_rows(three) == simple_rows(1, 2, 3, 4, 11, 12)


@pytest.mark.parametrize("opening", ["SELECT 1", "BEGIN"])
@pytest.mark.parametrize(
    "write", ["REPLACE INTO t VALUES (1, '', 0), (2, '', 0), (3, '', 0)", "DELETE FROM t"]
)
def test_a_query_from_before_the_transaction_loses_no_update(three, opening, write):
    db = open_lance(three)
    query = db.execute("SELECT * FROM t")
    open_lance(three).execute("UPDATE t SET score = 100 WHERE id = 3")
    db.execute("REPLACE INTO t VALUES (4, 'ours', 0)")
    db.execute(opening)
    with refused("have changed since"):
        db.execute(write)
        db.commit()
    query.close()
    assert stored_rows(three)[2:] == [(3, "n3", 100.0), (4, "ours", 0.0)]


def test_an_update_does_not_undo_what_its_function_wrote(three):
    db = open_lance(three)
    db.create_function("f", 1, lambda id: db.execute("DELETE FROM t WHERE id = 3").rowcount)
    with refused("another statement changed the table", untouched=three):
        db.execute("UPDATE t SET score = f(id)")


def test_a_savepoint_outlasts_the_twin_that_took_it(table):
    db = open_lance(table, open_lance(table), "twin")
    db.executescript("""BEGIN; SAVEPOINT a; INSERT INTO t(id) VALUES (1);
        INSERT INTO twin(id) VALUES (2); ROLLBACK TO a; DROP TABLE t;
        INSERT INTO twin(id) VALUES (3), (4); ROLLBACK TO a; COMMIT""")
    assert stored_rows(table) == []


def test_lance_rows_holds_no_snapshot_of_a_table_that_it_has_finished(three, table):
    db = open_lance(table)
    other = db.execute("SELECT row FROM lance_rows(?)", [str(three)])
    assert rows(db, "SELECT count(*) FROM lance_rows(?)", table) == [(0,)]
    insert_ids(open_lance(table), 1)
    assert rows(db, "SELECT id FROM t") == [(1,)] and other.fetchone()


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("id = 3 OR id IN (SELECT max(id) FROM t)", 2),
        ("(id = 1 AND score) OR (id = 3 AND score)", 2),
    ],
)
def test_a_snapshot_may_widen_while_rows_are_found(sharded, condition, count):
    db = open_lance(sharded)
    assert db.execute(f"UPDATE t SET name = '' WHERE {condition}").rowcount == count
    assert db.execute(f"DELETE FROM t WHERE {condition}").rowcount == count


def test_own_rows_never_keep_a_snapshot_from_widening(sharded):
    db = open_lance(sharded)
    look_up = db.execute("SELECT name FROM t CROSS JOIN (VALUES (1), (2), (3)) WHERE id = ?", [0])
    for id in range(50, 60):
        db.execute("INSERT INTO t(id) VALUES (?)", [id])
    assert rows(db, "SELECT count(*) FROM t") == [(22,)] and look_up.fetchone()
