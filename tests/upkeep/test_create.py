"""lance_create makes a table that both releases of Lance, and lancedb, take for their own."""

import re

import lance
import lancedb
import pyarrow as pa
import pytest
from support import manifests
from support.extension import connect, rows
from support.oracle import SIMPLE, UNSHARDED, create_table, key_field, lance_flush, to_table
from support.releases import RELEASES, in_release
from support.rte import close_writers, with_rte
from support.shard_files import drop_dir_id
from support.shard_ids import bucket_shard_id, lancedb_shard_id
from support.storage.paths import remove_tree
from support.upkeep import (
    SIMPLE_COLUMNS,
    base_rows,
    call,
    compact,
    create,
    flushed,
    in_order,
    merged_rows,
    new_row,
    overtaken,
    problems,
)
from support.writing import refused, simple_row

TYPES = {
    "INTEGER": pa.int64(),
    "bigint": pa.int64(),
    "REAL": pa.float64(),
    "double precision": pa.float64(),
    "TEXT": pa.string(),
    "VARCHAR(20)": pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "DECIMAL(10, 2)": pa.decimal128(10, 2),
    "NUMERIC(50)": pa.decimal256(50, 0),
    "FLOAT": pa.float64(),
    "FLOAT[]": pa.list_(pa.float64()),
    "FLOAT32": pa.float32(),
    "FLOAT[3]": pa.list_(pa.float32(), 3),
    "float16 [ 2 ]": pa.list_(pa.float16(), 2),
    "uint8[4][]": pa.list_(pa.list_(pa.uint8(), 4)),
    "TEXT[]": pa.list_(pa.string()),
    "INT32[][]": pa.list_(pa.list_(pa.int32())),
    "large_string": pa.large_string(),
    "fixed_size_binary:16": pa.binary(16),
    "timestamp:ns:+05:30": pa.timestamp("ns", "+05:30"),
    "timestamp:ms:Europe/Oslo": pa.timestamp("ms", "Europe/Oslo"),
    "duration:s": pa.duration("s"),
}
# Our options, pylance's, and the shard that the key 1 goes to.
SHARDINGS = {
    "unsharded": ({}, {"unsharded": True}, UNSHARDED),
    "bucket": ({"buckets": 8}, {"bucket_column": "id", "num_buckets": 8}, bucket_shard_id(4)),
    "identity": (
        {"shard_by": "id"},
        {"identity_column": "id"},
        lancedb_shard_id(b"identity-" + (1).to_bytes(8, "little")),
    ),
}


def stored_fields(table):
    """Without the members that are 0, which Lance leaves out, and with its maps in one order."""
    message = manifests.read_manifest(manifests.manifest_path(table)).message
    fields = [manifests.decode(value) for number, value in message if number == manifests.FIELDS]
    return [sorted((member for member in field if member[1] != 0), key=repr) for field in fields]


def test_the_fields_are_those_that_lance_writes(tmp_path):
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(TYPES))
    ours = create(tmp_path / "ours.lance", f"id int32 PRIMARY KEY, n TEXT NOT NULL, {columns}")
    fields = [(f"c{n}", type) for n, type in enumerate(TYPES.values())]
    schema = pa.schema([key_field("id", pa.int32()), pa.field("n", pa.string(), False), *fields])
    assert lance.dataset(ours).schema.equals(schema, check_metadata=True)
    assert stored_fields(ours) == stored_fields(create_table(tmp_path / "theirs.lance", schema))


def test_names_comments_and_a_composite_key(tmp_path):
    columns = """ "a ""b" TEXT, -- a comment, with a comma
        [prix €] INTEGER /* too */ NULL, `key` BLOB, primary key ([PRIX €], 'a "b')"""
    table = create(tmp_path / "t.lance", columns)
    schema = pa.schema(
        [key_field('a "b', pa.string(), 2), key_field("prix €", pa.int64(), 1), ("key", "binary")]
    )
    assert stored_fields(table) == stored_fields(create_table(tmp_path / "theirs.lance", schema))


@pytest.mark.parametrize("mode", SHARDINGS)
def test_the_sharding_is_described_as_lance_does(tmp_path, mode):
    ours, theirs, _ = SHARDINGS[mode]
    made = call("lance_create", tmp_path / "t.lance", SIMPLE_COLUMNS, **ours)
    assert made == {"version": 1, "sharding": mode}
    twin = drop_dir_id(create_table(tmp_path / "twin.lance", **theirs))
    details = lance.dataset(tmp_path / "t.lance").mem_wal_index_details()
    assert details == lance.dataset(twin).mem_wal_index_details()


def use_with_lance(directory):
    found = {}
    for mode, (_, _, shard) in SHARDINGS.items():
        uri = f"{directory}/{mode}.lance"
        lance.write_dataset(to_table(SIMPLE, map(simple_row, range(5))), uri, mode="append")
        lance.dataset(uri).create_scalar_index("id", "BTREE")
        lance_flush(uri, [new_row(1, "pylance")], shard=shard)
        table = lancedb.connect(directory).open_table(mode)
        merge = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        merge.execute(to_table(SIMPLE, [new_row(2, "lancedb")]))
        close_writers(table)
        merged = with_rte(table.search()).to_arrow().to_pylist()
        found[mode] = (
            base_rows(uri, filter="id > 2"),
            in_order(tuple(row.values()) for row in merged),
        )
    return found


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_appends_indexes_and_writes_to_the_mem_wal(tmp_path, release):
    for mode, (options, _, _) in SHARDINGS.items():
        create(tmp_path / f"{mode}.lance", **options, stable_row_ids=mode == "bucket")
        flushed(tmp_path / f"{mode}.lance", new_row(0, "ours"), new_row(1, "ours"))
    written = [new_row(0, "ours"), new_row(1, "pylance"), new_row(2, "lancedb")]
    base = [simple_row(3), simple_row(4)]
    expected = dict.fromkeys(SHARDINGS, (base, written + base))
    assert in_release(release, use_with_lance, str(tmp_path)) == expected
    assert [problems(tmp_path / f"{mode}.lance") for mode in SHARDINGS] == [[]] * 3


@pytest.mark.any_storage
@pytest.mark.parametrize("stable", [False, True])
def test_a_new_table_takes_rows(place, stable):
    table = create(place / "new" / "directory" / "t.lance", stable_row_ids=stable)
    assert base_rows(table) == [] and lance.dataset(str(table)).has_stable_row_ids == stable
    flushed(table, new_row(1))
    assert merged_rows(table) == [new_row(1)] and problems(table) == []


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("", "at the end: expected the name of a column"),
        ("id", "at the end: expected a type"),
        ("id INTEGER,", "at the end: expected the name"),
        ("é TEXT, id INTEGR, b TEXT", 'at character 12, near "INTEGR, b TEXT": expected a type'),
        ("id INTEGER name TEXT", 'near "name TEXT": expected NOT NULL, PRIMARY KEY or a comma'),
        ("id INTEGER DEFAULT 0", 'near "DEFAULT 0": expected NOT NULL'),
        ("id INTEGER NOT", 'at the end: expected "null"'),
        ("a TEXT, A TEXT", "near \"A TEXT\": there is a column named 'A' already"),
        ("a INT PRIMARY KEY, b INT PRIMARY KEY", "character 26, near"),
        ("a INT, PRIMARY KEY (a, b)", "near \"b)\": there is no column 'b'"),
        ("a INT, PRIMARY KEY (a, a)", "'a' is in the key twice"),
        ("a INT, PRIMARY KEY (a) b INT", 'near "b INT": expected a comma'),
        ("a REAL PRIMARY KEY", 'column "a" has type double, which Lance cannot flush'),
        ("a DATE PRIMARY KEY", "which Lance cannot flush"),
        ("v FLOAT[0]", 'near "0]": expected a number from 1 to 4194304'),
        ("v FLOAT[3", 'at the end: expected "]"'),
        ("v TEXT[3]", "only a list of numbers can have a fixed size"),
        ("v INT" + "[]" * 40, "schema depth limit"),
        ("d DECIMAL", "a decimal needs its digits"),
        ("d DECIMAL(77,0)", "expected a number from 1 to 76"),
        ("d DECIMAL(4,5)", "expected a number from 0 to 4"),
        ("s struct", "expected a type"),
        ("s jsonb", "expected a type"),
        ("s dict:string:int8:false", "expected a type"),
        ('"a.b" TEXT', "no dot"),
        ('"a TEXT', "the quote is not closed"),
        ("_Tombstone BOOLEAN", "is reserved"),
        ("_rowid INTEGER", "is reserved"),
    ],
)
def test_a_mistake_is_pointed_at_and_leaves_nothing(tmp_path, columns, message):
    with refused(re.escape(message), untouched=tmp_path):
        create(tmp_path / "new" / "t.lance", columns)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (SIMPLE_COLUMNS, {"shard_by": "name"}, "'name' is not part of the primary key"),
        (SIMPLE_COLUMNS, {"shard_by": "nope"}, "shard_by: there is no column 'nope'"),
        (SIMPLE_COLUMNS, {"buckets": 1025}, "buckets is from 1 to 1024"),
        ("a INT, b INT, PRIMARY KEY (a, b)", {"buckets": 2}, "buckets needs shard_by"),
        ("a REAL", {"shard_by": "a"}, "by column 'a' of type double"),
        ("a BLOB PRIMARY KEY", {"buckets": 2}, "by column 'a' of type binary"),
    ],
)
def test_a_bad_sharding_leaves_nothing(tmp_path, columns, options, message):
    with refused(message, untouched=tmp_path):
        create(tmp_path / "t.lance", columns, **options)


def test_a_keyless_table_may_be_sharded_by_any_column(tmp_path):
    table = create(tmp_path / "t.lance", "region TEXT, n INTEGER", shard_by="REGION")
    assert len(flushed(table, ("eu", 1), ("us", 1), ("eu", 1))) == 2
    values = rows(connect(), "SELECT shard_value FROM lance_shards(?) ORDER BY 1", table)
    assert values == [("eu",), ("us",)]


@pytest.mark.any_storage
def test_a_table_is_never_replaced(table):
    with refused("a table already exists"):
        create(table, "other TEXT")
    manifests.manifest_path(table, 1).unlink()
    with refused("a table already exists"):
        create(table, "other TEXT")
    assert lance.dataset(str(table)).schema.names == SIMPLE.names


def test_the_shards_of_a_removed_table_do_not_come_back(tmp_path):
    table = create(tmp_path / "t.lance")
    flushed(table, new_row(1))
    remove_tree(table / "_versions")
    with refused("_mem_wal is left from an earlier MemWAL", untouched=table):
        create(table)


def test_a_directory_of_tables_is_no_place_for_one(table):
    with refused("holds tables such as table.lance", untouched=table.parent):
        create(table.parent)


@pytest.mark.parametrize("cleaned_up", [False, True])
def test_of_two_creators_one_is_refused(tmp_path, cleaned_up):
    table = tmp_path / "t.lance"

    def rival():
        create_table(table, base=[simple_row(1)])
        if cleaned_up:
            manifests.manifest_path(table, 1).unlink()

    with refused("a table already exists"):
        overtaken(create, table, rival, columns="other TEXT")
    assert base_rows(table) == [simple_row(1)]


@pytest.mark.newest_lance
def test_lancedb_searches_by_indexes_that_it_makes_later(tmp_path):
    table = create(tmp_path / "t.lance", "id INTEGER PRIMARY KEY, body TEXT, vec FLOAT[2]")
    flushed(table, *[(id, "plum", f"[{id}, 0]") for id in range(8)])
    compact(table)
    theirs = lancedb.connect(tmp_path).open_table("t")
    theirs.create_index("vec", config=lancedb.index.IvfFlat(num_partitions=1))
    theirs.create_index("body", config=lancedb.index.FTS())
    flushed(table, (9, "Pears", "[-5, 0]"))
    for _ in ("pending", "compacted"):
        theirs = lancedb.connect(tmp_path).open_table("t")
        assert theirs.search([-4, 0]).limit(2).to_arrow()["id"].to_pylist() == [9, 0]
        assert theirs.search("pear", fts_columns="body").to_arrow()["id"].to_pylist() == [9]
        compact(table)


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_table_without_mem_wal_is_an_ordinary_one(tmp_path, key):
    result = call("lance_create", tmp_path, f"id INTEGER {key}, name TEXT", mem_wal="false")
    assert result == {"version": 1}
    dataset = lance.dataset(tmp_path)
    assert dataset.mem_wal_index_details() is None
    assert len(dataset.lance_schema.unenforced_primary_key()) == bool(key)
    dataset.insert(pa.table({"id": [1], "name": ["a"]}))
    assert base_rows(tmp_path) == [(1, "a")] and problems(tmp_path) == []
    with refused("cannot go with mem_wal=false", untouched=tmp_path):
        create(tmp_path / "other", mem_wal="false", buckets=2)


@pytest.mark.parametrize("mem_wal", ["true", "false"])
def test_if_not_exists_leaves_a_table_alone(tmp_path, mem_wal):
    def ensure(uri, columns="id INTEGER", **options):
        return call("lance_create", uri, columns, if_not_exists="true", mem_wal=mem_wal, **options)

    table, raced = tmp_path / "t.lance", tmp_path / "raced.lance"
    assert ensure(table)["created"] is True
    lance.dataset(table).insert(pa.table({"id": [1]}))
    assert ensure(table, "other TEXT") == {"version": 2, "created": False}
    assert base_rows(table) == [(1,)]
    assert overtaken(ensure, raced, lambda: create(raced)) == {"version": 1, "created": False}
    with refused("expected a type"):
        ensure(table, "id NONSENSE")
    with refused("holds tables such as"):
        ensure(tmp_path)
