"""The three sizes for small batches, against the figures that Lance 13 and 15 recorded for them."""

import pyarrow as pa
import pytest
from support.extension import connect, rows
from support.oracle import create_table, key_field
from support.samples import insert_into
from support.shard_files import drop_dir_id
from support.writing import flush, open_lance

VECTOR = pa.list_(pa.float32(), 4)
NUMBERS = pa.list_(pa.int32())
PAIR = pa.struct([("a", pa.int32()), ("b", pa.string())])
FIXED_WIDTHS = [
    pa.int8(),
    pa.uint16(),
    pa.float16(),
    pa.date32(),
    pa.timestamp("us"),
    pa.decimal128(9, 2),
    pa.decimal256(50, 2),
]
V, XY = "[1,2,3,4]", '{"a":1,"b":"xy"}'


def assert_sizes(db, uri, fields, batches, expected, dir_id=False):
    """Each batch is one COMMIT. A row that is shorter than the schema deletes its key."""
    schema = pa.schema(fields)
    create_table(uri, schema)
    open_lance(uri if dir_id else drop_dir_id(uri), db)
    for batch in batches:
        db.execute("BEGIN")
        if len(batch[0]) < len(schema):
            insert_into(db, ["id", "_tombstone"], [(*row, 1) for row in batch])
        else:
            insert_into(db, schema.names, batch)
        db.execute("COMMIT")
    flush(db)
    sql = "SELECT in_memory_bytes, physical_rows, primary_key_bytes FROM lance_sstables(?)"
    assert rows(connect(), sql, uri) == [expected]


def with_id(*types):
    return [key_field("id", pa.int64()), *((f"c{i}", type) for i, type in enumerate(types))]


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([[1]], (49, 1, 8)),
        ([range(9)], (114, 9, 72)),
        ([range(3), range(3, 6), range(6, 9)], (195, 9, 72)),
        ([[1, 1, 1], [1]], (114, 4, 32)),
        ([range(100_000)], (812_540, 100_000, 800_000)),
    ],
)
def test_key_alone(db, tmp_path, batches, expected):
    assert_sizes(db, tmp_path, with_id(), [[(id,) for id in batch] for batch in batches], expected)


@pytest.mark.parametrize(
    ("type", "batches", "expected"),
    [
        (pa.float64(), [[1, 2, 3]], (89, 3, 24)),
        (pa.float64(), [[1, None, 3]], (90, 3, 24)),
        (pa.float64(), [[None] * 3], (90, 3, 24)),
        (pa.bool_(), [[1] * 9], (116, 9, 72)),
        (pa.bool_(), [[1] * 8 + [None]], (118, 9, 72)),
        (pa.string(), [["a", "bcd", ""]], (81, 3, 24)),
        (pa.string(), [["a", None, "é"], ["xyz"]], (137, 4, 32)),
        (pa.large_string(), [["a", None, "é"], ["xyz"]], (153, 4, 32)),
        (pa.binary(), [[b"a", None, b"bcd"], [b""]], (135, 4, 32)),
        (pa.binary(5), [[b"12345", None], [b"12345"]], (122, 3, 24)),
        (VECTOR, [[V, V, V]], (113, 3, 24)),
        (VECTOR, [[V, None, V]], (116, 3, 24)),
        (NUMBERS, [["[1,2]", "[]", "[3]"]], (89, 3, 24)),
        (NUMBERS, [["[1,null]", None, "[3]"]], (91, 3, 24)),
        (pa.large_list(pa.string()), [['["a","bc"]', None], ['["x"]']], (147, 3, 24)),
        (PAIR, [[XY, '{"a":2,"b":null}']], (76, 2, 16)),
        (PAIR, [[XY, None]], (78, 2, 16)),
    ],
    ids=str,
)
def test_one_column(db, tmp_path, type, batches, expected):
    batches = [list(enumerate(batch, 10 * number)) for number, batch in enumerate(batches)]
    assert_sizes(db, tmp_path, with_id(type), batches, expected)


@pytest.mark.parametrize(
    ("fields", "batches", "expected"),
    [
        (with_id(*FIXED_WIDTHS), [[(1,) * 8, (2,) * 8]], (187, 2, 16)),
        (
            with_id(pa.string(), pa.float64()),
            [[(2, "bb", 2), (3, None, 3)], [(2, "bbb", 22)]],
            (148, 3, 24),
        ),
        (with_id(pa.string(), pa.float64()), [[(1,), (2,)], [(3, None, None)]], (146, 3, 24)),
        (with_id(VECTOR, NUMBERS, PAIR), [[(1,), (2,)]], (119, 2, 16)),
        (
            [key_field("k", pa.string()), ("v", pa.int32())],
            [[("a", 1), ("bb", 2), ("ccc", 3)], [("a", None)]],
            (122, 4, 23),
        ),
        (
            [key_field("j", pa.int32()), key_field("k", pa.string()), ("v", pa.int32())],
            [[(1, "a", 1), (-1, "bb", 2), (2, "ccc", 3)]],
            (83, 3, 30),
        ),
        ([key_field("k", pa.bool_())], [[(1,), (0,)]], (42, 2, 1)),
    ],
)
def test_whole_rows(db, tmp_path, fields, batches, expected):
    assert_sizes(db, tmp_path, fields, batches, expected)


@pytest.mark.newest_lance
@pytest.mark.parametrize(
    ("type", "value", "by_lance_13", "by_lance_15"),
    [
        (pa.int64(), 1, 57, 57),
        (pa.string(), "a", 54, 58),
        (pa.large_string(), "a", 58, 66),
        (pa.string(), None, 54, 58),
        (pa.list_(pa.int64()), "[1]", 61, 65),
        (pa.large_list(pa.int64()), "[1]", 65, 73),
        (pa.list_(pa.string()), '["a"]', 58, 66),
        (pa.list_(pa.string()), "[]", 53, 61),
    ],
    ids=str,
)
def test_the_rule_follows_the_table(tmp_path, type, value, by_lance_13, by_lance_15):
    for dir_id, size in [(False, by_lance_13), (True, by_lance_15)]:
        uri = tmp_path / str(dir_id)
        assert_sizes(connect(), uri, with_id(type), [[(1, value)]], (size, 1, 8), dir_id)
