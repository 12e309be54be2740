"""Types that are not plain: their SQL values, blobs in every place, packed vectors."""

import random
import sqlite3
import struct
from datetime import timedelta

import lance
import lance._arrow.bf16
import pyarrow as pa
import pytest
from lance.lance import bfloat16_array
from support.extension import rows
from support.lance_files import encodings
from support.oracle import key_field, lance_writer
from support.probe import connect_probed, store_requests
from support.seeded_tables import column, table_of
from support.sql_values import assert_table
from support.views import open_lance, stored_rows

POINT = pa.struct([("x", pa.int8())])


def json_array(*texts):
    return pa.ExtensionArray.from_storage(pa.json_(), pa.array(texts))


READ_ONLY = {"points", "bits", "empty"}
# Each with its declared type and its value in SQL.
EXAMPLES = {
    "dictionary": (pa.array(["a"]).dictionary_encode(), "TEXT", "a"),
    "numbers": (pa.array([1.5]).dictionary_encode(), "REAL", 1.5),
    "truths": (pa.array([True]).dictionary_encode(), "INTEGER", 1),
    "json": (json_array('{"b": [1, 2.50], "a": null}'), "TEXT", '{"a":null,"b":[1,2.5]}'),
    "json_inside": (
        pa.StructArray.from_arrays([json_array("[true]")], ["j"]),
        "TEXT",
        '{"j":[true]}',
    ),
    "map": (
        pa.array([[("k", 1), ("l", None)]], pa.map_(pa.string(), pa.int8())),
        "TEXT",
        '[["k",1],["l",null]]',
    ),
    "points": (pa.array([[{"x": 1}, None]], pa.list_(POINT, 2)), "TEXT", '[{"x":1},null]'),
    "bits": (pa.array([[True, False]], pa.list_(pa.bool_(), 2)), "TEXT", "[true,false]"),
    "empty": (pa.array([{}], pa.struct([])), "TEXT", "{}"),
    "bfloat16": (bfloat16_array([-1.5]), "REAL", -1.5),
    "bfloat16s": (
        pa.FixedSizeListArray.from_arrays(bfloat16_array([0.5, 3]), 2),
        "TEXT",
        "[0.5,3.0]",
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_value_in_sql_goes_back_in_or_is_refused(tmp_path, name):
    array, declared, value = EXAMPLES[name]
    schema = pa.schema([key_field("id", pa.int64()), (name, array.type)])
    lance.write_dataset(pa.table([[1], array], schema), tmp_path).initialize_mem_wal(unsharded=True)
    db = open_lance(tmp_path)
    assert rows(db, "SELECT type FROM pragma_table_info('t') WHERE name = ?", name) == [(declared,)]
    assert rows(db, "SELECT * FROM t") == [(1, value)]
    if name in READ_ONLY:
        with pytest.raises(sqlite3.OperationalError, match=f"column '{name}' .* cannot be written"):
            db.execute("INSERT INTO t(id) VALUES (2)")
    else:
        db.execute("INSERT INTO t VALUES (2, ?)", [value])
        assert stored_rows(tmp_path) == [(1, value), (2, value)]


# pylance's writer takes no struct without members, and JSON only in its stored form.
@pytest.mark.parametrize("name", sorted(set(EXAMPLES) - {"empty", "json", "json_inside"}))
def test_the_same_value_in_a_wal_and_in_an_sstable(tmp_path, name):
    array, _, value = EXAMPLES[name]
    schema = pa.schema([key_field("id", pa.int64()), (name, array.type)])
    lance.write_dataset(pa.table([[1], array], schema), tmp_path).initialize_mem_wal(unsharded=True)
    with lance_writer(tmp_path) as writer:
        writer.put(pa.table([[2], array], schema))
        assert stored_rows(tmp_path, "*, _source") == [(1, value, "base"), (2, value, "wal")]
    assert stored_rows(tmp_path, "*, _source") == [(1, value, "base"), (2, value, "sstable")]


def test_json_and_changing_dictionaries_in_a_wal(tmp_path):
    words = pa.dictionary(pa.int8(), pa.string())
    schema = pa.schema([key_field("id", pa.int64()), ("word", words), ("json", pa.json_())])
    lance.write_dataset(
        pa.table([[0], pa.nulls(1, words), json_array("1")], schema), tmp_path
    ).initialize_mem_wal(unsharded=True)
    stored = schema.set(
        2, pa.field("json", pa.large_binary(), metadata={"ARROW:extension:name": "lance.json"})
    )
    document = bytes.fromhex("40000001 10000001 5000000a 61 80000001 20000002 5001")
    batches = [
        pa.record_batch([[1, 2], pa.array(["a", None], words), [document, None]], stored),
        pa.record_batch([[3, 4], pa.array(["b", "a"], words), [None, document]], stored),
    ]
    with lance_writer(tmp_path) as writer:
        writer.put(pa.Table.from_batches(batches))
        assert stored_rows(tmp_path)[1:] == [
            (1, "a", '{"a":[1]}'),
            (2, None, None),
            (3, "b", None),
            (4, "a", '{"a":[1]}'),
        ]


def test_vectors_as_packed_blobs(tmp_path):
    floats = pa.array([[1, 2.5], None, [None, 3]], pa.list_(pa.float32(), 2))
    small = pa.array([[1, -1]] * 3, pa.list_(pa.int8(), 2))
    lance.write_dataset(pa.table({"floats": floats, "small": small, "list": [[1]] * 3}), tmp_path)
    assert rows(open_lance(tmp_path, vectors="blob"), "SELECT * FROM t") == [
        (struct.pack("<2f", 1, 2.5), b"\x01\xff", "[1]"),
        (None, b"\x01\xff", "[1]"),
        ("[null,3.0]", b"\x01\xff", "[1]"),
    ]


def blobs(count=60):
    chance = random.Random(1)
    sizes = [5, None, 0, 300, 5000, 3 << 20, 3 << 20] + [
        chance.choice([None, 0, 9, 300, 5000]) for _ in range(count)
    ]
    return [None if size is None else chance.randbytes(size) for size in sizes]


def write_blob_objects(table, values, metadata=None, **options):
    field = lance.blob_field("b", inline_size_threshold=100, dedicated_size_threshold=1000)
    schema = pa.schema([("id", pa.int64()), field], metadata)
    data = pa.table([range(len(values)), lance.blob_array(values)], schema)
    return lance.write_dataset(data, str(table), data_storage_version="2.2", **options)


def plain(values):
    return pa.table({"id": range(len(values)), "b": pa.array(values, pa.large_binary())})


@pytest.mark.parametrize("version", ["2.0", "2.1"])
def test_blobs_inside_the_data_file(tmp_path, version):
    values = blobs()
    data = table_of(
        [
            column("id", range(len(values)), pa.int64()),
            column("b", values, pa.large_binary(), blob="true"),
        ]
    )
    lance.write_dataset(data, tmp_path, data_storage_version=version)
    assert {"2.0": "packed", "2.1": "blob"}[version] in encodings(tmp_path)
    assert_table(tmp_path, plain(values))


@pytest.mark.any_storage
def test_blobs_beside_the_data_file(place):
    write_blob_objects(place / "t.lance", blobs())
    assert_table(place / "t.lance", plain(blobs()))


@pytest.mark.newest_lance
def test_managed_blobs_and_those_of_a_clones_source(tmp_path):
    source = write_blob_objects(tmp_path / "source", blobs(), {"lance.blob.managed": "true"})
    assert list(tmp_path.glob("source/_blobs/*.blob"))
    assert_table(tmp_path / "source", plain(blobs()))
    clone = source.shallow_clone(str(tmp_path / "clone"), source.version)
    assert_table(tmp_path / "clone", plain(blobs()))
    clone.delete("id = 0")
    clone.optimize.compact_files(materialize_deletions_threshold=0)
    assert list(tmp_path.glob("clone/data/*.lance"))
    assert_table(tmp_path / "clone", plain(blobs()).slice(1))


@pytest.mark.newest_lance
def test_the_managed_blobs_of_deleted_rows_may_be_gone(db, tmp_path):
    values = [bytes([n]) * 5000 for n in range(9)]
    dataset = write_blob_objects(tmp_path, values, {"lance.blob.managed": "true"})
    dataset.delete("id IN (0, 3, 4, 8)")
    dataset.cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert len(list(tmp_path.glob("_blobs/*"))) == 5
    assert_table(tmp_path, plain(values).take([1, 2, 5, 6, 7]))
    assert rows(db, "SELECT * FROM lance_verify(?)", tmp_path) == []


@pytest.mark.newest_lance
def test_blobs_inside_a_list_and_a_struct(tmp_path):
    values = [b"a" * 70_000, None, b"", b"bc"]
    item = lance.blob_field("item")
    items = pa.ListArray.from_arrays([0, 3, 3, 3, 4], lance.blob_array(values), pa.list_(item))
    member = pa.StructArray.from_arrays([lance.blob_array(values)], fields=[item])
    lance.write_dataset(pa.table({"items": items, "member": member}), tmp_path)
    lists = [values[:3], [], [], values[3:]]
    assert_table(tmp_path, pa.table({"items": lists, "member": [{"item": v} for v in values]}))


def test_blobs_are_fetched_only_when_selected(tmp_path):
    write_blob_objects(tmp_path, blobs())
    with store_requests() as seen:
        assert rows(open_lance(tmp_path, connect_probed()), "SELECT max(id) FROM t") == [(66,)]
    assert not [request for request in seen if request.key.endswith(".blob")]
    missing = min(tmp_path.glob("data/*/*.blob"))
    missing.unlink()
    with pytest.raises(sqlite3.OperationalError, match=f'column "b": .*{missing.name}'):
        rows(open_lance(tmp_path), "SELECT length(b) FROM t")


def test_an_external_blob_is_never_followed(tmp_path):
    (tmp_path / "outside").write_bytes(b"no part of the table")
    uri = (tmp_path / "outside").as_uri()
    write_blob_objects(tmp_path / "t", [uri], allow_external_blob_outside_bases=True)
    with pytest.raises(sqlite3.OperationalError, match=r'column "b": a blob is external'):
        rows(open_lance(tmp_path / "t"), "SELECT b FROM t")


@pytest.mark.newest_lance
def test_unflushed_blobs_are_refused_until_lance_has_flushed_them(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), lance.blob_field("b")])
    first, second = (pa.table([[n], lance.blob_array([b"blob %d" % n])], schema) for n in (1, 2))
    lance.write_dataset(first, tmp_path).initialize_mem_wal(unsharded=True)
    with lance_writer(tmp_path) as writer:
        writer.put(second)
        assert stored_rows(tmp_path, "id") == [(1,), (2,)]
        with pytest.raises(sqlite3.OperationalError, match=r'column "b".*until Lance has flushed'):
            stored_rows(tmp_path)
    assert stored_rows(tmp_path) == [(1, b"blob 1"), (2, b"blob 2")]
