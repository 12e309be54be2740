"""Arrow data of every type, made with pyarrow, and ways to encode it."""

import itertools
import struct

import pyarrow as pa

FIELD_ID = b"lance:field_id"
END_MARKER = b"\xff\xff\xff\xff\0\0\0\0"

# Each with Lance's name for it.
SCALAR_TYPES = {
    pa.null(): "null",
    pa.bool_(): "bool",
    **{pa.type_for_alias(f"{u}int{n}"): f"{u}int{n}" for u in ["", "u"] for n in [8, 16, 32, 64]},
    pa.float16(): "halffloat",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.large_string(): "large_string",
    pa.binary(): "binary",
    pa.large_binary(): "large_binary",
    pa.binary(5): "fixed_size_binary:5",
    pa.date32(): "date32:day",
    pa.date64(): "date64:ms",
    **{pa.time32(unit): f"time32:{unit}" for unit in ["s", "ms"]},
    **{pa.time64(unit): f"time64:{unit}" for unit in ["us", "ns"]},
    **{pa.timestamp(unit): f"timestamp:{unit}:-" for unit in ["s", "ms", "us", "ns"]},
    pa.timestamp("us", "UTC"): "timestamp:us:UTC",
    pa.timestamp("ns", "+05:30"): "timestamp:ns:+05:30",
    **{pa.duration(unit): f"duration:{unit}" for unit in ["s", "ms", "us", "ns"]},
    pa.decimal128(20, 3): "decimal:128:20:3",
    pa.decimal128(20, -2): "decimal:128:20:-2",
    pa.decimal256(50, 10): "decimal:256:50:10",
}
NESTED_TYPES = [
    pa.list_(pa.float32(), 3),
    pa.list_(pa.uint8(), 1),
    pa.list_(pa.int32()),
    pa.large_list(pa.string()),
    pa.list_(pa.list_(pa.bool_())),
    pa.list_(pa.list_(pa.float16(), 2)),
    pa.struct([("a", pa.int16()), ("b", pa.struct([("c", pa.string())]))]),
    pa.list_(pa.struct([("a", pa.large_binary()), ("b", pa.large_list(pa.decimal128(20, 3)))])),
]
ALL_TYPES = [*SCALAR_TYPES, *NESTED_TYPES]


def is_list(type):
    return pa.types.is_list(type) or pa.types.is_large_list(type)


def lance_children(type):
    """The fields under a type, as Lance counts them."""
    return [type.value_field] if is_list(type) else list(type) if pa.types.is_struct(type) else []


def with_ids(fields, ids=None):
    """A schema whose fields carry ids, by default from 0 and depth first."""
    ids = iter(ids or itertools.count())

    def label(field):
        number, type = next(ids), field.type
        children = [label(child) for child in lance_children(type)]
        if is_list(type):
            type = (pa.list_ if pa.types.is_list(type) else pa.large_list)(*children)
        elif children:
            type = pa.struct(children)
        metadata = {**(field.metadata or {}), **({} if number is None else {FIELD_ID: str(number)})}
        return field.with_type(type).with_metadata(metadata)

    return pa.schema([label(field) for field in pa.schema(fields)])


def _random_values(chance, type, count):
    if pa.types.is_boolean(type):
        return pa.array([chance.random() < 0.5 for _ in range(count)], type)
    if SCALAR_TYPES[type].endswith(("string", "binary")):
        pieces = ["", "a", "é", "日本", "🙂", "repeated " * 8]
        return pa.array(["".join(chance.choices(pieces, k=2)) for _ in range(count)], type)
    # Small enough to be finite as a float, and to be a time of day.
    scale = 86_400_000 if type == pa.date64() else 1
    top = min(1 << (type.bit_width - 2), 86_400)
    numbers = [chance.randrange(top) * scale for _ in range(count)]
    data = b"".join(number.to_bytes(type.byte_width, "little") for number in numbers)
    return pa.Array.from_buffers(type, count, [None, pa.py_buffer(data)])


def random_array(chance, type, count, nulls=0.25):
    """Null at every level with that probability. The nulls cover bytes, items and valid members."""
    if pa.types.is_null(type):
        return pa.nulls(count)
    validity = pa.array([chance.random() >= nulls for _ in range(count)], pa.bool_()).buffers()[1]
    buffers, children = [], None
    if is_list(type):
        offsets = list(itertools.accumulate(chance.randrange(4) for _ in range(count + 1)))
        offsets = [offset - offsets[0] for offset in offsets]
        buffers = pa.array(offsets, "int32" if pa.types.is_list(type) else "int64").buffers()[1:]
        children = [random_array(chance, type.value_type, offsets[-1], nulls)]
    elif pa.types.is_fixed_size_list(type):
        children = [random_array(chance, type.value_type, count * type.list_size, nulls)]
    elif pa.types.is_struct(type):
        children = [random_array(chance, field.type, count, nulls) for field in type]
    else:
        buffers = _random_values(chance, type, count).buffers()[1:]
    return pa.Array.from_buffers(type, count, [validity, *buffers], children=children)


def random_batch(chance, schema, count, nulls=0.25):
    arrays = [random_array(chance, f.type, count, nulls * f.nullable) for f in schema]
    return pa.record_batch(arrays, schema=schema)


def foreign_arrays():
    """Three rows of each kind of array that we can only pass over."""
    words = ["a string too long to lie inside its view", None, "b"]
    tags, members = pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(words)]
    lists = [[1, 2], None, [3]]
    return [
        pa.array(words).dictionary_encode(),
        pa.DictionaryArray.from_arrays(tags, pa.array([{"a": [1]}, {"a": []}])),
        pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        pa.UnionArray.from_sparse(tags, members),
        pa.UnionArray.from_dense(tags, pa.array([0, 0, 1], pa.int32()), members),
        pa.array(words, pa.string_view()),
        pa.array([[word] for word in words], pa.list_(pa.binary_view())),
        pa.array(lists, pa.list_view(pa.int8())),
        pa.array(lists, pa.large_list_view(pa.int8())),
        pa.RunEndEncodedArray.from_arrays([2, 3], ["x", "y"]),
        pa.array([(1, 2, 3), None, (4, 5, 6)], pa.month_day_nano_interval()),
        pa.array([1, None, 3], pa.decimal32(5, 0)),
        pa.array([[{"a": 1}], None, [None]], pa.list_(pa.struct([("a", pa.int8())]), 1)),
    ]


def encode(*batches, schema=None, file=False, **options):
    sink = pa.BufferOutputStream()
    new = pa.ipc.new_file if file else pa.ipc.new_stream
    options = pa.ipc.IpcWriteOptions(use_threads=False, **options)
    with new(sink, batches[0].schema if schema is None else schema, options=options) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def replace_numbers(data, layout, old, new):
    """Swaps a run of little-endian numbers that occurs exactly once."""
    old, new = struct.pack("<" + layout, *old), struct.pack("<" + layout, *new)
    assert data.count(old) == 1
    return data.replace(old, new)
