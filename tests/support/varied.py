"""Columns of the kinds that applications store, for comparing the sizes of files."""

import random
import uuid
from pathlib import Path

import lance
import numpy
import pyarrow as pa

from support.extension import ROOT
from support.flushing import create_for, our_sstable
from support.upkeep import compact


def varied_columns(seed, count):
    chance, numbers = random.Random(seed), numpy.random.default_rng(seed)
    words = " ".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md"))).split()

    def prose(length, rows=count):
        starts = [chance.randrange(len(words)) for _ in range(rows)]
        return [" ".join(words[at : at + chance.randint(1, 2 * length)]) for at in starts]

    def ids(rows):
        return [str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(rows)]

    def with_nulls(values, share):
        return pa.array(values, mask=numbers.random(count) < share)

    floats = numbers.normal(size=count // 40 * 256).astype("float32")
    return {
        "ids": numpy.arange(count) + 10**9,
        "uuids": ids(count),
        "sessions": chance.choices(ids(count // 15), k=count),
        "hashes": numbers.choice(numbers.integers(-(2**62), 2**62, count // 8), count),
        "timestamps": pa.array(
            17 * 10**14 + numbers.integers(0, 10**7, count).cumsum(), "timestamp[us]"
        ),
        "batches": numpy.repeat(numbers.integers(0, 10**5, count // 25), 25),
        "constant": numpy.full(count, 2026),
        "source": ["import"] * count,
        "kinds": chance.choices(["get", "put", "delete", "list"], [80, 15, 4, 1], k=count),
        "tags": [chance.choices(words[:40], k=chance.randrange(5)) for _ in range(count)],
        "titles": prose(6),
        "prose": prose(120, count // 10),
        "long_tail": [*prose(25, count // 4), " ".join(words[:7000]), *prose(25, 99)],
        "doubles": numbers.normal(size=count),
        "prices": numpy.round(numbers.gamma(2, 20, count), 2),
        "small": numbers.poisson(3, count).astype("int32"),
        "nearly_full": with_nulls(numbers.integers(0, 3, count), 0.001),
        "sparse": with_nulls(numbers.random(count), 0.95),
        "embeddings": pa.FixedSizeListArray.from_arrays(floats, 256),
        "quantized": pa.FixedSizeListArray.from_arrays((floats * 20).astype("int8"), 64),
        "urls": [f"https://example.com/{chance.choice(words)}?id={id[:8]}" for id in ids(count)],
        "templates": chance.choices(prose(300, 5), k=110),
        "short_runs": numpy.repeat(numbers.integers(0, 10**6, count // 3), 3).astype("int32"),
        "mostly_zero": (numbers.random(count) * (numbers.random(count) < 0.25)).astype("float32"),
        "filled_late": pa.array(
            numbers.random(10 * count, "float32"), mask=numpy.arange(10 * count) < 9.5 * count
        ),
        "no_tags": pa.array(chance.choices([None, []], k=count), pa.list_(pa.string())),
        "rare_tags": pa.array([None] * 7 * count + [[word] for word in words[:99]]),
        "no_text": pa.nulls(count, pa.string()),
        "no_numbers": pa.nulls(count, pa.int64()),
        "no_vectors": pa.nulls(count // 40, pa.list_(pa.float32(), 256)),
    }


def data_bytes(table):
    return sum(path.stat().st_size for path in Path(table, "data").iterdir())


def written_by_both(directory, data, version):
    """Our base table with these rows, and Lance's."""
    ours = create_for(directory / "ours.lance", data.schema, version)
    our_sstable(ours, data.to_batches())
    compact(ours)
    return ours, lance.write_dataset(data, directory / "theirs", data_storage_version=version).uri
