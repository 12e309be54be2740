"""Keys that do not name one row."""

import lance
import pyarrow as pa
from support.extension import connect, rows
from support.manifests import make_columns_nullable
from support.oracle import create_table, key_field, lance_flush
from support.writing import insert, open_memtable

FIELDS, NULLABLE = 1, 6
SCHEMA = pa.schema([key_field("a", pa.string(), 1), key_field("b", pa.int8(), 2), ("v", pa.int8())])


def findings(uri, function="lance_verify"):
    return rows(connect(), f"SELECT severity, code, message FROM {function}(?)", uri)


def test_a_key_that_the_base_table_has_twice(tmp_path, monkeypatch):
    dataset = lance.write_dataset(pa.table([["x", "x"], [1, 2], [0, 0]], SCHEMA), tmp_path)
    assert findings(tmp_path) == []
    dataset.insert(pa.table([["x", "y", "x"], [2, 2, 2], [1, 1, 1]], SCHEMA))
    message = "2 of the base table's rows repeat the key of another, such as the key "
    message += '{"a":"x","b":2}'
    assert findings(tmp_path) == [("warning", "key_repeated", message)]
    with monkeypatch.context() as patch:
        patch.setenv("LANCE_SQLITE_ALLOW", "")
        assert findings(tmp_path) == [("warning", "key_repeated", message.split(",")[0])]
    dataset.delete("v = 1 AND a = 'x'")
    assert findings(tmp_path) == []


def test_repeats_are_counted_once_among_more_keys_than_fit_in_memory(tmp_path):
    keys = [f"{number:0100000}" for number in [*range(10), *range(700)]]
    lance.write_dataset(pa.table([keys], pa.schema([key_field("k", pa.string())])), tmp_path)
    [(_, _, message)] = findings(tmp_path)
    assert message.startswith("10 of the base table's rows")


def test_a_key_that_is_nullable(tmp_path):
    lance.write_dataset(SCHEMA.empty_table(), tmp_path)
    make_columns_nullable(tmp_path)
    assert findings(tmp_path, "lance_check") == [
        ("error", "schema_invalid", 'field "a" is in the primary key, but is nullable')
    ]


def test_keys_are_compared_after_a_new_column_took_the_id_of_a_dropped_one(tmp_path):
    table = create_table(tmp_path, pa.schema([key_field("id", pa.int64()), ("old", pa.string())]))
    insert(open_memtable(table), (1, "in a WAL"))
    lance_flush(table, [(1, "in an SSTable")], shard="ffffffff-1111-4111-8111-111111111111")
    lance.dataset(table).drop_columns(["old"])
    lance.dataset(table).add_columns(pa.field("new", pa.int32()))
    assert [code for _, code, _ in findings(table)] == ["key_in_two_shards"]
