"""Types with a storage of their own: Lance reads what we write of them, in the WAL and in files."""

import json
import random
import shutil
import sqlite3

import lance
import lance._arrow.bf16
import pyarrow as pa
import pytest
from lance.file import LanceFileReader
from lance.lance import bfloat16_array
from support.extension import rows
from support.flushing import create_for, newest_sstable
from support.lance_files import data_files
from support.oracle import key_field, lance_writer
from support.releases import OLDEST, in_release
from support.seeded_tables import document
from support.upkeep import compact, create, enable, problems
from support.views import open_lance, ordered, stored_rows
from support.writing import flush, refused

VERSIONS = ["2.0", "2.1", "2.2"]
PACKED = {"lance-encoding:packed": "true"}
WORDS = pa.dictionary(pa.int8(), pa.string())


def json_array(texts):
    return pa.ExtensionArray.from_storage(pa.json_(), pa.array(texts, pa.string()))


def keyed(columns):
    """A column is an array, or one with its field's metadata."""
    pairs = {name: c if isinstance(c, tuple) else (c, None) for name, c in columns.items()}
    fields = [pa.field(name, array.type, metadata=meta) for name, (array, meta) in pairs.items()]
    arrays = [array for array, _ in pairs.values()]
    schema = pa.schema([key_field("id", pa.int64()), *fields])
    return pa.table([range(len(arrays[0])), *arrays], schema)


def every_type(version, count):
    chance = random.Random(count)

    def some(make, count=count):
        return [None if chance.random() < 0.2 else make() for _ in range(count)]

    def indexed(pool, type, index=None, count=count):
        values = pa.array(some(lambda: chance.choice(pool), count), type).dictionary_encode()
        return values.cast(pa.dictionary(index or pa.int32(), type))

    def documents(count=count):
        return json_array(some(lambda: json.dumps([document(chance)]), count))

    def mask():
        return pa.array([chance.random() < 0.2 for _ in range(count)])

    def struct(*members, nulls=version != "2.0"):
        names = list("abc"[: len(members)])
        return pa.StructArray.from_arrays(members, names, mask=mask() if nulls else None)

    offsets = [0]
    for _ in range(count):
        offsets.append(offsets[-1] + chance.randrange(4))
    items, words = offsets[-1], ["", "click", "日本", "x" * 300]
    numbers = pa.array([chance.randrange(-99, 99) for _ in range(2 * count)], pa.int16())
    halves = bfloat16_array([chance.uniform(-9, 9) for _ in range(2 * count)])
    columns = {
        "word": indexed(words, pa.string(), pa.int8()),
        "many": indexed([f"w{n}" for n in range(250)], pa.large_string(), pa.uint8()),
        "bytes": indexed([b"\0", b"\xff" * 3], pa.binary(), pa.int64()),
        "number": indexed([1.5, -2.0], pa.float64(), pa.int16()),
        "small": indexed([1, -2], pa.int8()),
        "truth": indexed([True, False], pa.bool_()),
        "large": indexed([1, 2**40], pa.uint64(), pa.uint32()),
        "no_word": pa.nulls(count, WORDS),
        "words": pa.ListArray.from_arrays(offsets, indexed(words, pa.string(), pa.int8(), items)),
        "doc": documents(),
        "long_doc": json_array(some(lambda: json.dumps(list(range(chance.randrange(200)))))),
        "docs": pa.ListArray.from_arrays(offsets, documents(items)),
        "inside": struct(indexed(words, pa.string()), documents()),
        "half": halves[:count],
        "halves": pa.FixedSizeListArray.from_arrays(halves, 2),
        "times": pa.FixedSizeListArray.from_arrays(numbers.cast("int64").cast("timestamp[ms]"), 2),
        "codes": pa.FixedSizeListArray.from_arrays(numbers.view(pa.binary(2)), 2, mask=mask()),
        "packed": (struct(numbers[:count], numbers[count:].cast("float64")), PACKED),
    }
    if version == "2.2":
        keys = pa.array([f"k{n}" for n in range(items)])
        values = pa.array(some(lambda: some(chance.random, 2), items), pa.list_(pa.float64()))
        pairs = pa.MapArray.from_arrays(offsets, keys, values, mask=mask())
        texts = pa.array(chance.choices(words, k=count))
        columns |= {
            "map": pairs,
            "map_inside": struct(pairs),
            "map_of_words": pa.MapArray.from_arrays(
                offsets, pa.array(range(items)), indexed(words, pa.string(), count=items)
            ),
            "packed_text": (struct(texts, numbers[:count], texts.cast("large_binary")), PACKED),
        }
    return keyed(columns)


def values(table):
    return {name: table[name].to_pylist() for name in table.column_names}


def differences(uri, source):
    """The columns that Lance reads otherwise than from its own table."""
    ours, theirs = lance.dataset(uri), lance.dataset(source)
    picks = sorted(set(random.Random(1).choices(range(theirs.count_rows()), k=9)))
    readings = [lambda d: d.to_table(), lambda d: d.take(picks)]
    # Otherwise Lance reads only some members of a packed struct, and fails on its own files too.
    readings += [lambda d: d.to_table(filter="id % 7 = 3", late_materialization=False)]
    found = set()
    for read in readings:
        got, expected = values(read(ours)), values(read(theirs))
        found |= {name for name in expected if repr(got[name]) != repr(expected[name])}
    return sorted(found)


def replayed(uri):
    lance_writer(uri).close()
    return newest_sstable(uri)


def judge(unflushed, copies, source):
    copies = [*copies, replayed(shutil.copytree(unflushed, f"{unflushed}.{lance.__version__}"))]
    return [differences(uri, source) for uri in copies]


def copied(tmp_path, data, version="2.2"):
    """Gives a table of Lance's, and a connection that has copied its rows to our table's WAL."""
    source = lance.write_dataset(data, tmp_path / "source", data_storage_version=version)
    empty = lance.write_dataset(data[:0], tmp_path / "t.lance", data_storage_version=version)
    enable(empty.uri, force="true")
    db = open_lance(empty.uri)
    open_lance(source.uri, db, "source").execute("INSERT INTO t SELECT * FROM source")
    return source.uri, db


def written_everywhere(tmp_path, version):
    table = tmp_path / "t.lance"
    source, db = copied(tmp_path, every_type(version, 300), version)
    expected = stored_rows(source)
    assert stored_rows(table) == expected
    unflushed = shutil.copytree(table, tmp_path / "unflushed")
    flush(db)
    assert stored_rows(table) == expected
    compact(table)
    assert stored_rows(table) == expected and problems(table) == []
    return unflushed, [newest_sstable(table), table], source


def judge_all(cases):
    return [judge(*case) for case in cases]


@pytest.mark.newest_lance
def test_every_type_through_the_wal_an_sstable_and_the_base_table(tmp_path):
    cases = [written_everywhere(tmp_path / version, version) for version in VERSIONS]
    assert judge_all(cases) == in_release(OLDEST, judge_all, cases) == [[[], [], []]] * 3


EDGES = [2**bits + by for bits in (7, 8, 15, 16, 31, 32, 63, 64) for by in (-1, 0, 1)]
DOCUMENTS = [
    *["0", "-0", "-0.0", "1.0", "1e2", "2.50", "5e-324", "1e-999", "0.1234567890123456789"],
    *[str(sign * edge) for sign in (1, -1) for edge in EDGES],
    *["NaN", "[Infinity, -Infinity, 1e999]", "null", "true", ' "a\\u0000\\ud83d\\ude00\\n" '],
    *["[]", "{}", '{"b": [{}, []], "": null, "é": false, "aa": {"z": 1, "a": ""}}'],
    "[" * 90 + "]" * 90,
]
INVALID = ["{", "[1,]", "{'a': 1}", "01", "1.", "nul", '"\\x"', "1 2", '{"a":1,"a":2}', b'"\xff"']


def stored_bytes(uri):
    [path] = data_files(uri)
    return LanceFileReader(str(path)).read_all().to_table()["doc"].to_pylist()


def test_json_is_stored_byte_for_byte_as_lance_stores_it(tmp_path):
    source, table = (
        tmp_path / "source",
        create(tmp_path / "t.lance", "id INT PRIMARY KEY, doc JSON"),
    )
    lance.write_dataset(keyed({"doc": json_array(DOCUMENTS)}), source)
    db = open_lance(table)
    db.execute("BEGIN")
    db.executemany("INSERT INTO t VALUES (?, ?)", enumerate(DOCUMENTS))
    assert ordered(rows(db, "SELECT * FROM t")) == stored_rows(source)
    db.execute("COMMIT")
    flush(db)
    compact(table)
    assert stored_bytes(table) == stored_bytes(source)
    assert lance.dataset(table).schema == lance.dataset(source).schema


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[1,]",
        "{'a': 1}",
        "01",
        "1.",
        "nul",
        '"\\x"',
        "1 2",
        '{"a":1,"a":2}',
        "[" * 2000,
        b'"\xff"',
    ],
    ids=lambda text: repr(text[:9]),
)
def test_invalid_json_is_refused(tmp_path, text):
    db = open_lance(create(tmp_path / "t.lance", "id INT PRIMARY KEY, doc JSON"))
    with pytest.raises(sqlite3.Error, match=r'"doc" \(json\) cannot hold.*(invalid JSON|deeper)'):
        db.execute("INSERT INTO t VALUES (1, '1'), (2, '2'), (3, ?)", [text])
    assert rows(db, "SELECT * FROM t") == []


def filtered_ids(uri):
    filters = ["json_get_int(doc, 'n') = 3", "json_extract(doc, '$.tag') = '\"t1\"'", "word = 'w2'"]
    dataset = lance.dataset(uri)
    plans = [dataset.scanner(filter=each).explain_plan() for each in filters]
    ids = [sorted(dataset.to_table(["id"], filter=each)["id"].to_pylist()) for each in filters]
    return ids, ["ScalarIndexQuery" in plan for plan in plans]


def test_lance_filters_and_indexes_what_we_inserted_and_updated(tmp_path):
    schema = pa.schema([key_field("id", pa.int64()), ("doc", pa.json_()), ("word", WORDS)])
    table = create_for(tmp_path / "t.lance", schema)
    db = open_lance(table)
    db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 11) "
        "INSERT INTO t SELECT i, json_object('tag', 't' || (i % 6), 'n', i % 5), 'w' || (i % 4) "
        "FROM n"
    )
    db.execute("UPDATE t SET doc = json_set(doc, '$.n', 3), word = 'w2' WHERE id = 0")
    flush(db)
    compact(table)
    expected = [[0, 3, 8], [1, 7], [0, 2, 6, 10]]
    assert filtered_ids(table) == (expected, [False] * 3)
    by_path = lance.indices.IndexConfig("json", {"target_index_type": "btree", "path": "n"})
    lance.dataset(table).create_scalar_index("doc", by_path)
    assert filtered_ids(table) == (expected, [True, False, False])


@pytest.mark.parametrize("version", VERSIONS)
def test_more_values_than_an_index_type_holds(tmp_path, version):
    schema = pa.schema([key_field("id", pa.int64()), ("word", WORDS)])
    table = create_for(tmp_path / "t.lance", schema, version)
    db = open_lance(table)
    expected = [(id, f"w{id // 2}" if id % 9 else None) for id in range(600)]
    for first in range(0, 600, 200):
        db.execute("BEGIN")
        db.executemany("INSERT INTO t VALUES (?, ?)", expected[first : first + 200])
        db.execute("COMMIT")
    flush(db)
    assert sorted(stored_rows(table)) == expected
    compact(table)
    scanned = lance.dataset(table).to_table().to_pylist()
    assert sorted(tuple(row.values()) for row in scanned) == expected
    assert len(lance.dataset(table).get_fragments()) == 3
    with refused('one commit to a shard has more distinct values in "word" than the 128'):
        db.execute("UPDATE t SET word = id")
    assert sorted(stored_rows(table)) == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_a_list_of_words_that_is_nearly_always_empty(tmp_path, version):
    lists = [["a", None, "b"] if id in (0, 40_000, 40_001) else [] for id in range(80_000)]
    source, db = copied(tmp_path, keyed({"words": pa.array(lists, pa.list_(WORDS))}), version)
    flush(db)
    compact(tmp_path / "t.lance")
    assert lance.dataset(tmp_path / "t.lance").to_table()["words"].to_pylist() == lists


def test_what_a_packed_struct_and_a_key_cannot_hold(tmp_path):
    _, db = copied(tmp_path, keyed({"point": (pa.array([{"x": 1, "y": 2}]), PACKED)}))
    with pytest.raises(sqlite3.Error, match="member 'y' of a packed struct cannot hold a null"):
        db.execute("""INSERT INTO t VALUES (5, '{"x": 1}')""")
    with refused('key column "doc" has type json'):
        create(tmp_path / "json.lance", "doc JSON PRIMARY KEY")
