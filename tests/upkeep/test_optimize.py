"""Which fragments lance_optimize merges, and that their rows stay what they were."""

import math
import random
import re
import sys

import lance
import lancedb
import pyarrow as pa
import pytest
from support import manifests
from support.optimizing import (
    figures,
    optimize,
    optimize_growth,
    reason,
    sizes,
    with_lineage,
    with_sizes,
)
from support.oracle import SIMPLE, to_table
from support.probe import connect_probed, store_requests
from support.random_shapes import random_shape
from support.upkeep import (
    base_rows,
    compact,
    flushed,
    marks,
    merged_rows,
    new_row,
    problems,
    with_backlog,
)
from support.writing import simple_row


@pytest.fixture
def path(scratch):
    return scratch / "t.lance"


@pytest.mark.any_storage
@pytest.mark.parametrize("stable", [False, True])
def test_rows_keep_their_values_ids_and_versions(place, stable):
    table = with_sizes(place / "t.lance", 100, 70, 5, 5, enable_stable_row_ids=stable)
    lance.dataset(str(table)).update({"score": "-1"}, "id % 7 = 0")
    lance.dataset(str(table)).delete("id IN (3, 99, 100) OR id >= 175")
    before, version = with_lineage(table), lance.dataset(str(table)).version
    physical = sum(sizes(table))
    result = optimize(table, target_rows=80)
    assert figures(result) == (4, 3, physical - len(before)) and result["version"] == version + 1
    assert with_lineage(table) == before and sizes(table) == [80, 80, 12]
    assert problems(table) == [] and result["passed_over"] == []
    transaction = lance.dataset(str(table)).read_transaction(version + 1)
    [group] = transaction.operation.groups
    assert [fragment.id for fragment in group.old_fragments] == [0, 1, 2, 4]
    assert figures(again := optimize(table, target_rows=80)) == (0, 0, 0)
    assert again["version"] == version + 1


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [
        ([5, 5, 5], {}, [15]),
        ([900, 10], {}, [900, 10]),
        ([10, 900], {}, [10, 900]),
        ([900, 10, 10], {}, [900, 20]),
        ([40, 10], {}, [50]),
        ([41, 10], {}, [41, 10]),
        ([10, 100, 10], {"target_rows": 100}, [100, 20]),
        ([90, 80], {"target_rows": 100}, [90, 80]),
        ([60, 60, 60], {"target_rows": 100}, [100, 80]),
    ],
)
def test_tiers(path, before, options, after):
    optimize(with_sizes(path, *before), **options)
    assert sizes(path) == after and base_rows(path) == [*map(simple_row, range(sum(before)))]


def test_a_row_is_written_a_logarithmic_number_of_times(path):
    rounds, written = 100, 0
    with_sizes(path, 1)
    for id in range(1, rounds):
        lance.write_dataset(to_table(SIMPLE, [simple_row(id)]), path, mode="append")
        written += optimize(path)["fragments_added"] and sizes(path)[-1]
        assert len(sizes(path)) <= 1 + math.log(id + 1, 4) + 1
    assert written < 2 * rounds * math.log2(rounds), "merging all each time would write 5,000"
    assert lance.dataset(path).to_table()["id"].to_pylist() == list(range(rounds))


def test_the_tables_own_target(path):
    lance.dataset(with_sizes(path, 4, 4, 4)).update_config(
        {"lance.compaction.target_rows_per_fragment": "7"}
    )
    optimize(path)
    assert sizes(path) == [7, 5]


def test_deleted_rows_go_from_a_tenth_on_or_all_with_purge(path):
    lance.dataset(with_sizes(path, 100, 100)).delete("id < 10 OR id = 150")
    assert figures(optimize(path, target_rows=90)) == (1, 1, 10)
    assert figures(optimize(path, target_rows=99, purge="true")) == (1, 1, 1)
    assert sizes(path) == [90, 99]
    assert (
        manifests.read_manifest(manifests.manifest_path(path)).get(manifests.READER_FLAGS) is None
    )


def test_new_ids_lie_above_reserved_and_removed_ones(path):
    lance.dataset(with_sizes(path, 2, 2, 2)).delete("id >= 4")
    with manifests.edit_manifest(path) as manifest:
        manifest.set(11, 7)
    optimize(path)
    assert [fragment.fragment_id for fragment in lance.dataset(path).get_fragments()] == [8]


def test_columns_that_were_added_and_dropped(path):
    lance.dataset(with_sizes(path, 3, 3)).add_columns({"twice": "id * 2"})
    lance.dataset(path).add_columns(pa.field("empty", pa.string()))
    lance.dataset(path).drop_columns(["name"])
    before = with_lineage(path)
    assert figures(optimize(path)) == (2, 1, 0) and with_lineage(path) == before
    [fragment] = lance.dataset(path).get_fragments()
    assert [file.fields for file in fragment.data_files()] == [[0, 2, 3, 4]]


def as_text(column):
    """NaN does not equal itself."""
    return column.combine_chunks().to_string(window=10**6, container_window=10**6)


@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
def test_random_nested_columns_in_many_steps(path, storage):
    chance, count = random.Random(storage), 3000
    columns = {f"c{n}": random_shape(chance, storage, count, n % 4) for n in range(12)}
    columns = {n: c for n, c in columns.items() if not re.search(r"bool>\[|>\[2\]", str(c.type))}
    columns["vector"] = pa.array([[id] * 128 for id in range(count)], pa.list_(pa.float32(), 128))
    lance.write_dataset(
        pa.table(columns), path, max_rows_per_file=100, data_storage_version=storage
    )
    before = lance.dataset(path).to_table()
    result = optimize(path, max_bytes="16MiB")
    assert result["passed_over"] == [] and result["fragments_removed"] == 30
    for new, old in zip(lance.dataset(path).to_table().columns, before.columns, strict=True):
        assert new.equals(old) or as_text(new) == as_text(old)
    assert problems(path) == []


@pytest.mark.parametrize(("distinct", "after"), [(100, [300]), (300, [100, 100, 100])])
def test_a_file_has_no_more_values_than_its_dictionary_can_index(path, distinct, after):
    words = [f"word{id % distinct}" for id in range(300)]
    for first in range(0, 300, 100):
        kinds = pa.array(words[first : first + 100], pa.dictionary(pa.int8(), pa.string()))
        lance.write_dataset(pa.table({"kind": kinds}), path, mode="append")
    result = optimize(path)
    assert sizes(path) == after and len(list(path.glob("data/*"))) == 3 + result["fragments_added"]
    assert len(after) == 1 or "dictionary" in reason(result)
    assert lance.dataset(path).to_table()["kind"].to_pylist() == words


def test_json_keeps_its_numbers_and_its_text(path):
    texts = [
        '{"a":1.0,"b":[1e300,-0.0,18446744073709551615,-9223372036854775808]}',
        '"\\u0000\\n"',
        "null",
        None,
        "0.1",
    ]
    lance.write_dataset(pa.table({"j": pa.array(texts, pa.json_())}), path, max_rows_per_file=1)
    before = lance.dataset(path).to_table()
    assert figures(optimize(path)) == (5, 1, 0) and lance.dataset(path).to_table() == before


def test_files_that_end_for_their_size_are_not_merged_again(path):
    chance = random.Random(1)
    noise = [chance.randbytes(20_000) + bytes(20_000) for _ in range(200)]
    lance.write_dataset(pa.table({"id": range(200), "noise": noise}), path, max_rows_per_file=5)
    assert 2 < optimize(path, max_bytes="4MiB")["fragments_added"] < 10
    assert figures(optimize(path, max_bytes="4MiB")) == (0, 0, 0)
    assert lance.dataset(path).to_table().sort_by("id")["noise"].to_pylist() == noise


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("make", [random.randbytes, bytes], ids=["noise", "zeros"])
def test_memory_stays_near_max_bytes_with_rows_of_megabytes(path, make):
    lance.write_dataset(pa.table({"b": [make(2**20)] * 80}), path, max_rows_per_file=2)
    assert optimize_growth(path, "24MiB") < 32 * 2**20
    assert sum(sizes(path)) == 80 and len(sizes(path)) < 20


@pytest.mark.heavy
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_stays_near_max_bytes_with_100_000_fragments(path):
    """They share one file, so that they are quickly made."""
    [fragment] = lance.write_dataset(pa.table({"id": [1, 2]}), path).get_fragments()
    more = lance.LanceOperation.Append([fragment.metadata] * 99_999)
    lance.LanceDataset.commit(path, more, read_version=1)
    assert optimize_growth(path, "64MiB") < 64 * 2**20 and sizes(path) == [200_000]


def test_more_fragments_than_one_commit_takes(path):
    lance.write_dataset(
        pa.table({"id": range(1100)}), path, max_rows_per_file=1, enable_stable_row_ids=True
    )
    before = with_lineage(path)
    assert optimize(path, max_bytes="1MiB")["version"] == 3
    assert sizes(path) == [1024, 76] and with_lineage(path) == before


def test_with_mem_wal_the_marks_and_the_pending_rows_stay(path):
    with_backlog(path)
    compact(path)
    flushed(path, new_row(5, "pending"), deleted=[6])
    before = merged_rows(path), marks(path)
    assert figures(optimize(path)) == (3, 1, 2)
    assert (merged_rows(path), marks(path)) == before
    compact(path)
    assert base_rows(path) == before[0]


def test_nothing_to_do_takes_one_look_one_listing_and_one_read(path):
    with_sizes(path, 100, 1)
    with store_requests() as requests:
        optimize(path, db=connect_probed())
    assert [request.operation for request in requests] == ["stat", "list", "read"]


def with_blobs(path):
    field = pa.field("picture", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    table = pa.table([[b"a", b"b"]], pa.schema([field]))
    lance.write_dataset(table, path, max_rows_per_file=1, data_storage_version="2.1")


def in_the_legacy_format(path):
    with_sizes(path, 1, 1)
    with manifests.edit_manifest(path) as manifest:
        manifest.set(15, [(1, "lance"), (2, "0.1")])


def with_a_late_struct(path):
    with_sizes(path, 1, 1, data_storage_version="2.0")
    lance.dataset(path).add_columns(pa.field("s", pa.struct([("a", pa.int8())])))


def with_flag(bit):
    return lambda path: manifests.set_flags(with_sizes(path, 1, 1), 1 << bit, 1 << bit)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (with_blobs, "column 'picture' holds blobs"),
        (in_the_legacy_format, "unsupported storage version 0.1"),
        (with_a_late_struct, "2.0 cannot hold a NULL struct"),
        (with_flag(10), "records transitions"),
        (with_flag(11), "bit 11"),
    ],
)
def test_what_cannot_be_merged_is_passed_over(path, make, expected):
    make(path)
    before = sorted(path.rglob("*"))
    assert expected in reason(result := optimize(path))
    assert result["passed_over"][0]["fragments"] == 2 and sorted(path.rglob("*")) == before


def test_a_directory_of_tables_with_and_without_mem_wal(scratch):
    with_sizes(scratch / "a.lance", 1, 1)
    with_backlog(scratch / "b.lance")
    tables = optimize(scratch, recursive="true")["tables"]
    assert [table["fragments_removed"] for table in tables] == [2, 3]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("indexed", [False, True])
def test_a_table_as_an_application_of_lancedb_makes_it(scratch, indexed):
    def chunks(first):
        return [
            {
                "id": id,
                "text": f"word{id % 5} only{id}",
                "vector": [id, id % 3, 0, 1.0],
                "metadata": {"source": None if id % 4 else f"{id % 3}.pdf"},
            }
            for id in range(first, first + 4)
        ]

    def answers():
        table = lancedb.connect(scratch).open_table("t")
        queries = [
            table.search([50.2, 0, 0, 1]).limit(5),
            table.search().where("id % 9 = 1 AND id > 20").limit(99),
            table.search().where("metadata.source = '1.pdf'").limit(99),
        ]
        queries += [table.search("word2", query_type="fts").limit(99)] * indexed
        found = [sorted(query.to_arrow()["id"].to_pylist()) for query in queries]
        return found, table.to_arrow().sort_by("id").to_pylist()

    table = lancedb.connect(scratch).create_table("t", chunks(0))
    for first in range(4, 100, 4):
        table.add(chunks(first))
        if indexed and first == 40:
            table.create_scalar_index("id")
            table.create_fts_index("text")
            table.create_index(index_type="IVF_FLAT", num_partitions=1)
    table.delete("id % 10 = 0")
    table.update("id = 52", {"text": "edited"})
    before = answers()
    assert optimize(scratch / "t.lance")["fragments_removed"] == (15 if indexed else 26)
    assert answers() == before and all(before[0])
    table.add(chunks(100))  # through a handle from before
    table.delete("id >= 100")
    table.optimize()
    assert answers() == before
