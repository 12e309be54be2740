"""Compares what SQL shows with Arrow data, by the rules of docs/reference.md.

Both sides get one form: a time is its count, a float its bytes, and a struct a list of pairs.
"""

import json
import math
import struct
from contextlib import closing
from decimal import Decimal

import numpy as np
import pyarrow as pa

from support.views import open_lance

is_ = pa.types
UNITS = ["s", "ms", "us", "ns"]
FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def _extension(type):
    return getattr(type, "extension_name", None)


def _is_list(type):
    return is_.is_list(type) or is_.is_large_list(type) or is_.is_fixed_size_list(type)


def _is_text(type):
    return is_.is_string(type) or is_.is_large_string(type)


def _float(number, type):
    return "NaN" if math.isnan(number) else struct.pack(FLOAT_FORMATS[type.bit_width], number)


def _parsed(text):
    """JSON text as a value in which 1, 1.0 and true differ."""
    return json.dumps(json.loads(text), sort_keys=True)


def _nested_from_arrow(array):
    type = array.type
    if is_.is_struct(type):
        members = [from_arrow(array.field(i)) for i in range(type.num_fields)]
        names = [field.name for field in type]
        return [
            [(n, m[row]) for n, m in zip(names, members, strict=True)] for row in range(len(array))
        ]
    items = from_arrow(array.values)
    if is_.is_fixed_size_list(type):
        ends = [(array.offset + row) * type.list_size for row in range(len(array) + 1)]
    else:
        ends = array.offsets.to_pylist()
    if is_.is_map(type):
        items = [item and [value for _, value in item] for item in items]
    return [items[start:end] for start, end in zip(ends, ends[1:], strict=False)]


def from_arrow(array):
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in from_arrow(chunk)]
    type = array.type
    if _extension(type) == "arrow.json":
        return [text and _parsed(text) for text in array.storage.to_pylist()]
    if _extension(type):
        return from_arrow(array.storage)
    if is_.is_dictionary(type):
        return from_arrow(array.dictionary_decode())
    if is_.is_nested(type):
        values = zip(_nested_from_arrow(array), array.is_valid().to_pylist(), strict=True)
        return [value if valid else None for value, valid in values]
    if is_.is_temporal(type):
        return array.view(f"int{type.bit_width}").to_pylist()
    if is_.is_floating(type):
        return [None if x is None else _float(float(x), type) for x in array.to_pylist()]
    return array.to_pylist()


def _count(text, type):
    if is_.is_time(type):
        hours, minutes, seconds = map(Decimal, text.removeprefix("-").split(":"))
        count = ((hours * 60 + minutes) * 60 + seconds) * 1000 ** UNITS.index(type.unit)
        return int(-count if text.startswith("-") else count)
    assert text.endswith("Z") == bool(getattr(type, "tz", None))
    unit = {pa.date32(): "D", pa.date64(): "ms"}.get(type) or type.unit
    return int(np.datetime64(text.removesuffix("Z"), unit).astype("int64"))


def _scalar_from_sql(value, type, in_json):
    if is_.is_floating(type):
        assert isinstance(value, float) or value == "NaN" or (in_json and "Infinity" in value)
        return _float(float(value), type)
    if is_.is_boolean(type):
        assert value in (0, 1) and isinstance(value, bool) == in_json
        return bool(value)
    if is_.is_integer(type) or is_.is_duration(type):
        assert isinstance(value, str if int(value) >= 2**63 else int)
        return int(value)
    if is_.is_temporal(type):
        return _count(value, type)
    if is_.is_decimal(type):
        assert isinstance(value, str) == (type.precision - min(type.scale, 0) > 15)
        return Decimal(str(value))
    return bytes.fromhex(value) if in_json and not _is_text(type) else value


def from_sql(value, type, in_json=False):
    if value is None:
        return None
    if _extension(type) == "arrow.json":
        return json.dumps(value, sort_keys=True) if in_json else _parsed(value)
    if _extension(type):
        return from_sql(value, type.storage_type, in_json)
    if is_.is_dictionary(type):
        return from_sql(value, type.value_type, in_json)
    if not is_.is_nested(type):
        return _scalar_from_sql(value, type, in_json)
    value = value if in_json else json.loads(value)
    if is_.is_map(type):
        return [
            [from_sql(k, type.key_type, True), from_sql(v, type.item_type, True)] for k, v in value
        ]
    if _is_list(type):
        return [from_sql(item, type.value_type, True) for item in value]
    return [(name, from_sql(member, type.field(name).type, True)) for name, member in value.items()]


def assert_rows(found, expected):
    """`found` has the rows and columns of the Arrow table `expected`, in the same order."""
    assert len(found) == expected.num_rows
    for index, field in enumerate(expected.schema):
        for number, wanted in enumerate(from_arrow(expected[index])):
            value = from_sql(found[number][index], field.type)
            if value != wanted:
                raise AssertionError(
                    f"{field.name}, row {number}: {value!r:.500} != {wanted!r:.500}"
                )


def assert_table(uri, expected, **options):
    """What a new connection selects from a table is the Arrow table `expected`."""
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in expected.column_names)
    with closing(open_lance(uri, **options)) as db:
        assert_rows(db.execute(f"SELECT {names} FROM t").fetchall(), expected)
