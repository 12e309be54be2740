"""lance_enable_mem_wal refuses what would break a table's owner, unless it is forced."""

import time

import lance
import lancedb
import pyarrow as pa
import pytest
from support import manifests
from support.oracle import SIMPLE, key_field
from support.releases import OLDEST, in_release
from support.upkeep import enable
from support.writing import open_memtable, refused

KEY = key_field("id", pa.int64())


def with_vectors(table, item="float32"):
    schema = pa.schema(
        [pa.field("id", pa.int64(), False), ("v", pa.list_(pa.field("item", item), 2))]
    )
    return lance.write_dataset(pa.table([range(8), [[n, 0] for n in range(8)]], schema), table)


def search(table):
    found = lancedb.connect(table.parent).open_table("t").search([1.0, 0.0]).limit(1)
    return found.to_arrow()["id"].to_pylist()


def test_lancedb_goes_on_searching_once_the_refusals_are_heeded(tmp_path):
    dataset = with_vectors(table := tmp_path / "t.lance")
    with refused("no primary key.*'v' has no vector index.*force=true", untouched=table):
        enable(table)
    with refused("who use it. Column 'v' has no vector index", untouched=table):
        enable(table, key="id")
    dataset.create_index("v", "IVF_FLAT", num_partitions=1)
    with refused("no primary key.*'key=COLUMNS'. To turn", untouched=table):
        enable(table)
    enable(table, key="id")
    assert search(table) == [1]


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "primary key"), ({"key": "id"}, "vector index")]
)
def test_what_is_refused_does_break_lancedb(tmp_path, options, cause):
    with_vectors(table := tmp_path / "t.lance")
    assert search(table) == [1]
    enable(table, force=True, **options)
    with pytest.raises(Exception, match=cause):
        search(table)


def with_an_index_of_doubles(table):
    with_vectors(table, "float64").create_index("v", "IVF_FLAT", num_partitions=1)


def test_an_index_that_the_tables_writer_cannot_maintain(tmp_path):
    in_release(OLDEST, with_an_index_of_doubles, table := tmp_path / "t.lance")
    with refused("'v' has an index that Lance 13 cannot maintain", untouched=table):
        enable(table, key="id")


def written_by(table, release, days_ago=0):
    """Adds a version that names this release as its writer."""
    lance.write_dataset(SIMPLE.empty_table(), table, mode="overwrite")
    with manifests.edit_manifest(table) as manifest:
        manifest.set(13, [(1, b"lance"), (2, release.encode())])
        if days_ago:
            manifest.set(7, [(1, int(time.time()) - days_ago * 86400)])


@pytest.mark.parametrize(
    ("history", "named"),
    [
        ([("0.22.0", 0)], "version 1 is by Lance 0.22.0"),
        ([("7.0.1", 400)], "version 1 is by Lance 7.0.1"),
        ([("15.0.0", 2), ("0.38.3", 1), ("15.0.0", 0)], "version 2 is by Lance 0.38.3"),
        ([("0.38.3", 8), ("15.0.0", 0)], None),
        ([("8.0.0", 0)], None),
    ],
)
def test_a_recent_writer_that_is_too_old(tmp_path, history, named):
    table = tmp_path / "t.lance"
    for release, days_ago in history:
        written_by(table, release, days_ago)
    if named:
        with refused(named, untouched=table):
            enable(table)
    assert enable(table, force=bool(named))["version"] == len(history) + 1


@pytest.mark.parametrize(
    "column", [("_shard_id", pa.string()), ("kind", pa.list_(pa.bool_(), 2))], ids=str
)
def test_a_column_that_we_cannot_write(tmp_path, column):
    lance.write_dataset(pa.schema([KEY, column]).empty_table(), table := tmp_path / "t.lance")
    with refused(f"No row could be written from SQL: .*'{column[0]}'", untouched=table):
        enable(table)
    enable(table, force=True)
    with refused(column[0]):
        open_memtable(table)
