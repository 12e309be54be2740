"""The rows of fragments: deletions, columns in several files or in none, and what gets read."""

import random
import sqlite3
import subprocess
import sys
import threading

import lance
import numpy as np
import pyarrow as pa
import pytest
from support.extension import LIBRARY, quote, reference_table, rows
from support.fragment_probe import Refused, read_fragments
from support.lance_files import Page, data_files, edit_file, packed, read_file
from support.manifests import decode, edit_manifest, replaced
from support.probe import connect_probed, store_requests
from support.seeded_tables import VERSIONS, sentence
from support.sql_values import assert_table
from support.views import open_lance

MIB = 1 << 20


def events(start, count):
    ids = np.arange(start, start + count)
    noise = np.random.default_rng(start)
    names = pa.array(noise.integers(0, 10**15, count)).cast(pa.string())
    return pa.table({"id": ids, "name": names, "score": noise.random(count)})


def assert_as_lance(table):
    assert_table(table, lance.dataset(str(table)).to_table())


def refusal(table, selected="*"):
    with pytest.raises(sqlite3.OperationalError) as caught:
        rows(open_lance(table), f"SELECT {selected} FROM t")
    return str(caught.value)


def edit_fragment(table, change):
    with edit_manifest(table) as manifest:
        manifest.set(2, change(decode(manifest.get(2))))


@pytest.mark.any_storage
@pytest.mark.parametrize("version", VERSIONS)
def test_deleted_rows_are_gone(place, version):
    table = place / "t.lance"
    dataset = lance.write_dataset(
        events(0, 90_000), str(table), max_rows_per_file=70_000, data_storage_version=version
    )
    dataset.delete(
        "id < 70000 AND (id % 9 != 0 OR id BETWEEN 100 AND 66000) OR id IN (70000, 89999)"
    )
    dataset.update({"name": "'new'"}, "id = 80000")
    kinds = {fragment.metadata.deletion_file.file_type for fragment in dataset.get_fragments()[:2]}
    assert kinds == {"array", "bitmap"}
    assert_as_lance(table)


@pytest.mark.newest_lance
@pytest.mark.parametrize("name", ["inline_deletions", "deletion_path"])
def test_deletions_in_the_manifest_or_under_their_own_name(name):
    assert_as_lance(reference_table(f"lance15_{name}"))


def test_picked_rows_have_their_addresses_and_deleted_ones_are_hidden(tmp_path):
    lance.write_dataset(events(0, 200), tmp_path, max_rows_per_file=100).delete("id IN (5, 150)")
    found = read_fragments(tmp_path, [[range(4, 7), range(50, 51)]], column="id")
    assert found.rows == [[4], [6], [50], [104], [105], [106]]
    assert found.addresses == [4, 6, 50, *((1 << 32) + offset for offset in (4, 5, 6))]
    with pytest.raises(Refused, match=r"fragment 0: row 100 is .* not among the 100"):
        read_fragments(tmp_path, [[range(100, 101)]])


@pytest.mark.parametrize("version", VERSIONS)
def test_columns_that_were_added_dropped_renamed_and_cast(tmp_path, version):
    dataset = lance.write_dataset(events(0, 300), tmp_path, data_storage_version=version)
    dataset.add_columns({"twice": "id * 2", "small": "CAST(id AS INT)"})
    dataset.add_columns(pa.schema([("unset", pa.list_(pa.string()))]))
    dataset.alter_columns(
        {"path": "name", "name": "label"}, {"path": "small", "data_type": pa.int64()}
    )
    dataset.drop_columns(["score"])
    dataset.add_columns({"score": "'a new column of an old name'"})
    lance.write_dataset(
        pa.table({"twice": [7], "id": [300], "score": ["given"]}), tmp_path, mode="append"
    )
    assert len(dataset.get_fragments()[0].data_files()) > 2
    assert_as_lance(tmp_path)


@pytest.mark.newest_lance
def test_members_of_a_struct_in_several_files(tmp_path):
    def values(name, make, period):
        def struct(n):
            return None if n % period == 0 else {name: make(n)}

        lists = [[{name: make(n)}] * (n % 3) for n in range(50)]
        return pa.table({"pair": [struct(n) for n in range(50)], "items": lists})

    dataset = lance.write_dataset(values("x", int, 2), tmp_path)
    dataset.add_columns(values("y", str, 3).to_reader())
    found = rows(open_lance(tmp_path), "SELECT pair FROM t LIMIT 4")
    assert found == [(None,), ('{"x":1,"y":"1"}',), ('{"x":null,"y":"2"}',), ('{"x":3,"y":null}',)]
    assert_as_lance(tmp_path)


@pytest.mark.parametrize("slow", [False, True])
def test_a_file_whose_metadata_is_larger_than_the_first_read(tmp_path, slow):
    data = pa.table({f"a rather long name of column {n}": [n, None, -n] for n in range(3000)})
    lance.write_dataset(data, tmp_path)
    found = read_fragments(tmp_path, slow=slow)
    assert found.rows == [list(row.values()) for row in data.to_pylist()]
    assert not slow or found.round_trips <= 5


@pytest.mark.newest_lance
def test_data_files_of_several_versions_in_one_table(tmp_path):
    for index, version in enumerate(VERSIONS):
        data = events(100 * index, 100)
        lance.write_dataset(data, tmp_path, mode="append", data_storage_version=version)
    assert {read_file(path).version for path in data_files(tmp_path)} == {(0, 3), (2, 1), (2, 2)}
    assert_as_lance(tmp_path)


def test_a_shallow_clone_reads_through_its_base_path(tmp_path):
    source = lance.write_dataset(events(0, 100), tmp_path / "source", max_rows_per_file=50)
    source.delete("id = 3")
    clone = source.shallow_clone(str(tmp_path / "clone"), source.version)
    clone.delete("id = 70")
    clone.insert(events(100, 5))
    assert_as_lance(tmp_path / "clone")


@pytest.mark.parametrize("version", ["0.1", "2.3"])
def test_other_storage_versions_are_refused_with_the_way_out(tmp_path, version):
    lance.write_dataset(events(0, 5), tmp_path, data_storage_version=version)
    [file] = data_files(tmp_path)
    message = refusal(tmp_path)
    assert (
        str(file) in message and f"version {version} is not supported; rewrite the table" in message
    )
    assert refusal(tmp_path, "count(*)") == message


def test_overlays_are_refused(tmp_path):
    lance.write_dataset(events(0, 5), tmp_path)
    edit_fragment(tmp_path, lambda fragment: replaced(fragment, 11, [(1, dict(fragment)[2])]))
    assert "fragment 0 has overlay files" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: replaced(f, 4, 4), "it has 5 rows, but its fragment has 4"),
        (
            lambda f: replaced(f, 2, dict(f)[2], dict(f)[2]),
            "another data file of the fragment holds it",
        ),
        (
            lambda f: replaced(f, 2, replaced(decode(dict(f)[2]), 3, packed([0, 1, 9]))),
            "should be in column 9",
        ),
        (
            lambda f: replaced(f, 2, replaced(decode(dict(f)[2]), 3, packed([0]))),
            "does not name a column for each",
        ),
        (
            lambda f: replaced(f, 2, replaced(decode(dict(f)[2]), 3, packed([1, 0, 2]))),
            "does not hold values of the type int64",
        ),
        (
            lambda f: replaced(f, 3, replaced(decode(dict(f)[3]), 4, 2)),
            "deletes 1 rows of fragment 0, but the manifest records 2",
        ),
    ],
)
def test_a_manifest_that_disagrees_with_its_files(tmp_path, change, cause):
    lance.write_dataset(events(0, 5), tmp_path).delete("id = 1")
    edit_fragment(tmp_path, change)
    assert cause in refusal(tmp_path)


def test_only_the_files_of_selected_columns_are_opened(tmp_path):
    lance.write_dataset(events(0, 100), tmp_path).add_columns({"twice": "id * 2"})
    first, second = (file.path for file in lance.dataset(tmp_path).get_fragments()[0].data_files())
    for selected, expected in [("count(*)", set()), ("sum(id)", {first}), ("sum(twice)", {second})]:
        with store_requests() as seen:
            rows(open_lance(tmp_path, connect_probed()), f"SELECT {selected} FROM t")
        assert {r.key.removeprefix("data/") for r in seen if r.key.startswith("data/")} == expected


@pytest.fixture(scope="module", params=["2.0", "2.2"])
def large(request, tmp_path_factory):
    """About 20 MB in one file."""
    count, chance = 200_000, random.Random(1)
    data = events(0, count)
    vectors = pa.array(np.random.default_rng(1).random(count * 16, dtype="float32"))
    data = data.append_column("vector", pa.FixedSizeListArray.from_arrays(vectors, 16))
    tags = pa.array([[sentence(chance, 1)] * (n % 3) for n in range(1000)])
    data = data.append_column("tags", tags.take(np.arange(count) % 1000))
    table = tmp_path_factory.mktemp("large")
    lance.write_dataset(data, table, data_storage_version=request.param)
    return table


def test_a_look_up_on_an_object_store_takes_few_round_trips_and_few_bytes(large):
    one = read_fragments(large, [[range(123_456, 123_457)]], slow=True)
    assert one.rows[0][0] == 123_456 and one.round_trips <= 4 and one.bytes_read < 200_000
    ranges = [range(row, row + 1) for row in range(5000, 200_000, 10_000)]
    many = read_fragments(large, [ranges], slow=True)
    assert [row[0] for row in many.rows] == [part.start for part in ranges]
    assert many.round_trips <= 5 and many.bytes_read < data_files(large)[0].stat().st_size / 10


@pytest.mark.parametrize("slow", [False, True])
def test_a_scan_reads_its_column_once_and_no_other(large, slow):
    found = read_fragments(large, column="score", slow=slow)
    assert len(found.rows) == 200_000 and found.bytes_read < 1.25 * 8 * 200_000
    assert found.round_trips <= (8 if slow else 16)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("shape", ["plain", "list", "struct", "dictionary"])
def test_batches_of_large_values_are_cut_by_their_bytes(tmp_path, version, shape):
    texts = pa.array([str(n % 3) * 100_000 for n in range(150)])
    array = {
        "plain": lambda: texts,
        "list": lambda: pa.ListArray.from_arrays(range(0, 151, 2), texts),
        "struct": lambda: pa.StructArray.from_arrays([texts, pa.array(range(150))], ["a", "b"]),
        "dictionary": texts.dictionary_encode,
    }[shape]()
    data = pa.table({"before": range(len(array)), "c": array, "after": range(len(array))})
    lance.write_dataset(data, tmp_path, data_storage_version=version)
    assert read_fragments(tmp_path, slow=shape == "list").largest_batch < 5 * MIB
    assert_table(tmp_path, data)


@pytest.mark.heavy
def test_the_memory_of_a_scan_does_not_follow_the_file(tmp_path):
    batch = events(0, 100_000)
    batches = pa.RecordBatchReader.from_batches(batch.schema, batch.to_batches() * 40)
    lance.write_dataset(batches, tmp_path, max_rows_per_file=10**8)
    script = f"""
import re, sqlite3
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension({str(LIBRARY)!r})
before = peak()
db.execute("CREATE VIRTUAL TABLE t USING lance({quote(tmp_path)})")
[(count,)] = db.execute("SELECT count(id) + count(name) + count(score) FROM t")
print(count, peak() - before)
"""
    count, kib = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert count == 12_000_000 and kib * 1024 < data_files(tmp_path)[0].stat().st_size / 2


def test_a_scan_of_billions_of_rows_can_be_interrupted(tmp_path):
    count = 1 << 32
    lance.write_dataset(pa.table({"n": [1]}), tmp_path)
    edit_fragment(
        tmp_path,
        lambda fragment: replaced(
            replaced(fragment, 4, count), 2, replaced(decode(dict(fragment)[2]), 6)
        ),
    )
    with edit_file(data_files(tmp_path)[0]) as file:
        file.descriptor += b"\x10" + packed([count])
        file.columns = [[Page(count, [(2, [(5, b"\1"), (6, bytes(8))])], [])]]
    db = open_lance(tmp_path)
    assert rows(db, "SELECT n FROM t LIMIT 2") == [(0,), (0,)]
    threading.Timer(0.05, db.interrupt).start()
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        rows(db, "SELECT sum(n) FROM t")


@pytest.mark.parametrize("harm", ["remove", "shorten"])
def test_a_file_that_goes_or_changes_under_a_scan_is_an_error(tmp_path, harm):
    lance.write_dataset(events(0, 100_000), tmp_path)
    [file] = data_files(tmp_path)
    cursor = open_lance(tmp_path).execute("SELECT * FROM t")
    cursor.fetchone()
    file.unlink() if harm == "remove" else file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(sqlite3.OperationalError, match=file.name):
        cursor.fetchall()
