"""The recipes for rows in docs/cookbook.md."""

import json

import lance
import pyarrow as pa
import pytest
import sqlite_vec
from support.extension import connect, rows
from support.oracle import create_table, key_field
from support.pages import page_text, sections, sql_blocks
from support.shard_files import copy_fixture
from support.views import open_lance, stored_rows
from support.writing import flush

RECIPES = sections(page_text("cookbook.md"), 3)


@pytest.fixture
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return copy_fixture("events.lance", tmp_path)


def run(db, text, **parameters):
    """The result of each statement of the SQL blocks."""
    statements = [part for part in "".join(sql_blocks(text)).split(";") if part.strip()]
    return [db.execute(statement, parameters).fetchall() for statement in statements]


def test_the_story_of_a_key(events, db):
    writer = open_lance(events)
    writer.execute("UPDATE t SET kind = 'first' WHERE event_id = 7")
    flush(writer)
    writer.execute("DELETE FROM t WHERE event_id = 7")
    writer.execute("INSERT INTO t(event_id, kind) VALUES (7, 'second')")
    story = run(db, RECIPES["The story of one key"], key=7)[-1]
    assert [(row[0], row[3]) for row in story] == [
        ("base", 0),
        ("sstable", 0),
        ("wal", 1),
        ("wal", 0),
    ]
    assert [row[5] for row in story[1:]] == ["first", None, "second"]


def test_rows_that_differ(events, db):
    [found] = run(
        db, RECIPES["Rows that differ between two versions"], uri=str(events), old=3, new=8
    )
    old, new = (set(stored_rows(events, "event_id, kind, amount", at=at)) for at in (3, 8))
    for change, expected in [("removed", old - new), ("added", new - old)]:
        ids = {json.loads(row)["event_id"] for kind, row in found if kind == change}
        assert ids >= {row[0] for row in expected} and expected
    unchanged = rows(db, "SELECT count(*) FROM lance_rows(?, 3)", events)[0][0]
    assert sum(kind == "removed" for kind, _ in found) < unchanged
    assert sum(1 if kind == "added" else -1 for kind, _ in found) == len(new) - len(old)


def test_equal_rows_that_differ_in_number(db, tmp_path):
    lance.write_dataset(pa.table({"n": [1, 2]}), tmp_path / "t.lance").insert(pa.table({"n": [1]}))
    recipe = RECIPES["Rows that differ between two versions"]
    found = run(db, recipe, uri=str(tmp_path / "t.lance"), old=1, new=2)
    assert found == [[("added", '{"n":1}')]]


def test_nearest_neighbours(events):
    schema = pa.schema(
        [key_field("id", pa.int64()), ("body", pa.string()), ("vec", pa.list_(pa.float32(), 2))]
    )
    base = [(n, f"doc {n}", [1.0, float(n)]) for n in range(9)] + [(9, "no vector", None)]
    create_table(events.with_name("docs.lance"), schema, base)
    db = connect()
    sqlite_vec.load(db)
    found = run(db, RECIPES["Nearest neighbours"], query="[1, 1.1]")[-1]
    assert [row[0] for row in found] == [1, 2, 3, 4, 5]
