"""Indexed queries give what they gave before a merge, also after Lance's own next upkeep."""

import shutil

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.extension import connect, rows
from support.indexing import assert_filters, covered, create_index, segments
from support.optimizing import figures, optimize, reason, sizes, with_sizes
from support.oracle import SIMPLE, to_table
from support.upkeep import compact, enable, flushed, problems
from support.writing import simple_row

SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("word", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("zone", pa.int64()),
        ("v", pa.list_(pa.float32(), 2)),
    ]
)
SCALAR_INDEXES = {
    "BTREE": "id",
    "BITMAP": "word",
    "INVERTED": "word",
    "LABEL_LIST": "tags",
    "NGRAM": "word",
}


def batch(ids):
    return to_table(SCHEMA, [(id, f"old{id}x", [f"t{id % 40}"], id, [id, id]) for id in ids])


def ask(uri):
    dataset = lance.dataset(uri)
    dataset.validate()

    def ids(**query):
        return sorted(dataset.to_table(**query)["id"].to_pylist())

    def nearest(point, **query):
        return ids(nearest={"column": "v", "q": [point, point], "k": 3}, **query)

    filters = [
        "id BETWEEN 3 AND 8 OR id > 117",
        "word IN ('old5x', 'old6x', 'old70x', 'old110x')",
        "word = 'moved'",
        "array_has_any(tags, ['t5'])",
        "contains(word, 'd6x')",
        "zone < 8",
    ]
    for filter in filters:
        assert ids(filter=filter) == ids(filter=filter, use_scalar_index=False), filter
    return [
        [(ids(filter=filter), dataset.count_rows(filter)) for filter in filters],
        [ids(full_text_query=text) for text in ("old5x old6x old7x old110x", "moved")],
        [nearest(5.4), nearest(110.2), nearest(0, filter="id > 60", prefilter=True)],
    ]


def make(uri, stable):
    """Three fragments under every index, and three more. Rows 5 and 6 have stale entries."""
    dataset = lance.write_dataset(
        batch(range(90)), uri, max_rows_per_file=30, enable_stable_row_ids=stable
    )
    for kind, column in SCALAR_INDEXES.items():
        dataset.create_scalar_index(column, kind, name=kind)
    dataset.create_index("v", "IVF_FLAT", num_partitions=1, name="VECTOR")
    dataset.create_scalar_index("zone", "ZONEMAP", name="ZONEMAP")
    lance.write_dataset(batch(range(90, 120)), uri, mode="append", max_rows_per_file=15)
    lance.dataset(uri).delete("id IN (5, 40, 100)")
    lance.dataset(uri).update({"word": "'moved'"}, "id = 6")


def merge_in_every_way(directory):
    outcomes = {}
    for stable in (False, True):
        make(template := f"{directory}/{stable}.lance", stable)
        before = ask(template)
        for uncover in (False, True):
            uri = shutil.copytree(template, f"{directory}/{stable}-{uncover}.lance")
            result = optimize(uri, uncover=uncover)
            outcomes[stable, uncover] = sizes(uri), bool(result["passed_over"])
            assert ask(uri) == before and problems(uri) == []
            assert not segments(uri, "__lance_frag_reuse")
            assert covered(uri, "BTREE") == [
                [f.fragment_id for f in lance.dataset(uri).get_fragments()]
            ]
            assert optimize(uri, uncover=uncover)["version"] == result["version"]
            steps = ["optimize_indices", "compact_files"]
            for step in steps[:: 1 if uncover else -1]:
                getattr(lance.dataset(uri).optimize, step)()
                assert ask(uri) == before, (stable, uncover, step)
    return outcomes


def test_every_kind_of_index_answers_as_before(scratch):
    """With stable row ids, Lance leaves an updated row under the indexes of its other columns."""
    assert merge_in_every_way(scratch) == {
        (False, False): ([30, 30, 30, 30], True),
        (False, True): ([117], False),
        (True, False): ([30, 30, 30, 1, 29], True),
        (True, True): ([1, 87, 29], False),
    }


def with_vectors(uri, stable):
    dataset = lance.write_dataset(
        batch(range(90)), uri, max_rows_per_file=30, enable_stable_row_ids=stable
    )
    dataset.create_index("v", "IVF_FLAT", num_partitions=1, name="VECTOR")
    return uri


def test_an_index_of_stable_row_ids_follows_only_the_rows_that_it_had(scratch):
    table = with_vectors(scratch / "t.lance", stable=True)
    lance.write_dataset(batch(range(90, 150)), table, mode="append", max_rows_per_file=30)
    assert figures(optimize(table)) == (5, 2, 0) and covered(table, "VECTOR") == [[5]]
    query = {"column": "v", "q": [200, 200], "k": 1}
    assert lance.dataset(table).to_table(nearest=query)["id"].to_pylist() == [149]
    assert lance.dataset(table).to_table(nearest=query, fast_search=True)["id"].to_pylist() == [89]


def test_the_reason_names_the_index_and_the_way_out(scratch):
    said = reason(optimize(with_vectors(scratch / "t.lance", stable=False)))
    assert "index 'VECTOR'" in said and "uncover=true" in said


def test_rows_never_leave_a_vector_index_of_a_mem_wal_that_lance_13_reads(scratch):
    table = with_vectors(scratch / "t.lance", stable=False)
    enable(table, force="true")
    assert "Lance 13 would miss" in reason(optimize(table, uncover="true"))
    assert sizes(table) == [30, 30, 30]


@pytest.mark.parametrize("stable", [False, True])
def test_a_b_tree_covers_the_merged_rows_again(scratch, stable):
    table = with_sizes(scratch / "t.lance", 20, 20, enable_stable_row_ids=stable)
    create_index(table, "name")
    lance.dataset(table).update({"name": "'moved'"}, "id < 5")
    result = optimize(table)
    assert (figures(result), result["rows_indexed"]) == ((3, 1, 5), 40)
    assert assert_filters(table, "name = 'moved'", f"name = '{simple_row(1)[1]}'") == [5, 0]
    assert covered(table, "name_idx") == [[3]]


def test_an_index_that_loses_rows_is_no_longer_caught_up(scratch):
    def caught_up():
        manifest = manifests.read_manifest(manifests.manifest_path(table))
        [entry] = [dict(manifests.decode(i)) for i in manifest.indices if b"__lance_mem_wal" in i]
        details = manifests.decode(dict(manifests.decode(entry[6]))[2])
        return [value for number, value in details if number == 10], entry[8]

    table = with_sizes(scratch / "t.lance", 3, 3)
    lance.dataset(table).create_scalar_index("name", "BITMAP")
    enable(table)
    flushed(table, simple_row(9))
    compact(table)
    lance.dataset(table).optimize.optimize_indices()
    entries, time = caught_up()
    assert entries and figures(optimize(table)) == (0, 0, 0)
    optimize(table, uncover="true")
    assert caught_up() == ([], time)


def test_an_index_without_a_bitmap_may_cover_anything(scratch):
    table = with_sizes(scratch / "t.lance", 1, 1)
    with manifests.edit_manifest(table) as manifest:
        manifest.indices.append(manifests.index_entry("old", "/lance.table.BitmapIndexDetails"))
    assert "does not say which fragments" in reason(optimize(table, uncover="true"))


def test_a_reuse_index_stays_and_pins_the_fragments_that_it_names(scratch):
    table = with_sizes(scratch / "t.lance", 4, 4, 4, 4)
    lance.dataset(table).create_scalar_index("id", "BITMAP")
    lance.dataset(table).optimize.compact_files(target_rows_per_fragment=8, defer_index_remap=True)
    for id in (20, 21):
        lance.write_dataset(to_table(SIMPLE, [simple_row(id)]), table, mode="append")
    query = "SELECT name, uuid FROM lance_indexes(?)"
    before = rows(connect(), query, table)
    assert "fragment reuse index" in reason(optimize(table, uncover="true"))
    assert sizes(table) == [8, 8, 2] and rows(connect(), query, table) == before
    assert assert_filters(table, "id IN (1, 9, 21)") == [3]
