"""We take over WAL entries that others wrote, and end where Lance's own replay of a copy ends."""

import random
import shutil
from contextlib import closing

import lance
import pyarrow as pa
import pytest
from support.arrow_data import ALL_TYPES, END_MARKER, FIELD_ID, encode, random_batch, with_ids
from support.arrow_probe import recoder
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    key_field,
    lance_flush,
    lance_rows,
    lance_scanner,
    lance_writer,
    to_table,
)
from support.releases import OLDEST, RUNNING, in_release
from support.shard_files import (
    copy_fixture,
    has_dir_id,
    mem_wal_dir,
    number_of,
    read_manifest,
    wal_path,
)
from support.storage.paths import copy_tree
from support.writing import flush, open_memtable, refused

KEY = key_field("id", pa.int64())
TOMBSTONE = pa.field("_tombstone", pa.bool_(), nullable=False)
EVERY_TYPE = [(f"c{i}", type) for i, type in enumerate(ALL_TYPES)]
# Long enough to be worth compressing.
ROWS = [(1, "one " * 50, 1.0), (2, None, 2.0), (3, "three", None)]
EARLIER_ROW = (0, "in an earlier entry", 0.0)
TARGET_KEYS = ["generation", "generation_dir", "data_file", "creator_epoch", "batch_capacity"]


def take_over(table):
    with closing(open_memtable(table)) as db:
        return flush(db, "all")


def copy_of(table, name="twin.lance"):
    return copy_tree(table, table.with_name(name))


def sizes(table, shard):
    entries = read_manifest(table, shard).sstables
    return [
        (e.generation, e.in_memory_bytes, e.physical_rows, e.primary_key_bytes) for e in entries
    ]


def newest_sstable(table, shard):
    path = mem_wal_dir(table) / shard / read_manifest(table, shard).sstables[-1].path
    return lance.dataset(str(path)).to_table()


def assert_same_flush(table, twin, shard):
    assert sizes(table, shard) == sizes(twin, shard)
    assert newest_sstable(table, shard) == newest_sstable(twin, shard)


def replay_as_lance_does(table):
    twin = copy_of(table)
    flushed = take_over(table)
    assert flushed
    release = RUNNING if has_dir_id(table) else OLDEST  # whose rule for sizes we follow there
    for shard in {entry["shard_id"] for entry in flushed}:
        in_release(release, lance_flush, twin, shard=shard)
        assert_same_flush(table, twin, shard)


def table_with_tail(directory, schema, *tables, **options):
    """A table as a Lance writer leaves it when it dies after these puts."""
    live = create_table(directory / "live.lance", schema, **options)
    with lance_writer(live) as writer:
        for table in tables:
            writer.put(table)
        return copy_of(live, "table.lance")


def last_position(table):
    return max(
        number_of(path.name) for path in wal_path(table, UNSHARDED, 1).parent.glob("*.arrow")
    )


def last_entry(table):
    return pa.ipc.open_stream(wal_path(table, UNSHARDED, last_position(table)).read_bytes())


def append_entry(table, data):
    path = wal_path(table, UNSHARDED, last_position(table) + 1)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["wal_lance8.lance", "wal_lance10.lance"])
def test_entries_of_older_releases(name, tmp_path):
    table = copy_fixture(name, tmp_path)
    replay_as_lance_does(table)
    assert lance_rows(table) == [
        (1, "one", 1.0),
        (2, "two again", 2.5),
        (3, "three", 3.0),
        (4, "four again", 4.5),
        (5, None, 5.0),
    ]


def test_the_tail_of_one_bucket(tmp_path):
    replay_as_lance_does(copy_fixture("events.lance", tmp_path))


@pytest.mark.parametrize(
    "name", ["events", "wal_identity", "wal_tail_only", "lance13_identity", "lance13_tail_only"]
)
def test_reference_tables_with_a_tail(name, reference_copy):
    replay_as_lance_does(reference_copy(name))


@pytest.fixture
def every_type(tmp_path):
    """Entries of every type, with bytes, items and valid members under their nulls."""
    schema = pa.schema([KEY, *EVERY_TYPE])
    chance = random.Random(1)
    batches = [random_batch(chance, schema, *shape) for shape in [(9, 0), (50, 0.3), (3, 1)]]
    puts = [batches[:2], batches[2:], [batches[1].slice(0, 20)]]
    return table_with_tail(tmp_path, schema, *map(pa.Table.from_batches, puts))


def test_every_type_in_the_layout_that_its_producer_chose(every_type):
    replay_as_lance_does(every_type)


def test_lance_replays_our_encoding_of_every_type(every_type):
    twin = copy_of(every_type)
    recode = recoder(with_ids([KEY, *EVERY_TYPE, TOMBSTONE]), raw=True)
    paths = [wal_path(every_type, UNSHARDED, n + 1) for n in range(last_position(every_type))]
    entries = [entry for path in paths for entry in recode(path.read_bytes())]
    for position, data in enumerate(entries, 1):
        wal_path(every_type, UNSHARDED, position).write_bytes(data)
    assert len(entries) >= len(paths)
    lance_flush(every_type)
    lance_flush(twin)
    assert_same_flush(every_type, twin, UNSHARDED)


def test_our_entries_declare_what_those_of_lance_declare(tmp_path):
    vector = pa.list_(pa.field("element", pa.float32(), nullable=False), 2)
    member = pa.field("member", vector, nullable=False, metadata={"unit": "m"})
    special = [
        pa.field("required", pa.int8(), nullable=False, metadata={"note": "é"}),
        pa.field("numbered", pa.int8(), metadata={FIELD_ID: "70"}),
        ("items", pa.list_(pa.field("element", pa.struct([member]), nullable=False))),
        ("tensor", pa.fixed_shape_tensor(pa.float32(), [2, 2])),
        ("uuid", pa.uuid()),
    ]
    table = create_table(tmp_path / "t.lance", pa.schema([KEY, *special, *EVERY_TYPE], {"a": "b"}))
    twin, schema = copy_of(table), lance.dataset(str(table)).schema
    arrays = [pa.array([1]), pa.array([2], pa.int8()), *(pa.nulls(1, t) for t in schema.types[2:])]
    with lance_writer(twin) as writer:
        writer.put(pa.table(arrays, schema=schema))
    with closing(open_memtable(table)) as db:
        db.execute("INSERT INTO t(id, required) VALUES (1, 2)")
    ours, theirs = last_entry(table).read_all(), last_entry(twin).read_all()
    own = {b"generation": b"1", b"sqlite-lance:base_version": b"2", b"sqlite-lance:synced": b"1"}
    own[b"sqlite-lance:token"] = ours.schema.metadata[b"sqlite-lance:token"]
    declared = theirs.schema.with_metadata(theirs.schema.metadata | own)
    tombstone = declared.field("_tombstone").with_nullable(True)
    assert ours.schema.equals(declared.set(len(declared) - 1, tombstone), check_metadata=True)
    assert ours.columns == theirs.columns
    lance_flush(table)
    assert newest_sstable(table, UNSHARDED) == newest_sstable(twin, UNSHARDED)


# Entries that only another implementation would write.


@pytest.fixture(scope="module")
def simple_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    return table_with_tail(directory, SIMPLE, to_table(SIMPLE, [EARLIER_ROW]))


@pytest.fixture
def table(simple_template, place):
    """Has EARLIER_ROW in its WAL, at epoch 1."""
    return copy_tree(simple_template, place / "table.lance")


def entry(tuples=ROWS, fields=SIMPLE, ids=None, metadata=None, batch_rows=None, **encoding):
    """The tombstone is left out unless `fields` has it. `ids` may hold None."""
    metadata = {"writer_epoch": "1", **(metadata or {})}
    schema = with_ids(fields, ids).with_metadata({k: v for k, v in metadata.items() if v})
    batches = to_table(schema, tuples).to_batches(batch_rows)
    return encode(*batches or [pa.RecordBatch.from_pylist([], schema)], **encoding)


def reshaped(*columns):
    return [tuple(row[column] for column in columns) for row in ROWS]


def fields_with(position, type):
    return SIMPLE.set(position, pa.field(SIMPLE.names[position], type))


NO_IDS = [None] * 4
NAMELESS = [(id, None, score) for id, _, score in ROWS]
ACCEPTED = {
    "8-byte alignment and no tombstone": (entry(), ROWS),
    "zstd": (entry(compression="zstd"), ROWS),
    "lz4": (entry(compression="lz4"), ROWS),
    "no end marker": (entry().removesuffix(END_MARKER), ROWS),
    "old framing": (entry(use_legacy_format=True, metadata_version=pa.MetadataVersion.V4), ROWS),
    "unknown metadata": (entry(metadata={"colour": "green"}), ROWS),
    "no ids, another order": (entry(reshaped(2, 0, 1), [SIMPLE[2], KEY, SIMPLE[1]], NO_IDS), ROWS),
    "ids, other names": (entry(fields=zip("abc", SIMPLE.types, strict=True)), ROWS),
    "the id of a dropped column": (entry(ids=[0, 9, 2]), NAMELESS),
    "a column missing": (entry(reshaped(0, 2), SIMPLE.remove(1), [0, 2]), NAMELESS),
    "an extra column": (
        entry(reshaped(0, 1, 2, 1), [*SIMPLE, ("more", pa.dictionary(pa.int8(), pa.string()))]),
        ROWS,
    ),
    "a nullable key": (entry(fields=fields_with(0, pa.int64())), ROWS),
    "a batch for each row": (entry(batch_rows=1), ROWS),
    "a tombstone": (
        entry(
            [*((*row, False) for row in ROWS), (2, None, None, True)],
            [*SIMPLE, TOMBSTONE],
            [0, 1, 2, None],
        ),
        [ROWS[0], ROWS[2]],
    ),
    "a fence": (encode(schema=pa.schema([], {"writer_epoch": "1", "fence_sentinel": "true"})), []),
}


@pytest.mark.parametrize("data, expected", ACCEPTED.values(), ids=ACCEPTED)
@pytest.mark.any_storage
def test_what_lance_accepts(table, data, expected):
    append_entry(table, data)
    replay_as_lance_does(table)
    assert lance_rows(table) == [EARLIER_ROW, *expected]


@pytest.mark.parametrize("batches", [1, 30])
def test_an_entry_with_more_rows_than_a_memtable_takes(table, batches):
    count = 120_000
    schema = with_ids([KEY]).with_metadata({"writer_epoch": "1"})
    keys = pa.table([pa.array(range(1, count + 1))], schema=schema)
    append_entry(table, encode(*keys.to_batches(count // batches)))
    twin = copy_of(table)
    take_over(table)
    lance_flush(twin)

    def totals(table):
        return [sum(column) for column in zip(*sizes(table, UNSHARDED), strict=True)][1:]

    assert totals(table) == totals(twin)
    assert lance_scanner(table).to_table()["id"].sort().to_pylist() == list(range(count + 1))


def test_a_column_without_an_id_keeps_the_values_that_lance_drops(table):
    append_entry(table, entry(ids=[0, None, 2]))
    twin = copy_of(table)
    take_over(table)
    lance_flush(twin)
    assert lance_rows(table) == [EARLIER_ROW, *ROWS]
    assert lance_rows(twin) == [EARLIER_ROW, *NAMELESS]


MANY = [(id, None, None) for id in range(1, 9001)]
BLOCKS_ONLY_LANCE = {
    "9,000 batches": (lambda: entry(MANY, batch_rows=1), MANY),
    "a batch without rows": (lambda: entry([]), []),
}


@pytest.mark.parametrize("make, expected", BLOCKS_ONLY_LANCE.values(), ids=BLOCKS_ONLY_LANCE)
def test_a_shard_that_blocks_lance_is_freed(table, make, expected):
    append_entry(table, make())
    with pytest.raises(OSError):
        lance_flush(copy_of(table))
    take_over(table)
    lance_flush(table, [(9999, "by Lance", None)])
    assert lance_rows(table) == [EARLIER_ROW, *expected, (9999, "by Lance", None)]


REFUSED = {
    "no key": (entry(reshaped(1, 2), SIMPLE.remove(0), [1, 2]), '"id": it is missing'),
    "a null key": (entry([(None, "", 0)], fields_with(0, pa.int64())), '"id": it holds a null'),
    "a narrower key": (entry(fields=fields_with(0, pa.int32())), "stored as int32.* is int64"),
    "wider offsets": (entry(fields=fields_with(1, pa.large_string())), "stored as large_string"),
    "before a cast": (entry(fields=fields_with(2, pa.float32()), ids=NO_IDS), "stored as float32"),
    "no epoch": (entry(metadata={"writer_epoch": None}), "writer_epoch"),
    "an epoch that is no number": (entry(metadata={"writer_epoch": "one"}), "writer_epoch"),
    "empty": (b"", "empty"),
    "cut short": (entry()[:-20], "cut short"),
}


def assert_refused(table, path, cause):
    with refused(f"{path.name}.*{cause}"):
        take_over(table)
    manifest = read_manifest(table, UNSHARDED)
    assert not manifest.sstables and manifest.replay_after_wal_entry_position == 0


@pytest.mark.parametrize("data, cause", REFUSED.values(), ids=REFUSED)
def test_what_lance_refuses(table, data, cause):
    path = append_entry(table, data)
    with pytest.raises(OSError):
        lance_flush(copy_of(table))
    assert_refused(table, path, cause)
    path.write_bytes(entry())
    take_over(table)
    assert lance_rows(table) == [EARLIER_ROW, *ROWS]


def test_an_arrow_file_is_refused(table):
    """So it is by Lance, but only after it has taken the magic for a length and allocated that."""
    assert_refused(table, append_entry(table, entry(file=True)), "Arrow file")


def test_an_entry_tied_to_blob_files_is_refused(table):
    path = append_entry(table, entry(metadata={f"mem_wal_target_{k}": "1" for k in TARGET_KEYS}))
    assert_refused(table, path, "mem_wal_target")


# Entries from before a change of schema.

POINT = pa.struct([("x", pa.int8()), ("y", pa.string())])
NESTED = pa.schema(
    [KEY, ("a", pa.int32()), ("b", pa.int32()), ("s", POINT), ("l", pa.list_(POINT))]
)
XY = {"x": 3, "y": "y"}
NEW_MEMBER = pa.struct([("z", pa.float64())])


def add(dataset, **types):
    dataset.add_columns([pa.field(name, type) for name, type in types.items()])


def rename(dataset, *pairs):
    for path, name in pairs:
        dataset.alter_columns({"path": path, "name": name})


def rename_the_key(uri):
    """Lance 15 no longer allows this while MemWAL is on."""
    rename(lance.dataset(uri), ("id", "key"))


CHANGES = {
    "add": (
        lambda d: add(d, v=pa.list_(pa.float32(), 3), w=POINT, k=pa.list_(pa.bool_())),
        (1, 10, 20, XY, [XY], None, None, None),
    ),
    "drop": (lambda d: d.drop_columns(["a", "s"]), (1, 20, [XY])),
    "drop, then add under that name": (
        lambda d: (d.drop_columns(["a"]), add(d, a=pa.string())),
        (1, 20, XY, [XY], None),
    ),
    "swap two names": (
        lambda d: rename(d, ("a", "c"), ("b", "a"), ("c", "b")),
        (1, 10, 20, XY, [XY]),
    ),
    "rename the key": (lambda d: in_release(OLDEST, rename_the_key, d.uri), (1, 10, 20, XY, [XY])),
    "add members": (
        lambda d: add(d, s=NEW_MEMBER, l=pa.list_(NEW_MEMBER)),
        (1, 10, 20, {**XY, "z": None}, [{**XY, "z": None}]),
    ),
    "drop members": (
        lambda d: d.drop_columns(["s.x", "l.item.y"]),
        (1, 10, 20, {"y": "y"}, [{"x": 3}]),
    ),
    "rename members": (
        lambda d: rename(d, ("s.x", "w"), ("l.item.y", "w")),
        (1, 10, 20, {"w": 3, "y": "y"}, [{"x": 3, "w": "y"}]),
    ),
}


@pytest.fixture(scope="module")
def nested_template(tmp_path_factory):
    tail = to_table(NESTED, [(1, 10, 20, XY, [XY]), (2, None, None, None, [None])])
    base = [(3, 0, 0, XY, [])]
    directory = tmp_path_factory.mktemp("template")
    return table_with_tail(directory, NESTED, tail, base=base, storage="2.2")


@pytest.mark.parametrize("change, expected", CHANGES.values(), ids=CHANGES)
def test_entries_from_before_a_change_of_schema(nested_template, tmp_path, change, expected):
    table = shutil.copytree(nested_template, tmp_path / "table.lance")
    change(lance.dataset(str(table)))
    replay_as_lance_does(table)
    assert lance_rows(table)[0] == expected


def test_entries_without_ids_from_before_a_change_of_schema(tmp_path):
    table = copy_fixture("wal_lance8.lance", tmp_path)
    dataset = lance.dataset(str(table))
    dataset.drop_columns(["name"])
    add(dataset, extra=pa.string())
    replay_as_lance_does(table)
    assert lance_rows(table)[3:] == [(4, 4.5, None), (5, 5.0, None)]


def test_lance_allows_no_cast_under_a_tail(table):
    """An older release can cast, which gives the column a new id. The cases "before a cast" and
    "the id of a dropped column" above are what that leaves, without ids and with them."""
    with pytest.raises((OSError, ValueError), match="cannot change a column's type"):
        lance.dataset(str(table)).alter_columns({"path": "score", "data_type": pa.float32()})
