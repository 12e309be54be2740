"""Small files of one column each, in every encoding that Lance writes."""

import random
import tempfile
from pathlib import Path

import lance
import pyarrow as pa
from support.lance_files import data_files
from support.seeded_tables import RECIPES, VERSIONS, column, table_of, write_in_small_pages

SIZES = {"everyday": [20, 1100], "types": [12], "wide": [5], "lists": [9, 300], "options": [9, 200]}
LARGEST = 24_000


def columns(version):
    chance = random.Random(version)
    for name, recipe in RECIPES.items():
        for size in [{"count": count} for count in SIZES.get(name, [])] or [{}]:
            yield from ((name, one) for one in recipe(chance, version, **size))
    blobs = [b"abc", None, b"", b"de" * 40]
    if version == "2.2":
        yield "blobs", (lance.blob_field("b"), lance.blob_array(blobs))
    else:
        yield "blobs", column("b", blobs, pa.large_binary(), blob="true")
    yield "long", column("b", [chance.choice(["long ", "text "]) * 60 for _ in range(120)])


def seeds():
    for version in VERSIONS:
        for recipe, one in columns(version):
            with tempfile.TemporaryDirectory() as directory:
                write = write_in_small_pages if recipe == "pages" else lance.write_dataset
                write(table_of([one]), directory, data_storage_version=version)
                [path] = data_files(Path(directory))
                if path.stat().st_size <= LARGEST:
                    yield path.read_bytes()
