"""Damaged and hostile Arrow data is refused with its cause, or decodes to something valid."""

import random
import struct

import pyarrow as pa
import pytest
from support.arrow_data import END_MARKER, encode, random_batch, replace_numbers, with_ids
from support.arrow_probe import Refused, recoder

SCHEMA = with_ids([("s", pa.string()), ("l", pa.list_(pa.int16()))])
BATCH = pa.record_batch([["aé", None, "wxyz"], [[1, 2], [3, 4, 5], [6]]], schema=SCHEMA)
STREAM = encode(BATCH)
NUMBERS = with_ids([("n", pa.int64())])


def refuse(cause, data, schema=SCHEMA, file=False):
    with pytest.raises(Refused, match=cause):
        recoder(schema)(data, file)


@pytest.mark.parametrize(
    "layout, old, new, cause",
    [
        ("4i", (0, 3, 3, 7), (0, 4, 3, 7), '"s": its offsets are negative or out of order'),
        ("4i", (0, 3, 3, 7), (-1, 3, 3, 7), '"s": its offsets are negative or out of order'),
        ("4i", (0, 3, 3, 7), (0, 3, 3, 8), '"s": a buffer of 7 bytes is too short'),
        ("4i", (0, 3, 3, 7), (0, 2, 3, 7), '"s": a string is not valid UTF-8'),
        ("4s", (b"wxyz",), (b"wx\xffz",), '"s": a string is not valid UTF-8'),
        ("4i", (0, 2, 5, 6), (0, 2, 5, 7), '"l": its offsets reach past its 6 items'),
        # The length and null count of each array.
        ("6q", (3, 1, 3, 0, 6, 0), (3, 2, 3, 0, 6, 0), '"s": it has 1 nulls but claims 2'),
        ("6q", (3, 1, 3, 0, 6, 0), (3, 1, 3, 1, 6, 0), '"l": a buffer of 0 bytes is too short'),
        ("6q", (3, 1, 3, 0, 6, 0), (3, 1, 2, 0, 6, 0), '"l": it has 2 values instead of 3'),
        ("6q", (3, 1, 3, 0, 6, 0), (3, 1, 3, 0, 7, 0), '"item": a buffer of 12 bytes is too short'),
        ("6q", (3, 1, 3, 0, 6, 0), (3, 1, 3, 0, -1, 0), "values with no bytes"),
        ("i2q", (3, 3, 1), (2, 3, 1), "has 2 arrays, but its schema calls for 3"),
        # The offset and size of a buffer.
        ("2q", (24, 7), (24, 700), "buffer 2 lies outside"),
        ("2q", (24, 7), (-8, 7), "buffer 2 lies outside"),
        ("2q", (24, 7), (0, 64), "buffers of a record batch overlap"),
        ("i2q", (7, 0, 1), (6, 0, 1), "does not have the buffers"),
    ],
)
def test_each_kind_of_damage_is_named(layout, old, new, cause):
    refuse(cause, replace_numbers(STREAM, layout, old, new))


def test_what_is_not_one_stream_is_refused():
    schema_message = encode(schema=SCHEMA).removesuffix(END_MARKER)
    refuse("is empty", b"")
    refuse("is empty", END_MARKER)
    refuse("an Arrow file, not", encode(BATCH, file=True))
    refuse("not an Arrow file", STREAM, file=True)
    refuse("does not start with a schema", STREAM.removeprefix(schema_message))
    refuse("where a record batch belongs", schema_message + STREAM)


def test_a_stream_may_end_only_between_messages():
    recode = recoder(SCHEMA)
    ends = {len(encode(schema=SCHEMA)) - 8: [], len(STREAM) - 8: [BATCH]}
    for size in range(1, len(STREAM)):
        if size in ends:
            assert recode(STREAM[:size]) == ends[size]
        else:
            with pytest.raises(Refused, match="cut short"):
                recode(STREAM[:size])


@pytest.mark.parametrize(
    "encoding", [{}, {"compression": "lz4"}, {"compression": "zstd", "file": True}], ids=str
)
def test_whatever_survives_a_changed_byte_is_valid(encoding):
    members = [("b", pa.bool_()), ("v", pa.list_(pa.int8(), 2))]
    schema = with_ids([("s", pa.string()), ("l", pa.large_list(pa.struct(members)))])
    chance, recode, refused = random.Random(1), recoder(schema), 0
    data = encode(random_batch(chance, schema, 5), **encoding)
    for at, byte in enumerate(data):
        changed = data[:at] + bytes([byte ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        try:
            for batch in recode(changed, "file" in encoding):
                batch.validate(full=True)
        except Refused:
            refused += 1
    assert len(data) / 4 < refused < len(data)


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
def test_a_false_decompressed_size_is_refused(compression):
    stream = encode(pa.record_batch([[5] * 101], schema=NUMBERS), compression=compression)
    refuse("cannot hold", replace_numbers(stream, "q", [808], [1 << 30]), NUMBERS)
    refuse("holds 808 bytes but claims 816", replace_numbers(stream, "q", [808], [816]), NUMBERS)
    refuse("too short", replace_numbers(stream, "q", [808], [800]), NUMBERS)
    shorter = replace_numbers(stream, "q", [808], [800])
    shorter = shorter.replace(struct.pack("<q", 101), struct.pack("<q", 100))
    refuse("is damaged|holds more than it claims", shorter, NUMBERS)


def test_decompression_has_a_limit():
    noise = pa.py_buffer(random.Random(1).randbytes(80_000))
    numbers = pa.Array.from_buffers(pa.int64(), 10_000, [None, noise])
    stream = encode(pa.record_batch([numbers], schema=NUMBERS), compression="zstd")
    bomb = replace_numbers(stream, "q", [80_000], [2**31 + 1])
    refuse("more than the limit of 2147483648 bytes", bomb, NUMBERS)


def test_rows_need_bytes_behind_them():
    def nothing(count):
        return pa.record_batch({"other": pa.Array.from_buffers(pa.null(), count, [None])})

    assert len(recoder(NUMBERS)(encode(nothing(40_000)))[0]) == 40_000
    refuse("limit of 65536 values", encode(nothing(40_000), nothing(40_000)), NUMBERS)
    refuse("limit of 65536 values", encode(nothing(2**40), allow_64bit=True), NUMBERS)


def test_filling_in_nulls_has_a_limit():
    schema = with_ids([("embedding", pa.list_(pa.float64(), 100_000))])
    stream = encode(pa.record_batch({"other": [True] * 3000}))
    refuse("not stored pass the limit of 2147483648 bytes", stream, schema)


def test_a_footer_cannot_list_a_batch_twice():
    file = encode(BATCH, BATCH, file=True)
    first = len(encode(schema=SCHEMA))
    second = first + len(STREAM) - len(encode(schema=SCHEMA))
    refuse("out of order", replace_numbers(file, "q", [second], [first]), file=True)


def test_depth_has_a_limit():
    def nested(levels):
        type = pa.list_(pa.int8(), 2)
        for _ in range(levels - 1):
            type = pa.list_(type)
        return with_ids([("deep", type)])

    batch = pa.record_batch([pa.nulls(1, nested(32)[0].type)], schema=nested(32))
    assert recoder(nested(32))(encode(batch)) == [batch]
    refuse("deeper than the limit of 32 levels", encode(schema=nested(33)))
