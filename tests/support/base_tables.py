"""Small tables for the tests of the tables over base metadata."""

import lance
import pyarrow as pa

from support.manifests import FIELDS, FRAGMENTS, TIMESTAMP, Manifest, fragment_entry, write_version

EXPLAINING = ["lance_feature_flags", "lance_versions", "lance_tables"]
REFUSING = [
    "lance_tags",
    "lance_branches",
    "lance_schema",
    "lance_fragments",
    "lance_indexes",
    "lance_config",
]
OVER_ONE_TABLE = ["lance_feature_flags", "lance_versions", *REFUSING]


def numbers(start, count):
    ids = range(start, start + count)
    return pa.table({"id": ids, "name": [f"n{i}" for i in ids]})


def lance_table(path, versions=1, **options):
    """Lance writes a table that gains a fragment of ten rows with each version."""
    dataset = lance.write_dataset(numbers(0, 10), path, **options)
    for version in range(1, versions):
        dataset.insert(numbers(10 * version, 10))
    return dataset


WRITER = (13, [(1, "lance"), (2, "15.0.0")])


def plain_manifest(fragments=1):
    field = [(2, "id"), (4, -1), (5, "int64")]
    entries = [(FRAGMENTS, fragment_entry(id)) for id in range(fragments)]
    return Manifest([(FIELDS, field), *entries, (TIMESTAMP, [(1, 1_700_000_000)]), WRITER])


def invent_table(path, versions=1):
    """The manifests alone of a table like `lance_table`, which is much quicker."""
    for version in range(1, versions + 1):
        write_version(path, version, plain_manifest(version))
    return path
