"""The tables over base metadata agree with Lance."""

import json
import os
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.base_tables import REFUSING, invent_table, lance_table, numbers
from support.extension import (
    FIXTURES,
    records,
    reference_table,
    reference_table_names,
    rows,
    scalar,
)
from support.manifests import edit_manifest, encode, index_entry, manifest_path
from support.oracle import create_table, key_field


def column(db, sql, *parameters):
    return [value for (value,) in rows(db, sql, *parameters)]


def is_close(text, moment):
    """pylance gives some times as naive local time, rounded to the microsecond."""
    return abs(datetime.fromisoformat(text) - moment.astimezone(UTC)) <= timedelta(microseconds=1)


@pytest.mark.parametrize("name", reference_table_names())
def test_reference_tables(db, name):
    uri = reference_table(name)
    expected = json.loads(uri.with_suffix(".json").read_text())
    versions = records(db, "SELECT * FROM lance_versions(?)", uri)
    assert [row["version"] for row in versions] == expected["versions"]
    for word in ["reader", "writer"]:
        bits = column(db, f"SELECT bit FROM lance_feature_flags(?) WHERE {word}", uri)
        assert sum(1 << bit for bit in bits) == expected[f"{word}_flags"]
        assert versions[-1][f"{word}_flags"] % 2**64 == expected[f"{word}_flags"]
    counted = all(None not in fragment.values() for fragment in expected["fragments"])
    assert versions[-1]["row_count"] == (expected["rows"] if counted else None)

    if expected["reader_flags"] & ~0x2FEDBF:
        assert "unsupported" in versions[-1]["error"]
        for function in REFUSING:
            with pytest.raises(sqlite3.OperationalError, match="unsupported"):
                rows(db, f"SELECT * FROM {function}(?)", uri)
        return
    assert {row["error"] for row in versions} == {None}
    fragments = "SELECT fragment_id AS id, physical_rows, deleted_rows FROM lance_fragments(?)"
    assert records(db, fragments, uri) == expected["fragments"]
    fields = """SELECT field_id AS id, ifnull(parent_id, -1) AS parent_id, name, logical_type,
                nullable, primary_key NOT NULL AS primary_key FROM lance_schema(?)"""
    assert records(db, fields, uri) == expected["fields"]
    assert [row[0] for row in rows(db, "SELECT * FROM lance_indexes(?)", uri)] == expected[
        "indices"
    ]
    assert dict(rows(db, "SELECT tag, version FROM lance_tags(?)", uri)) == expected["tags"]


@pytest.fixture(scope="module", params=[True, False], ids=["v2-names", "v1-names"])
def history(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("history") / "t.lance"
    dataset = lance_table(path, versions=3, enable_v2_manifest_paths=request.param)
    dataset.delete("id IN (1, 2, 25)")
    dataset.add_columns({"twice": "id * 2"})
    dataset.update({"name": "'changed'"}, "id = 11")
    dataset.drop_columns(["name"])
    dataset.update_config({"b": "2", "a": "1"})
    dataset.optimize.compact_files()
    for tag, version in [("second", 2), ("also-second", 2), ("v1.0_rc", 4)]:
        dataset.tags.create(tag, version)
    branch = dataset.create_branch("fix/ü", 2)
    branch.insert(numbers(100, 5))
    dataset.tags.create("on-branch", ("fix/ü", 3))
    branch.create_branch("nested", ("fix/ü", 3))
    return path


def test_versions(db, history):
    dataset = lance.dataset(history)
    found = records(db, "SELECT * FROM lance_versions(?)", history)
    assert [row["operation"] for row in found] == [
        *["Overwrite", "Append", "Append", "Delete", "Merge", "Update", "Project"],
        *["UpdateConfig", "ReserveFragments", "Rewrite"],
    ]
    tags = {row["version"]: json.loads(row["tags"]) for row in found if row["tags"] != "[]"}
    assert tags == {2: ["also-second", "second"], 4: ["v1.0_rc"]}
    for row, version in zip(found, dataset.versions(), strict=True):
        summary = version["metadata"]
        assert row["version"] == version["version"]
        assert is_close(row["timestamp"], version["timestamp"])
        assert row["fragments"] == int(summary["total_fragments"])
        assert row["row_count"] == int(summary["total_rows"])
        assert row["deleted_rows"] == int(summary["total_deletion_file_rows"])
        assert row["data_bytes"] == int(summary["total_files_size"])
        assert row["manifest_bytes"] == manifest_path(history, row["version"]).stat().st_size
        assert (row["writer_library"], row["writer_version"]) == ("lance", lance.__version__)
        assert (row["data_format"], row["error"]) == (dataset.data_storage_version, None)


def test_fragments(db, history):
    found = records(db, "SELECT * FROM lance_fragments(?, 6)", history)
    for row, fragment in zip(found, lance.dataset(history, 6).get_fragments(), strict=True):
        files = [history / "data" / file.path for file in fragment.data_files()]
        assert row == {
            "fragment_id": fragment.fragment_id,
            "physical_rows": fragment.physical_rows,
            "deleted_rows": fragment.num_deletions,
            "data_files": len(files),
            "data_bytes": sum(file.stat().st_size for file in files),
            "deletion_file": fragment.deletion_file(),
        }
    assert any(row["deletion_file"] for row in found)


def test_tags_and_branches(db, history):
    dataset = lance.dataset(history)
    tags = {row["tag"]: row for row in records(db, "SELECT * FROM lance_tags(?)", history)}
    assert list(tags) == ["also-second", "on-branch", "second", "v1.0_rc"]
    for name in ["second", "on-branch"]:
        tag = dataset.tags.list()[name]
        assert (tags[name]["version"], tags[name]["branch"]) == (tag["version"], tag["branch"])
        assert is_close(tags[name]["created_at"], tag["created_at"])
        assert is_close(tags[name]["updated_at"], tag["updated_at"])
    branches = rows(db, "SELECT * FROM lance_branches(?)", history)
    assert [row[:3] for row in branches] == [("fix/ü", None, 2), ("nested", "fix/ü", 3)]
    created = datetime.fromtimestamp(dataset.branches.list()["nested"]["create_at"], UTC)
    assert is_close(branches[1][3], created)


@pytest.mark.parametrize(
    ("at", "reference", "versions"),
    [
        (None, 10, range(1, 11)),
        ("latest", 10, range(1, 11)),
        ("branch:main", 10, range(1, 11)),
        (3, 3, [1, 2, 3]),
        (3.0, 3, [1, 2, 3]),
        ("3", 3, [1, 2, 3]),
        ("tag:v1.0_rc", 4, [1, 2, 3, 4]),
        ("tag:on-branch", ("fix/ü", 3), [2, 3]),
        ("branch:fix/ü", ("fix/ü", 3), [2, 3]),
        ("branch:fix/ü:2", ("fix/ü", 2), [2]),
    ],
)
def test_at(db, history, at, reference, versions):
    live = "SELECT sum(physical_rows - deleted_rows) FROM lance_fragments(?, ?)"
    expected = lance.dataset(history).checkout_version(reference).count_rows()
    assert scalar(db, live, history, at) == expected
    found = rows(db, "SELECT version, row_count FROM lance_versions(?, ?)", history, at)
    assert [version for version, _ in found] == list(versions)
    assert found[-1][1] == expected


def test_a_tag_belongs_to_one_branch(db, history):
    tags = "SELECT tags FROM lance_versions(?, 'branch:fix/ü')"
    assert column(db, tags, history) == ["[]", '["on-branch"]']


def test_a_tag_with_accents(db, tmp_path):
    lance_table(tmp_path, versions=2).tags.create("été", 1)
    each = "SELECT tag, count(*) FROM lance_tags(?1), lance_fragments(?1, 'tag:' || tag)"
    assert rows(db, each, tmp_path) == [("été", 1)]


def test_schema(db, tmp_path):
    odd = 'a.b`"); --'
    schema = pa.schema(
        [
            key_field("a", pa.int32()),
            key_field("b", pa.string(), 2),
            key_field("c", pa.int64(), 1),
            pa.field("s", pa.struct([(odd, pa.list_(pa.bool_()))]), metadata={odd: "é\n"}),
        ]
    )
    dataset = lance.write_dataset(schema.empty_table(), tmp_path)
    found = records(db, "SELECT * FROM lance_schema(?)", tmp_path)
    assert [list(row.values())[:3] + list(row.values())[4:7] for row in found] == [
        [0, None, "a", "int32", 0, 3],
        [1, None, "b", "string", 0, 2],
        [2, None, "c", "int64", 0, 1],
        [3, None, "s", "struct", 1, None],
        [4, 3, odd, "list", 1, None],
        [5, 4, "item", "bool", 1, None],
    ]
    assert [dataset.lance_schema.field(row["path"]).id() for row in found] == list(range(6))
    assert [json.loads(row["metadata"]) for row in found[3:5]] == [{odd: "é\n"}, {}]


def test_bytes_that_are_not_text(db, tmp_path):
    with edit_manifest(invent_table(tmp_path)) as manifest:
        entry = [(1, b"k\xff"), (2, b"\xfe\0v")]
        manifest.set(manifests.FIELDS, [(2, "id"), (4, -1), (5, "int64"), (10, entry)])
        manifest.set(5, entry)
    metadata = scalar(db, "SELECT metadata FROM lance_schema(?)", tmp_path)
    assert json.loads(metadata) == {"k\ufffd": "\ufffd\0v"}
    assert rows(db, "SELECT key, value FROM lance_config(?)", tmp_path) == [(b"k\xff", b"\xfe\0v")]


def assert_indexes_agree(db, path):
    dataset = lance.dataset(path)
    found = records(db, "SELECT * FROM lance_indexes(?) WHERE name NOT GLOB '__*'", path)
    listed = sorted(dataset.describe_indices(), key=lambda index: index.name)
    listed = [index for index in listed if not index.name.startswith("__")]
    for row, index in zip(found, listed, strict=True):
        statistics, [segment] = dataset.stats.index_stats(index.name), index.segments
        files = (path / "_indices" / segment.uuid).iterdir()
        assert (row["name"], row["uuid"]) == (index.name, segment.uuid)
        assert row["index_type"] == index.index_type
        assert json.loads(row["fields"]) == index.field_names
        assert json.loads(row["field_ids"]) == index.fields
        assert row["dataset_version"] == segment.dataset_version_at_last_update
        assert row["indexed_rows"] == statistics["num_indexed_rows"]
        assert row["unindexed_rows"] == statistics["num_unindexed_rows"]
        assert row["size_bytes"] == sum(file.stat().st_size for file in files)
        assert is_close(row["created_at"], segment.created_at)
    return [(row["indexed_rows"], row["unindexed_rows"]) for row in found]


def test_indexes_through_deletes_and_deferred_compactions(db, tmp_path):
    dataset = lance_table(tmp_path, versions=3)
    dataset.create_scalar_index("id", "BTREE")
    dataset.create_scalar_index("name", "BITMAP")
    dataset.insert(numbers(100, 7))
    dataset.delete("id IN (3, 4, 100)")
    assert assert_indexes_agree(db, tmp_path) == [(28, 6), (28, 6)]
    dataset.optimize.compact_files(defer_index_remap=True)
    assert assert_indexes_agree(db, tmp_path) == [(28, 6), (28, 6)]
    system = "SELECT index_type, indexed_rows FROM lance_indexes(?) WHERE name GLOB '__*'"
    assert rows(db, system, tmp_path) == [("FragmentReuse", None)]


def bitmap(*ids):
    header = (12346).to_bytes(4, "little") + bytes([1, 0, 0, 0, 0, 0, len(ids) - 1, 0, 16, 0, 0, 0])
    return header + b"".join(id.to_bytes(2, "little") for id in ids)


def test_segments_and_unknown_kinds_of_index(db, tmp_path):
    with edit_manifest(invent_table(tmp_path, versions=4)) as manifest:
        manifest.indices = [
            [*index_entry("split", "/new.QuantumIndexDetails"), (5, bitmap(0, 1, 77))],
            [(3, "old"), (2, bytes([9]))],
            [*index_entry("split", "/new.Other"), (4, 2), (5, bitmap(3))],
        ]
    found = "SELECT name, index_type, fields, indexed_rows, unindexed_rows FROM lance_indexes(?)"
    assert rows(db, found, tmp_path) == [
        ("old", None, "[null]", None, None),
        ("split", "Quantum", "[]", 20, 10),
        ("split", "Other", "[]", 10, 10),
    ]


@pytest.mark.parametrize("place", ["inline", "external", "tagged"])
def test_coverage_follows_a_chain_of_compactions(db, tmp_path, place):
    def rewrite(old, new):
        return (1, [(3, [*((2, [(1, id)]) for id in old), (3, [(1, new)])])])

    content = encode([rewrite([10, 11], 12), rewrite([12, 13], 0), rewrite([14, 15], 1)])
    details = {
        "inline": [(1, content)],
        "external": [(2, [(1, "details.binpb"), (2, 2), (3, len(content))])],
        "tagged": [(1, [(2, b"")])],
    }[place]
    directory = tmp_path / "_indices" / "00010203-0405-0607-0809-0a0b0c0d0e0f"
    directory.mkdir(parents=True)
    (directory / "details.binpb").write_bytes(b"\0\0" + content)
    with edit_manifest(invent_table(tmp_path, versions=3)) as manifest:
        manifest.indices = [
            index_entry("__lance_frag_reuse", "/FragmentReuseIndexDetails", encode(details)),
            [(3, "i"), (5, bitmap(10, 11, 13, 14))],
        ]
    found = "SELECT indexed_rows, unindexed_rows FROM lance_indexes(?) WHERE name = 'i'"
    assert rows(db, found, tmp_path) == [(None, None) if place == "tagged" else (10, 20)]


def test_config(db, tmp_path):
    create_table(tmp_path, bucket_column="id", num_buckets=4, max_memtable_rows=500)
    dataset = lance.dataset(tmp_path)
    dataset.update_config({"b": "2", "a": "1"})
    dataset.update_metadata({"owner": "ops"})
    dataset.update_schema_metadata({"source": "kafka"})
    found = {}
    for scope, key, value in rows(db, "SELECT * FROM lance_config(?)", tmp_path):
        found.setdefault(scope, {})[key] = value
    assert list(found["config"].items()) == sorted(dataset.config().items())
    assert found["table_metadata"] == {"owner": "ops"}
    assert found["schema_metadata"] == {"source": "kafka"}
    assert found["writer_defaults"]["max_memtable_rows"] == "500"
    expected = {"maintained_indexes": "[]", "num_shards": "4", "compacted": "{}"}
    if dir_id := dataset.mem_wal_index_details().get("dir_id"):
        expected |= {"dir_id": dir_id, "maintain_all_indexes": "1"}
    assert found["mem_wal"] == expected
    [field] = json.loads(found["sharding"]["1"])
    assert (field["transform"], field["source_ids"]) == ("bucket", [0])
    assert field["parameters"] == {"num_buckets": "4"}


def test_config_shows_progress_by_shard_and_base_paths(db, history):
    value = "SELECT value FROM lance_config(?, ?) WHERE scope = ? AND key = ?"
    events, shard = FIXTURES / "events.lance", "e00299e4-8c4b-50fc-bbdd-ce8179135761"
    marks = "SELECT shard_id, compacted_generation FROM lance_shards(?) WHERE compacted_generation"
    compacted = json.loads(scalar(db, value, events, None, "mem_wal", "compacted"))
    assert compacted == dict(rows(db, marks, events)) != {}
    assert shard in json.loads(scalar(db, value, events, None, "index_catchup", "kind_idx"))
    assert scalar(db, value, history, "branch:fix/ü", "base_path", "0").endswith(history.name)


def test_the_mem_wal_of_lance_1_is_not_ours(db, tmp_path):
    with edit_manifest(invent_table(tmp_path)) as manifest:
        details = encode([(1, [(1, [(1, "region")])])])
        manifest.indices = [index_entry("__lance_mem_wal", "/MemWalIndexDetails", details)]
    assert rows(db, "SELECT mem_wal, readable FROM lance_tables(?)", tmp_path) == [(0, 1)]
    assert rows(db, "SELECT * FROM lance_config(?)", tmp_path) == []
    with pytest.raises(sqlite3.OperationalError, match="unsupported design .* before 2.0"):
        rows(db, "SELECT * FROM lance_sstables(?)", tmp_path)


def test_the_operation_comes_from_wherever_the_transaction_is(db, tmp_path):
    lance_table(tmp_path, versions=4)
    for version in [1, 2]:
        with edit_manifest(tmp_path, version) as manifest:
            manifest.transaction = None
    (tmp_path / "_transactions" / manifest.get(manifests.TRANSACTION_FILE).decode()).unlink()
    with edit_manifest(tmp_path, 3) as manifest:
        manifest.transaction = encode([(1, 2), (200, b""), (150, b"")])
    with edit_manifest(tmp_path, 4) as manifest:
        manifest.transaction = None
        manifest.set(manifests.TRANSACTION_FILE, "../../outside")
    found = rows(db, "SELECT operation, error FROM lance_versions(?)", tmp_path)
    assert found[:3] == [("Overwrite", None), (None, None), ("Unknown(150)", None)]
    assert found[3][0] is None and "does not stay inside the table" in found[3][1]
    newer = column(db, "SELECT operation FROM lance_versions(?)", FIXTURES / "wal_lance15.lance")
    assert newer[:2] == ["Overwrite", "CreateIndex"]


def test_counts_that_are_missing_or_huge(db, tmp_path):
    with edit_manifest(invent_table(tmp_path, versions=2), 1) as manifest:
        manifest.set(manifests.FRAGMENTS, [(2, [(1, "a.lance")]), (3, [(1, 1), (3, 2**64 - 1)])])
    with edit_manifest(tmp_path, 2) as manifest:
        overlay = (11, [(1, [(6, 5)])])
        manifest.set(manifests.FRAGMENTS, *[[(4, 2**63), (2, [(6, 7)]), overlay]] * 2)
    assert rows(db, "SELECT * FROM lance_fragments(?, 1)", tmp_path) == [
        (0, None, None, 1, None, f"_deletions/0-0-{2**64 - 1}.bin")
    ]
    found = rows(db, "SELECT * FROM lance_fragments(?, 2)", tmp_path)
    assert found == [(0, str(2**63), 0, 2, 12, None)] * 2
    totals = rows(db, "SELECT row_count, deleted_rows, data_bytes FROM lance_versions(?)", tmp_path)
    assert totals == [(None, None, None), (None, 0, 24)]


def test_stray_files_are_never_versions_or_refs(db, tmp_path):
    latest = manifest_path(invent_table(tmp_path, versions=2))
    newer = manifests.manifest_name(3)
    strays = [f"{newer}#1", f"{newer}-0e1f", ".tmpAb12Cd", ".DS_Store", f"._{newer}", "09.manifest"]
    strays += [f"d{2**63 + 5}.manifest", ".tmp_9.manifest_0e1f", ".manifest", f"{2**64}.manifest"]
    for name in strays:
        shutil.copy(latest, latest.with_name(name))
    latest.with_name(newer).mkdir()
    latest.with_name("latest_version_hint.json").write_text('{"version":7}')
    (tmp_path / "_refs" / "tags").mkdir(parents=True)
    for name in [".DS_Store", "._a.json", "a.json#1"]:
        (tmp_path / "_refs" / "tags" / name).touch()
    assert column(db, "SELECT version FROM lance_versions(?)", tmp_path) == [1, 2]
    assert scalar(db, "SELECT count(*) FROM lance_fragments(?)", tmp_path) == 2
    assert rows(db, "SELECT * FROM lance_tags(?)", tmp_path) == []


def test_path_spellings(db, tmp_path, monkeypatch):
    table = invent_table(tmp_path / "données 100%" / "it's.lance", versions=2)
    monkeypatch.chdir(table.parent)
    for uri in [table, f"{table}/", table.name, f"./{table.name}//", table.as_uri()]:
        found = rows(db, "SELECT count(*), uri FROM lance_versions(?)", uri)
        assert found == [(2, str(uri))]
    each = "SELECT name, count(*) FROM lance_tables(?), lance_versions(table_uri)"
    for root in [tmp_path, f"{tmp_path}/", "..", tmp_path.as_uri()]:
        assert rows(db, each, root) == [("données 100%/it's", 2)]
    assert rows(db, each, table) == [("it's", 2)]


def test_tables(db, tmp_path):
    create_table(tmp_path / "wal.lance")
    invent_table(tmp_path / "a" / "b" / "unsuffixed", versions=3)
    invent_table(tmp_path / "a" / "b" / "unsuffixed" / "tree" / "branch")
    invent_table(tmp_path / ".trash" / "old.lance")
    manifests.set_flags(invent_table(tmp_path / "newer.lance"), reader=1 << 40)
    manifest_path(invent_table(tmp_path / "torn.lance")).write_bytes(b"")
    (tmp_path / "empty.lance").mkdir()
    (tmp_path / "file.lance").touch()
    os.symlink(tmp_path, tmp_path / "a" / "loop")
    os.symlink(tmp_path / "a" / "b" / "unsuffixed", tmp_path / "link")
    found = rows(
        db,
        "SELECT name, table_uri, version, mem_wal, readable, error FROM lance_tables(?)",
        tmp_path,
    )
    assert [(name, *rest) for name, _, *rest, _ in found] == [
        ("a/b/unsuffixed", 3, 0, 1),
        ("empty", None, None, 0),
        ("link", 3, 0, 1),
        ("newer", 1, 0, 0),
        ("torn", None, None, 0),
        ("wal", 2, 1, 1),
    ]
    causes = [None, "not a Lance table", None, "bit 40", "the manifest is empty", None]
    for row, cause in zip(found, causes, strict=True):
        assert cause in row[-1] if cause else row[-1] is None
    survey = """SELECT name, count(fragment_id) FROM lance_tables(?)
                LEFT JOIN lance_fragments(table_uri) f ON f.on_error = 'skip' GROUP BY name"""
    assert [count for _, count in rows(db, survey, tmp_path)] == [3, 0, 3, 0, 0, 0]
