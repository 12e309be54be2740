"""Every type through INSERT, SELECT, the WAL and an SSTable, with Lance as the judge."""

import json
import random
import re

import lance
import pyarrow as pa
import pytest
from support import samples
from support.arrow_data import ALL_TYPES, SCALAR_TYPES
from support.extension import ROOT, connect, records, rows, scalar
from support.oracle import create_table, key_field, lance_rows, lance_scanner
from support.samples import Sample, insert_into
from support.writing import flush, open_memtable, refused

ID = key_field("id", pa.int64())
SHAPES = {
    "plain": lambda type: type,
    "list": pa.list_,
    "struct": lambda type: pa.struct([("a", type), pa.field("b", pa.int8(), nullable=False)]),
    "deep": lambda type: pa.large_list(pa.struct([("a", pa.list_(type))])),
}


def table_of(tmp_path, *types, **options):
    schema = pa.schema([ID, *((f"c{i}", type) for i, type in enumerate(types))])
    return create_table(tmp_path, schema, **options), schema


def flushed(db, uri, name="t"):
    flush(db, name=name)
    return lance_scanner(uri).to_table()


@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_type_reaches_lance_and_reads_back(db, tmp_path, shape, storage):
    uri, schema = table_of(tmp_path / "a", *map(SHAPES[shape], ALL_TYPES), storage=storage)
    chance = random.Random(shape + storage)
    written = [
        [Sample(id, id, id), *(samples.sample(chance, field) for field in list(schema)[1:])]
        for id in range(40)
    ]
    open_memtable(uri, db)
    db.execute("BEGIN")
    insert_into(db, schema.names, [[value.sql for value in row] for row in written])
    db.execute("COMMIT")

    reader = connect()
    open_memtable(uri, reader)
    samples.assert_selects(reader, schema, written)
    copy = create_table(tmp_path / "b", schema, storage=storage)
    open_memtable(copy, reader, "copy")
    reader.execute("INSERT INTO copy SELECT * FROM t")

    expected = samples.comparable(samples.arrow_table(schema, written))
    assert samples.comparable(flushed(db, uri)) == expected
    assert samples.comparable(flushed(reader, copy, "copy")) == expected


@pytest.mark.parametrize("item", ["halffloat", "float", "double", "int8", "uint64"])
def test_packed_embeddings_arrive_bit_for_bit(db, tmp_path, item):
    type = pa.type_for_alias({"float": "float32"}.get(item, item))
    uri, schema = table_of(tmp_path, pa.list_(type, 768))
    packed = [random.Random(id).randbytes(768 * type.byte_width) for id in range(3)]
    open_memtable(uri, db)
    insert_into(db, schema.names, enumerate(packed))
    vectors = flushed(db, uri).sort_by("id")["c0"].combine_chunks()
    assert vectors.flatten().buffers()[1].to_pybytes() == b"".join(packed)


# A type, what INSERT is given, and what SELECT gives, as in the manual's table.
MORE_EXAMPLES = [
    ("json", '\'{"b": [1, 2.50], "a": null}\'', '\'{"a":null,"b":[1,2.5]}\''),
    ("json", "'{\"a\": }'", "error: invalid JSON"),
    ("int32", "' +1.2e3 '", "1200"),
    ("int32", "1.5", "error: not a whole number"),
    ("double", "'1,5'", "error: not a number"),
    ("uint64", "'18446744073709551615'", "'18446744073709551615'"),
    ("uint64", "18446744073709551000", "error: may have been rounded"),
    ("bool", "'Yes'", "1"),
    ("halffloat", "0.1", "0.0999755859375"),
    ("halffloat", "70000", "error: too large"),
    ("decimal:128:5:2", "'19.90'", "19.9"),
    ("decimal:128:20:3", "19.99", "'19.990'"),
    ("timestamp:s:-", "'2026-03-04'", "'2026-03-04T00:00:00'"),
    ("timestamp:ms:-", "1772619300000", "'2026-03-04T10:15:00.000'"),
    ("timestamp:s:-", "'2026-03-04 10:15:00.5'", "error: finer than the type's unit"),
    ("timestamp:ns:+05:30", "'2026-03-04 10:15'", "error: needs Z or an offset"),
    ("date32:day", "'03/04/2026'", "error: expected YYYY-MM-DD"),
    ("date32:day", "'2026-02-29'", "error: no such date"),
    ("time32:ms", "'7:05'", "'07:05:00.000'"),
    ("fixed_size_list<float, 3>", "x'0000803f0000004000004040'", "'[1.0,2.0,3.0]'"),
    ("fixed_size_list<float, 3>", "'[1, 2]'", "error: expected 3 items, not 2"),
    ("list<int8>", "'[1, null, 300]'", "error: at $[2] (int8)"),
    ("struct<n: int8, raw: binary>", "'{\"N\": 1}'", "error: no member 'N'"),
]


def documented_examples():
    page = (ROOT / "docs" / "reference.md").read_text()
    tables = re.findall(r"^\| Type \| INSERT \| SELECT \|\n.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    lines = "".join(tables).splitlines()
    assert len(tables) == 1
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]


def test_documented_examples(db, tmp_path):
    types = {name: type for type, name in SCALAR_TYPES.items()} | {
        "fixed_size_list<float, 3>": pa.list_(pa.float32(), 3),
        "decimal:128:5:2": pa.decimal128(5, 2),
        "list<int8>": pa.list_(pa.int8()),
        "json": pa.json_(),
        "struct<n: int8, raw: binary>": pa.struct([("n", pa.int8()), ("raw", pa.binary())]),
    }
    open_memtable(table_of(tmp_path, *types.values())[0], db)
    for type, given, expected in documented_examples() + MORE_EXAMPLES:
        column = f"c{list(types).index(type)}"
        statement = f"INSERT INTO t(id, {column}) VALUES (1, {given})"
        if expected.startswith("error: "):
            with refused(re.escape(expected.removeprefix("error: "))):
                db.execute(statement)
        else:
            db.execute(statement)
            found = scalar(db, f"SELECT {column} FROM t")
            assert repr(found) == repr(scalar(db, f"SELECT {expected}")), statement


def test_a_refusal_names_the_column_type_and_value_and_leaves_no_row(db, tmp_path):
    uri, _ = table_of(tmp_path, pa.int8(), pa.list_(pa.struct([("on", pa.date32())])), pa.string())
    open_memtable(uri, db)
    db.execute("BEGIN")
    for values, message in [
        ("1, 300, '[]', ''", 'column "c0" (int8) cannot hold 300: outside the range -128 to 127'),
        ("NULL, 1, '[]', ''", "NOT NULL constraint failed: t.id"),
        ("'', 1, '[]', ''", "column \"id\" (int64) cannot hold ''"),
        ("1, 1, '[{}, {\"on\": 1.5}]', ''", "at $[1].on (date32:day): '1.5': not a whole number"),
        (
            "1, 1, '[{}]', CAST(x'636166e9' AS TEXT)",
            "(string) cannot hold 'caf\\xE9': not valid UTF-8",
        ),
        ("1, printf('%.1000c', 'é'), '[]', ''", "éé...' (2000 bytes): not a number"),
    ]:
        with refused(re.escape(message)):
            db.execute(f"INSERT INTO t VALUES ({values})")
    db.execute("INSERT INTO t VALUES (2, 3, '[{}]', 'kept')")
    db.execute("COMMIT")
    flush(db)
    assert lance_rows(uri) == [(2, 3, [{"on": None}], "kept")]


def test_columns_are_declared_with_the_type_that_they_read_back_as(db, tmp_path):
    types = [pa.bool_(), pa.float16(), pa.decimal128(25, 2), pa.binary(2), pa.list_(pa.int8(), 2)]
    open_memtable(table_of(tmp_path, *types)[0], db)
    db.execute("INSERT INTO t VALUES ('1', 'true', 1, 1, 'ab', x'0102')")
    for name, declared in rows(db, "SELECT name, type FROM pragma_table_info('t')"):
        assert scalar(db, f"SELECT upper(typeof({name})) FROM t") == declared


def test_names_with_quotes_spaces_and_accents(db, tmp_path):
    names = ['say "hi"', "it's", "two words", "größe", "日本", "select", "a,b) --", "[x]"]
    members = pa.struct([(name, pa.int8()) for name in names])
    schema = pa.schema([key_field("clé", pa.int64()), *members, ("all of them", members)])
    open_memtable(create_table(tmp_path, schema), db)
    numbers = {name: number for number, name in enumerate(names)}
    inner = scalar(db, f"SELECT json_object({','.join('?' * 16)})", *sum(numbers.items(), ()))
    row = {"clé": 1, **numbers, "all of them": inner}
    insert_into(db, list(row), [list(row.values())])
    assert records(db, "SELECT * FROM t") == [row]
    assert flushed(db, tmp_path).to_pylist() == [row | {"all of them": numbers}]


@pytest.mark.parametrize(
    ("field", "storage"),
    [
        (pa.field("odd", pa.list_(pa.bool_(), 2)), "2.1"),
        (pa.field("odd", pa.large_binary(), metadata={"lance-encoding:blob": "true"}), "2.1"),
        (lance.blob_field("odd"), "2.2"),
        (
            pa.field(
                "odd", pa.struct([("a", pa.list_(pa.int8(), 2))]), metadata={"packed": "true"}
            ),
            "2.2",
        ),
        (pa.field("odd", pa.list_(pa.float64(), 100_000_000)), "2.1"),
    ],
    ids=["bools", "blob", "blob2", "packed", "huge"],
)
def test_a_type_that_we_cannot_write_is_refused(db, tmp_path, field, storage):
    empty = pa.Table.from_batches([], pa.schema([ID, field]))
    lance.write_dataset(empty, tmp_path, data_storage_version=storage).initialize_mem_wal(
        unsharded=True
    )
    with refused("odd", untouched=tmp_path):
        open_memtable(tmp_path, db)
        db.execute("INSERT INTO t(id) VALUES (1)")


def required(name, type):
    return pa.field(name, type, nullable=False)


@pytest.mark.parametrize("storage", ["2.1", "2.2"])
def test_every_mix_of_null_and_empty_in_small_sstables(db, tmp_path, storage):
    """A page declares only the kinds of null that it holds, so few rows reach the rare forms."""
    types = [pa.int8()]
    for _ in range(3):
        types = [
            wrap(field)
            for type in types
            for field in (pa.field("a", type), required("a", type))
            for wrap in (pa.list_, lambda field: pa.struct([field]))
        ]
    uri, schema = table_of(tmp_path, *types, storage=storage)
    open_memtable(uri, db)
    chance, written = random.Random(storage), []
    for size in [1, 2, 3] * 6:
        for id in range(len(written), len(written) + size):
            values = [samples.sample(chance, field, 0.4) for field in list(schema)[1:]]
            written.append([Sample(id, id, id), *values])
        insert_into(db, schema.names, [[value.sql for value in row] for row in written[-size:]])
        flush(db)
    expected = samples.arrow_table(schema, written)
    assert samples.comparable(lance_scanner(uri).to_table()) == samples.comparable(expected)


@pytest.mark.parametrize("other", [None, []])
def test_full_inner_lists_beside_a_null_or_empty_outer_list(db, tmp_path, other):
    member = required("a", pa.list_(pa.list_(pa.int8())))
    uri, schema = table_of(tmp_path, pa.list_(pa.struct([member])))
    written = list(enumerate([[{"a": [[1], [2]]}, None], other, other]))
    open_memtable(uri, db)
    insert_into(db, schema.names, [(id, json.dumps(value)) for id, value in written])
    flush(db)
    assert lance_rows(uri) == written


@pytest.mark.buckets
def test_every_type_reaches_lance_in_a_bucket(db, place):
    test_every_type_reaches_lance_and_reads_back(db, place, "plain", "2.1")
