"""The queries of docs/cookbook.md, on tables where the answer is known."""

import json
import os
import re
import shutil
import sqlite3

import lance
import pyarrow as pa
import pytest
from support import manifests
from support.doctor import age
from support.extension import FIXTURES, connect
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    to_table,
    with_compaction_mark,
)
from support.pages import page_text, sections, sql_blocks
from support.shard_files import (
    commit_change,
    copy_fixture,
    manifest_path,
    manifest_versions,
    measured_entry,
    read_manifest,
    wal_path,
)
from support.shard_ids import bucket_shard_id

EVENTS = FIXTURES / "events.lance"
BUCKETS = [bucket_shard_id(bucket) for bucket in range(4)]
QUERIES = {title: sql_blocks(body) for title, body in sections(page_text("cookbook.md"), 2).items()}
del QUERIES["Rows"]  # see test_row_recipes.py and test_loading.py


def answer(title, uri=None, **parameters):
    """Binds text, as a dashboard does."""
    [query] = QUERIES[title]
    db = connect()
    bound = {name: str(value) for name, value in {"uri": uri, **parameters}.items()}
    found = db.execute(query, bound).fetchall()
    db.close()
    return found


def numbers(first, count):
    return pa.table({"id": range(first, first + count)})


def bytes_in(paths):
    return sum(path.stat().st_size for path in paths if path.is_file())


@pytest.mark.parametrize("title", QUERIES)
def test_every_query_has_an_answer_for_the_sample(title):
    assert answer(title, EVENTS, directory=FIXTURES, budget_bytes=1 << 20, version=1)


def test_backlog():
    def sums(shard):
        measured = read_manifest(EVENTS, shard).sstables[1:]
        return sum(e.in_memory_bytes for e in measured), sum(e.physical_rows for e in measured)

    found = answer("Compaction backlog", EVENTS)
    assert [row[:5] for row in found] == [
        (BUCKETS[0], 4, 1, *sums(BUCKETS[0])),
        (BUCKETS[3], 1, 1, None, None),
        (BUCKETS[1], 1, 0, *sums(BUCKETS[1])),
    ]
    assert found[0][5] < found[1][5] < found[2][5]  # the order in which they were written


@pytest.mark.parametrize("budget", ["256MB", "1,000,000"])
def test_a_budget_that_is_no_plain_number_is_refused(budget):
    with pytest.raises(sqlite3.OperationalError, match="malformed JSON"):
        answer("Generations that fit a memory budget", EVENTS, budget_bytes=budget)


@pytest.mark.parametrize(
    ("budget", "expected"),
    [(9, []), (29, [(1, 3, 10)]), (30, [(2, 4, 30)]), (10**9, [(3, 5, 60)])],
)
def test_budget(tmp_path, budget, expected):
    table = copy_fixture("events.lance", tmp_path)
    sizes = {2: 1, 3: 10, 4: 20, 5: 30, 6: None, 7: 1}  # generation 2 is compacted
    entries = [{**measured_entry(g), "in_memory_bytes": size} for g, size in sizes.items()]
    commit_change(table, BUCKETS[2], sstables=entries)
    found = answer("Generations that fit a memory budget", table, budget_bytes=budget)
    assert [row[1:] for row in found if row[0] == BUCKETS[2]] == expected


def test_shard_health(tmp_path):
    table = copy_fixture("wal_lance10.lance", tmp_path)
    for path in table.glob("*_mem_wal/*/*/*"):
        os.utime(path, (0, 0))
    os.utime(wal_path(table, UNSHARDED, 3), (0, 60))
    os.utime(wal_path(table, UNSHARDED, 4), (0, 120))
    stuck = (3, "1970-01-01T00:01:00.000000Z")
    commit_change(table, UNSHARDED, wal_entry_position_last_seen=4)  # recent, but not a claim
    assert answer("Shard health", table) == [(UNSHARDED, "active", 2, 0, *stuck)]
    for _ in range(3):
        lance_flush(table)
    commit_change(table, UNSHARDED, status=1)
    assert answer("Shard health", table) == [(UNSHARDED, "sealed", 5, 3, 0, None)]


def test_index_catch_up(tmp_path):
    table = create_table(tmp_path / "t.lance", base=[(0, "base", 0)])
    for column in ("name", "score"):
        lance.dataset(table).create_scalar_index(column, "BTREE")
    for key in (1, 2, 3):
        lance_flush(table, [(key, "x", 0)])

    def compact(generation):
        merge = lance.dataset(table).merge_insert("id").when_not_matched_insert_all()
        with_compaction_mark(merge, table, generation)
        merge.execute(to_table(SIMPLE, [(generation, "x", 0)]))

    def behind():
        return [(row[1], row[3]) for row in answer("Compacted SSTables and index catch-up", table)]

    assert behind() == []
    compact(1)
    assert behind() == [(1, "name_idx, score_idx")]
    lance.dataset(table).optimize.optimize_indices(index_names=["name_idx"])
    assert behind() == [(1, "score_idx")]
    lance.dataset(table).optimize.optimize_indices()
    compact(2)
    assert behind() == [(1, None), (2, "name_idx, score_idx")]


def test_flags(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(numbers(0, 10), table).delete("id = 1")
    for _ in range(2):
        lance.write_dataset(numbers(10, 1), table, mode="append")
    for version in (3, 4):
        manifests.set_flags(table, reader=512, writer=512, version=version)
    manifests.set_flags(table, writer=1 << 63)
    found = answer("Why an older Lance refuses a table", table)
    assert [row[:6] + row[7:] for row in found] == [
        (0, "FLAG_DELETION_FILES", 1, 1, 1, 2, "Delete", lance.__version__),
        (9, "FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS", 1, 1, 0, 3, "Append", lance.__version__),
        (63, None, 0, 1, 0, 4, "Append", lance.__version__),
    ]


def test_space_and_tags(tmp_path):
    table, files = tmp_path / "t.lance", []
    for count, tags in [(100, ["a", "b"]), (1000, ["c"]), (10, [])]:
        dataset = lance.write_dataset(numbers(0, count), table, mode="overwrite")
        files += set(table.glob("data/*")) - set(files)
        for tag in tags:
            dataset.tags.create(tag, dataset.version)
    stray = shutil.copy(files[1], table / "data" / "stray.lance")
    os.utime(stray, (0, 0))

    space = answer("Where the space goes", table)
    assert sum(row[3] for row in space) == bytes_in(table.rglob("*"))
    assert {row[0]: row[2:] for row in space if row[1] == "data"} == {
        "history": (2, bytes_in(files[:2])),
        "live": (1, bytes_in(files[2:])),
        "unreferenced": (1, bytes_in([stray])),
    }

    def used_by(version):
        transactions = table.glob(f"_transactions/{version - 1}-*")
        return bytes_in(
            [files[version - 1], manifests.manifest_path(table, version), *transactions]
        )

    assert sorted(answer("What a tag pins", table)) == [
        ("a", 3, used_by(1), 0),
        ("b", 3, used_by(1), 0),
        ("c", 3, used_by(2), used_by(2)),
    ]


def test_the_space_of_columns_and_what_a_version_did(tmp_path):
    nested = pa.array([{"a": i, "b": [str(i * i)]} for i in range(1000)])
    dataset = lance.write_dataset(numbers(0, 1000).append_column("nested", nested), tmp_path)
    key, *rest = (field.bytes_on_disk for field in dataset.stats.data_stats().fields)
    found = answer("Which column takes the space", tmp_path)
    assert [row[:3] for row in found] == [("nested", "struct", sum(rest)), ("id", "int64", key)]
    assert sum(row[3] for row in found) == pytest.approx(100)
    dataset.delete("id = 7")
    assert ("Delete", "predicate", "id = 7") in answer(
        "What did that version do", tmp_path, version=2
    )


def test_the_bits_of_the_newest_release_are_those_that_we_support():
    listed = re.findall(r"^\| 1?\d[^|]*\| (.*) \|$", page_text("cookbook.md"), re.MULTILINE)
    bits = set()
    for first, last in re.findall(r"(\d+)(?: to (\d+))?", " ".join(listed)):
        bits.update(range(int(first), int(last or first) + 1))
    query = "SELECT bit FROM lance_feature_flags(?) WHERE supported"
    assert bits == {bit for (bit,) in connect().execute(query, [str(EVENTS)])}


def test_versions_fragments_and_indexes(tmp_path):
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(numbers(0, 200_000), table, max_rows_per_file=100_000)
    dataset.create_scalar_index("id", "BTREE")
    dataset = lance.write_dataset(numbers(-30, 30), table, mode="append")
    dataset.tags.create("full", 3)
    dataset.delete("id >= 140000")
    assert [(row[0], *row[2:]) for row in answer("What each version did", table)] == [
        (4, "Delete", "[]", 3, 140_030, -60_000),
        (3, "Append", '["full"]', 3, 200_030, 30),
        (2, "CreateIndex", "[]", 2, 200_000, 0),
        (1, "Overwrite", "[]", 2, 200_000, None),
    ]
    fragments = answer("Small or mostly deleted fragments", table)
    assert fragments == [(1, 100_000, 60_000, 60), (2, 30, 0, 0)]
    assert answer("Unindexed rows", table) == [("id_idx", "BTree", json.dumps(["id"]), 140_000, 30)]


def test_tables_that_need_attention(tmp_path):
    copy_fixture("events.lance", tmp_path)
    for name in ["healthy", "torn", "flagged", "bad_shard", "writer_died"]:
        shutil.copytree(FIXTURES / "wal_lance10.lance", tmp_path / f"{name}.lance")
    manifests.manifest_path(tmp_path / "torn.lance").write_bytes(b"")
    manifests.set_flags(tmp_path / "flagged.lance", reader=1 << 40)
    bad_shard = tmp_path / "bad_shard.lance"
    manifest_path(bad_shard, UNSHARDED, manifest_versions(bad_shard, UNSHARDED)[-1]).write_text("")
    age(tmp_path, 0)
    age(tmp_path / "writer_died.lance", 3600)
    found = answer("Tables that need attention", directory=tmp_path)
    assert [(row[0], row[4]) for row in found if row[4]] == [("writer_died", 3)]
    assert [(row[0], bool(row[1]), row[2], bool(row[3])) for row in found] == [
        ("bad_shard", True, None, False),
        ("flagged", True, None, True),
        ("torn", True, None, True),
        ("events", False, 4, False),
        ("writer_died", False, 1, False),
    ]
