"""Edits table manifests at the level of the wire, for states that Lance will not write.

A message is a list of (number, value): an int for a varint, bytes for anything with a length.
"""

import struct
from contextlib import contextmanager
from dataclasses import dataclass, field

from support.storage.paths import as_path

FIELDS, FRAGMENTS, VERSION, INDEX_SECTION, TIMESTAMP = 1, 2, 3, 6, 7
READER_FLAGS, WRITER_FLAGS, TRANSACTION_FILE, TRANSACTION_SECTION = 9, 10, 12, 21
NEWER_TRANSACTION_SECTION = 23
NULLABLE = 6  # of a field
LAST = 2**64 - 1


def varint(value):
    value &= LAST
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def encode(message):
    """Also takes text, and lists as nested messages."""
    parts = []
    for number, value in message:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            content = encode(value) if isinstance(value, list) else value
            content = content.encode() if isinstance(content, str) else content
            parts += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(parts)


def _take_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def decode(data):
    message, at = [], 0
    while at < len(data):
        tag, at = _take_varint(data, at)
        assert tag & 7 in (0, 2)
        value, at = _take_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        message.append((tag >> 3, value))
    return message


def replaced(message, number, *values):
    """The message with exactly these values for one field."""
    kept = [entry for entry in message if entry[0] != number]
    return sorted(kept + [(number, value) for value in values], key=lambda entry: entry[0])


def footer(offset=0):
    return struct.pack("<qHH4s", offset, 0, 2, b"LANC")


@dataclass
class Manifest:
    message: list
    indices: list = field(default_factory=list)  # encoded, or as messages
    transaction: bytes | None = None

    def get(self, number, default=None):
        return dict(self.message).get(number, default)

    def set(self, number, *values):
        self.message = replaced(self.message, number, *values)

    def to_bytes(self):
        def section(content):
            return struct.pack("<I", len(content)) + content

        head, message = b"", self.message
        if self.indices:
            message = replaced(message, INDEX_SECTION, 0)
            head += section(encode([(1, index) for index in self.indices]))
        if self.transaction is not None:
            message = replaced(message, TRANSACTION_SECTION, len(head))
            head += section(self.transaction)
        return head + section(encode(message)) + footer(len(head))


def read_manifest(path):
    data = as_path(path).read_bytes()

    def section(offset):
        [length] = struct.unpack_from("<I", data, offset)
        return data[offset + 4 : offset + 4 + length]

    manifest = Manifest(decode(section(struct.unpack("<q", data[-16:-8])[0])))
    if (offset := manifest.get(INDEX_SECTION)) is not None:
        manifest.indices = [index for _, index in decode(section(offset))]
    offset = manifest.get(NEWER_TRANSACTION_SECTION, manifest.get(TRANSACTION_SECTION))
    if offset is not None:
        manifest.transaction = section(offset)
    for number in (INDEX_SECTION, TRANSACTION_SECTION, NEWER_TRANSACTION_SECTION):
        manifest.set(number)
    return manifest


def manifest_name(version):
    return f"{LAST - version}.manifest"


def manifest_path(table, version=None):
    """Of the latest version, unless one is given."""
    paths = {}
    for path in (as_path(table) / "_versions").glob("[0-9]*.manifest"):
        paths[LAST - int(path.stem) if len(path.stem) == 20 else int(path.stem)] = path
    return paths[version or max(paths)]


@contextmanager
def edit_manifest(table, version=None):
    """Yields a Manifest, and then writes it back in place."""
    path = manifest_path(table, version)
    manifest = read_manifest(path)
    yield manifest
    path.write_bytes(manifest.to_bytes())


def set_flags(table, reader=0, writer=0, version=None):
    """Adds bits to the two words."""
    with edit_manifest(table, version) as manifest:
        manifest.set(READER_FLAGS, manifest.get(READER_FLAGS, 0) | reader)
        manifest.set(WRITER_FLAGS, manifest.get(WRITER_FLAGS, 0) | writer)


def index_entry(name, type_url, details=b"", uuid=bytes(range(16))):
    return [(1, [(1, uuid)]), (3, name), (4, 1), (6, [(1, type_url), (2, details)])]


def add_fragment_reuse_index(table):
    """Adds one that records no compaction."""
    type_url = "/lance.table.FragmentReuseIndexDetails"
    with edit_manifest(table) as manifest:
        manifest.indices.append(index_entry("__lance_frag_reuse", type_url, encode([(1, b"")])))


def write_version(table, version, manifest):
    """Stores the manifest as that version, under a V2 name."""
    manifest.set(VERSION, version)
    path = as_path(table) / "_versions" / manifest_name(version)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(manifest.to_bytes())
    return path


def fragment_entry(id, rows=10):
    """A fragment of the usual size, whose data file does not exist."""
    file = [(1, f"{id:050}.lance"), (2, b"\0\1"), (3, b"\0\1"), (4, 2), (5, 2), (6, 700)]
    return [(1, id), (2, file), (4, rows)]


def make_columns_nullable(table):
    """The key too, as Lance 7 allowed."""
    with edit_manifest(table) as manifest:
        fields = [decode(value) for number, value in manifest.message if number == FIELDS]
        manifest.set(FIELDS, *(replaced(field, NULLABLE, 1) for field in fields))
