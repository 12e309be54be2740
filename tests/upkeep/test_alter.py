"""lance_alter adds, drops and renames columns, and Lance agrees on every row afterwards."""

import shutil
from datetime import timedelta
from decimal import Decimal
from functools import partial

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows
from support.oracle import SIMPLE, UNSHARDED, create_table, lance_flush, to_table
from support.shard_files import mem_wal_dir
from support.upkeep import (
    alter,
    base_rows,
    compact,
    create,
    flushed,
    merged_rows,
    overtaken,
    problems,
)
from support.views import stored_rows
from support.writing import flush, insert, open_memtable, refused, simple_row


def names(table):
    return lance.dataset(str(table)).schema.names


def id_of(table, name):
    return lance.dataset(str(table)).lance_schema.field(name).id()


def forget_history(table):
    lance.dataset(table).cleanup_old_versions(timedelta(0), delete_unverified=True)


@pytest.fixture
def plain(place):
    lance.write_dataset(to_table(SIMPLE, map(simple_row, range(2))), str(place / "t.lance"))
    return place / "t.lance"


@pytest.mark.any_storage
def test_an_ordinary_table_changes_and_its_owner_goes_on(plain):
    stale = lance.dataset(str(plain))
    assert alter(plain, "add tags TEXT[]") == {"version": 2}
    alter(plain, 'ADD COLUMN "the price" DECIMAL(5,2) NULL')
    alter(plain, "RENAME COLUMN NAME TO [label]")
    alter(plain, "rename id to ID")
    alter(plain, "DROP COLUMN score")
    assert names(plain) == ["ID", "label", "tags", "the price"]
    stale.insert(to_table(SIMPLE, [(2, "stale", 1.0)]))
    dataset = lance.dataset(str(plain))
    dataset.insert(to_table(dataset.schema, [(3, "new", ["a"], Decimal("1.50"))]))
    dataset.optimize.compact_files()
    assert base_rows(plain) == [
        *((id, simple_row(id)[1], None, None) for id in range(2)),
        (2, "stale", None, None),
        (3, "new", ["a"], Decimal("1.50")),
    ]
    assert problems(plain) == []


@pytest.mark.parametrize("flusher", ["lance", "us", "the writer"])
def test_rows_at_every_stage_follow_the_changes(tmp_path, flusher):
    table = create_table(tmp_path, base=[(1, "base", 1.0)])
    flushed(table, (2, "flushed", 2.0))
    db = open_memtable(table)
    insert(db, (3, "unflushed", 3.0))
    for change in "RENAME name TO label", "DROP score", "ADD score REAL", "ADD name TEXT":
        alter(table, change)
    expected = [
        (id, text, None, None) for id, text in enumerate(["base", "flushed", "unflushed"], 1)
    ]
    assert stored_rows(table) == expected
    if flusher == "lance":
        lance_flush(table)
    else:
        flush(db if flusher == "the writer" else open_memtable(table), "all")
    assert merged_rows(table) == expected
    compact(table)
    assert base_rows(table) == expected and problems(table) == []


def test_a_drop_takes_its_indexes_and_files_along(plain):
    dataset = lance.dataset(plain)
    dataset.add_columns({"twice": "id * 2"})
    for column in "twice", "name":
        dataset.create_scalar_index(column, "BTREE")
    alter(plain, "DROP COLUMN twice")
    alter(plain, "RENAME name TO label")
    dataset = lance.dataset(plain)
    assert [index.name for index in dataset.describe_indices()] == ["name_idx"]
    assert len(dataset.get_fragments()[0].data_files()) == 1
    assert base_rows(plain, filter=f"label = '{simple_row(1)[1]}'") == [simple_row(1)]


def test_writers_go_on_after_a_maintained_index_went_with_its_column(tmp_path):
    dataset = lance.write_dataset(to_table(SIMPLE, [(1, "a", 1.0)]), tmp_path)
    dataset.create_scalar_index("name", "INVERTED")
    dataset.initialize_mem_wal(unsharded=True, maintained_indexes=["name_idx"])
    alter(tmp_path, "DROP name")
    lance_flush(tmp_path, [(2, 2.0)])
    flushed(tmp_path, (3, 3.0))
    assert merged_rows(tmp_path) == [(1, 1.0), (2, 2.0), (3, 3.0)] and problems(tmp_path) == []


def test_a_nested_column_goes_whole(tmp_path):
    lance.write_dataset(pa.table({"s": [{"a": [1], "b": "x"}], "n": [1]}), tmp_path)
    alter(tmp_path, "RENAME s TO t")
    assert base_rows(tmp_path, columns=["n", "t"]) == [(1, {"a": [1], "b": "x"})]
    alter(tmp_path, "DROP t")
    assert base_rows(tmp_path) == [(1,)]


def dropped_by_us(table):
    alter(table, "DROP score")
    forget_history(table)


def dropped_by_lance(table):
    lance.dataset(table).drop_columns(["score"])


def dropped_in_a_data_file(table):
    lance.dataset(table).insert(to_table(SIMPLE, [simple_row(1)]))
    dropped_by_lance(table)
    forget_history(table)


def dropped_in_the_wal(table):
    insert(open_memtable(table), simple_row(1))
    dropped_by_lance(table)
    forget_history(table)


def dropped_in_an_sstable(table):
    flushed(table, simple_row(1))
    dropped_by_lance(table)
    forget_history(table)


@pytest.mark.parametrize(
    "drop",
    [
        dropped_by_us,
        dropped_by_lance,
        dropped_in_a_data_file,
        dropped_in_the_wal,
        dropped_in_an_sstable,
    ],
)
def test_a_dropped_id_is_never_used_again(tmp_path, drop):
    drop(create(tmp_path))
    alter(tmp_path, "ADD score REAL")
    assert id_of(tmp_path, "score") == 3
    assert {row[2] for row in stored_rows(tmp_path)} <= {None}


def test_an_id_stays_used_across_a_restore(tmp_path):
    alter(create(tmp_path), "ADD a TEXT")
    lance.dataset(tmp_path, version=1).restore()
    alter(tmp_path, "ADD b TEXT")
    assert id_of(tmp_path, "b") == 4


def test_unflushed_rows_without_field_ids_must_be_flushed_first(tmp_path):
    table = create(tmp_path)
    insert(open_memtable(table), simple_row(1))
    [entry] = (mem_wal_dir(table) / UNSHARDED / "wal").glob("*.arrow")
    old = to_table(SIMPLE, [simple_row(1)]).replace_schema_metadata({"writer_epoch": "1"})
    with pa.ipc.new_stream(str(entry), old.schema) as stream:
        stream.write_table(old)
    alter(table, "DROP score")
    for change in "RENAME name TO label", "ADD score REAL":
        with refused("goes by its name alone. Flush the shard first", untouched=table):
            alter(table, change)
    flush(open_memtable(table), "all")
    alter(table, "RENAME name TO label")
    assert merged_rows(table) == [simple_row(1)[:2]]


def test_a_lost_race_decides_again(plain):
    add = partial(alter, change="ADD ours TEXT")
    overtaken(add, plain, lambda: lance.dataset(plain).add_columns({"theirs": "id + 5"}))
    assert [row[3:] for row in base_rows(plain)] == [(5, None), (6, None)]
    with refused("named 'twin' already"):
        overtaken(
            partial(alter, change="ADD twin TEXT"), plain, lambda: alter(plain, "ADD twin INT")
        )


def test_refusals_write_nothing(tmp_path):
    keyed = create(tmp_path / "keyed")
    sharded = create(tmp_path / "sharded", "shop TEXT, n INT", shard_by="shop")
    single = create(tmp_path / "single", "n INT", mem_wal="false")
    lance.dataset(single).insert(pa.table({"n": [1]}))
    widened = shutil.copytree(single, tmp_path / "widened")
    alter(widened, "ADD m INT")
    for table, change, cause in [
        (keyed, "", "expected ADD COLUMN name type"),
        (keyed, "ADD COLUMN x", "at the end: expected a type"),
        (keyed, "ADD x INT, y INT", "one call adds one column"),
        (keyed, "ADD x INT NOT NULL", "cannot be NOT NULL or a key"),
        (keyed, "ADD x INT PRIMARY KEY", "cannot be NOT NULL or a key"),
        (keyed, "ADD x INT DEFAULT 1", "Lance has no defaults"),
        (keyed, "ADD NAME INT", "named 'name' already"),
        (keyed, "ADD _tombstone INT", "is reserved"),
        (keyed, "RENAME name TO Score", "named 'score' already"),
        (keyed, "RENAME name TO 'a.b'", "no dot"),
        (keyed, "RENAME name label", 'expected "to"'),
        (keyed, "RENAME id TO key", "primary key, so it cannot be renamed"),
        (keyed, "DROP id", "primary key, so it cannot be dropped"),
        (keyed, "DROP name, score", "one call makes one change"),
        (keyed, "DROP nothing", "no column 'nothing'"),
        (sharded, "DROP shop", "chooses a row's shard"),
        (sharded, "RENAME shop TO store", "chooses a row's shard"),
        (single, "DROP n", "is the only one"),
        (widened, "DROP n", "fragment 0 stores nothing but column 'n'"),
    ]:
        with refused(cause, untouched=table):
            alter(table, change)


def test_it_needs_the_power_commit(plain, env):
    env["LANCE_SQLITE_ALLOW"] = "rows"
    with refused("commit", untouched=plain):
        alter(plain, "DROP score")
    env["LANCE_SQLITE_ALLOW"] = "commit"
    alter(plain, "DROP score")
    assert rows(connect(), "SELECT count(*) FROM lance_schema(?)", plain) == [(2,)]
