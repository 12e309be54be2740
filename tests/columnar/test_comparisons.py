"""Decimals, uint64, dates and times compare as what they stand for.

The judge is a plain SQLite table that holds each value's rank, as Python orders them.
"""

import itertools
import random
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows, scalar
from support.oracle import create_table, key_field
from support.views import open_lance
from support.writing import flush, insert, open_memtable

DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def seconds(*parts):
    return Fraction((datetime(*parts) - datetime(1970, 1, 1)) // timedelta(microseconds=1), 10**6)


def numbers(*texts):
    return {Fraction(text): [text, f" {text} ", f"{Decimal(text):e}"] for text in texts} | {
        Fraction(-20): [-20, -20.0, "-020.00"],
        Fraction(0): [0, "-0", 0.0],
        Fraction(9): [9, "+9"],
        Fraction(19, 2): [9.5, "9.50"],
        Fraction(100): [100, "1e2", 100.0],
    }


# Each value with the ways to write it. Those that a type can hold are stored, and all are sought.
SMALL = numbers("-0.01", "0.07", "19.9", "15.005", "10", "9999999999999.99")
LARGE = numbers(*map(str, [10, 2**63 - 1, 2**63, 10**19 - 1, 10**19, 2**64 - 2, 2**64 - 1]))
LARGE |= numbers(*map(str, [-(10**30), -(10**30) - 1, 10**30]), "0.01")
INSTANTS = {
    seconds(1, 1, 1) - 367 * DAY: ["-0001-12-31", "-0001/12/31 0:00"],
    seconds(1969, 12, 31, 23, 59, 59): ["1969-12-31 23:59:59", "1970-01-01 00:59:59+01"],
    seconds(2026, 1, 1): ["2026", 2026, "2026-01", "2025-12-31T19:00-0500"],
    seconds(2026, 3, 1): ["2026-03", "2026/3", "2026-03-01T00:00:00.000000000000Z"],
    seconds(2026, 3, 4): ["2026-03-04", " 2026/3/4 ", "2026-03-04T", "2026-03-04 00:00 UTC"],
    seconds(2026, 3, 4, 9): ["2026-03-04 09:00:00", "2026-03-04t9:00", "2026-03-04 14:30+05:30"],
    seconds(2026, 3, 4, 10): ["2026-03-04 10", "2026-03-04T10:00Z"],
    seconds(2026, 3, 4, 10, 0, 0, 500_000): ["2026-03-04 10:00:00.5", "2026-03-04T10:00:00,50"],
    seconds(2026, 3, 4, 10) + Fraction(1, 10**12): ["2026-03-04 10:00:00.000000000001"],
    seconds(2026, 10, 1): ["2026-10-1"],
    seconds(9999, 12, 31) + DAY: ["+10000-01-01", "9999-12-31 23:00-01:00"],
}
CLOCKS = {
    Fraction(-7200): ["-02:00"],
    Fraction(-1): ["-00:00:01"],
    Fraction(0): ["00:00", "0:00:00.0"],
    Fraction(25_500): ["07:05", "7:05", " 07:05:00 "],
    Fraction(36_000): ["10", "10:00"],
    Fraction(72_001, 2): ["10:00:00.5", "10:00:00,500"],
    Fraction(DAY - 1): ["23:59:59"],
    Fraction(DAY): ["24:00"],
    Fraction(100 * 3600): ["100:00"],
}
TYPES = {
    pa.decimal128(15, 2): SMALL,
    pa.decimal128(16, 2): SMALL,
    pa.decimal256(50, 2): LARGE,
    pa.uint64(): LARGE,
    pa.date32(): INSTANTS,
    pa.date64(): INSTANTS,
    pa.timestamp("s"): INSTANTS,
    pa.timestamp("us", "UTC"): INSTANTS,
    pa.timestamp("ns", "Asia/Tokyo"): INSTANTS,
    pa.time32("s"): CLOCKS,
    pa.time64("ns"): CLOCKS,
}


def count_of(value, type):
    """What the type stores for a value, or None."""
    if pa.types.is_decimal(type):
        count = value * 10**type.scale
    elif pa.types.is_date(type):
        count = value / DAY if type == pa.date32() else value * 1000
    else:
        count = value * PER_SECOND[getattr(type, "unit", "s")]
    low = 0 if type == pa.uint64() else -(2 ** (type.bit_width - 1))
    return int(count) if count.denominator == 1 and 0 <= count - low < 2**type.bit_width else None


def array_of(counts, type):
    data = b"".join(n.to_bytes(type.byte_width, "little", signed=n < 0) for n in counts)
    array = pa.Array.from_buffers(type, len(counts), [None, pa.py_buffer(data)])
    return pa.concat_arrays([array, pa.nulls(1, type)])


def beside_ranks(uri, type, as_dictionary=False):
    """A connection with `t` and `plain`, and each spelling with its rank."""
    values = sorted(TYPES[type])
    stored = [value for value in values if count_of(value, type) is not None] * 2
    random.Random(1).shuffle(stored)
    array = array_of([count_of(value, type) for value in stored], type)
    data = {"id": range(len(array)), "v": array.dictionary_encode() if as_dictionary else array}
    lance.write_dataset(pa.table(data), uri)
    db = open_lance(uri)
    db.execute("CREATE TABLE plain(id, v)")
    insert(db, *enumerate([*map(values.index, stored), None]), name="plain")
    sought = [(text, rank) for rank, value in enumerate(values) for text in TYPES[type][value]]
    if pa.types.is_temporal(type):
        sought += [(count_of(value, type), values.index(value)) for value in set(stored)]
    return db, sought


def assert_same(db, sql, *sought):
    ours = rows(db, sql.format(t="t"), *(spelling for spelling, _ in sought))
    assert ours == rows(db, sql.format(t="plain"), *(rank for _, rank in sought)), (sql, sought)
    return len(ours)


def as_shown(db, sought):
    """Beyond the terms of a WHERE, a uint64 has to be spelled as SELECT spells it."""
    if scalar(db, "SELECT type FROM pragma_table_info('t') WHERE name = 'v'"):
        return sought
    return rows(db, "SELECT t.v, plain.v FROM t JOIN plain USING (id) WHERE t.v NOT NULL") * 4


def assert_all_queries_agree(db, sought):
    found = 0
    for one, other in zip(sought, sought[5:] + sought[:5], strict=True):
        for condition in ["v = ?", "v < ?", "v <= ?", "? < v", "v >= ?", "v IS NOT ?", "v != ?"]:
            found += assert_same(db, f"SELECT id FROM {{t}} WHERE {condition} ORDER BY id", one)
        for condition in ["v BETWEEN ? AND ?", "v IN (?, ?)"]:
            sql = f"SELECT id FROM {{t}} WHERE {condition} ORDER BY id"
            found += assert_same(db, sql, one, other)
    sought = as_shown(db, sought)
    for one, other in zip(sought, sought[5:] + sought[:5], strict=True):
        found += assert_same(db, "SELECT id FROM {t} WHERE +id < 0 OR v >= ? ORDER BY id", one)
        for condition in ["v BETWEEN ? AND ?", "v IN (?, ?)", "v NOT IN (?, ?)"]:
            sql = f"SELECT id FROM (SELECT * FROM {{t}} LIMIT 99) WHERE {condition} ORDER BY id"
            found += assert_same(db, sql, one, other)
    for sql in [
        "SELECT id FROM {t} ORDER BY v, id",
        "SELECT id FROM {t} ORDER BY v DESC, id",
        "SELECT id FROM {t} WHERE v IN ((SELECT min(v) FROM {t}), (SELECT max(v) FROM {t}))"
        " ORDER BY v, id",
        "SELECT count(DISTINCT v) FROM {t}",
        "SELECT min(id), count(*) FROM {t} GROUP BY v ORDER BY v",
        "SELECT id, rank() OVER (ORDER BY v) FROM {t} ORDER BY id",
        "SELECT a.id, b.id FROM {t} AS a JOIN {t} AS b USING (v) ORDER BY 1, 2",
        "SELECT a.id, b.id FROM {t} AS a JOIN {t} AS b ON a.v < b.v ORDER BY 1, 2",
        "WITH counts AS MATERIALIZED (SELECT v, count(*) AS n FROM {t} GROUP BY v)"
        " SELECT id, n FROM {t} CROSS JOIN counts USING (v) ORDER BY id",
    ]:
        assert assert_same(db, sql)
    assert found > 500


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_conditions_orders_and_groups(tmp_path, type):
    assert_all_queries_agree(*beside_ranks(tmp_path, type))


def test_a_dictionary_compares_as_its_values(tmp_path):
    """Lance makes no dictionary of dates or decimals."""
    assert_all_queries_agree(*beside_ranks(tmp_path, pa.uint64(), as_dictionary=True))


def test_changes_take_the_rows_that_they_name_wherever_those_lie(tmp_path):
    columns = [("at", pa.timestamp("us")), ("price", pa.decimal128(10, 2))]
    table = create_table(tmp_path, pa.schema([key_field("u", pa.uint64()), *columns]))
    db = open_lance(table)
    insert(db, (9, "2026-03-04 09:00", 9.5), (str(2**64 - 1), "2026-03-04 11:00", 100))
    flush(db)
    insert(db, (10, "2026-03-04 11:00+02:00", 20), (str(2**64 - 2), "2026-03-04 12:00", "1.10"))
    reader = open_memtable(table)
    assert rows(reader, "SELECT u FROM t WHERE at < '2026-03-04 10:00' AND price > 15") == [(10,)]
    db.execute("DELETE FROM t WHERE at > datetime('2026-03-04 10:00') AND u > ?", [str(2**64 - 2)])
    db.execute("UPDATE t SET price = price * 2 WHERE price < 15")
    assert rows(open_lance(table), "SELECT u, price FROM t ORDER BY u") == [
        (9, 19),
        (10, 20),
        (str(2**64 - 2), 2.2),
    ]


def test_the_documented_ways_to_keep_a_collation(tmp_path):
    db, _ = beside_ranks(tmp_path / "u", pa.uint64())
    db.execute("CREATE TABLE copy AS SELECT * FROM t")
    assert scalar(db, "SELECT count(*) FROM copy WHERE v = ?", str(2**64 - 2)) == 2
    pairs = "SELECT count(*) FROM t JOIN {} AS other ON {}"
    for other in ["copy", "(SELECT v FROM t GROUP BY id)"]:
        found = scalar(db, pairs.format(other, "CAST(t.v AS TEXT) = CAST(other.v AS TEXT)"))
        assert found == scalar(db, pairs.format("t", "t.v = other.v")) == 40
    db, _ = beside_ranks(tmp_path / "ts", pa.timestamp("us", "UTC"))
    latest = "SELECT max(v) > '2026-03-04 10:00' COLLATE lance_timestamp_us FROM t WHERE v < ?"
    assert [scalar(db, latest, f"2026-03-04 {hour}") for hour in (10, 11)] == [0, 1]


def test_a_view_keeps_the_order_in_a_utf16_file(tmp_path):
    beside_ranks(tmp_path / "t.lance", pa.timestamp("s"))
    db = connect(tmp_path / "file.db")
    db.execute("PRAGMA encoding = 'UTF-16le'")
    open_lance(tmp_path / "t.lance", db, name="temp.t", view="base")
    db.execute("CREATE TEMP VIEW later AS SELECT v FROM t")
    sql = "SELECT min(v), max(v) FROM later WHERE v > '2026-03-04 09:30'"
    assert rows(db, sql) == [("2026-03-04T10:00:00", "+10000-01-01T00:00:00")]


@pytest.mark.parametrize(
    ("collation", "ascending"),
    [
        ("number", ["-Inf", "-1e99", "-2", "0", "1e-99", "2", "10", "", "1x", "Inf"]),
        ("timestamp_us", ["", "2026-02-28 23:59", "2026-02-28 24:00", "2026-02-31", "2026-03"]),
        ("date", ["2026-03-04", "2026-03-04 x", "2026-03-04 00:00:01", "+10000-01", "never"]),
        ("time_s", ["", "-1:00", "0:00", "9:59:59.9", "09:59:60", "10", "noon"]),
    ],
)
def test_the_place_of_text_that_is_no_value(db, collation, ascending):
    for low, high in itertools.combinations(ascending, 2):
        assert scalar(db, f"SELECT ? < ? COLLATE lance_{collation}", low, high), (low, high)


@pytest.mark.parametrize("collation", ["number", "date", "timestamp_ns", "time_us"])
def test_a_collation_is_a_total_order_on_any_text(db, collation):
    chance = random.Random(collation)
    models = ["2026-03-04T10:00:00.000000001Z", "2026-03-04 10:00:00+01:00", "10:00:00.000000001"]
    models += ["-10.50e-1", "9" * 21, "-" + "9" * 19, "+999999999999-99-99 99:99:99-23:59"]
    texts = []
    for _ in range(350):
        letters = list(chance.choice(models))
        for _ in range(chance.randrange(3)):
            letters[chance.randrange(len(letters))] = chance.choice("0019-:.TZ eé\0")
        texts.append("".join(letters[: chance.choice([99, chance.randrange(len(letters))])]))
    db.execute(f"CREATE TABLE texts(x TEXT COLLATE lance_{collation})")
    # A leading space takes a text off the fast path, and must not move it.
    db.executemany(
        "INSERT INTO texts VALUES (?)", [[" " * (n % 2) + t] for n, t in enumerate(texts)]
    )
    db.execute("CREATE TABLE ranked AS SELECT x, rank() OVER (ORDER BY x) AS place FROM texts")
    disorder = f"""SELECT count(*) FROM ranked AS a, ranked AS b
        WHERE (a.x < b.x COLLATE lance_{collation}) != (a.place < b.place)"""
    assert scalar(db, disorder) == 0
    assert 100 < scalar(db, "SELECT count(DISTINCT place) FROM ranked") < len(texts)
