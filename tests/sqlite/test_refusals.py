"""What the writer refuses, and who may not write. Every refusal leaves storage untouched."""

import sqlite3
from contextlib import suppress

import lance
import lancedb
import numpy as np
import pyarrow as pa
import pytest
from support.arrow_data import encode
from support.extension import connect, quote, rows
from support.manifests import add_fragment_reuse_index, edit_manifest, set_flags
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_ids,
    lance_scanner,
    to_table,
)
from support.probe import FAIL, connect_probed, store_requests
from support.rte import with_rte
from support.shard_files import commit_change, invent_shard, wal_path
from support.writing import flush, insert, insert_ids, open_memtable, refused, unflushed_ids


def test_a_table_without_mem_wal(tmp_path):
    lance.write_dataset(SIMPLE.empty_table(), tmp_path / "t.lance")
    with refused('t.lance: MemWAL is not on.*"RTE", then refuses.*before you use', tmp_path):
        open_memtable(tmp_path / "t.lance")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs a table"),
        ("'nowhere.lance'", "nowhere.lance"),
        ("'t', shard='7'", "UUID, not '7'"),
        ("'t', rows=7", "rows"),
    ],
)
def test_bad_arguments(db, arguments, message):
    with refused(message):
        db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable({arguments})")
    assert rows(db, "SELECT * FROM sqlite_schema") == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"reader": 512, "writer": 512}, "unsupported.*FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS"),
        ({"writer": 1 << 41}, "unsupported.*bit 41"),
        ({"reader": 1 << 63}, "unsupported.*bit 63"),
    ],
)
def test_unsupported_flags_also_when_they_appear_later(table, flags, message):
    db = open_memtable(table)
    insert_ids(db, 1)
    lance.dataset(table).update_config({"a": "new version"})
    set_flags(table, **flags)
    attempts = [
        lambda: insert_ids(open_memtable(table), 2),
        lambda: insert_ids(db, 2),
        lambda: flush(db),
    ]
    for attempt in attempts:
        with refused(message, table):
            attempt()


def test_bit_10_is_another_capability_and_is_written_to(table):
    set_flags(table, reader=1024, writer=1024)
    insert_ids(db := open_memtable(table), 1)
    flush(db)
    assert lance_ids(table) == [1]


def test_stable_row_ids_are_refused_only_with_a_fragment_reuse_index(tmp_path):
    table = tmp_path / "t.lance"
    data = lance.write_dataset(SIMPLE.empty_table(), table, enable_stable_row_ids=True)
    data.initialize_mem_wal(unsharded=True)
    insert_ids(db := open_memtable(table), 1)
    flush(db)
    assert lance_ids(table) == [1]
    add_fragment_reuse_index(table)
    with refused("stable row ids.*fragment reuse index", table):
        insert_ids(db, 2)


def test_a_sealed_shard_stops_the_whole_commit(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    owner, db = open_memtable(table), open_memtable(table)
    insert_ids(owner, 1, 2, 3)
    [(id, shard), *_] = rows(db, "SELECT id, _shard_id FROM t ORDER BY _shard_id DESC")
    commit_change(table, shard, status=1)
    for connection in (db, owner):
        with refused(f"wrote no rows.*{shard}.*SEALED", table):
            insert_ids(connection, 1, 2, 3)
    with refused("SEALED", table):
        flush(db, shard)
    assert unflushed_ids(db) == [1, 2, 3]
    commit_change(table, shard, status=0)
    insert_ids(owner, id)


@pytest.mark.parametrize(
    "type", [pa.float64(), pa.date32(), pa.timestamp("us"), pa.binary(4)], ids=str
)
def test_a_key_that_lance_cannot_flush(tmp_path, type):
    # Lance 15 refuses to turn MemWAL on for such a key, so the index comes from another table.
    table = tmp_path / "t.lance"
    lance.write_dataset(pa.schema([key_field("odd", type)]).empty_table(), table)
    with edit_manifest(create_table(tmp_path / "other")) as other, edit_manifest(table) as manifest:
        manifest.indices = other.indices
    db = open_memtable(table)
    with refused("key.*odd", table):
        insert(db, (1,))


@pytest.mark.parametrize(
    "type",
    [
        pa.list_(pa.bool_(), 2),
        pa.map_(pa.string(), pa.list_(pa.bool_(), 2)),
        pa.list_(pa.struct([("inner", pa.list_(pa.string(), 2))])),
    ],
    ids=str,
)
def test_a_column_that_we_cannot_write(tmp_path, type):
    table = create_table(tmp_path / "t.lance", SIMPLE.append(pa.field("odd", type)))
    with refused("column 'odd' has an unsupported type", table):
        open_memtable(table)


@pytest.mark.parametrize(
    "type", [pa.list_(pa.float32(), (4 << 20) + 1), pa.binary((16 << 20) + 1)], ids=str
)
def test_a_value_past_the_width_limit(tmp_path, type):
    table = create_table(tmp_path / "t.lance", SIMPLE.append(pa.field("odd", type)))
    with refused("column 'odd'.*16 MiB", table):
        open_memtable(table)


def test_columns_that_differ_only_in_case(tmp_path):
    table = create_table(tmp_path / "t.lance", SIMPLE.append(pa.field("Name", pa.string())))
    with refused("'name' and 'Name' differ only in case", table):
        open_memtable(table)


def test_a_reason_that_concerns_only_writing_stops_no_select(table, monkeypatch):
    insert_ids(open_memtable(table), 1)
    set_flags(table, writer=1 << 41)
    assert unflushed_ids(open_memtable(table)) == [1]
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(table))
    with refused("unsupported.*bit 41"):
        open_memtable(table)


def test_unflushed_rows_of_a_key_that_lance_cannot_flush_are_not_guessed_at(tmp_path):
    schema = pa.schema([key_field("odd", pa.float64())])
    table = tmp_path / "t.lance"
    lance.write_dataset(schema.empty_table(), table)
    with edit_manifest(create_table(tmp_path / "other")) as other, edit_manifest(table) as manifest:
        manifest.indices = other.indices
    invent_shard(table, UNSHARDED, 0)
    rows_twice = to_table(schema.with_metadata({"writer_epoch": "1"}), [(1.5,), (1.5,)])
    wal_path(table, UNSHARDED, 1).parent.mkdir()
    wal_path(table, UNSHARDED, 1).write_bytes(encode(*rows_twice.to_batches()))
    with refused("key.*odd"):
        rows(open_memtable(table), "SELECT * FROM t")


def test_a_view_is_not_flushed_in_place_of_its_tables(tmp_path, table):
    db = open_memtable(create_table(tmp_path / "other.lance"), open_memtable(table), "other")
    insert_ids(db, 1)
    insert_ids(db, 2, name="other")
    db.execute("CREATE TEMP VIEW both_tables AS SELECT * FROM t UNION ALL SELECT * FROM other")
    db.execute("CREATE TEMP VIEW t AS SELECT * FROM other")
    for name in ("both_tables", "temp.both_tables", "t"):
        with refused(f"no lance_memtable table named '{name}'", tmp_path):
            flush(db, name=name)
    assert len(flush(db, name="main.t")) == 1 and lance_ids(table) == [1]


def test_advice_leaves_a_path_alone(tmp_path):
    table = create_table(tmp_path / "<table>.lance")
    insert_ids(open_memtable(table), 1)
    commit_change(table, UNSHARDED, writer_epoch=2)
    with refused(r"/<table>.lance: .*lance_flush\('it''s', 'all'\)"):
        flush(open_memtable(table, name='"it\'s"'), name="it's")


def test_legacy_storage(tmp_path):
    db = open_memtable(create_table(tmp_path / "t.lance", storage="legacy"))
    with refused("unsupported storage version 0.1"):
        insert_ids(db, 1)


@pytest.fixture
def indexed(tmp_path):
    schema = SIMPLE.append(pa.field("vector", pa.list_(pa.float32(), 4)))
    vectors = np.random.default_rng(0).random((20, 4)).tolist()
    base = [(id, "old words", 0.0, vector) for id, vector in enumerate(vectors)]
    data = lance.write_dataset(to_table(schema, base), tmp_path / "t.lance")
    data.create_scalar_index("score", "BTREE", name="by_score")
    data.create_scalar_index("name", "INVERTED", name="by_words")
    return data.create_index("vector", "IVF_FLAT", name="by_vector", num_partitions=1)


def test_a_confined_host_shows_no_rows_that_the_first_release_refused(indexed, monkeypatch):
    indexed.initialize_mem_wal(unsharded=True, maintained_indexes=["by_vector"])
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", indexed.uri)
    insert(db := open_memtable(indexed.uri), (30, "secret", 7, "[1, 2, 3, 4]"))
    with refused("LANCE_SQLITE_ALLOW"):
        unflushed_ids(db)
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows")
    assert unflushed_ids(db) == [30]


def test_maintained_btree_and_full_text_indexes_are_fine(tmp_path, indexed):
    indexed.initialize_mem_wal(unsharded=True, maintained_indexes=["by_score", "by_words"])
    insert(db := open_memtable(indexed.uri), (3, "fresh words", 7, "[1, 2, 3, 4]"))
    flush(db)
    assert lance_scanner(indexed.uri).filter("score = 7").to_table()["id"].to_pylist() == [3]
    search = (
        lancedb.connect(tmp_path)
        .open_table("t")
        .search("fresh", query_type="fts", fts_columns="name")
    )
    assert [row["id"] for row in with_rte(search).to_list()] == [3]


@pytest.fixture
def stored(tmp_path, table):
    """A database file whose table `t` has an unflushed row."""
    insert_ids(open_memtable(table, connect(tmp_path / "db")), 1)
    return tmp_path / "db"


@pytest.mark.parametrize("trusted", ["ON", "OFF"])
@pytest.mark.parametrize(
    ("planted", "bait"),
    [
        ("CREATE VIEW v AS SELECT lance_flush('t', 'all')", "SELECT * FROM v"),
        ("CREATE VIEW v AS SELECT * FROM t", "SELECT * FROM v"),
        (
            "CREATE TABLE x(a); CREATE TRIGGER g AFTER INSERT ON x "
            "BEGIN INSERT INTO t(id) VALUES (2); END",
            "INSERT INTO x VALUES (1)",
        ),
        (
            "CREATE TABLE x(a); CREATE TRIGGER g AFTER INSERT ON x "
            "BEGIN SELECT lance_flush('t', 'all'); END",
            "INSERT INTO x VALUES (1)",
        ),
        ("CREATE TABLE x(a CHECK (lance_flush('t', 'all') <> ''))", "INSERT INTO x VALUES (1)"),
        (
            "CREATE TABLE x(a CHECK (lance_flush('t', 'all') <> '')); INSERT INTO x VALUES (1)",
            "PRAGMA integrity_check",
        ),
        ("CREATE TABLE x(a, b DEFAULT (lance_flush('t', 'all')))", "INSERT INTO x(a) VALUES (1)"),
        (
            "CREATE TABLE x(a, b AS (lance_flush('t', 'all'))); INSERT INTO x VALUES (1)",
            "SELECT * FROM x",
        ),
    ],
)
def test_a_strangers_schema_cannot_write_or_flush(table, stored, planted, bait, trusted):
    stranger = sqlite3.connect(stored, isolation_level=None)
    stranger.create_function("lance_flush", 2, lambda *_: "harmless", deterministic=True)
    stranger.executescript(planted)
    stranger.close()
    db = connect(stored)
    db.execute(f"PRAGMA trusted_schema = {trusted}")
    with refused("unsafe use|bare SELECT|non-deterministic", table):
        db.execute(bait).fetchall()


@pytest.mark.parametrize("how", ["mode=ro", "immutable=1", "query_only"])
@pytest.mark.parametrize("name", ["t", "temporary_table"])
def test_a_read_only_connection_cannot_write_or_flush(table, stored, how, name):
    db = connect(f"file:{stored}?{how}", uri=True)
    open_memtable(table, db, "temp.temporary_table")
    db.execute(f"PRAGMA query_only = {how == 'query_only'}")
    assert unflushed_ids(db, name) == [1]
    with refused("read-?only", table):
        insert_ids(db, 2, name=name)
    with refused("read-only|query_only", table):
        flush(db, "all", name=name)


@pytest.mark.parametrize(
    "script",
    [
        "BEGIN; SELECT lance_flush('t')",
        "INSERT INTO x VALUES (lance_flush('t'))",
        "SELECT lance_flush('t') FROM x",
        "INSERT INTO t(id, name) VALUES (2, lance_flush('t'))",
    ],
)
def test_flush_runs_only_in_a_bare_select(table, script):
    db = open_memtable(table)
    db.executescript("CREATE TABLE x(a); INSERT INTO x VALUES (1); INSERT INTO t(id) VALUES (1)")
    with refused("bare SELECT outside a transaction: commit first", table):
        db.executescript(script)


def test_opening_and_inspecting_a_stored_table_only_reads(table, stored):
    db = connect_probed(stored)
    with store_requests() as seen:
        db.executescript("PRAGMA table_info(t); PRAGMA integrity_check; SELECT * FROM t; VACUUM")
    assert seen and {request.operation for request in seen} <= {"read", "list", "stat"}


@pytest.mark.parametrize(
    "columns_are",
    [
        "TABLE",
        "VIEW t_columns AS SELECT name AS fields FROM lance_schema('s3://b/t')",
        "VIRTUAL TABLE t_columns USING lance_indexes('s3://b/t')",
    ],
)
def test_a_stored_remote_table_is_declared_without_any_request(table, stored, columns_are):
    if columns_are != "TABLE":
        connect(stored).executescript(f"DROP TABLE t_columns; CREATE {columns_are}")
    stranger = sqlite3.connect(stored, isolation_level=None)
    stranger.execute("PRAGMA writable_schema = ON")
    stranger.execute(
        "UPDATE sqlite_schema SET sql = replace(sql, ?, ?)", [quote(table), "'s3://b/t'"]
    )
    stranger.close()
    db = connect_probed(stored)
    with store_requests(lambda request: FAIL) as seen:
        names = [name for _, name, *_ in rows(db, "PRAGMA table_info(t)")]
        assert names == (SIMPLE.names if columns_are == "TABLE" else ["unavailable"])
        db.executescript("PRAGMA integrity_check; VACUUM")
    assert seen == []


@pytest.mark.parametrize("disguise", ["view", "memtable"])
@pytest.mark.parametrize(
    ("module", "shadow", "columns"),
    [
        ("rtree(id, a, b)", "x_node", ["nodeno", "data"]),
        ("rtree(id, a, b)", "sqlite_stat1", ["tbl", "idx", "stat"]),
        ("fts5(a)", "x_config", ["k", "v"]),
    ],
)
def test_listing_a_schema_scans_no_table_in_place_of_a_shadow_table(
    tmp_path, module, shadow, columns, disguise
):
    table = create_table(tmp_path / "t.lance", pa.schema([(name, pa.int64()) for name in columns]))
    path, stranger = tmp_path / "stranger.db", connect(tmp_path / "stranger.db")
    stranger.executescript(f"CREATE VIRTUAL TABLE x USING {module}; ANALYZE; DROP TABLE {shadow}")
    stranger.execute("PRAGMA writable_schema = ON")
    if disguise == "view":
        shown = ", ".join(f"shard_id AS {name}" for name in columns)
        definition = f"VIEW {shadow} AS SELECT {shown} FROM lance_shards({quote(table)})"
    else:
        definition = f"VIRTUAL TABLE {shadow} USING lance_memtable({quote(table)})"
    stranger.execute(f"CREATE {definition}")
    stranger.execute(
        "UPDATE sqlite_schema SET sql = replace(sql, ?, ?)", [quote(table), "'s3://b/t'"]
    )
    stranger.close()
    db = connect_probed(path)
    db.execute("PRAGMA trusted_schema = ON")
    with store_requests(lambda request: FAIL) as seen:
        for sql in ("PRAGMA table_list", "PRAGMA table_info(x)"):
            with suppress(sqlite3.Error):
                rows(db, sql)
        assert seen == []
        with suppress(sqlite3.Error):
            rows(db, f"SELECT * FROM {shadow}")
        assert seen, "a statement of the user's own does reach the uri"
