"""Random values of every type, each in the form that pyarrow takes and in the form SQL gives."""

import json
import math
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy
import pyarrow as pa
from pyarrow import types

from support.arrow_data import SCALAR_TYPES, is_list

UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
EPOCH = datetime(1970, 1, 1)
FIRST_DAY, LAST_DAY = (datetime.min - EPOCH).days, (datetime.max - EPOCH).days
PIECES = ["", "a", "b", " ", "é", "日本", "🙂", '"', "\\", "\n", "\0", "'", "repeated " * 40]


class Sample(NamedTuple):
    arrow: Any
    sql: Any  # what INSERT takes and SELECT gives; a list or struct is compared after parsing
    json: Any  # the same inside a list or struct


NULL = Sample(None, None, None)


def _text(arrow, text):
    return Sample(arrow, text, text)


def _between(chance, low, high):
    return chance.choice([low, high, 0, chance.randint(0, 9), chance.randint(low, high)])


def _integer(chance, type):
    low = 0 if types.is_unsigned_integer(type) else -(1 << (type.bit_width - 1))
    number = _between(chance, low, low + (1 << type.bit_width) - 1)
    return _text(number, str(number)) if number >= 1 << 63 else Sample(number, number, number)


def _float(chance, type):
    dtype = numpy.dtype(f"float{type.bit_width}")
    [narrow] = numpy.frombuffer(chance.randbytes(type.byte_width), dtype)
    if chance.random() < 0.3:
        narrow = dtype.type(chance.choice([0.1, -0.0, 1, math.inf, -math.inf, math.nan]))
    if numpy.isnan(narrow):
        return _text(math.nan, "NaN")
    number = float(narrow)
    return Sample(number, number, json.dumps(number) if math.isinf(number) else float(str(narrow)))


def _decimal(chance, type):
    most = 10**type.precision - 1
    number = Decimal(f"{_between(chance, -most, most)}e{-type.scale}")
    if type.precision - min(type.scale, 0) > 15:
        return _text(number, f"{number:f}")
    shown = int(number) if number == int(number) else float(number)
    return Sample(number, shown, shown)


def _date(chance, type):
    days = _between(chance, FIRST_DAY, LAST_DAY)
    count = days if type == pa.date32() else days * 86_400_000
    return _text(count, (EPOCH + timedelta(days)).date().isoformat())


def _time(chance, type):
    digits = UNIT_DIGITS[type.unit]
    day = 86_400 * 10**digits
    low, high = (0, day) if types.is_time(type) else (FIRST_DAY * day, LAST_DAY * day)
    count = _between(chance, max(low, -(1 << 63)), min(high, 1 << 63) - 1)
    seconds, fraction = divmod(count, 10**digits)
    text = (EPOCH + timedelta(seconds=seconds)).isoformat()
    text += f".{fraction:0{digits}}" if digits else ""
    return _text(count, text[11:] if types.is_time(type) else text + "Z" * bool(type.tz))


def _bytes(chance, type):
    text = "".join(chance.choices(PIECES, k=chance.randrange(3)))
    if type in (pa.string(), pa.large_string()):
        return _text(text, text)
    if types.is_fixed_size_binary(type):
        data = chance.randbytes(type.byte_width)
    else:
        data = text.encode() + chance.randbytes(chance.randrange(2))
    return Sample(data, data, data.hex().upper())


def _nested(chance, type, nulls):
    if types.is_struct(type):
        members = {field.name: sample(chance, field, nulls) for field in type}
        arrow = {name: member.arrow for name, member in members.items()}
        parsed = {name: member.json for name, member in members.items()}
    else:
        size = chance.randrange(4) if is_list(type) else type.list_size
        items = [sample(chance, type.value_field, nulls) for _ in range(size)]
        arrow, parsed = [item.arrow for item in items], [item.json for item in items]
    return Sample(arrow, json.dumps(parsed, ensure_ascii=chance.random() < 0.5), parsed)


def sample(chance, field, nulls=0.25):
    """Null with that probability at every level where it may be."""
    type = field.type
    if types.is_null(type) or (field.nullable and chance.random() < nulls):
        return NULL
    if types.is_nested(type):
        return _nested(chance, type, nulls)
    if types.is_boolean(type):
        truth = chance.random() < 0.5
        return Sample(truth, int(truth), truth)
    for applies, make in [
        (types.is_integer, _integer),
        (types.is_duration, _integer),
        (types.is_floating, _float),
        (types.is_decimal, _decimal),
        (types.is_date, _date),
        (types.is_temporal, _time),
    ]:
        if applies(type):
            return make(chance, type)
    return _bytes(chance, type)


def random_type(chance, depth=2):
    def child(name):
        type = random_type(chance, depth - 1)
        return pa.field(name, type, nullable=types.is_null(type) or chance.random() < 0.8)

    shape = chance.random()
    if shape < 0.1:
        numbers = [t for t in SCALAR_TYPES if types.is_integer(t) or types.is_floating(t)]
        return pa.list_(chance.choice(numbers), chance.choice([1, 3, 8, 70]))
    if depth and shape < 0.3:
        return chance.choice([pa.list_, pa.large_list])(child("item"))
    if depth and shape < 0.45:
        members = [child(name) for name in "abc"[: chance.randint(1, 3)]]
        # Lance cannot write a null struct that has a member of the null type.
        return pa.struct([m.with_type(pa.int8()) if m.type == pa.null() else m for m in members])
    return chance.choice(list(SCALAR_TYPES))


def _plain(value):
    """A pyarrow scalar in Python's terms, with counts for times, which datetime would round."""
    if not value.is_valid:
        return None
    if types.is_struct(value.type):
        return {name: _plain(member) for name, member in value.items()}
    if types.is_nested(value.type) and not types.is_floating(value.type.value_type):
        return [_plain(item) for item in value.values]
    return value.value if types.is_temporal(value.type) else value.as_py()


def comparable(table):
    """A table's rows as sorted text, in which NaN equals NaN and -0.0 differs from 0.0."""
    columns = [
        map(_plain, column)
        if types.is_nested(column.type) or types.is_temporal(column.type)
        else column.to_pylist()
        for column in table.columns
    ]
    return sorted(map(repr, zip(*columns, strict=True)))


def arrow_table(schema, sample_rows):
    columns = [
        pa.array([row[i].arrow for row in sample_rows], field.type)
        for i, field in enumerate(schema)
    ]
    return pa.table(columns, schema=schema)


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


def insert_into(db, names, values):
    columns, marks = ", ".join(map(identifier, names)), ", ".join("?" * len(names))
    db.executemany(f"REPLACE INTO t({columns}) VALUES ({marks})", values)


def assert_selects(db, schema, sample_rows):
    nested = [types.is_nested(field.type) for field in schema]
    found = [
        [
            json.loads(value) if parse and value else value
            for parse, value in zip(nested, row, strict=True)
        ]
        for row in db.execute("SELECT * FROM t")
    ]
    expected = [
        [value.json if parse else value.sql for parse, value in zip(nested, row, strict=True)]
        for row in sample_rows
    ]
    assert sorted(map(repr, found)) == sorted(map(repr, expected))
