"""The files of our B-trees hold what Lance's own do, for every type and in any amount of memory."""

import os
import shutil
import subprocess
import sys

import lance
import numpy as np
import pyarrow as pa
import pytest
from support.extension import LIBRARY, rows
from support.indexing import assert_filters, create_index, index_file, segments
from support.releases import OLDEST, in_release
from support.upkeep import call
from support.writing import refused

ROWS = 9000  # three pages, of which the first has only NULLs and the second some
DECIMALS = {"d128": pa.decimal128(30, 2), "d256": pa.decimal256(60, 2)}
FIXED = {
    **{
        name: pa.type_for_alias(name)
        for name in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
    },
    "day": pa.date32(),
    "moment": pa.timestamp("ns", "Europe/Oslo"),
    "span": pa.duration("ms"),
    "short": pa.binary(3),
    "wide": pa.binary(300),
}
JSON = [
    "%d",
    '"%d"',
    "%d.0",
    "[%d, -0.0, 1e400]",
    '{"b": %d, "a": null}',
    "%d" + "0" * 21,
]


def every_type():
    chance = np.random.default_rng(1)
    null = chance.random(ROWS) < 0.5
    validity = pa.py_buffer(np.packbits(~null, bitorder="little"))
    small = chance.integers(-3000, 3000, ROWS)
    columns = {"id": pa.array(range(ROWS))}
    for name, type in FIXED.items():  # random bits make NaNs of either sign
        content = bytearray(chance.bytes(ROWS * type.byte_width))
        if pa.types.is_floating(type):
            special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan] * 20, name).tobytes()
            content[: len(special)] = special
        columns[name] = pa.Array.from_buffers(type, ROWS, [validity, pa.py_buffer(content)])
    for name, type in DECIMALS.items():
        columns[name] = pa.array(small * 10**15, mask=null).cast(type)
    text = pa.array(
        [f"{'a long prefix é' * (n % 2)}{n}" * (n % 7 > 0) for n in small.tolist()], mask=null
    )
    columns |= {
        str(type): text.cast(type)
        for type in [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
    }
    return pa.table(
        columns
        | {
            "flag": pa.array(small > 0, mask=null),
            "clock": pa.array(abs(small).astype("i4"), pa.time32("s"), mask=null),
            "date64": pa.array(small * 86_400_000, pa.date64(), mask=null),
            "uuid": pa.array([chance.bytes(16) for _ in small], pa.uuid(), mask=null),
            "json": pa.array([JSON[n % len(JSON)] % n for n in small], pa.json_(), mask=null),
            "nothing": pa.nulls(ROWS, pa.int32()),
            "outer": pa.StructArray.from_arrays([pa.array(small)], ["inner"], mask=pa.array(null)),
        }
    )


def bits(column):
    if not pa.types.is_floating(column.type):
        return column
    return column.combine_chunks().view(pa.type_for_alias(f"u{column.type.byte_width}"))


def entries(uri, name):
    [segment] = segments(uri, name)
    data, lookup = index_file(uri, segment), index_file(uri, segment, "page_lookup")
    values = bits(data["values"])
    return {
        "type": data.schema.field("values").type,
        "values": values,
        "by_id": values.take(pa.compute.sort_indices(data["ids"])),
        "ids": data["ids"].sort(),
        "lookup": [bits(lookup[name]) for name in ["min", "max", "null_count", "page_idx"]],
    }


def test_every_type_is_in_lances_order(scratch, db):
    data, uri = every_type(), scratch / "t.lance"
    dataset = lance.write_dataset(data, uri, max_rows_per_file=5000)
    dataset.delete("id % 100 = 99")
    for column in [*data.column_names[1:-1], "outer.inner"]:
        lance.dataset(uri).create_scalar_index(column, "BTREE", name="theirs")
        expected = entries(uri, "theirs")
        for max_bytes in ["256MiB", "64KiB"]:
            result = create_index(uri, column, name="ours", max_bytes=max_bytes, db=db)
            assert result["rows_indexed"] == ROWS * 0.99
            assert entries(uri, "ours") == expected, (column, max_bytes)
            lance.dataset(uri).drop_index("ours")
        lance.dataset(uri).drop_index("theirs")


@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
def test_lance_filters_through_them(scratch, db, storage):
    names = ["id", "f8", "i2", "string", "d128", "flag", "date64", "json"]
    uri = scratch / "t.lance"
    lance.write_dataset(every_type().select(names), uri, data_storage_version=storage)
    for column in names[1:]:
        create_index(uri, column, max_bytes="100KiB", db=db)
    counts = assert_filters(
        uri,
        *(f"{column} IS NULL" for column in names[1:]),
        *["f8 > 1.5", "f8 < -1.5", "f8 != 1.5", "i2 != 5", "i2 BETWEEN -900 AND 900"],
        *["string = ''", "string > '5'", "d128 > 0", "flag = true", "date64 < date '1969-01-01'"],
    )
    assert all(0 < count < ROWS for count in counts)
    assert rows(db, "SELECT code, message FROM lance_verify(?)", uri) == []


def test_a_tree_of_json(scratch, db):
    uri, data = scratch / "t.lance", every_type().select(["id", "json"])
    data = data.append_column("s", pa.StructArray.from_arrays([data["json"].chunk(0)], ["json"]))
    lance.write_dataset(data, uri)
    db.execute(f"CREATE VIRTUAL TABLE t USING lance('{uri}')")
    value = next(text for text in data["json"].to_pylist() if text and text[0] == '"')
    tests = ["IS NULL", f"= jsonb '{value}'", "> jsonb '5'"]
    filters = [f"{column} {test}" for column in ["json", "s.json"] for test in tests]

    def check():
        counts = assert_filters(uri, *filters)
        assert all(counts)
        assert rows(db, "SELECT count(*) FROM t WHERE json = ?", value) == [(counts[1],)]
        assert rows(db, "SELECT code, message FROM lance_verify(?)", uri) == []

    for column in ["json", "s.json"]:
        create_index(uri, column)
    check()
    assert all(in_release(OLDEST, assert_filters, uri, *filters))
    lance.write_dataset(data[:4000], uri, mode="append").optimize.optimize_indices()
    check()
    lance.write_dataset(data[:3000], uri, mode="append")
    call("lance_optimize", uri)
    assert len(index_file(uri, segments(uri, "json_idx")[0])) == ROWS + 7000
    check()

    lance.write_dataset(data[:100], scratch / "other").create_scalar_index("json", "BTREE")
    [other] = (scratch / "other" / "_indices").iterdir()
    shutil.copytree(other, uri / "_indices" / segments(uri, "json_idx")[0].uuid, dirs_exist_ok=True)
    assert ("index_stale",) in rows(db, "SELECT code FROM lance_verify(?)", uri)
    call("lance_repair", uri)
    check()


def odd_fields():
    """With every_type, a field of each kind that Lance stores."""

    def marked(type, **metadata):
        return pa.field("", type, metadata=metadata)

    def extension(name):
        return marked(
            pa.binary(2), **{"ARROW:extension:name": name, "ARROW:extension:metadata": ""}
        )

    return {
        "null": (pa.null(), None),
        "view": (pa.string_view(), "a"),
        "hundreds": (pa.decimal128(9, -2), None),
        "bfloat16": (extension("lance.bfloat16"), b"ab"),
        "unknown": (extension("lance.unknown"), b"ab"),
        "dictionary": (pa.dictionary(pa.int32(), pa.string()), "a"),
        "list": (pa.list_(pa.int8()), [1]),
        "list.item": None,
        "vector": (pa.list_(pa.float32(), 1), [1.0]),
        "map": (pa.map_(pa.string(), pa.int8()), [("a", 1)]),
        "map.entries.key": None,
        "struct": (pa.struct({"s": pa.struct({"a": pa.int8()})}), {"s": {"a": 1}}),
        "struct.s.a": None,
        "packed": (marked(pa.struct({"a": pa.int8()}), packed="true"), {"a": 1}),
        "packed.a": None,
    }


def lance_indexes(uri, columns):
    def builds(column):
        try:
            lance.dataset(uri).create_scalar_index(column, "BTREE", name="theirs")
        except (TypeError, KeyError, ValueError, OSError, RuntimeError):
            return False
        lance.dataset(uri).drop_index("theirs")
        return True

    return set(filter(builds, columns))


def test_we_index_the_types_that_lance_does(scratch, db):
    uri, data, odd = scratch / "t.lance", every_type()[:1], odd_fields()
    columns = [*data.column_names, *odd, "blob"]
    for name, (kind, value) in ((name, each) for name, each in odd.items() if each):
        field = kind.with_name(name) if isinstance(kind, pa.Field) else pa.field(name, kind)
        data = data.append_column(field, pa.array([value], field.type))
    data = data.add_column(0, lance.blob_field("blob"), lance.blob_array([b"a"]))
    lance.write_dataset(data, uri, data_storage_version="2.2")
    theirs = in_release(OLDEST, lance_indexes, uri, columns)
    assert theirs == lance_indexes(uri, columns) >= {"json", "bfloat16", "unknown", "packed.a"}
    for column in columns:
        if column in theirs:
            create_index(uri, column, db=db)
        else:
            with refused("a B-tree takes|has no column"):
                create_index(uri, column, db=db)
    assert_filters(uri, *(f"`{column}` IS NULL".replace(".", "`.`") for column in theirs))
    assert rows(db, "SELECT code, message FROM lance_verify(?)", uri) == []


def test_a_blob_is_refused_though_lance_indexes_where_it_lies(scratch):
    field = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    data, uri = pa.table([[b"a"]], pa.schema([field])), scratch / "t.lance"
    lance.write_dataset(data, uri, data_storage_version="2.1").create_scalar_index("b", "BTREE")
    assert index_file(uri, segments(uri)[0])["values"].to_pylist() == [{"position": 0, "size": 1}]
    with refused("no dictionaries or blobs"):
        create_index(uri, "b", name="ours")


def test_an_index_of_no_rows(scratch):
    uri = scratch / "t.lance"
    lance.write_dataset(pa.table({"id": pa.array([], "int64")}), uri)
    assert create_index(uri, "id") == {"version": 2, "rows_indexed": 0}
    lance.write_dataset(pa.table({"id": [1, 2]}), uri, mode="append").optimize.optimize_indices()
    assert assert_filters(uri, "id = 2") == [1]


@pytest.fixture
def large(scratch):
    """Its values take 40 MB, and their index nearly as much."""
    values = np.random.default_rng(1).bytes(400_000 * 100)
    column = pa.Array.from_buffers(pa.binary(100), 400_000, [None, pa.py_buffer(values)])
    lance.write_dataset(pa.table({"v": column}), scratch / "t.lance")
    return scratch / "t.lance"


WITHIN_A_LIMIT = """
import resource, sqlite3, sys
db = sqlite3.connect(":memory:")
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (32 << 20),) * 2)
for max_bytes in ["1GiB", "4MiB"]:
    try:
        db.execute("SELECT lance_create_index(?, 'v', ?)", [sys.argv[2], "max_bytes=" + max_bytes])
        print("built")
    except MemoryError:
        print("out of memory")
"""


@pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ,
    reason="needs Linux's allocator and limits",
)
def test_memory_is_bounded_and_no_temporary_file_stays(large, scratch):
    (temporary := scratch / "temporary").mkdir()
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHIN_A_LIMIT, LIBRARY, large],
        env={"SQLITE_TMPDIR": temporary, "LANCE_SQLITE_THREADS": "1"},
        text=True,
    )
    assert printed == "out of memory\nbuilt\n" and not list(temporary.iterdir())
    values = index_file(large, segments(large)[0])["values"]
    assert values == lance.dataset(large).to_table()["v"].sort()


def test_what_takes_no_btree_is_refused(scratch):
    uri = scratch / "t.lance"
    columns = {
        "list": pa.array([[1]]),
        "vector": pa.array([[1.0]], pa.list_(pa.float32(), 1)),
        "struct": pa.array([{"a": 1}]),
        "dictionary": pa.array(["a"]).dictionary_encode(),
    }
    lance.write_dataset(pa.table(columns), uri)
    for column in columns:
        with refused(f'column "{column}" is .* a B-tree takes'):
            create_index(uri, column)
    for column in ["", "struct.b", "list.item", "struct."]:
        with refused("has no column"):
            create_index(uri, column)
    for name in ["__lance_mem_wal", "__lance_other"]:
        with refused("cannot name an index"):
            create_index(uri, "struct.a", name=name)
    assert lance.dataset(uri).version == 1 and not (uri / "_indices").exists()
