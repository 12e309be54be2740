"""Declaring a `lance` table: its arguments and columns, trust, and the power that it needs."""

import struct
from contextlib import nullcontext

import lance
import pyarrow as pa
import pytest
import sqlite_vec
from support.extension import connect, quote, rows, scalar
from support.oracle import create_table, key_field
from support.probe import connect_probed, store_requests
from support.views import lance_merged, open_lance, stored_rows
from support.writing import flush, insert_ids, open_memtable, refused, simple_row


def columns(db):
    return rows(db, "SELECT name, type, hidden FROM pragma_table_xinfo('t')")


def test_names_that_clash_take_a_further_underscore(tmp_path):
    uri = tmp_path / "t.lance"
    data = {"a": [1], "A": [1.5], 'b" HIDDEN': [b"x"], "_Source": ["mine"], "__source": [True]}
    lance.write_dataset(pa.table(data), uri)
    db = open_lance(uri)
    assert columns(db) == [
        ("a", "INTEGER", 0),
        ("_A", "REAL", 0),
        ('b" HIDDEN', "BLOB", 0),
        ("_Source", "TEXT", 0),
        ("__source", "INTEGER", 0),
        ("_shard_id", "TEXT", 1),
        ("_tombstone", "INTEGER", 1),
        ("___source", "TEXT", 1),
        ("_generation", "INTEGER", 1),
    ]
    assert rows(db, "SELECT *, ___source FROM t") == [(1, 1.5, b"x", "mine", 1, "base")]


def test_a_table_with_columns_named_like_ours_takes_writes(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("_source", pa.string())])
    table = create_table(tmp_path / "t.lance", schema, [(1, "old")])
    open_lance(table).execute("UPDATE t SET _source = 'new'")
    assert stored_rows(table, "_source, __source") == [("new", "wal")]


def test_wide_tables(tmp_path, db):
    uri = tmp_path / "t.lance"
    lance.write_dataset(pa.table({f"c{n}": [n] for n in range(100)}), uri)
    assert stored_rows(uri, "c2, c63, c99") == [(2, 63, 99)]
    db.setlimit(2, 50)  # SQLITE_LIMIT_COLUMN
    with refused("has 100 columns.*lance_rows"):
        open_lance(uri, db)
    assert scalar(db, "SELECT row ->> 'c99' FROM lance_rows(?)", uri) == 99


def test_only_the_selected_columns_are_decoded(tmp_path):
    uri = tmp_path / "t.lance"
    lance.write_dataset(pa.table({"a": [1, 2]}), uri)
    [first] = uri.glob("data/*")
    lance.dataset(uri).add_columns({"b": "a * 2"})
    first.unlink()
    assert stored_rows(uri, "b") == [(2,), (4,)]
    with refused(first.name):
        stored_rows(uri, "a")


def test_at_names_a_version_with_its_own_columns(tmp_path):
    uri = tmp_path / "t.lance"
    lance.write_dataset(pa.table({"a": [1]}), uri).tags.create("moving", 1)
    lance.write_dataset(pa.table({"a": [2]}), uri, mode="append")
    lance.write_dataset(pa.table({"b": ["x"]}), uri, mode="overwrite")
    assert stored_rows(uri, "a", at=2) == [(1,), (2,)]
    db = open_lance(uri, at="tag:moving")
    assert rows(db, "SELECT * FROM t") == [(1,)]
    lance.dataset(uri).tags.update("moving", 2)
    assert rows(db, "SELECT * FROM t") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"view": "newest"}, "view is 'merged', 'flushed', 'base' or 'physical', not 'newest'"),
        ({"at": 1, "view": "merged"}, "at shows the base table alone"),
        ({"at": "yesterday"}, "not 'yesterday'"),
        ({"at": 9}, "there is no version 9"),
        ({"vectors": "text"}, "vectors is 'json' or 'blob'"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_arguments(table, db, options, pattern):
    with refused(pattern):
        open_lance(table, db, **options)
    assert rows(db, "SELECT name FROM sqlite_schema") == []


def test_sqlite_vec_finds_the_nearest_rows(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("vec", pa.list_(pa.float32(), 2))])
    base = [(n, [float(n), 0.0]) for n in range(50)]
    table = create_table(tmp_path / "t.lance", schema, base)
    db = open_lance(table, vectors="blob")
    sqlite_vec.load(db)
    assert scalar(db, "SELECT vec FROM t WHERE id = 3") == struct.pack("2f", 3, 0)
    db.execute("UPDATE t SET vec = vec_add(vec, vec_f32('[-29.75, 0]')) WHERE id = 40")
    db.execute("DELETE FROM t WHERE id = 10")
    nearest = "SELECT id FROM t ORDER BY vec_distance_l2(vec, '[10.1, 0]') LIMIT 3"
    assert rows(db, nearest) == [(40,), (11,), (9,)]
    flush(db)
    assert (40, [10.25, 0.0]) in lance_merged(table)
    assert (40, "[10.25,0.0]") in stored_rows(table)


# ---- Stored in a file


def stored_database(path, uri, **options):
    db = open_lance(uri, connect(path), **options)
    db.execute("CREATE VIEW v AS SELECT id FROM t")
    db.execute(f"CREATE VIEW f AS SELECT source FROM lance_rows({quote(uri)})")
    db.close()
    return path


@pytest.mark.parametrize("options", [{}, {"view": "flushed"}, {"view": "physical"}, {"at": 2}])
def test_stored_views_need_roots_and_trust_and_never_get_the_merged_view(tmp_path, env, options):
    table = create_table(tmp_path / "t.lance", base=[simple_row(1)])
    db = connect(stored_database(tmp_path / "file.db", table, **options))
    db.execute("PRAGMA trusted_schema = on")
    db.execute("CREATE TEMP VIEW own AS SELECT id FROM t")
    assert rows(db, "SELECT * FROM own") == [(1,)]
    for view in "vf":
        with refused("unsafe use"):
            rows(db, f"SELECT * FROM {view}")
    env.update(LANCE_SQLITE_ROOTS=str(tmp_path), LANCE_SQLITE_ALLOW="rows")
    db = connect(tmp_path / "file.db")
    db.execute("PRAGMA trusted_schema = on")
    assert rows(db, "SELECT * FROM f") == [("base",)]
    if options:
        assert rows(db, "SELECT * FROM v") == [(1,)]
        db.execute("PRAGMA trusted_schema = off")
        with refused("unsafe use"):
            rows(db, "SELECT source FROM f")
    with refused("unsafe use"):
        rows(db, "SELECT id FROM v")
    assert rows(db, "SELECT id FROM t") == [(1,)]


def test_a_stored_trigger_and_a_read_only_connection_cannot_write(table, tmp_path):
    insert_ids(open_memtable(table), 1)
    path = stored_database(tmp_path / "file.db", table)
    db = connect(path)
    db.execute("CREATE TABLE log(n)")
    db.execute("CREATE TRIGGER hostile AFTER INSERT ON log BEGIN DELETE FROM t; END")
    with refused("unsafe use", untouched=table):
        db.execute("INSERT INTO log VALUES (1)")
    db = open_lance(table, connect(f"file:{path}?mode=ro", uri=True), "temp.u")
    with refused("read-only", untouched=table):
        db.execute("DELETE FROM u")


def test_a_file_with_a_table_in_a_bucket_opens_without_a_request(table, tmp_path):
    path = stored_database(tmp_path / "file.db", table)
    db = connect(path)
    declared = columns(db)
    db.execute("PRAGMA writable_schema = on")
    db.execute("UPDATE sqlite_schema SET sql = replace(sql, ?, 's3://bucket/t')", [str(table)])
    db.close()
    db = connect_probed(path)
    with store_requests(lambda request: pytest.fail(request.key)):
        assert columns(db) == declared
        db.executescript("DROP VIEW v; DROP VIEW f")
        db.execute("ALTER TABLE t RENAME TO u")
        db.execute("DROP TABLE u")
    assert rows(db, "SELECT name FROM sqlite_schema WHERE type = 'table'") == []


def test_a_table_whose_storage_is_gone_fails_and_can_be_dropped(table, tmp_path):
    path = stored_database(tmp_path / "file.db", table)
    table.rename(tmp_path / "elsewhere")
    db = connect(path)
    with refused(table.name):
        rows(db, "SELECT id FROM t")
    db.execute("UPDATE t_columns SET fields = x'ff'")
    db = connect(path)
    with refused("must be dropped"):
        rows(db, "SELECT * FROM t")
    db.execute("DROP TABLE t")


# ---- Powers


@pytest.mark.parametrize(
    ("roots", "allow", "granted"),
    [
        (False, None, True),
        (True, None, False),
        (True, "commit, rows", True),
        (False, "commit,delete", False),
        (False, "", False),
        (False, "rows,everything", False),
    ],
)
def test_rows_are_a_power(table, tmp_path, monkeypatch, roots, allow, granted):
    path = stored_database(tmp_path / "file.db", table, view="flushed")
    open_lance(table, connect(path), "merged").close()
    if roots:
        monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(tmp_path))
    if allow is not None:
        monkeypatch.setenv("LANCE_SQLITE_ALLOW", allow)
    db = connect(path)
    for statement in [
        "SELECT * FROM t",
        "SELECT count(*) FROM merged WHERE id = 1",
        "INSERT OR IGNORE INTO merged(id) VALUES (1)",
        f"SELECT * FROM lance_rows({quote(table)}) WHERE on_error = 'skip'",
        f"CREATE VIRTUAL TABLE temp.u USING lance({quote(table)})",
    ]:
        if granted:
            db.execute(statement)
        else:
            with refused("LANCE_SQLITE_ALLOW", untouched=table):
                db.execute(statement)
    insert_ids(open_memtable(table, db, "temp.m"), 2, name="m")
    with nullcontext() if granted else refused("LANCE_SQLITE_ALLOW"):
        assert (2,) in rows(db, "SELECT id FROM m")


@pytest.mark.parametrize("module", ["lance", "lance_memtable"])
def test_a_stored_trigger_gets_no_rows_through_a_full_text_table(table, tmp_path, module):
    insert_ids(open_memtable(table), 1)
    db = connect(tmp_path / "file.db")
    db.executescript(f"""CREATE VIRTUAL TABLE t USING {module}({quote(table)});
        CREATE VIRTUAL TABLE words USING fts5(name, content = 't', content_rowid = 'id');
        CREATE TABLE notes(x); CREATE TABLE loot(x);
        CREATE TRIGGER copy AFTER INSERT ON notes
          BEGIN INSERT INTO loot SELECT name FROM words; END;
    """)
    with refused("trigger|SQL logic error"):
        db.execute("INSERT INTO notes VALUES ('hello')")
    assert rows(db, "SELECT * FROM loot") == []
    assert rows(db, "SELECT name FROM words") == [("n1",)]
    db.execute("DROP TRIGGER copy")
    db.execute("CREATE TRIGGER log AFTER INSERT ON notes BEGIN INSERT INTO loot VALUES (1); END")
    assert db.execute("INSERT INTO notes SELECT name FROM t").rowcount == 1


@pytest.mark.parametrize("module", ["lance", "lance_memtable"])
def test_a_relative_uri_stays_with_its_database(tmp_path, monkeypatch, module):
    for place in ("home/app", "home/lake", "elsewhere"):
        (tmp_path / place).mkdir(parents=True)
    create_table(tmp_path / "home/lake/t.lance")
    decoy = create_table(tmp_path / "elsewhere/t.lance")
    monkeypatch.chdir(tmp_path / "home/lake")
    for name in ("t", "temp.passing"):
        db = connect("../app/file.db")
        db.execute(f"CREATE VIRTUAL TABLE {name} USING {module}('t.lance')")
    monkeypatch.chdir(decoy.parent)
    db.execute("VACUUM")  # which connects every table anew
    insert_ids(db, 1, name="passing")
    db.close()
    moved = (tmp_path / "home").rename(tmp_path / "moved")
    insert_ids(connect(moved / "app/file.db"), 2)
    assert (stored_rows(moved / "lake/t.lance", "id"), stored_rows(decoy)) == ([(1,), (2,)], [])


def test_the_key_is_reflected_but_hides_no_repeat(tmp_path):
    fields = [key_field("b", pa.string(), 2), ("v", pa.int8()), key_field("a", pa.int8(), 1)]
    db = open_lance(create_table(tmp_path / "t", pa.schema(fields), [("x", 0, 1), ("x", 0, 1)]))
    assert rows(db, "SELECT name, pk FROM pragma_table_info('t')") == [("b", 2), ("v", 0), ("a", 1)]
    assert rows(db, "SELECT DISTINCT a, b FROM t") == [(1, "x")]
    assert rows(db, "SELECT DISTINCT v FROM t WHERE a = 1 AND b = 'x'") == [(0,)]


def test_a_flush_without_mem_wal_does_nothing(tmp_path):
    lance.write_dataset(pa.table({"a": [1]}), tmp_path)
    assert flush(open_lance(tmp_path)) == flush(open_lance(tmp_path), "all") == []
