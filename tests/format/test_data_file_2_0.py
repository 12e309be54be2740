"""Lance reads our data files of version 2.0, which only a compaction writes."""

import itertools
import random

import pyarrow as pa
import pytest
from lance.file import LanceFileReader
from support.arrow_data import ALL_TYPES, encode, lance_children, random_array, with_ids
from support.arrow_probe import Refused, to_data_file


def has_struct(type):
    return pa.types.is_struct(type) or any(has_struct(f.type) for f in lance_children(type))


@pytest.fixture
def round_trip(tmp_path):
    """Has Lance scan and pick rows, and gives the number of pages in each column of the file."""

    def run(columns, batch_rows=None):
        data = pa.table(columns)
        schema = with_ids(data.schema)
        batches = [pa.record_batch(b.columns, schema=schema) for b in data.to_batches(batch_rows)]
        path = tmp_path / "file.lance"
        path.write_bytes(to_data_file(schema, encode(*batches, schema=schema), 0))
        reader = LanceFileReader(str(path))
        pairs = [(reader.read_all().to_table(), data)]
        if len(data):
            picks = sorted({0, len(data) - 1, *random.Random(1).choices(range(len(data)), k=8)})
            pairs.append((reader.take_rows(picks).to_table(), data.take(picks)))
        for found, expected in pairs:
            assert [name for name in data.column_names if found[name] != expected[name]] == []
        metadata = reader.metadata()
        assert (metadata.major_version, metadata.minor_version) == (0, 3)
        return [len(column.pages) for column in metadata.columns]

    return run


@pytest.mark.parametrize(("count", "nulls"), [(3, 0.3), (1100, 0), (1100, 0.2), (70, 1)])
def test_every_type_with_nulls_at_every_level_but_a_struct(round_trip, count, nulls):
    chance = random.Random(count)
    types = [*ALL_TYPES, pa.list_(pa.null()), pa.list_(pa.list_(pa.float64(), 32))]
    round_trip(
        {
            f"c{number}": pa.chunked_array(
                random_array(chance, type, rows, 0 if has_struct(type) else nulls)
                for rows in (count, 1, 9)
            )
            for number, type in enumerate(types)
        }
    )


def test_every_nesting_with_every_pair_of_nulls_and_empties(round_trip):
    def nest(path, value):
        return value if not path else nest(path[:-1], [value] if path[-1] == "l" else {"a": value})

    columns = {}
    for path in itertools.product("ls", repeat=3):
        lists = [depth for depth in range(3) if path[depth] == "l"]
        gaps = [nest(path, None), *(nest(path[:d], gap) for d in lists for gap in (None, []))]
        for pair in itertools.combinations_with_replacement(gaps, 2):
            columns[f"c{len(columns)}"] = [nest(path, "x"), *pair]
    round_trip(columns)


@pytest.mark.parametrize("rows", [[], [[], None]])
def test_columns_without_a_slot(round_trip, rows):
    point = pa.struct([("x", pa.int8()), ("name", pa.string())])
    assert round_trip({"points": pa.array(rows, pa.list_(point))}) == [1, 1, 1, 1]


def test_many_pages_but_one_for_a_struct(round_trip):
    texts = [[{"text": f"{row:9}" * 1000}] * (row % 3) if row % 7 else None for row in range(2500)]
    lists, structs, leaves = round_trip({"texts": texts}, batch_rows=7)
    assert (lists, structs) == (1, 1) and leaves > 1


@pytest.mark.parametrize("values", [[{"x": 1}, None], [[{"x": 1}], [None]]])
def test_a_null_struct_is_refused(round_trip, values):
    with pytest.raises(Refused, match='column "points": storage version 2.0 cannot hold a NULL'):
        round_trip({"points": values})


def test_pages_without_a_slot_beside_a_row_larger_than_a_page(round_trip):
    large = ["x" * (9 << 20)]
    assert round_trip({"texts": [[], large, None, large, []]}) == [1, 3]
