"""The four views of a table: what each shows, and that a statement sees one state."""

import json
import shutil
import sqlite3
import uuid

import lance
import pyarrow as pa
import pytest
from support.extension import FIXTURES, rows, scalar
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_writer,
    to_table,
)
from support.probe import connect_probed, store_requests
from support.shard_files import commit_change, mem_wal_dir, read_manifest, wal_path
from support.views import compact_with_lance, lance_merged, open_lance, ordered, stored_rows
from support.writing import flush, insert, insert_ids, open_memtable, refused, snapshot

STORY = "id, name, _source, _generation, _tombstone"


def named(name, *ids):
    return [(id, name, 0.0) for id in ids]


@pytest.fixture
def layered(place):
    """Keys in the base table, in an SSTable of Lance's, in one of ours and in the WAL."""
    table = create_table(place / "t.lance", base=named("base", 1, 2, 3, 4, 5))
    with lance_writer(table) as writer:
        writer.put(to_table(SIMPLE, named("replaced", 2) + named("first", 2, 6, 7)))
        writer.delete(pa.table({"id": [3]}, pa.schema([SIMPLE.field("id")])))
    db = open_memtable(table)
    insert(db, *named("second", 3, 6))
    db.execute("INSERT INTO t(id, _tombstone) VALUES (7, 1)")
    flush(db)
    insert(db, *named("replaced", 4), *named("wal", 4, 8))
    db.execute("INSERT INTO t(id, _tombstone) VALUES (5, 1), (6, 1)")
    db.close()
    return table


@pytest.mark.any_storage
def test_each_view(layered):
    before = snapshot(layered)
    assert stored_rows(layered, STORY) == [
        (1, "base", "base", None, 0),
        (2, "first", "sstable", 1, 0),
        (3, "second", "sstable", 2, 0),
        (4, "wal", "wal", None, 0),
        (8, "wal", "wal", None, 0),
    ]
    assert stored_rows(layered, view="flushed") == lance_merged(layered)
    assert stored_rows(layered, view="base") == named("base", 1, 2, 3, 4, 5)
    assert stored_rows(layered, STORY, view="physical") == ordered(
        [(id, "base", "base", None, 0) for id in (1, 2, 3, 4, 5)]
        + [(id, "first", "sstable", 1, 0) for id in (2, 6, 7)]
        + [(id, "second", "sstable", 2, 0) for id in (3, 6)]
        + [(id, "wal", "wal", None, 0) for id in (4, 8)]
        + [(2, "replaced", "sstable", 1, 0), (4, "replaced", "wal", None, 0)]
        + [(3, None, "sstable", 1, 1), (7, None, "sstable", 2, 1)]
        + [(5, None, "wal", None, 1), (6, None, "wal", None, 1)]
    )
    assert snapshot(layered) == before

    merged = stored_rows(layered)
    lance_flush(layered)
    assert merged == lance_merged(layered) == stored_rows(layered)


@pytest.mark.parametrize("view", ["merged", "flushed", "base", "physical"])
def test_look_ups_and_counts_agree_with_the_scan(layered, view):
    db = open_lance(layered, view=view)
    select = f"SELECT {STORY}, rowid FROM t"
    scanned = rows(db, select)
    assert scalar(db, "SELECT count(*) FROM t") == len({row[-1] for row in scanned}) == len(scanned)
    for id in [*range(10)] * 2:  # by then the keys are mapped in memory
        found = rows(db, select + " WHERE id = ?", id)
        assert ordered(found) == ordered(row for row in scanned if row[0] == id)
    assert ordered(rows(db, select + " WHERE id IN (2, 3, 4, 6, 9)")) == ordered(
        row for row in scanned if row[0] in (2, 3, 4, 6)
    )


def test_a_row_that_fails_the_filter_still_hides_older_ones(layered):
    assert rows(open_lance(layered), "SELECT id FROM t WHERE name = 'base'") == [(1,)]


def test_the_open_transaction_shows_in_the_views_that_have_the_wal(layered):
    db = open_memtable(layered, name="m")
    for view in ("merged", "flushed", "physical"):
        open_lance(layered, db, view, view=view)
    db.execute("BEGIN")
    insert(db, *named("pending", 4), name="m")
    names = "SELECT name FROM {} WHERE id = 4 ORDER BY _source, rowid"
    assert rows(db, names.format("merged")) == [("pending",)]
    assert rows(db, names.format("flushed")) == [("base",)]
    assert rows(db, names.format("physical")) == [("base",), ("replaced",), ("wal",), ("pending",)]
    function = "SELECT row ->> 'name' FROM lance_rows(?) WHERE row ->> 'id' = 4"
    assert scalar(db, function, layered) == "pending"
    db.execute("ROLLBACK")
    assert rows(db, names.format("merged")) == [("wal",)]


def test_the_function_form(layered, db):
    found = rows(db, "SELECT * FROM lance_rows(?) ORDER BY row", layered)
    assert [(json.loads(row), *rest) for row, *rest in found[:2]] == [
        ({"id": 1, "name": "base", "score": 0.0}, "base", None, None),
        ({"id": 2, "name": "first", "score": 0.0}, "sstable", UNSHARDED, 1),
    ]
    assert [source for _, source, *_ in found[2:]] == ["sstable", "wal", "wal"]
    lance.dataset(layered).delete("id = 1")
    counts = "SELECT (SELECT count(*) FROM lance_rows(?1, version)) FROM lance_versions(?1)"
    assert sorted(rows(db, counts, layered)) == [(4,), (5,), (5,)]


def test_the_sample_table_reads_as_in_lance():
    events = FIXTURES / "events.lance"
    found = stored_rows(events, "event_id, kind", view="flushed")
    assert found == ordered(
        (row[0], row[lance.dataset(events).schema.names.index("kind")])
        for row in lance_merged(events)
    )


def test_a_compacted_sstable_does_not_undo_later_changes_to_the_base(table):
    lance_flush(table, named("flushed", 1, 2))
    compact_with_lance(table)
    lance.dataset(table).delete("id = 1")
    assert stored_rows(table, "id, _source") == [(2, "base")]
    assert stored_rows(table, "id, _source", view="physical") == [(2, "base")]


def test_a_key_in_two_shards_comes_twice_as_in_lance(tmp_path):
    table = create_table(tmp_path / "t.lance", base=named("base", 1, 2), maintained_indexes=[])
    one, other = sorted(str(uuid.uuid4()) for _ in range(2))
    lance_flush(table, named("one", 1, 2), shard=one)
    with lance_writer(table, other) as writer:
        writer.put(to_table(SIMPLE, named("other", 1)))
        writer.delete(pa.table({"id": [2]}, pa.schema([SIMPLE.field("id")])))
    expected = named("one", 1) + named("other", 1) + named("one", 2)
    assert stored_rows(table) == lance_merged(table) == expected
    assert ordered(rows(open_lance(table), "SELECT * FROM t WHERE id IN (1, 2)")) == expected


def test_a_table_without_a_key_shows_every_row_once(tmp_path):
    schema = pa.schema([("n", pa.int64())])
    table = create_table(tmp_path / "t.lance", schema, base=[(1,)])
    db = open_lance(table)
    insert(db, (1,), (2,))
    flush(db)
    insert(db, (2,))
    expected = [(1, "base"), (1, "sstable"), (2, "sstable"), (2, "wal")]
    assert stored_rows(table, "n, _source") == expected


# ---- One state


def trim(table):
    """What a vacuum does to the compacted SSTables and the flushed WAL."""
    manifest = read_manifest(table, UNSHARDED)
    commit_change(table, UNSHARDED, sstables=[])
    for entry in manifest.sstables:
        shutil.rmtree(mem_wal_dir(table) / UNSHARDED / entry.path)
    for position in range(1, manifest.replay_after_wal_entry_position):
        wal_path(table, UNSHARDED, position).unlink(missing_ok=True)


def test_upkeep_between_any_two_requests_gives_all_rows_or_an_error(layered, tmp_path):
    expected, outcomes = stored_rows(layered), []
    done = shutil.copytree(layered, tmp_path / "done.lance")
    lance_flush(done)
    compact_with_lance(done)
    trim(done)
    link = tmp_path / "live.lance"

    def become(state):
        shutil.rmtree(link, ignore_errors=True)
        shutil.copytree(state, link)

    for moment in range(200):
        become(layered)
        db, asked = open_lance(link, connect_probed()), []

        def interfere(request, moment=moment, asked=asked):
            asked.append(request.key)
            if len(asked) == moment + 1:
                become(done)

        with store_requests(interfere):
            try:
                assert ordered(rows(db, "SELECT * FROM t")) == expected
                outcomes.append("rows")
            except sqlite3.OperationalError as error:
                assert "_gen_" in str(error) and "_gen_" in "".join(asked[: moment + 1])
                outcomes.append("error")
        assert ordered(rows(db, "SELECT * FROM t")) == expected
        db.close()
        if len(asked) <= moment:
            break
    assert outcomes[:5] == ["rows"] * 5 and "error" in outcomes and moment < 199


def test_a_connection_keeps_its_state_until_its_last_query_ends(layered):
    db, other = open_lance(layered), open_lance(layered)
    before = ordered(rows(db, "SELECT id, name, name FROM t"))
    cursor = db.execute("SELECT id, name, (SELECT name FROM t WHERE id = a.id) FROM t AS a")
    first = cursor.fetchone()
    other.execute("UPDATE t SET name = 'later'")
    assert ordered(rows(db, "SELECT id, name, name FROM t")) == before
    flush(other)
    assert ordered([first, *cursor]) == before
    assert rows(db, "SELECT DISTINCT name FROM t") == [("later",)]


def test_a_scan_outlives_the_transaction_that_it_began_in(table):
    db = open_lance(table)
    db.execute("BEGIN")
    insert_ids(db, *range(5))
    cursor = db.execute("SELECT id, name FROM t")
    insert_ids(db, *range(5, 3000))
    assert scalar(db, "SELECT count(*) FROM t") == 3000
    db.execute("COMMIT")
    assert cursor.fetchall() == [(id, f"n{id}") for id in range(5)]


@pytest.mark.parametrize("pattern", ["data/*", "*/*/*_gen_1/data/*", "*/*/*_gen_1/_versions/*st"])
def test_a_missing_file_is_an_error(layered, pattern):
    [path] = layered.glob(pattern)
    path.unlink()
    for sql in ("SELECT * FROM t", "SELECT * FROM t WHERE id IN (1, 2)"):
        with refused(path.name):
            rows(open_lance(layered), sql)


@pytest.mark.parametrize("kept", [[], [0], [1]])
def test_a_gap_in_the_generations_is_an_error(layered, kept):
    entries = read_manifest(layered, UNSHARDED).sstables
    commit_change(layered, UNSHARDED, sstables=[entries[i] for i in kept])
    for view in ("merged", "flushed", "physical"):
        with refused(f"gap in the generations: {1 if kept == [1] else 2} is neither"):
            stored_rows(layered, view=view)
    assert len(stored_rows(layered, view="base")) == 5


def test_a_gap_in_the_wal_is_an_error(layered):
    cursor = read_manifest(layered, UNSHARDED).replay_after_wal_entry_position
    wal_path(layered, UNSHARDED, cursor + 1).unlink()
    with refused("gap in the WAL"):
        stored_rows(layered)
    assert stored_rows(layered, view="flushed") == lance_merged(layered)


def test_a_mark_ahead_of_its_shard_is_an_error(table):
    lance_flush(table, named("old", 1))
    compact_with_lance(table)
    shutil.rmtree(mem_wal_dir(table))
    assert stored_rows(table) == named("old", 1)
    lance_writer(table).close()
    with refused("counts generation 1 as compacted"):
        stored_rows(table)


# ---- Schemas


def test_columns_follow_their_ids(layered):
    """The added column takes the id that _tombstone has in the SSTables."""
    db = open_lance(layered)
    lance.dataset(layered).add_columns(pa.field("flag", pa.bool_()))
    assert len(rows(db, "SELECT * FROM t")[0]) == 3
    lance.dataset(layered).alter_columns({"path": "name", "name": "title"})
    with refused("schema changed.*DROP"):
        rows(db, "SELECT id FROM t")
    lance.dataset(layered).drop_columns(["score"])
    assert stored_rows(layered, "id, title, flag") == [
        (1, "base", None),
        (2, "first", None),
        (3, "second", None),
        (4, "wal", None),
        (8, "wal", None),
    ]


def test_a_tombstone_has_nulls_in_columns_that_allow_none(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), pa.field("n", pa.int64(), nullable=False)])
    table = create_table(tmp_path / "t.lance", schema, base=[(1, 1), (2, 2)])
    db = open_lance(table)
    db.execute("DELETE FROM t WHERE id = 1")
    flush(db)
    assert stored_rows(table) == lance_merged(table) == [(2, 2)]
    assert rows(open_lance(table, view="physical"), "SELECT id FROM t WHERE n IS NULL") == [(1,)]


def test_a_column_that_we_cannot_write_is_read_before_and_after_a_flush(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("tags", pa.list_(pa.bool_(), 1))])
    table = create_table(tmp_path / "t.lance", schema, base=[(1, [True])])
    db = open_lance(table)
    with lance_writer(table) as writer:
        writer.put(to_table(lance.dataset(table).schema, [(2, [False])]))
        assert stored_rows(table) == [(1, "[true]"), (2, "[false]")]
    assert stored_rows(table) == [(1, "[true]"), (2, "[false]")]
    for statement in ("INSERT INTO t(id) VALUES (3)", "DELETE FROM t WHERE id = 9"):
        with refused("column 'tags'", untouched=table):
            db.execute(statement)


def test_a_table_made_again_at_the_same_path_is_read_afresh(table):
    db = open_lance(table)
    for name in ("first", "second"):
        shutil.rmtree(table)
        create_table(table, base=named(name, 1))
        insert(open_memtable(table), *named(name, 2))
        assert ordered(rows(db, "SELECT * FROM t")) == named(name, 1, 2)


# ---- Cost


def test_a_repeated_statement_reads_only_what_is_new(scratch):
    table = create_table(scratch / "t.lance")
    writer, db = open_memtable(table), open_lance(table, connect_probed())
    for id in range(300):
        insert_ids(writer, id)
        if id == 290:
            flush(writer)
    assert scalar(db, "SELECT count(*) FROM t") == 300
    insert_ids(writer, 300)
    with store_requests() as seen:
        assert scalar(db, "SELECT name FROM t WHERE id = 300") == "n300"
    in_shard = [request for request in seen if UNSHARDED in request.key]
    assert [r.operation for r in in_shard if r.operation != "stat"] == ["read"]


def test_count_and_limit_read_no_more_than_they_need(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(to_table(SIMPLE, named("x", *range(300))), table, max_rows_per_file=100)
    lance.dataset(table).delete("id = 150")
    lance.dataset(table).initialize_mem_wal(unsharded=True)
    db = open_lance(table, connect_probed())
    for sql, expected, files in [("count(*) FROM t", 299, 0), ("id FROM t LIMIT 1", 0, 1)]:
        with store_requests() as seen:
            assert scalar(db, f"SELECT {sql}") == expected
        assert len({request.key for request in seen if request.key.startswith("data/")}) == files


def test_an_interrupt_ends_a_scan_of_hidden_rows(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(to_table(SIMPLE, named("x", *range(500))), table, max_rows_per_file=10)
    db = open_lance(table, connect_probed())

    def interrupt(request):
        if request.key.startswith("data/"):
            db.interrupt()

    with store_requests(interrupt) as seen, refused("interrupted"):
        rows(db, "SELECT name FROM t WHERE id = -1")
    assert len({request.key for request in seen if request.key.startswith("data/")}) < 20


def test_rows_need_no_mem_wal(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(pa.table({"n": [1, 2]}), table)
    for view in ("merged", "flushed", "base", "physical"):
        assert stored_rows(table, "n, _shard_id", view=view) == [(1, None), (2, None)]
