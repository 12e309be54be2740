"""The deletion vector, _pk_index and bloom filter of our SSTables, beside Lance's own."""

import random

import lance
import pyarrow as pa
import pytest
from lance.file import LanceFileReader
from lance.mem_wal import LsmPointLookupPlanner, ShardSnapshot
from support.extension import connect, quote, rows
from support.flushing import create_for, lance_sstable, newest_sstable, our_sstable
from support.oracle import SIMPLE, UNSHARDED, create_table, key_field, lance_rows, lance_scanner
from support.writing import flush, insert, open_lance

INTEGERS = [f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]]
SINGLE_KEYS = [*INTEGERS, "bool", "string", "large_string", "binary", "large_binary"]
COMPOSITE_KEYS = ["int32 string", "binary bool uint64", "int8 large_string int64", "string string"]


def random_key(chance, type):
    if type == "bool":
        return chance.random() < 0.5
    if type in INTEGERS:
        bits = pa.type_for_alias(type).bit_width
        low = 0 if type.startswith("u") else -(1 << (bits - 1))
        middle = (1 << (bits - 1)) + chance.randrange(-40, 40)
        return low + chance.choice([0, (1 << bits) - 1, middle, chance.getrandbits(bits)])
    # Keys are sorted seven bytes at a time, and a zero byte is not the end of one.
    text = chance.choice(["", "seven b", "a prefix of some length/"])
    text += "".join(chance.choices(["\0", "a", "ÿ", "\x7f"], k=chance.randrange(5)))
    return text if type.endswith("string") else text.encode("latin-1")


def index_file(sstable, name):
    reader = LanceFileReader(str(sstable / "_pk_index" / name))
    return reader.read_all(batch_size=1 << 20).to_table(), reader.metadata().schema.metadata


def assert_same_as_lance(tmp_path, data):
    ours, theirs = (
        write(create_for(tmp_path / f"{name}.lance", data.schema), data.to_batches(250))
        for name, write in [("ours", our_sstable), ("theirs", lance_sstable)]
    )
    for name in ["page_data.lance", "page_lookup.lance"]:
        assert index_file(ours, name) == index_file(theirs, name)
    for pattern in ["bloom_filter.bin", "_deletions/*"]:
        assert [path.read_bytes() for path in ours.glob(pattern)] == [
            path.read_bytes() for path in theirs.glob(pattern)
        ]
    assert lance.dataset(ours).to_table() == lance.dataset(theirs).to_table()
    return ours


@pytest.mark.parametrize("key", SINGLE_KEYS + COMPOSITE_KEYS)
def test_every_key_type_gives_the_files_that_lance_writes(tmp_path, key):
    chance, types = random.Random(key), key.split()
    # The key's order is the reverse of the columns'.
    fields = [key_field(f"k{n}", type, len(types) - n) for n, type in enumerate(types)]
    columns = [[random_key(chance, type) for _ in range(600)] for type in types]
    data = pa.table([*columns, range(600)], schema=pa.schema([*fields, ("row", pa.int32())]))
    sstable = assert_same_as_lance(tmp_path, data)
    assert lance.dataset(sstable).count_rows() == len(set(zip(*columns, strict=True)))


@pytest.mark.parametrize(
    "ids",
    [
        [7],
        range(8192),
        range(8193, 0, -1),
        [5] * 9000,
        [id * 7919 % 60_000 for id in range(70_000)],
    ],
    ids=["one", "ascending", "descending", "equal", "scattered"],
)
def test_runs_of_the_index_and_groups_of_the_deletion_vector(tmp_path, ids):
    assert_same_as_lance(tmp_path, pa.table([ids], schema=pa.schema([SIMPLE.field("id")])))


@pytest.mark.parametrize("repeated", [0, 1], ids=["each once", "one twice"])
def test_ascending_text_keys_in_several_pages(tmp_path, repeated):
    keys = [f"customer/{row:08}" for row in range(40_000)]
    data = pa.table([keys + keys[-1:] * repeated], schema=pa.schema([key_field("k", pa.string())]))
    assert lance.dataset(assert_same_as_lance(tmp_path, data)).count_rows() == len(keys)
    db = connect()
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(tmp_path / 'ours.lance')})")
    for key in [*keys[::997], keys[-1]]:
        assert rows(db, "SELECT k FROM t WHERE k = ?", key) == [(key,)]


def test_filters_and_point_lookups_see_the_newest_rows(tmp_path):
    table = create_table(tmp_path / "t.lance", base=[(id, "base", 0.0) for id in range(0, 9100, 7)])
    db = open_lance(table)
    db.execute("BEGIN")
    db.executemany("REPLACE INTO t VALUES (?, 'new', ?)", [(id, id / 2) for id in range(9000)])
    insert(db, (8192, None, -1.0))
    db.execute("REPLACE INTO t(id, _tombstone) VALUES (14, 1)")
    db.execute("COMMIT")
    [entry] = flush(db)

    def ids_where(condition):
        return sorted(lance_scanner(table).filter(condition).to_table()["id"].to_pylist())

    assert ids_where("name = 'base'") == list(range(9002, 9100, 7))
    assert ids_where("name IS NULL") == ids_where("score < 0") == [8192]
    assert ids_where("id > 12 AND id < 16") == [13, 15]
    snapshot = ShardSnapshot(UNSHARDED).with_sstable(1, entry["path"]).with_current_generation(2)
    planner = LsmPointLookupPlanner(lance.dataset(table), [snapshot])
    for id, scores in {0: [0], 14: [], 8191: [4095.5], 8192: [-1], 9001: [], 9002: [0]}.items():
        assert planner.plan_lookup(pa.array([id])).to_table()["score"].to_pylist() == scores


def test_field_ids_keep_their_gaps(tmp_path):
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    schema = pa.schema(
        [("gone", point), key_field("id", pa.int64()), ("too", "int8"), ("p", point)]
    )
    table = tmp_path / "t.lance"
    dataset = lance.write_dataset(schema.empty_table(), table)
    dataset.drop_columns(["gone", "too"])
    dataset.initialize_mem_wal(unsharded=True)
    db = open_lance(table)
    insert(db, (1, '{"x": 2, "tags": ["a"]}'), (2, None))
    flush(db)

    [fragment] = lance.dataset(newest_sstable(table)).get_fragments()
    assert fragment.data_files()[0].fields == [4, 7, 9, 10]
    assert lance_rows(table) == [(1, {"x": 2, "tags": ["a"]}), (2, None)]


def test_without_a_key_every_row_stays(tmp_path):
    data = pa.table({"value": [1, 1, None, 1]})
    ours, theirs = (
        write(create_for(tmp_path / f"{name}.lance", data.schema), data.to_batches())
        for name, write in [("ours", our_sstable), ("theirs", lance_sstable)]
    )
    assert lance.dataset(ours).to_table()["value"] == data["value"]
    assert sorted(path.name for path in ours.iterdir()) == ["_versions", "bloom_filter.bin", "data"]
    assert (ours / "bloom_filter.bin").read_bytes() == (theirs / "bloom_filter.bin").read_bytes()
