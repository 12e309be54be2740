"""Real WAL entries and deletion files, and pyarrow's encodings of the columns in fuzz_arrow.c."""

import random

import pyarrow as pa
from support.arrow_data import encode, foreign_arrays, random_batch, with_ids
from support.extension import FIXTURES

ITEM = pa.struct([("flag", pa.bool_()), ("blobs", pa.list_(pa.large_binary()))])
FIELDS = [
    ("id", pa.int64()),
    ("name", pa.string()),
    ("score", pa.float64()),
    ("vector", pa.list_(pa.float32(), 3)),
    ("items", pa.large_list(ITEM)),
    ("at", pa.timestamp("us", "UTC")),
    ("price", pa.decimal128(20, 3)),
    ("nothing", pa.null()),
]
ENCODINGS = [
    {},
    {"compression": "zstd", "file": True},
    {"compression": "lz4"},
    {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4},
]


def seeds():
    for pattern in ["wal_lance*/_mem_wal/*/wal/*.arrow", "*/_deletions/*.arrow"]:
        yield from (path.read_bytes() for path in FIXTURES.glob(pattern))
    chance = random.Random(1)
    for encoding in ENCODINGS:
        yield encode(random_batch(chance, with_ids(FIELDS), 3, nulls=0), **encoding)
        for field in FIELDS:
            batches = [random_batch(chance, pa.schema([field]), 9, nulls) for nulls in [0, 0.3]]
            yield encode(*batches, **encoding)
    for array in foreign_arrays():
        yield encode(pa.record_batch({"dropped": array, "id": [1, 2, 3]}))
    words = [
        pa.DictionaryArray.from_arrays(pa.array([0, None, n - 1], "int8"), ["a", None, "bc"][:n])
        for n in (2, 3)
    ]
    yield encode(
        *(pa.record_batch({"word": array}) for array in words), emit_dictionary_deltas=True
    )
    document = bytes.fromhex("40000001 10000001 5000000a 61 80000001 20000002 5001")
    read_only = {
        "number": pa.array([1.5, None, 1.5]).dictionary_encode(),
        "json": pa.array([document, None, document], pa.large_binary()),
        "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    }
    yield from (encode(pa.record_batch({name: array})) for name, array in read_only.items())
