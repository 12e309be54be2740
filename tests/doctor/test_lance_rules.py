"""lance_check and Lance agree on which manifests are corrupt, and on which only look odd."""

import lance
import pyarrow as pa
import pytest
from support import broken_rules, manifests
from support.broken_rules import BROKEN_RULES, index_segments_overlap, name_deletion_file
from support.doctor import age, files, numbers, only, paths_in_state, problems
from support.extension import rows
from support.manifests import edit_manifest

WRITER_VERSION = 13


def validate_and_commit(table):
    dataset = lance.dataset(table, session=lance.Session())
    dataset.validate()
    dataset.insert(dataset.to_table(limit=1))


@pytest.mark.newest_lance
@pytest.mark.parametrize(("fixture", "damage", "code", "saying"), BROKEN_RULES)
def test_lance_rejects_it_too(request, fixture, damage, code, saying):
    table = request.getfixturevalue(fixture)
    damage(table)
    with pytest.raises(BaseException) as raised:  # a panic is no Exception
        validate_and_commit(table)
    assert raised.typename in {
        "OSError",
        "ValueError",
        "RuntimeError",
        "ArrowInvalid",
        "PanicException",
    }


def test_lance_accepts_the_undamaged_tables(db, plain, stable):
    for table in (plain, stable):
        validate_and_commit(table)
        assert problems(db, table) == []


def test_every_encoding_of_row_ids_is_healthy(db, tmp_path):
    dataset = lance.write_dataset(
        numbers(0, 6000), tmp_path, max_rows_per_file=2000, enable_stable_row_ids=True
    )
    steps = [
        lambda: dataset.delete("id = 5 OR (id BETWEEN 2000 AND 3999 AND id % 2 = 0)"),
        lambda: dataset.delete("id >= 4000 AND id % 500 != 0"),
        dataset.optimize.compact_files,
        lambda: dataset.update({"text": "'new'"}, "id % 7 = 1"),
        lambda: dataset.merge_insert("id").when_matched_update_all().execute(numbers(0, 9)[::-1]),
        dataset.optimize.compact_files,
        lambda: dataset.add_columns({"twice": "id * 2"}),
        lambda: dataset.drop_columns(["text"]),
    ]
    for step in steps:
        step()
        assert problems(db, tmp_path) == []


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_columns_that_hold_several_fields_are_healthy(db, tmp_path, version):
    point = pa.struct([("x", pa.int8()), ("y", pa.int8())])
    schema = pa.schema(
        [pa.field("packed", point, metadata={"packed": "true"}), ("list", pa.list_(point))]
    )
    value = {"x": 1, "y": 2}
    data = pa.table([[value], [[value]]], schema=schema)
    lance.write_dataset(data, tmp_path, data_storage_version=version)
    assert problems(db, tmp_path) == []


def test_figures_that_lance_works_out_again_are_null(db, stable):
    counts = "SELECT row_count, deleted_rows FROM lance_versions(?) ORDER BY version DESC LIMIT 1"
    coverage = "SELECT DISTINCT indexed_rows, unindexed_rows FROM lance_indexes(?)"
    for release, expected in [("0.8.15", (30, 0)), ("0.8.14", (None, None)), ("0.10.0", (30, 0))]:
        with edit_manifest(stable) as manifest:
            manifest.set(WRITER_VERSION, [(1, "lance"), (2, release)])
        assert rows(db, coverage, stable) == [expected]
        assert rows(db, counts, stable) == [(30, 0)]
    index_segments_overlap(stable)
    assert rows(db, coverage, stable) == [(None, None)]
    with edit_manifest(stable) as manifest:
        manifest.set(WRITER_VERSION)
    assert rows(db, counts, stable) == [(None, 0)]
    assert rows(db, "SELECT DISTINCT physical_rows FROM lance_fragments(?)", stable) == [(None,)]


@pytest.mark.newest_lance
def test_inline_deletions_have_no_file(db, tmp_path):
    dataset = lance.write_dataset(numbers(0, 200), tmp_path, max_rows_per_file=100)
    dataset.update_config({"lance.deletions.inline_max_bytes": "30"})
    dataset.delete("id IN (1, 2) OR id >= 150")
    file = only(tmp_path.glob("_deletions/*"))
    found = rows(db, "SELECT deleted_rows, deletion_file FROM lance_fragments(?)", tmp_path)
    assert found == [(2, None), (50, f"_deletions/{file.name}")]
    assert problems(db, tmp_path) == []
    assert paths_in_state(db, tmp_path, "missing") == set()


@pytest.mark.newest_lance
def test_a_deletion_file_with_a_path_of_its_own(db, plain):
    file = only(plain.glob("_deletions/*"))
    (plain / "_deletions/own.arrow").write_bytes(file.read_bytes())
    name_deletion_file(plain, "_deletions/own.arrow")
    assert lance.dataset(plain, session=lance.Session()).to_table().num_rows == 9
    found = rows(db, "SELECT deletion_file FROM lance_fragments(?)", plain)
    assert found == [("_deletions/own.arrow",)]
    assert problems(db, plain) == []
    states = {path: row["state"] for path, row in files(db, plain).items() if "_deletions" in path}
    assert states == {"_deletions/own.arrow": "live", f"_deletions/{file.name}": "history"}


@pytest.mark.newest_lance
def test_managed_blobs_are_never_called_unreferenced(db, tmp_path):
    schema = pa.schema([lance.blob_field("b")], metadata={"lance.blob.managed": "true"})
    lance.write_dataset(pa.table([lance.blob_array([bytes(5 << 20)])], schema=schema), tmp_path)
    age(tmp_path)
    blob = only(row for row in files(db, tmp_path).values() if row["path"].endswith(".blob"))
    assert (blob["path"][:7], blob["kind"], blob["state"]) == ("_blobs/", "blob", "unknown")
    assert "only rows name" in blob["reason"]
    assert problems(db, tmp_path) == []


@pytest.mark.newest_lance
def test_spilled_lineage_is_healthy(db, stable):
    dataset = lance.dataset(stable)
    dataset.update_config(
        {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "1"}
    )
    dataset.delete("id % 3 = 0")
    dataset.optimize.compact_files()
    flags = manifests.read_manifest(manifests.manifest_path(stable)).get(manifests.READER_FLAGS)
    assert flags & 1 << 11
    assert problems(db, stable) == []


def test_markers_and_staged_manifests_have_their_kinds(db, plain):
    staged = f"_versions/{manifests.manifest_name(5)}-0a0a0a0a-0000-4000-8000-0a0a0a0a0a0a"
    expected = {
        ".lance-reserved": ("marker", "live"),
        ".lance-deregistered": ("marker", "live"),
        "_versions/.if-none-match": ("marker", "live"),
        staged: ("staged_manifest", "unknown"),
    }
    for name in expected:
        (plain / name).write_bytes(b"x")
    age(plain)
    found = files(db, plain)
    assert {name: (found[name]["kind"], found[name]["state"]) for name in expected} == expected
    assert problems(db, plain) == []


@pytest.mark.parametrize("inline", [False, True])
def test_an_id_may_repeat_in_a_deleted_row(db, stable, inline):
    lance.dataset(stable).delete("id IN (19, 20)")
    if inline:
        broken_rules.delete_inline(stable, broken_rules.bitmap(0))
    broken_rules.share_row_ids(stable, 2)
    assert problems(db, stable) == []
