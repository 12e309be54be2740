"""Tables made from a seed, large enough that Lance chooses each of its encodings by itself.

A recipe takes a random generator and a storage version, and gives fields with their arrays.
"""

import json
import random
from decimal import Decimal

import lance
import pyarrow as pa

from support.arrow_data import ALL_TYPES, random_array
from support.releases import RUNNING

VERSIONS = ["2.0", "2.1", "2.2"]
WORDS = [
    "lance",
    "shard",
    "manifest",
    "flush",
    "vacuum",
    "compact",
    "généré",
    "日本",
    "row",
    "key",
    "version",
    "table",
]
NO_DICTIONARY = {"dict-divisor": "1000000000"}


def column(name, values, type=None, **options):
    array = values if isinstance(values, pa.Array) else pa.array(values, type)
    metadata = {f"lance-encoding:{key}": value for key, value in options.items()}
    return pa.field(name, array.type, metadata=metadata or None), array


def sentence(chance, words):
    return " ".join(chance.choices(WORDS, k=words)) + f" {chance.randrange(10**6)}"


def some(chance, count, make, nulls=0.2):
    return [None if chance.random() < nulls else make() for _ in range(count)]


def runs(chance, count, make, longest=600):
    values = []
    while len(values) < count:
        values += [make()] * chance.randint(1, longest)
    return values[:count]


def vectors(chance, count, size, nulls=0.0, null_items=0.0):
    def vector():
        return some(chance, size, chance.random, null_items)

    return pa.array(some(chance, count, vector, nulls), pa.list_(pa.float32(), size))


def everyday(chance, version, count=5200):
    levels = ["debug", "info", "", "an error that is longer than sixteen bytes"]
    return [
        column("id", range(count), pa.int64()),
        column("hash", [chance.getrandbits(64) for _ in range(count)], pa.uint64()),
        column("name", some(chance, count, lambda: sentence(chance, 2), 0.1)),
        column("level", some(chance, count, lambda: chance.choice(levels), 0.01)),
        column("score", some(chance, count, chance.random, 0.5)),
        column("flag", some(chance, count, lambda: chance.random() < 0.5)),
        column("day", runs(chance, count, lambda: chance.randrange(20000)), pa.date32()),
        column("gaps", runs(chance, count, lambda: chance.choice([None, 1, 2])), pa.int16()),
        column("few", [chance.choice([-(2**60), 7, 2**50]) for _ in range(count)]),
        column("price", [Decimal(chance.randrange(9)) for _ in range(count)], pa.decimal128(9, 2)),
        column("raw", [chance.randbytes(chance.randrange(9)) for _ in range(count)]),
        column("same", [42] * count),
        column("same_text", ["one value"] * count),
        column("same_or_null", some(chance, count, lambda: True)),
        column(
            "same_texts",
            some(chance, count, lambda: some(chance, chance.randrange(4), lambda: "x")),
        ),
        column("nothing", [None] * count, pa.string()),
        column("no_items", some(chance, count, list), pa.list_(pa.int8())),
    ]


def bit_widths(chance, version):
    """Another width in each block of 1024, from none to the whole word, and a short last block."""

    def packed(bits):
        widths = [0, bits, *chance.sample(range(1, bits), 6)]
        values = [chance.getrandbits(width) for width in widths for _ in range(1024)] + [1, 0, 1]
        return column(f"u{bits}", values, f"uint{bits}", **NO_DICTIONARY, **{"rle-threshold": "0"})

    return [packed(bits) for bits in (8, 16, 32, 64)]


def document(chance, depth=3):
    scalars = [
        None,
        True,
        False,
        0,
        -7,
        300,
        -70000,
        2**40,
        -(2**63),
        2**64 - 1,
        0.5,
        -1e300,
        "",
        'é"\n',
    ]
    kind = chance.randrange(3) if depth else 0
    items = [document(chance, depth - 1) for _ in range(chance.randrange(4) if kind else 0)]
    return [chance.choice(scalars), items, dict(zip(chance.sample(WORDS, 4), items, strict=False))][
        kind
    ]


def types(chance, version, count=150):
    point = pa.struct([("x", pa.int16()), ("s", pa.string())])
    odd = [pa.list_(pa.bool_(), 3), pa.list_(pa.binary(5), 2), pa.list_(pa.list_(pa.int8(), 2), 3)]
    if version == "2.2":
        odd += [pa.list_(point, 2), pa.list_(pa.struct([("items", pa.list_(pa.int8()))]), 2)]
    arrays = [random_array(chance, type, count) for type in ALL_TYPES + odd]
    if version == "2.0":  # It has no null structs.
        arrays = [
            random_array(chance, a.type, count, 0) if "struct" in str(a.type) else a for a in arrays
        ]
    words = pa.array(some(chance, count, lambda: chance.choice(WORDS)))
    texts = pa.array(some(chance, count, lambda: json.dumps(document(chance))))
    arrays += [
        words.dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string())),
        random_array(chance, pa.float64(), count).dictionary_encode(),
        pa.ListArray.from_arrays(range(count + 1), words.dictionary_encode()),
        pa.ExtensionArray.from_storage(pa.json_(), texts),
        pa.ExtensionArray.from_storage(
            pa.uuid(), random_array(chance, pa.decimal128(20, 3), count).view(pa.binary(16))
        ),
        pa.array([{}] * count, pa.struct([])),
    ]
    if version == "2.2":

        def pairs():
            return [(word, some(chance, 2, chance.random)) for word in WORDS[: chance.randrange(4)]]

        arrays.append(
            pa.array(some(chance, count, pairs), pa.map_(pa.string(), pa.list_(pa.float64())))
        )
    return [column(f"c{i}", array) for i, array in enumerate(arrays)]


def wide(chance, version, count=140):
    def text():
        return sentence(chance, chance.randint(50, 90))

    return [
        column("embedding", vectors(chance, count, 300)),
        column("holes", vectors(chance, count, 66, 0.2, 0.1)),
        column("blank", vectors(chance, count, 66, 0.2, 1)),
        column(
            "embeddings",
            pa.ListArray.from_arrays(
                range(0, 2 * count + 1, 2), vectors(chance, 2 * count, 64, 0.2)
            ),
        ),
        column("body", some(chance, count, text)),
        column("bytes", some(chance, count, lambda: chance.randbytes(2000)), pa.large_binary()),
        column("huge", [sentence(chance, 9000), *some(chance, count - 1, text)], pa.large_string()),
        column("parts", some(chance, count, lambda: some(chance, chance.randrange(3), text))),
    ]


def lists(chance, version, count=1300):
    """Rows that span chunks, long runs of empty and null lists, and three layers."""

    def spanning():
        return list(range(chance.choice([0, 1, 2] * 70 + [5000])))

    def nested(depth):
        return (
            some(chance, chance.randrange(4), lambda: nested(depth - 1))
            if depth
            else chance.randrange(99)
        )

    def pair():
        return {"n": chance.randrange(999), "s": chance.choice([None, sentence(chance, 1)])}

    return [
        column("spanning", some(chance, count, spanning), pa.list_(pa.int32())),
        column(
            "sparse",
            runs(chance, count, lambda: chance.choice([None, [], [], ["a", None]])),
            pa.list_(pa.string()),
        ),
        column("deep", some(chance, count, lambda: nested(3))),
        column("pairs", some(chance, count, lambda: [pair() for _ in range(chance.randrange(9))])),
        column("ones", some(chance, count, lambda: [1] * len(spanning()))),
    ]


def options(chance, version, count=1500):
    """What only field metadata brings."""

    def texts():
        return some(chance, count, lambda: sentence(chance, 4))

    def numbers():
        return some(chance, count, lambda: chance.randrange(-(2**31), 2**31))

    fixed = [{"a": chance.randrange(99), "b": chance.random()} for _ in range(count)]
    columns = [
        column("zstd_text", texts(), compression="zstd", **NO_DICTIONARY),
        column("lz4_text", texts(), compression="lz4", **NO_DICTIONARY),
        column("fsst_text", texts(), compression="fsst"),
        column("fsst_off", ["a", "b"] + [None] * (count - 2), compression="fsst", **NO_DICTIONARY),
        column("packed", fixed, pa.struct([("a", pa.int8()), ("b", pa.float32())]), packed="true"),
    ]
    if version == "2.0":
        return columns
    zipped = {"structural-encoding": "fullzip", **NO_DICTIONARY}
    deep = pa.int8()
    for _ in range(8):
        deep = pa.list_(deep)
    columns += [
        column("zstd_flat", numbers(), pa.int32(), compression="zstd", bss="off"),
        column(
            "split",
            some(chance, count, chance.random),
            compression="lz4",
            bss="on",
            **NO_DICTIONARY,
        ),
        column(
            "zstd_runs",
            runs(chance, count, chance.random, 2),
            compression="zstd",
            bss="off",
            **NO_DICTIONARY,
            **{"rle-threshold": "1"},
        ),
        column(
            "zstd_dictionary", chance.choices(WORDS, k=count), **{"dict-values-compression": "zstd"}
        ),
        column("few_numbers", pa.array([n % 700 for n in range(count)]).dictionary_encode()),
        column("many_numbers", pa.array(range(count)).dictionary_encode()),
        column("zip_int", numbers(), **zipped),
        column("zip_bool", some(chance, count, lambda: chance.random() < 0.5), **zipped),
        column("zip_deep", random_array(chance, deep, count, 0.3), **zipped),
        column("zip_zstd", texts(), compression="zstd", **zipped),
    ]
    if version == "2.2":
        members = [{"a": i, "s": sentence(chance, 6), "v": [1, i % 99]} for i in range(count)]
        type = pa.struct([("a", pa.int32()), ("s", pa.string()), ("v", pa.list_(pa.int8(), 2))])
        columns.append(column("packed_variable", members, type, packed="true"))
    return columns


def pages(chance, version, count=1500):
    """Written in small pages, so that the encoding and the layers change from one to the next."""

    def changing(make):
        values = []
        while len(values) < count:
            kinds = [
                [None] * 90,
                [make()] * 110,
                some(chance, 70, make),
                some(chance, 130, make, 0),
            ]
            values += chance.choice(kinds)
        return values[:count]

    def item():
        return {
            "n": chance.choice([None, 1, 2**40]),
            "s": chance.choice([None, sentence(chance, 3)]),
        }

    item_type = pa.struct([("n", pa.int64()), ("s", pa.string())])
    return [
        column("number", changing(lambda: chance.getrandbits(62)), pa.int64()),
        column("text", changing(lambda: sentence(chance, 2)), pa.string()),
        column(
            "items",
            changing(lambda: [item() for _ in range(chance.randrange(4))]),
            pa.list_(item_type),
        ),
    ]


RECIPES = {
    recipe.__name__: recipe for recipe in (everyday, bit_widths, types, wide, lists, options, pages)
}


def table_of(columns):
    fields, arrays = zip(*columns, strict=True)
    return pa.table(list(arrays), pa.schema(fields))


def write_in_small_pages(data, path, **options):
    parts = [data.take(list(range(start, len(data))[:50])) for start in range(0, len(data), 50)]
    batches = pa.RecordBatchReader.from_batches(data.schema, pa.concat_tables(parts).to_batches())
    return lance.write_dataset(batches, path, data_cache_bytes=2000, max_page_bytes=2000, **options)


def write_seeded(path, recipe, version, seed=1, **size):
    """Returns the rows as Lance scans them."""
    data = table_of(RECIPES[recipe](random.Random(f"{recipe} {seed}"), version, **size))
    write = write_in_small_pages if recipe == "pages" else lance.write_dataset
    dataset = write(data, path, data_storage_version=version)
    # Lance 13 cannot read back the fixed-size lists of structs that it writes.
    return data if (RUNNING, recipe, version) == (13, "types", "2.2") else dataset.to_table()
