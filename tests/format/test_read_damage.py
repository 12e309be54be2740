"""A damaged or hostile data file gets an error that names the file, the column and the cause."""

import os
import random
import sqlite3
import struct

import lance
import pyarrow as pa
import pytest
from support.extension import rows
from support.lance_files import Page, data_files, edit_file
from support.manifests import encode, varint
from support.seeded_tables import RECIPES, VERSIONS, table_of
from support.views import open_lance

ROWS = 4
ARRAY_URL = "/lance.encodings.ArrayEncoding"
INT, TEXT, INTS = pa.int32(), pa.string(), pa.list_(pa.int32())


def flat(bits):
    return [(1, [(1, bits)])]


VARIABLE = [(2, [(1, flat(32))])]
RUNS = [(8, [(1, flat(32)), (2, flat(8))])]


def general(scheme, inner):
    return [(10, [(1, [(1, scheme)]), (3, inner)])]


def numbers(kind, *values):
    return struct.pack(f"<{len(values)}{kind}", *values)


def padded(data):
    return data + bytes(-len(data) % 8)


def mini(codec, *parts, layers=b"\1", levels=(), fields=(), buffers=(), slots=ROWS, entries=ROWS):
    """A page of one chunk. `levels` has a field number and the levels for each kind."""
    blocks = [numbers("H", *values) for _, values in levels]
    header = numbers("H", entries, *map(len, blocks)) + numbers("I", *map(len, parts))
    chunk = b"".join(map(padded, [header, *blocks, *parts]))
    layout = [(3, codec), (6, layers), (7, len(parts)), (9, slots), (10, 1), *fields]
    layout += [(number, flat(16)) for number, _ in levels]
    return Page(ROWS, [(1, layout)], [numbers("I", len(chunk) // 8 - 1 << 4), chunk, *buffers])


def lists(repetition, index=(ROWS, 0)):
    values = numbers("i", *range(len(repetition)))
    return mini(
        flat(32),
        values,
        layers=b"\1\2",
        levels=[(1, repetition)],
        fields=[(8, 1)],
        buffers=[numbers("Q", *index)],
        slots=len(repetition),
        entries=len(repetition),
    )


def with_dictionary(indices, codec=VARIABLE, block=None, size=1):
    block = block or numbers("I", 32, 16, 0, 1) + b"a"
    return mini(flat(32), numbers("I", *indices), fields=[(4, codec), (5, size)], buffers=[block])


def fsst(codes):
    table = (b"\1\0\0\1TSSF" + b"symbol\0\0" + b"\6").ljust(2312, b"\0")
    return mini([(6, [(1, table), (2, VARIABLE)])], numbers("I", 20, 21, 22, 23, 24) + codes)


def zipped(content, positions, codec=VARIABLE):
    layout = [(4, 32), (5, ROWS), (6, ROWS), (7, codec), (8, b"\1")]
    return Page(ROWS, [(3, layout)], [content, numbers("Q", *positions)])


def repeated_items(count, value):
    """Lists of one value, of which the last has nearly all the items, in a few bytes."""
    tail = numbers("H", 1, 1, 1, 1)
    zeros = [(4, [(1, 16), (3, flat(0))])]
    if count > 1 << 24:
        return Page(ROWS, [(2, [(5, b"\1\2"), (7, zeros), (9, count)])], [value, b"", b""])
    lengths = bytes([4] + [255] * (count // 255))
    values = tail[:2] + bytes(2 * len(lengths) - 2)
    block = numbers("Q", len(values)) + values + lengths
    runs = [(8, [(1, flat(16)), (2, flat(8))])]
    return Page(ROWS, [(2, [(5, b"\1\2"), (7, runs), (9, sum(lengths))])], [value, block, b""])


def text_value(size):
    return numbers("I", 2, 8, size, 0, size) + b"x" * size


def nested(depth):
    codec = encode(flat(32))
    for _ in range(depth):
        inner = b"\x1a" + varint(len(codec)) + codec
        codec = b"\x52" + varint(len(inner)) + inner
    return codec


def array(codec, *buffers):
    return Page(ROWS, codec, list(buffers), ARRAY_URL)


def flat_array(bits, index=0, *more):
    return [(1, [(1, bits), (2, [(1, index)]), *more])]


def binary_array(*ends):
    return array(
        [(6, [(1, flat_array(64)), (2, flat_array(8, 1)), (3, 100)])], numbers("Q", *ends), b"abcd"
    )


FOUR = numbers("i", 1, 2, 3, 4)
ONE_BYTE_EACH = b"".join(numbers("I", 1) + b"a" for _ in range(ROWS))
SOUND = [
    (INT, mini(flat(32), FOUR), [1, 2, 3, 4]),
    (INT, mini(RUNS, numbers("i", 7, 8), bytes([1, 200])), [7, 8, 8, 8]),
    (TEXT, with_dictionary([0] * 4), ["a"] * 4),
    (TEXT, with_dictionary([0] * 4, block=b"\x20" + numbers("I", 1, 17, 0, 1) + b"a"), ["a"] * 4),
    (TEXT, fsst(bytes(4)), ["symbol"] * 4),
    (TEXT, zipped(ONE_BYTE_EACH, range(0, 21, 5)), ["a"] * 4),
    (INT, mini(general(2, flat(32)), pa.compress(FOUR, "zstd", asbytes=True)), [1, 2, 3, 4]),
    (INTS, lists([1, 0, 1, 1, 1]), ["[0,1]", "[2]", "[3]", "[4]"]),
    (pa.list_(TEXT), repeated_items(1, text_value(1)), ['["x"]'] * 4),
    (TEXT, binary_array(1, 101, 3, 4), ["a", None, "bc", "d"]),
]
DAMAGED = [
    (INT, mini([(14, [])], FOUR), "the encoding number 14 is not supported; rewrite"),
    (INT, mini([(7, [])], FOUR), "the encoding number 7 is not supported"),
    (INT, Page(ROWS, [(5, [])], []), "the page layout number 5 is not supported"),
    (
        INT,
        Page(ROWS, b"", [], "/lance.encodings.PageLayout"),
        "encoding /lance.encodings.PageLayout is not",
    ),
    (INT, mini(flat(32), FOUR, fields=[(11, 1)]), "option of MiniBlockLayout number 11"),
    (
        INT,
        mini([(1, [(1, 32), (2, [(1, 2)])])], FOUR),
        "BufferCompression is not supported inside Flat",
    ),
    (
        INT,
        mini([(4, [(1, 32), (3, flat(3))])], FOUR),
        "OutOfLineBitpacking is not supported in this",
    ),
    (INT, mini(general(3, flat(32)), FOUR), "compression number 3 is not supported"),
    (INT, mini(nested(5000), FOUR), "nested past the limit of 64"),
    (INT, mini(flat(16), FOUR), "does not hold values of the type int32"),
    (INT, mini(flat(32), FOUR[:12]), "too short for its values"),
    (INT, mini(flat(32), FOUR, slots=5), "do not add up"),
    (INT, Page(5, [(2, [(5, b"\3")])], []), "its pages have 5 rows, but the file has 4"),
    (INT, Page(ROWS, [(2, [(5, b"\1")])], []), "a slot that is not null"),
    (INT, Page(ROWS, [(2, [(5, b"\1"), (6, b"ab")])], []), "does not fit its type"),
    (INT, mini(flat(32), FOUR, layers=b"\1\1"), "2 layers where its type has 1"),
    (INT, mini(flat(32), FOUR, layers=b"\3", levels=[(2, [0, 1, 2, 0])]), "a level is higher"),
    (INT, mini(RUNS, numbers("i", 7), bytes([3])), "runs do not add up"),
    (INT, mini(RUNS, numbers("i", 7, 8), bytes([0, 4])), "runs do not add up"),
    (INT, mini([(5, [(1, 32)])], numbers("I", 33) + bytes(128 * 33)), "bit-packed block"),
    (INT, mini(general(1, flat(32)), numbers("I", 2**32 - 1) + b"a"), "cannot hold the 4294967295"),
    (
        INT,
        mini(general(1, flat(32)), numbers("I", 16) + b"\xf0a"),
        "LZ4 buffer does not decompress",
    ),
    (
        INT,
        mini(general(2, flat(32)), numbers("Q", 16) + bytes(9)),
        "zstd buffer does not decompress",
    ),
    (INT, mini(general(2, flat(32)), numbers("Q", 2**31) + bytes(70_000)), "limit of 1 GiB"),
    (TEXT, mini(VARIABLE, numbers("I", 20, 22, 21, 23, 24) + b"abcd"), "do not ascend"),
    (TEXT, mini(VARIABLE, numbers("I", 20, 21, 22, 23, 99) + b"abcd"), "do not ascend inside"),
    (TEXT, with_dictionary([0, 0, 1, 0]), "an index lies outside its dictionary"),
    (INT, with_dictionary([0] * 4, [(4, [(1, 32), (3, flat(0))])], b"x", 2**40), "limit of 1 GiB"),
    (TEXT, fsst(b"\0\0\1\0"), "FSST code without a symbol"),
    (TEXT, fsst(b"\0\0\0\xff"), "FSST code without a symbol"),
    (TEXT, zipped(ONE_BYTE_EACH, [0, 5, 5, 15, 20]), "positions of a page's rows do not ascend"),
    (TEXT, zipped(ONE_BYTE_EACH, [0, 5, 10, 15, 2**40]), "outside their buffer"),
    (TEXT, zipped(numbers("I", 99) + ONE_BYTE_EACH[4:], range(0, 21, 5)), "runs past the end"),
    (INTS, lists([1, 0, 0, 1, 1]), "does not have the rows"),
    (INTS, lists([0, 1, 1, 1, 1]), "does not have the rows"),
    (INTS, lists([1, 1, 1, 1], index=(3, 0)), "do not add up"),
    (pa.list_(TEXT), repeated_items(2**40, text_value(1)), "list items, more than the limit"),
    (pa.json_(), mini(VARIABLE, numbers("I", 20, 21, 22, 23, 24) + b"abcd"), "not valid JSONB"),
    (INT, array([(10, [])]), "the array encoding number 10 is not supported"),
    (INT, array(flat_array(64), FOUR * 2), "does not hold values of the type int32"),
    (INT, array(flat_array(32), FOUR[:15]), "outside their buffer"),
    (INT, array(flat_array(32, 1), FOUR), "lacks one of its buffers"),
    (INT, array(flat_array(32, 0, (3, [(1, "brotli")])), FOUR), "compression of this page is not"),
    (TEXT, binary_array(2, 1, 3, 4), "do not ascend"),
    (TEXT, binary_array(1, 2, 3, 9), "outside their buffer"),
]


def table_with_page(table, type, page):
    version = "2.0" if page.url == ARRAY_URL else "2.2"
    lance.write_dataset(
        pa.table({"id": range(ROWS), "c": pa.nulls(ROWS, type)}),
        table,
        data_storage_version=version,
    )
    [path] = data_files(table)
    with edit_file(path) as file:
        file.columns[1] = [page]
    return path


def assert_refused(table, path, cause):
    db = open_lance(table)
    with pytest.raises(sqlite3.OperationalError) as caught:
        rows(db, "SELECT c FROM t")
    assert f'{path}: column "c": ' in str(caught.value) and cause in str(caught.value)
    assert rows(db, "SELECT sum(id) FROM t") == [(6,)]


@pytest.mark.parametrize(("type", "page", "values"), SOUND)
def test_the_pages_made_here_are_sound_until_they_are_damaged(tmp_path, type, page, values):
    table_with_page(tmp_path, type, page)
    assert [value for (value,) in rows(open_lance(tmp_path), "SELECT c FROM t")] == values


@pytest.mark.parametrize(("type", "page", "cause"), DAMAGED, ids=[case[2] for case in DAMAGED])
def test_a_damaged_page(tmp_path, type, page, cause):
    assert_refused(tmp_path, table_with_page(tmp_path, type, page), cause)


@pytest.mark.heavy
def test_a_row_of_a_terabyte_in_a_file_of_a_megabyte(tmp_path):
    page = repeated_items(1 << 20, text_value(1 << 20))
    path = table_with_page(tmp_path, pa.list_(TEXT), page)
    assert_refused(tmp_path, path, "a row would take more than the limit of 1 GiB")


def test_the_leaves_of_a_struct_must_agree(tmp_path):
    pairs = [{"a": 1, "b": 2}] * ROWS
    type = pa.struct([("a", INT), ("b", INT)])
    lance.write_dataset(pa.table({"id": range(ROWS), "c": pa.array(pairs, type)}), tmp_path)
    [path] = data_files(tmp_path)
    with edit_file(path) as file:
        file.columns[1] = [mini(flat(32), FOUR, layers=b"\1\3", levels=[(2, [0, 1, 0, 0])])]
    assert_refused(tmp_path, path, "its levels do not describe one value")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "does not end like a Lance file"),
        (lambda data: data[:-1], "does not end like a Lance file"),
        (lambda data: data[-20:], "shorter than a footer"),
        (lambda data: data[-40:], "its footer does not fit the file"),
        (lambda data: data[:-8] + b"\3\0\0\0LANC", "storage version 3.0 is not supported"),
        (lambda data: data[:-24] + b"\xff" * 8 + data[-16:], "points outside the file"),
    ],
)
def test_a_damaged_footer(tmp_path, change, cause):
    lance.write_dataset(pa.table({"id": range(ROWS)}), tmp_path)
    [path] = data_files(tmp_path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(sqlite3.OperationalError, match=f"{path}: .*{cause}"):
        rows(open_lance(tmp_path), "SELECT id FROM t")


@pytest.mark.parametrize("version", VERSIONS)
def test_changed_bytes_give_every_row_or_an_error_that_names_the_file(scratch, version):
    chance = random.Random(os.environ.get("READER_SEED", "1") + version)
    data = table_of(RECIPES["everyday"](chance, version, 9) + RECIPES["lists"](chance, version, 9))
    lance.write_dataset(data, scratch, data_storage_version=version)
    [path] = data_files(scratch)
    sound, refusals = path.read_bytes(), 0
    for _ in range(300):
        changed = bytearray(sound)
        changed[chance.randrange(len(sound))] ^= 1 << chance.randrange(8)
        path.write_bytes(changed)
        db = open_lance(scratch)
        db.text_factory = bytes
        try:
            assert len(rows(db, "SELECT * FROM t")) == 9
        except sqlite3.OperationalError as error:
            assert path.name in str(error)
            refusals += 1
    assert refusals > 30
