"""Columns of random nested types, with random shares of nulls and repeats, and random options."""

import json

import pyarrow as pa

from support.arrow_data import SCALAR_TYPES, random_array
from support.seeded_tables import column, document, sentence

OPTIONS = [
    {},
    {},
    {"structural-encoding": "fullzip"},
    {"compression": "zstd"},
    {"compression": "lz4", "bss": "on"},
    {"compression": "fsst"},
    {"rle-threshold": "1"},
    {"minichunk-size": "256"},
]


def _mask(chance, count, nulls):
    return pa.array([chance.random() < nulls for _ in range(count)], pa.bool_())


def _leaf(chance, count, nulls):
    distinct = max(1, min(count, chance.choice([1, 3, 50, 10**6])))
    kind = chance.randrange(10)
    if kind < 2:
        words = chance.choice([1, 4, 60])
        pool = pa.array([sentence(chance, words) for _ in range(distinct)])
    elif kind == 2:
        texts = pa.array([json.dumps([document(chance, 1)]) for _ in range(distinct)])
        pool = pa.ExtensionArray.from_storage(pa.json_(), texts)
    elif kind == 3:
        type = pa.list_(
            chance.choice([pa.int8(), pa.float64(), pa.bool_()]), chance.choice([1, 8, 40])
        )
        pool = random_array(chance, type, distinct, nulls)
    else:
        pool = random_array(chance, chance.choice(list(SCALAR_TYPES)), distinct, 0)
    run = chance.choice([1, 1, 300])
    picks = [
        None if chance.random() < nulls else chance.randrange(distinct)
        for _ in range(count // run + 1)
    ]
    return pool.take(pa.array([picks[i // run] for i in range(count)], pa.int32()))


def random_shape(chance, version, count, depth):
    nulls = chance.choice([0, 0, 0.02, 0.5, 0.97])
    kinds = ["leaf", "list", "struct"] + ["map", "fixed structs"] * (version == "2.2")
    kind = chance.choice(kinds) if depth else "leaf"

    def inner(length):
        return random_shape(chance, version, length, depth - 1)

    def structs(length, nulls):
        members = [inner(length) for _ in range(chance.randint(1, 3))]
        mask = None if version == "2.0" else _mask(chance, length, nulls)
        return pa.StructArray.from_arrays(members, list("abc"[: len(members)]), mask=mask)

    if kind == "leaf":
        return _leaf(chance, count, nulls)
    if kind == "struct":
        return structs(count, nulls)
    mask = _mask(chance, count, nulls)
    if kind == "fixed structs":
        return pa.FixedSizeListArray.from_arrays(
            structs(2 * count, chance.choice([0, 0.3])), 2, mask=mask
        )
    lengths, offsets = chance.choice([[1], [0, 1, 2, 3], [0] * 99 + [200], [0]]), [0]
    for is_null in mask.to_pylist():
        offsets.append(offsets[-1] + (0 if is_null else chance.choice(lengths)))
    if kind == "map":
        keys = pa.array(range(offsets[-1]), pa.int32())
        return pa.MapArray.from_arrays(offsets, keys, inner(offsets[-1]), mask=mask)
    return pa.ListArray.from_arrays(offsets, inner(offsets[-1]), mask=mask)


def random_column(chance, version):
    array = random_shape(chance, version, chance.choice([1, 40, 1100, 5000]), chance.randint(0, 3))
    return column("c", array, **({} if version == "2.0" else chance.choice(OPTIONS)))


def random_ranges(chance, count):
    """Ascending ranges of rows: a few or many, single rows or long."""
    points = sorted(chance.sample(range(count + 1), min(count + 1, chance.choice([2, 9, 700]))))
    longest = chance.choice([1, 3, count])
    return [range(a, min(b, a + longest)) for a, b in zip(points[::2], points[1::2], strict=False)]
