"""Lance writers that lose to a merge, and merges that lose to others."""

import datetime

import lance
import pyarrow as pa
import pytest
from support.indexing import assert_filters, covered
from support.optimizing import figures, optimize, sizes, with_lineage, with_sizes
from support.oracle import SIMPLE, to_table
from support.probe import connect_probed, store_requests
from support.storage.paths import copy_tree
from support.upkeep import base_rows, new_row, overtaken, problems
from support.writing import refused


def upsert(dataset):
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    merge.execute(to_table(SIMPLE, [new_row(1), new_row(40)]))


WRITES = {
    "append": lambda d: d.insert(to_table(SIMPLE, [new_row(40)])),
    "delete": lambda d: d.delete("id IN (1, 7, 14)"),
    "update": lambda d: d.update({"score": "9"}, "id IN (1, 14)"),
    "upsert": upsert,
    "config": lambda d: d.update_config({"a": "b"}),
    "rename": lambda d: d.alter_columns({"path": "name", "name": "title"}),
    "drop_column": lambda d: d.drop_columns(["score"]),
    "add_column": lambda d: d.add_columns({"twice": "id * 2"}),
    "compact_files": lambda d: d.optimize.compact_files(),
    "index": lambda d: d.create_scalar_index("id", "BITMAP"),
    "overwrite": lambda d: lance.write_dataset(to_table(SIMPLE, [new_row(1)]), d, mode="overwrite"),
}


def write_from_before_the_merge(directory):
    template, conflicts = with_sizes(f"{directory}/template.lance", 5, 5, 5), []
    for name, write in WRITES.items():
        table, alone = (copy_tree(template, f"{directory}/{name}{n}.lance") for n in range(2))
        stale = lance.dataset(table)
        assert figures(optimize(table)) == (3, 1, 0)
        try:
            write(stale)
            write(lance.dataset(alone))
        except (OSError, RuntimeError) as error:
            assert "conflict" in str(error).lower()
            conflicts.append(name)
        assert base_rows(table) == base_rows(alone), name
    return conflicts


def test_a_stale_writer_of_lance_runs_again_or_gets_a_conflict(scratch):
    conflicts = write_from_before_the_merge(scratch)
    assert conflicts == ["add_column", "compact_files", "index"]


def unnamed_files(table):
    versions = [lance.dataset(table, version=v["version"]) for v in lance.dataset(table).versions()]
    named = {file.path for v in versions for f in v.get_fragments() for file in f.data_files()}
    return {path.name for path in (table / "data").iterdir()} - named


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("name", WRITES)
def test_a_merge_that_loses_keeps_its_files_only_if_they_hold(scratch, name, stable):
    table = with_sizes(scratch / "t.lance", 5, 5, 5, enable_stable_row_ids=stable)
    seen = {}

    def rival():
        seen["ours"] = unnamed_files(table)
        WRITES[name](lance.dataset(table))
        seen["rows"] = with_lineage(table)

    overtaken(optimize, table, rival)
    assert with_lineage(table) == seen["rows"] and problems(table) == []
    [ours] = seen["ours"]
    holds = name in ("append", "config", "rename")
    assert (table / "data" / ours).exists() == holds or (name, stable) == ("index", True)
    assert unnamed_files(table) == set()
    if name == "index":
        assert assert_filters(table, "id IN (1, 14)") == [2]
        assert covered(table, "id_idx") == [
            [f.fragment_id for f in lance.dataset(table).get_fragments()]
        ]


def test_an_index_over_a_part_of_the_group_starts_the_merge_over(scratch):
    table = scratch / "t.lance"
    texts = pa.table({"id": range(4), "text": ["a1", "a2", "a3", "a4"]})
    lance.write_dataset(texts[:2], table, max_rows_per_file=1, enable_stable_row_ids=True)
    stale = lance.dataset(table)
    lance.write_dataset(texts[2:], table, max_rows_per_file=1, mode="append")
    overtaken(optimize, table, lambda: stale.create_scalar_index("text", "INVERTED"))
    assert sizes(table) == [2, 2] and covered(table, "text_idx") == [[4]]
    assert lance.dataset(table).to_table(full_text_query="a1 a4").num_rows == 2


def test_a_put_into_a_name_that_a_cleanup_freed_is_no_win(scratch):
    table = with_sizes(scratch / "t.lance", 5, 5)

    def rival():
        for id in (1, 2):
            lance.dataset(table).delete(f"id = {id}")
        lance.dataset(table).cleanup_old_versions(datetime.timedelta(0))

    result = overtaken(optimize, table, rival)
    assert (result["version"], figures(result), sizes(table)) == (5, (2, 1, 2), [8])


def test_a_win_counts_although_another_version_follows_at_once(scratch):
    table, seen = with_sizes(scratch / "t.lance", 5, 5), []

    def follow(request):
        if seen[-1:] == ["create"]:
            lance.dataset(table).update_config({"a": "b"})
        seen.append(request.operation)

    with store_requests(follow):
        result = optimize(table, db=connect_probed())
    assert (result["version"], figures(result), sizes(table)) == (3, (2, 1, 0), [10])


def test_an_interrupt_removes_the_files(scratch, env):
    env["LANCE_SQLITE_THREADS"] = "1"
    table, db = with_sizes(scratch / "t.lance", *[2] * 6), connect_probed()
    before = sorted(table.rglob("*"))
    with (
        store_requests(lambda r: r.operation == "write" and db.interrupt()),
        refused("interrupted"),
    ):
        optimize(table, db=db, target_rows=4)
    assert sorted(table.rglob("*")) == before
