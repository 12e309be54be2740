"""Flags fail closed, and the tables that explain a refusal always answer."""

import sqlite3

import lance
import pytest
from support.base_tables import EXPLAINING, REFUSING, invent_table, lance_table
from support.extension import records, rows, scalar
from support.manifests import add_fragment_reuse_index, edit_manifest, manifest_path, set_flags

BIT_9 = "FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS"


@pytest.fixture
def table(tmp_path):
    return invent_table(tmp_path / "t.lance", versions=2)


def succeeds(action, refusal):
    try:
        action()
    except refusal as error:
        assert "flag" in str(error).lower()
        return False
    return True


def test_flags_that_lance_sets(db, tmp_path):
    dataset = lance_table(tmp_path, enable_stable_row_ids=True)
    dataset.delete("id = 1")
    dataset.update_config({"a": "b"})
    found = "SELECT version, name, reader, writer FROM lance_feature_flags(?, ?) WHERE writer"
    assert rows(db, found, tmp_path, 1) == [(1, "FLAG_STABLE_ROW_IDS", 1, 1)]
    assert rows(db, found, tmp_path, None) == [
        (3, "FLAG_DELETION_FILES", 1, 1),
        (3, "FLAG_STABLE_ROW_IDS", 1, 1),
        (3, "FLAG_TABLE_CONFIG", 0, 1),
    ]


def test_every_named_bit_has_a_row(db, table):
    found = records(db, "SELECT * FROM lance_feature_flags(?)", table)
    assert [(row["bit"], row["value"]) for row in found] == [(bit, 1 << bit) for bit in range(22)]
    assert all(row["name"] and row["description"] and not row["reader"] for row in found)
    assert (found[9]["name"], found[9]["supported"]) == (BIT_9, 0)
    assert (found[10]["name"], found[10]["supported"]) == ("FLAG_FRAGMENT_REUSE_INDEX", 1)


@pytest.mark.newest_lance
def test_we_read_exactly_what_lance_reads(db, tmp_path):
    lance_table(tmp_path, enable_stable_row_ids=True)
    original = manifest_path(tmp_path).read_bytes()

    def both_open(reader, writer, highest_field_id=()):
        manifest_path(tmp_path).write_bytes(original)
        set_flags(tmp_path, reader=reader, writer=writer)
        with edit_manifest(tmp_path) as manifest:
            manifest.set(24, *highest_field_id)
        ours = succeeds(lambda: rows(db, "SELECT * FROM lance_schema(?)", tmp_path), sqlite3.Error)
        theirs = succeeds(lambda: lance.dataset(tmp_path), (ValueError, OSError))
        assert ours == theirs, (reader, writer, highest_field_id)
        return ours

    for bit in [*range(24), 40, 63]:
        value = 1 << bit
        if bit not in (6, 9, 12, 20):
            both_open(value, 0)
            both_open(0, value)
        opens = both_open(value, value)
        if bit == 13:
            opens = both_open(value | 1 << 7, value | 1 << 7)
        if bit == 15:
            assert not both_open(0, 0, [9]) and not both_open(value, value, [9])
            opens = both_open(0, value, [9])
        supported = "SELECT supported FROM lance_feature_flags(?) WHERE bit = ?"
        assert scalar(db, supported, tmp_path, bit) == opens, bit


def test_a_refusal_names_each_bit(db, table):
    set_flags(table, reader=1 | 1 << 9 | 1 << 40 | 1 << 63, writer=1 << 41)
    message = f"{table}: version 2 has unsupported reader feature flags: "
    message += f"bit 9 ({BIT_9}), bit 40, bit 63"
    for function in [*REFUSING, "lance_sstables", "lance_shards", "lance_wal"]:
        with pytest.raises(sqlite3.OperationalError) as refusal:
            rows(db, f"SELECT count(*) FROM {function}(?)", table)
        assert str(refusal.value) == message
        assert rows(db, f"SELECT * FROM {function}(?) WHERE on_error = 'skip'", table) == []
    assert all(rows(db, f"SELECT * FROM {function}(?)", table) for function in EXPLAINING)
    assert rows(db, "SELECT error FROM lance_versions(?)", table) == [(None,), (message,)]
    assert scalar(db, "SELECT count(*) FROM lance_fragments(?, 1)", table) == 1

    unnamed = "SELECT bit, value, reader, writer, supported FROM lance_feature_flags(?)"
    assert rows(db, f"{unnamed} WHERE name IS NULL", table) == [
        (40, 1 << 40, 1, 0, 0),
        (41, 1 << 41, 0, 1, 0),
        (63, -(1 << 63), 1, 0, 0),
    ]
    first_set = """SELECT min(v.version) FROM lance_versions(?1) v, lance_feature_flags(?1) f
                   WHERE f.bit = 63 AND v.reader_flags & f.value"""
    assert scalar(db, first_set, table) == 2


def test_what_binds_only_writers_does_not_stop_reading(db, table):
    set_flags(table, reader=2, writer=2 | 1 << 9 | 1 << 41)
    add_fragment_reuse_index(table)
    assert scalar(db, "SELECT count(*) FROM lance_fragments(?)", table) == 2


@pytest.mark.parametrize("word", ["reader", "writer"])
@pytest.mark.parametrize("bit", [8, 10, 14, 16])
def test_half_of_a_pair_is_refused(db, table, word, bit):
    set_flags(table, **{word: 1 << bit})
    with pytest.raises(sqlite3.OperationalError, match=f"unsupported .* paired .* bit {bit} "):
        rows(db, "SELECT * FROM lance_schema(?)", table)


def test_a_fragment_tree_leaves_the_counts_unknown(db, table):
    set_flags(table, reader=1 << 12, writer=1 << 12)
    counts = "SELECT fragments, row_count FROM lance_versions(?)"
    assert rows(db, counts, table) == [(1, 10), (None, None)]
