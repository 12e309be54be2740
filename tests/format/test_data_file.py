"""Lance reads the data files of our SSTables, at every edge of a chunk or a page."""

import itertools
import random

import lance
import pyarrow as pa
import pytest
from support.arrow_data import ALL_TYPES, random_array
from support.flushing import (
    create_for,
    data_file,
    lance_sstable,
    our_sstable,
    page_layouts,
    size_on_disk,
)
from support.oracle import key_field
from support.upkeep import compact

TYPES = [
    *ALL_TYPES,
    pa.list_(pa.null()),
    pa.struct([("nothing", pa.null()), ("list", pa.list_(pa.string()))]),
    pa.list_(pa.float32(), 67),
    pa.list_(pa.list_(pa.float64(), 32)),
]


def keyed(columns):
    data = pa.table(columns)
    return data.add_column(0, key_field("id", pa.int64()), pa.array(range(len(data))))


@pytest.fixture(params=["2.1", "2.2"])
def round_trip(request, tmp_path):
    """Flushes the columns, has Lance scan and pick rows, and gives each leaf's page layouts."""

    def run(columns, batch_rows=None):
        data = keyed(columns)
        table = create_for(tmp_path / "t.lance", data.schema, request.param)
        sstable = our_sstable(table, data.to_batches(batch_rows))
        dataset = lance.dataset(sstable)
        edges = {row + step for row in [1, 1024, 2048, 4096, len(data)] for step in [-2, -1, 0]}
        picks = edges | set(random.Random(1).choices(range(len(data)), k=8))
        picks = sorted(row for row in picks if 0 <= row < len(data))
        for found, expected in [
            (dataset.to_table(), data),
            (dataset.take(picks), data.take(picks)),
        ]:
            assert [name for name in data.column_names if found[name] != expected[name]] == []
        return page_layouts(sstable)[1:-1]

    return run


@pytest.mark.parametrize(("count", "nulls"), [(3, 0.3), (1100, 0), (1100, 0.2), (70, 1)])
def test_every_type_with_nulls_at_every_level(round_trip, count, nulls):
    chance = random.Random(count)
    arrays = [
        pa.chunked_array([random_array(chance, type, rows, nulls) for rows in (count, 1, 9)])
        for type in TYPES
    ]
    round_trip({f"c{number}": array for number, array in enumerate(arrays)})


# Levels are packed from 65 entries, and a remainder of 64 takes as much room raw as packed.
@pytest.mark.parametrize("count", [1, 2, 64, 65, 1023, 1024, 1025, 1088, 1089, 4096, 4097])
def test_row_counts_around_blocks_and_chunks(round_trip, count):
    rows = range(count)
    round_trip(
        {
            "packed": [None if row % 7 == 3 else row for row in rows],
            "flat": [row / 3 - 100 for row in rows],
            "runs": [row // 300 - 5 for row in rows],
            "flag": [None if row % 5 == 1 else row % 3 == 0 for row in rows],
            "text": [None if row % 9 == 4 else "é" * (row % 4) + str(row) for row in rows],
            "list": [[row, None, 1][: row % 4] if row % 11 else None for row in rows],
        }
    )


def test_every_packed_width(round_trip):
    chance, columns = random.Random(1), {}
    for width in [8, 16, 32, 64]:
        # A block for each number of bits; the wider types take every eighth or fourth.
        widths = [bits for bits in range(width + 1) for _ in range(64 // width)][:65]
        widths[-1] = width
        values = [chance.getrandbits(bits) for bits in widths for _ in range(128)]
        columns[f"u{width}"] = pa.array(
            [value for at in range(0, len(values), 128) for value in values[at : at + 128] * 8],
            f"uint{width}",
        )
    assert all("InlineBitpacking" in layout for [layout] in round_trip(columns))


def test_each_kind_of_data_gets_its_encoding(round_trip):
    chance, rows = random.Random(1), range(5000)
    words = ["", "click", "view", "日本", None]
    cases = [
        ("Rle", pa.array([-(row // 700) for row in rows], pa.int8())),
        ("Rle", [None if row // 100 % 2 else 0.25 for row in rows]),
        ("Dictionary", chance.choices(words, k=len(rows))),
        ("Dictionary", pa.array(chance.choices(words, k=len(rows)), pa.large_string())),
        ("Dictionary", [chance.choices(words, k=row % 3) for row in rows]),
        ("Dictionary Rle", [f"day {row // 1000}" for row in rows]),
        ("Dictionary", [chance.choice([-1, 2**60, None]) for _ in rows]),
        ("Dictionary", pa.array([chance.randrange(-3, 3) for _ in rows], pa.decimal128(9, 2))),
        ("Lz4", [f"https://example.com/products/{row}" for row in rows]),
        ("Lz4", pa.array([f"/products/{row}".encode() for row in rows], pa.large_binary())),
        ("Zstd", [chance.randbytes(16).hex() for _ in rows]),
        ("Zstd", pa.array([b"the same 20 bytes..."] * len(rows), pa.binary(20))),
        ("", [chance.randbytes(40) for _ in rows]),
        ("", [chance.random() for _ in rows]),
    ]
    layouts = round_trip({f"c{number}": values for number, (_, values) in enumerate(cases)})
    signs = {"Dictionary": "dictionary: Some", "Rle": "Rle", "Lz4": "Lz4", "Zstd": "Zstd"}
    found = [" ".join(name for name in signs if signs[name] in layout) for [layout] in layouts]
    assert found == [encoding for encoding, _ in cases]


def test_long_values(round_trip):
    chance = random.Random(1)
    # Two values share a chunk, of which 30 KiB are for them and their offsets.
    fitting = 15 * 1024 - 4
    columns = {
        "fitting": [chance.randbytes(fitting) for _ in range(6)],
        "too_long": [chance.randbytes(fitting + 1) for _ in range(6)],
        "text": ["many words " * 20_000, None, "", "short", "x" * 70_000, None],
        "large": pa.array([None, "", "ab" * 40_000] * 2, pa.large_string()),
        "listed": [["y" * 40_000, None, ""], [], None, ["z"], [None], []],
        "wide": pa.array([chance.randbytes(256), None] * 3, pa.binary(256)),
    }
    found = [("FullZip" in layout, "Zstd" in layout) for [layout] in round_trip(columns)]
    assert found == [(False, False), (True, False), *[(True, True)] * 3, (True, False)]


def test_a_page_that_stops_compressing_after_its_samples(round_trip):
    chance = random.Random(1)
    values = [b"%0900d" % row for row in range(600)]
    values[:2] = [chance.randbytes(15 * 1024 - 4) for _ in range(2)]
    [[layout]] = round_trip({"mixed": values})
    assert "MiniBlock" in layout and "Lz4" in layout


@pytest.mark.parametrize("run", [20_000, 70_000])
def test_long_runs_of_null_and_empty_lists(round_trip, run):
    round_trip(
        {
            "between": [[True], *[[]] * run, [False, None], [True]],
            "leading": [*[None] * run, ["a"], ["b", "c"], []],
            "trailing": [[1], [2, 3], [4], *[None, []] * (run // 2)],
            "empty": pa.array([[]] * (run + 3), pa.list_(pa.int8())),
            "in_one_row": [[[True], *[[]] * run, [False]], *[None] * (run + 2)],
        }
    )


def test_members_that_are_null_only_with_their_struct(round_trip):
    inner = pa.struct([pa.field("x", pa.int8(), nullable=False)])
    round_trip(
        {
            "struct": pa.array([{"s": {"x": 1}}, None, {"s": {"x": 2}}], pa.struct([("s", inner)])),
            "list": [None, {"l": [None]}, {"l": ["a", "b"]}],
            "deeper": [None, None, [None, {"l": [[0], [1, 4]]}]],
            "listed": [[{"l": [{"x": 1}, {"x": 2}]}, None], [None], [{"l": [{"x": 3}]}]],
        }
    )


def nest(path, value):
    """Wraps it in a list for each "l" and a struct for each "s"."""
    return value if not path else nest(path[:-1], [value] if path[-1] == "l" else {"a": value})


def gaps_in(path):
    nulls = [nest(path[:depth], None) for depth in range(len(path) + 1)]
    return nulls + [nest(path[:depth], []) for depth, kind in enumerate(path) if kind == "l"]


def test_every_nesting_with_every_pair_of_nulls_and_empties(round_trip):
    columns = {}
    for path in itertools.product("ls", repeat=4):
        for pair in itertools.combinations_with_replacement(gaps_in(path), 2):
            columns[f"c{len(columns)}"] = [nest(path, 1), *pair]
    round_trip(columns)


@pytest.mark.parametrize("outer", ["l", "s"])
def test_every_nesting_with_a_null_or_an_empty_in_only_one_page(round_trip, outer):
    columns, text = {}, "x" * 7000
    for path in itertools.product(outer, "ls", "ls"):
        # Lists of two make the counts of the layers differ.
        row = text
        for kind in reversed(path):
            row = [row, row] if kind == "l" else {"a": row}
        count = 160 >> path.count("l")
        for gap in gaps_in(path):
            columns[f"c{len(columns)}"] = [gap, *[row] * count, *[nest(path, "")] * (160 - count)]
    assert all(len(layouts) == 2 for layouts in round_trip(columns))


def test_rows_that_span_chunks(round_trip):
    lengths = [1024, 0, 5000, 1, 2047, 2048, 0, 9000]
    round_trip(
        {
            "numbers": [list(range(length)) for length in lengths],
            "nested": [[[str(item)] * (item % 3) for item in range(n)] for n in lengths],
        }
    )


def test_levels_too_deep_for_one_control_byte(round_trip):
    def deep(depth):
        return ["v" * 40_000, None] if depth == 0 else [deep(depth - 1), None, []]

    [[layout]] = round_trip({"deep": [deep(12), None, []]})
    assert "bits_rep: 4" in layout and "bits_def: 5" in layout


def test_many_pages_from_many_batches(round_trip):
    count, dimension = 1100, 4096
    floats = pa.array(range(1009), pa.float32()).buffers()[1].to_pybytes()
    items = pa.py_buffer(floats * (count * dimension // 1009 + 1))
    items = pa.Array.from_buffers(pa.float32(), count * dimension, [None, items])
    late_nulls = pa.array([row > 1000 and row % 2 == 0 for row in range(count)])
    columns = {
        "vector": pa.FixedSizeListArray.from_arrays(items, dimension, mask=late_nulls),
        "text": [None if row > 900 else f"{row:9}" * 1000 for row in range(count)],
    }
    vectors, texts = round_trip(columns, batch_rows=7)
    assert ["Nullable" in layout for layout in vectors] == [False, True, True]
    assert len(texts) == 8


def test_text_in_several_pages_that_each_choose_their_encoding(round_trip):
    chance, rows = random.Random(1), range(25_000)
    text = [
        *(None if row % 9 == 0 else f"item {row}" * (row % 3) for row in rows),
        *[None] * (2 * len(rows)),
        *chance.choices(["yes", "no", ""], k=2 * len(rows)),
        *(chance.randbytes(16).hex() for _ in rows),
    ]
    listed = [[item] * (row % 3) for row, item in enumerate(text)]
    for layouts in round_trip({"text": text, "listed": listed}, batch_rows=7001):
        for sign in ["Lz4", "dictionary: Some", "Zstd"]:
            assert any(sign in layout for layout in layouts)


def test_compaction_prefers_size_to_speed(tmp_path):
    data = keyed({"name": [f"name-{row}" for row in range(60_000)]})
    table = create_for(tmp_path / "t.lance", data.schema)
    [_, flushed, _] = page_layouts(our_sstable(table, data.to_batches()))
    compact(table)
    [_, compacted] = page_layouts(table)
    assert ["Lz4" in layout for layout in flushed] == [True] * 3
    assert ["Zstd" in layout for layout in compacted] == [True]
    assert lance.dataset(table).to_table() == data


def test_a_row_larger_than_a_page(round_trip):
    [layouts] = round_trip({"text": ["before", "x" * (9 << 20), None, None]})
    assert [layout.split()[4].rstrip("(") for layout in layouts] == [
        "MiniBlockLayout",
        "FullZipLayout",
        "ConstantLayout",
    ]


@pytest.mark.parametrize(("base", "minor"), [("2.0", 1), ("2.1", 1), ("2.2", 2)])
def test_the_version_follows_the_base_table(tmp_path, base, minor):
    data = keyed({"point": [{"x": 1}, None, {"x": None}]})
    sstable = our_sstable(create_for(tmp_path / "t.lance", data.schema, base), data.to_batches())
    assert data_file(sstable).metadata().minor_version == minor
    assert lance.dataset(sstable).data_storage_version == f"2.{minor}"
    assert lance.dataset(sstable).to_table(data.column_names).columns == data.columns


def test_sstables_are_about_as_small_as_those_of_lance(tmp_path):
    chance, rows = random.Random(1), range(20_000)
    data = keyed(
        {
            "name": [f"name-{row}" for row in rows],
            "kind": chance.choices(["click", "view", "purchase"], k=len(rows)),
            "rating": chance.choices([None, -1, 1, 5], k=len(rows)),
            "day": [20_000 + row // 3000 for row in rows],
            "tags": [[row % 50] * (row % 4) for row in rows],
        }
    )
    ours, theirs = (
        write(create_for(tmp_path / f"{name}.lance", data.schema), data.to_batches())
        for name, write in [("ours", our_sstable), ("theirs", lance_sstable)]
    )
    assert size_on_disk(ours / "data") <= 1.25 * size_on_disk(theirs / "data")
    assert size_on_disk(ours) <= 1.25 * size_on_disk(theirs)
