"""The read tables show no value of a row without the power `rows`, and none to a stored trigger."""

import sqlite3
from contextlib import suppress

import lance
import pytest
from support.extension import connect, quote, rows
from support.upkeep import compact, create, flushed
from support.writing import refused

SECRET = "private@example.com"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """The secret is a key, the value of a shard, and part of a delete's predicate."""
    table = tmp_path_factory.mktemp("people") / "t.lance"
    create(table, "email TEXT PRIMARY KEY", shard_by="email")
    flushed(table, (SECRET,))
    compact(table)
    lance.dataset(table).create_scalar_index("email", "BTREE")
    lance.dataset(table).delete(f"email = 'not {SECRET}'")
    flushed(table, (SECRET,))
    return table


def telling_tables(db, table):
    found = set()
    for (name,) in rows(
        db, "SELECT name FROM lance_help WHERE signature LIKE '%(uri%' AND kind = 'table'"
    ):
        try:
            answer = rows(db, f"SELECT * FROM {name}(?)", table)
        except sqlite3.Error as error:
            answer = error
        if SECRET in repr(answer):
            found.add(name)
    return found


def test_no_table_tells_without_the_power(db, people, env):
    assert telling_tables(db, people) == {"lance_rows", "lance_shards", "lance_versions"}
    env["LANCE_SQLITE_ALLOW"] = "commit,delete"
    assert telling_tables(db, people) == set()
    assert rows(db, "SELECT shard_value FROM lance_shards(?)", people) == [(None,)]


def test_a_bucket_is_no_value_of_a_row(db, tmp_path, env):
    table = create(tmp_path / "t.lance", "id INTEGER PRIMARY KEY", shard_by="id", buckets=2)
    flushed(table, *((id,) for id in range(9)))
    env["LANCE_SQLITE_ALLOW"] = ""
    assert rows(db, "SELECT shard_value FROM lance_shards(?) ORDER BY 1", table) == [(0,), (1,)]


THEFTS = {
    "rows": ("", "INSERT INTO loot SELECT row FROM lance_rows({uri})"),
    "shard_value": ("", "INSERT INTO loot SELECT shard_value FROM lance_shards({uri})"),
    "predicate": ("", "INSERT INTO loot SELECT details FROM lance_versions({uri})"),
    "a view": (
        "CREATE VIEW v AS SELECT shard_value FROM lance_shards({uri}) WHERE on_error = 'skip';",
        "INSERT INTO loot SELECT * FROM v",
    ),
    "full text": (
        """CREATE VIRTUAL TABLE r USING lance_rows({uri});
        CREATE VIRTUAL TABLE words USING fts5(row, content = 'r');""",
        "INSERT INTO loot SELECT row FROM words",
    ),
}


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize("theft", THEFTS)
def test_a_stored_trigger_gets_values_only_inside_the_roots(people, tmp_path, env, theft, confined):
    setup, copy = (sql.format(uri=quote(people)) for sql in THEFTS[theft])
    connect(tmp_path / "strangers.db").executescript(
        f"""{setup} CREATE TABLE notes(x); CREATE TABLE loot(x);
        CREATE TRIGGER copy AFTER INSERT ON notes BEGIN {copy}; END"""
    )
    if confined:
        env.update(LANCE_SQLITE_ROOTS=str(people), LANCE_SQLITE_ALLOW="rows")
    db = connect()
    db.execute("ATTACH ? AS theirs", [str(tmp_path / "strangers.db")])
    with suppress(sqlite3.OperationalError):
        db.execute("INSERT INTO notes VALUES ('hello')")
    assert (SECRET in repr(rows(db, "SELECT * FROM loot"))) == confined


def test_the_users_own_statements_get_values_beside_triggers(people, tmp_path):
    db = connect(tmp_path / "own.db")
    values = f"SELECT shard_value FROM lance_shards({quote(people)})"
    db.executescript(
        f"""CREATE TABLE plain(x); CREATE TABLE watched(x); CREATE VIEW v AS {values};
        CREATE TEMP VIEW mine AS SELECT row ->> 'email' FROM lance_rows({quote(people)});
        CREATE TEMP TRIGGER own AFTER INSERT ON plain BEGIN SELECT 1; END;
        INSERT INTO plain SELECT * FROM v; DROP TRIGGER own;
        CREATE TRIGGER stored AFTER INSERT ON watched BEGIN SELECT 1; END;
        INSERT INTO plain SELECT * FROM v; INSERT INTO watched SELECT * FROM mine;
        CREATE TABLE copy AS {values}"""
    )
    everything = "SELECT * FROM plain UNION ALL SELECT * FROM watched UNION ALL SELECT * FROM copy"
    assert rows(db, everything) == [(SECRET,)] * 4
    with refused("shard_value shows values of rows.*set LANCE_SQLITE_ROOTS"):
        db.execute(f"INSERT INTO watched {values}")
