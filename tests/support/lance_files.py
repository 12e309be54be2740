"""Lance data files taken apart, to name the encodings of their pages and to change them."""

import struct
from contextlib import contextmanager
from dataclasses import dataclass

from support.manifests import decode, encode, varint

CODECS = {
    1: "flat",
    2: "variable",
    3: "constant",
    4: "out-of-line-bits",
    5: "inline-bits",
    6: "fsst",
    8: "rle",
    9: "byte-split",
    11: "vector",
    12: "packed",
    13: "packed-variable",
}
ARRAYS = {
    1: "flat",
    3: "vector",
    4: "list",
    5: "struct",
    6: "binary",
    7: "dictionary",
    8: "fsst",
    9: "packed",
}
INNER_ARRAYS = {3: [2], 4: [1], 6: [1, 2], 7: [1, 2], 8: [1]}


@dataclass
class Page:
    rows: int
    layout: bytes  # a PageLayout or an ArrayEncoding, or a message for `encode`
    buffers: list
    url: str = "/lance.encodings21.PageLayout"


@dataclass
class LanceFile:
    """Blobs that lie between the pages are not kept."""

    descriptor: bytes
    column_encodings: list
    columns: list  # a list of pages for each
    version: tuple

    def to_bytes(self):
        content = bytearray()

        def add(part):
            content.extend(bytes(-len(content) % 64) + part)
            return len(content) - len(part), len(part)

        def describe(page):
            offsets, sizes = zip(*map(add, page.buffers), strict=True) if page.buffers else ((), ())
            encoding = [(2, [(1, [(1, page.url), (2, page.layout)])])]
            return [(1, packed(offsets)), (2, packed(sizes)), (3, page.rows), (4, encoding)]

        messages = [
            encode([(1, encoding), *((2, describe(page)) for page in pages)])
            for encoding, pages in zip(self.column_encodings, self.columns, strict=True)
        ]
        descriptor = add(self.descriptor)
        places = [add(message) for message in messages]
        table, _ = add(b"".join(struct.pack("<QQ", *place) for place in [*places, descriptor]))
        footer = (places[0][0], table, table + 16 * len(places), 1, len(places), *self.version)
        return bytes(content) + struct.pack("<QQQIIHH", *footer) + b"LANC"


def packed(numbers):
    return b"".join(map(varint, numbers))


def _unpacked(data):
    numbers, shift = [], 0
    for byte in data:
        numbers += [] if shift else [0]
        numbers[-1] |= (byte & 0x7F) << shift
        shift = shift + 7 if byte & 0x80 else 0
    return numbers


def _fields(message):
    return dict(decode(message))


def read_file(path):
    data = path.read_bytes()
    _, column_table, global_table, _, count, *version = struct.unpack("<QQQIIHH", data[-40:-4])

    def listed(position):
        start, size = struct.unpack_from("<QQ", data, position)
        return data[start : start + size]

    def page(message):
        fields = _fields(message)
        described = _fields(_fields(_fields(fields[4])[2])[1])
        places = zip(_unpacked(fields.get(1, b"")), _unpacked(fields.get(2, b"")), strict=True)
        buffers = [data[start : start + size] for start, size in places]
        return Page(fields.get(3, 0), described[2], buffers, described[1].decode())

    columns = [decode(listed(column_table + 16 * i)) for i in range(count)]
    pages = [[page(value) for number, value in column if number == 2] for column in columns]
    return LanceFile(listed(global_table), [dict(c)[1] for c in columns], pages, tuple(version))


@contextmanager
def edit_file(path):
    file = read_file(path)
    yield file
    path.write_bytes(file.to_bytes())


def _codec(message):
    [(number, content)] = decode(message)
    fields = _fields(content)
    if number == 10:
        return f"{['lz4', 'zstd'][_fields(fields[1])[1] - 1]}({_codec(fields[3])})"
    if number == 11:
        return f"vector{'+validity' * fields.get(3, 0)}({_codec(fields[2])})"
    return "fsst-off" if number == 6 and not fields[1][3] & 1 else CODECS[number]


def _layout(message, buffers):
    [(number, content)] = decode(message)
    fields = _fields(content)
    if number == 1:
        places = {1: "levels", 2: "levels", 3: "mini", 4: "dictionary"}
        return {f"{place}:{_codec(fields[n])}" for n, place in places.items() if n in fields}
    if number == 2:
        value = (
            "constant-inline" if 6 in fields else "constant-buffer" if buffers % 2 else "all-null"
        )
        return {value + "+levels" * (buffers >= 2)}
    if number == 3:
        return {
            f"zip:{_codec(fields[7])}",
            f"zip-control:{(fields.get(1, 0) + fields.get(2, 0) + 7) // 8}",
        }
    return {"blob"}


def _array(message):
    [(number, content)] = decode(message)
    if number == 2:
        [(kind, inner)] = decode(content)
        name = ["no-nulls", "some-nulls", "all-nulls"][kind - 1]
        return {name}.union(*(_array(part) for _, part in decode(inner)))
    fields = _fields(content)
    if number == 1 and 3 in fields:
        return {"flat+" + _fields(fields[3])[1].decode()}
    return {ARRAYS[number]}.union(*(_array(fields[n]) for n in INNER_ARRAYS.get(number, [])))


def data_files(table):
    return sorted((table / "data").glob("*.lance"))


def encodings(table):
    """The names of all that the pages of a table's data files use."""
    found = set()
    for path in data_files(table):
        for pages in read_file(path).columns:
            found |= {"many-pages"} if len(pages) > 3 else set()
            for page in pages:
                is_array = page.url.endswith("ArrayEncoding")
                found |= (
                    _array(page.layout) if is_array else _layout(page.layout, len(page.buffers))
                )
    return found
