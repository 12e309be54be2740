"""The sizes, index parameters and table names that pylance and lancedb also give."""

import json
import shutil

import lance
import lancedb
import numpy as np
import pyarrow as pa
import pytest
from lance.indices import IndexConfig
from support import manifests
from support.doctor import numbers, only
from support.extension import records, rows, scalar
from support.manifests import decode, edit_manifest, replaced
from support.probe import connect_probed, store_requests

COLUMN_BYTES = "SELECT field_id, column_bytes FROM lance_schema(?)"


def data_stats(table):
    stats = lance.dataset(table).stats.data_stats()
    return [(field.id, field.bytes_on_disk) for field in stats.fields]


@pytest.mark.any_storage
@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_column_bytes_are_those_of_lance(db, place, version):
    table = str(place / "t.lance")
    nested = pa.array([{"x": i, "tags": [f"t{i}"] * (i % 3)} for i in range(400)])
    data = numbers(0, 400).append_column("nested", nested)
    dataset = lance.write_dataset(data, table, max_rows_per_file=20, data_storage_version=version)
    dataset.add_columns({"square": "id * id"})
    dataset.drop_columns(["text"])
    dataset.add_columns(pa.field("empty", pa.string()))
    found = rows(db, COLUMN_BYTES, table)
    assert found == data_stats(table)
    assert sum(size > 0 for _, size in found) >= 4


def test_column_bytes_of_a_clone_and_of_a_file_that_is_gone(db, tmp_path):
    dataset = lance.write_dataset(numbers(0, 50), tmp_path / "source")
    dataset.shallow_clone(tmp_path / "clone", 1).insert(numbers(50, 60))
    assert rows(db, COLUMN_BYTES, tmp_path / "clone") == data_stats(tmp_path / "clone")
    only(tmp_path.glob("source/data/*")).unlink()
    assert rows(db, COLUMN_BYTES, tmp_path / "clone") == [(0, None), (1, None)]


def test_column_bytes_of_the_legacy_format_are_null(db, tmp_path):
    lance.write_dataset(numbers(0, 5), tmp_path)
    with edit_manifest(tmp_path) as manifest:
        manifest.set(manifests.FRAGMENTS, [(2, [(1, "old.lance"), (2, b"\0")]), (4, 5)])
    assert rows(db, COLUMN_BYTES, tmp_path) == [(0, None), (1, 0)]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    table = tmp_path_factory.mktemp("indexed") / "t.lance"
    values = np.random.default_rng(1).random(300 * 8, np.float32)
    data = numbers(0, 300).append_column("v", pa.FixedSizeListArray.from_arrays(values, 8))
    dataset = lance.write_dataset(data, table)
    for kind, options in {
        "IVF_FLAT": {},
        "IVF_PQ": {"num_sub_vectors": 2, "num_bits": 4, "metric": "cosine"},
        "IVF_HNSW_SQ": {"metric": "dot", "m": 8},
        "IVF_RQ": {},
    }.items():
        dataset.create_index("v", kind, name=kind, num_partitions=1, **options)
    dataset.create_scalar_index("text", "INVERTED", stem=False, with_position=True)
    dataset.create_scalar_index("id", "BTREE")
    return table


def described(db, table):
    found = records(db, "SELECT name, subtype, metric, parameters FROM lance_indexes(?)", table)
    return {row.pop("name"): row for row in found}


def test_indexes_are_described_as_lance_describes_them(db, indexed):
    found = described(db, indexed)
    theirs = {index.name: index for index in lance.dataset(indexed).describe_indices()}
    assert found.pop("id_idx") == {"subtype": None, "metric": None, "parameters": None}
    text = json.loads(found.pop("text_idx")["parameters"])
    assert text.items() <= theirs["text_idx"].details.items()
    assert (text["stem"], text["with_position"], text["language"]) == (False, True, "English")
    assert len(found) == 4
    for name, row in found.items():
        details = theirs[name].details
        assert row["subtype"] == theirs[name].index_type == name
        assert row["metric"] == details["metric_type"].lower()
        flat = details | details.get("hnsw", {}) | details.get("compression", {})
        numeric = {key: value for key, value in flat.items() if isinstance(value, int)}
        assert json.loads(row["parameters"]) == numeric


def test_without_details_the_index_file_is_asked(db, indexed, tmp_path):
    table = shutil.copytree(indexed, tmp_path / "t.lance")
    expected = {name: row | {"parameters": None} for name, row in described(db, table).items()}
    with edit_manifest(table) as manifest:
        manifest.indices = [replaced(decode(index), 6) for index in manifest.indices]
    assert described(db, table) == expected
    for file in table.glob("_indices/*/index.idx"):
        file.write_bytes(b"torn")
    assert {row["metric"] for row in described(db, table).values()} == {None}


def test_a_json_index_names_the_index_inside_it(db, tmp_path):
    dataset = lance.write_dataset(pa.table({"j": pa.array(['{"a":1}'], pa.json_())}), tmp_path)
    dataset.create_scalar_index(
        "j", IndexConfig("json", {"target_index_type": "btree", "path": "a"})
    )
    assert described(db, tmp_path) == {
        "j_idx": {"subtype": "BTree", "metric": None, "parameters": '{"path":"a"}'}
    }


@pytest.mark.newest_lance
def test_table_rows_and_bytes_are_those_of_lancedb(db, tmp_path):
    table = lancedb.connect(tmp_path).create_table("t", numbers(0, 100))
    table.delete("id < 7")
    lance.dataset(tmp_path / "t.lance").create_scalar_index("id", "BTREE")
    table.add(numbers(100, 110))
    table.checkout_latest()
    stats = table.stats()
    query = "SELECT table_rows, table_bytes FROM lance_tables(?)"
    assert rows(db, query, tmp_path) == [(103, stats["total_bytes"])]
    assert stats["num_rows"] == 103

    def without_size(fragment):
        return replaced(fragment, 2, replaced(decode(dict(fragment)[2]), 6))

    with edit_manifest(tmp_path / "t.lance") as manifest:
        fragments = [decode(value) for key, value in manifest.message if key == manifests.FRAGMENTS]
        manifest.set(manifests.FRAGMENTS, *map(without_size, fragments))
        manifest.indices = [replaced(decode(index), 10) for index in manifest.indices]
    assert rows(db, query, tmp_path) == [(103, stats["total_bytes"])]
    shutil.rmtree(tmp_path / "t.lance/data")
    assert rows(db, query, tmp_path) == [(103, None)]


@pytest.mark.newest_lance
def test_tables_have_the_names_that_lancedb_knows(db, tmp_path, monkeypatch):
    root = tmp_path / "db"
    database = lancedb.connect(root)
    database.create_namespace(["a"])
    database.create_namespace(["a", "b"])
    known = {(None, "plain"), ("a", "t"), ("a$b", "u_v")}
    for namespace, name in known:
        path = namespace.split("$") if namespace else []
        database.create_table(name, numbers(0, 1), namespace_path=path)
    query = "SELECT namespace, table_name FROM lance_tables(?) WHERE NOT internal"
    for uri in (root, tmp_path):
        assert set(rows(db, query, uri)) == known
    assert scalar(db, "SELECT name FROM lance_tables(?) WHERE internal", root) == "__manifest"
    assert rows(db, query, only(root.glob("*_a$t"))) == [("a", "t")]
    shutil.copytree(only(root.glob("*_a$t")), root / "0badf00d_a$stray")
    assert set(rows(db, query, root)) == known | {(None, None)}
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "")
    assert set(rows(db, query, root)) == known | {("a", "stray")}


def test_new_columns_cost_nothing_unless_selected(indexed):
    db = connect_probed()
    with store_requests() as seen:
        rows(db, "SELECT name, logical_type FROM lance_schema(?)", indexed)
        rows(db, "SELECT name, version, internal FROM lance_tables(?)", indexed.parent)
    assert seen and not [r for r in seen if "data/" in r.key or "__manifest" in r.key]
