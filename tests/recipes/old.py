"""Base tables as releases before Lance 1.0 left them."""

from datetime import timedelta

import lance
import pyarrow as pa

from recipes.common import KEY


def plain(start, stop):
    return pa.table({"id": range(start, stop), "name": [f"n{id}" for id in range(start, stop)]})


def with_a_deletion(table):
    """Lance 0.7 records neither a fragment's rows nor how many of them are deleted."""
    lance.write_dataset(plain(0, 30), table).delete("id >= 10 AND id < 14")


def dictionary_and_nesting(table):
    """The legacy format keeps a dictionary's values in the manifest's file."""
    columns = {
        "id": range(6),
        "colour": pa.array(["red", "blue", "red"] * 2).dictionary_encode(),
        "point": [{"x": id, "tags": ["a"] * id} for id in range(6)],
    }
    lance.write_dataset(pa.table(columns), table).delete("id = 2")


def reused_field_ids(table):
    """Lance 0.10 gives a dropped column's id to the next one, though a data file still has it."""
    dataset = lance.write_dataset(plain(0, 4), table)
    dataset.drop_columns(["name"])
    dataset.add_columns({"twice": "id * 2"})


def both_kinds_of_deletion(table):
    """A bitmap, an Arrow file, and a fragment that goes altogether."""
    flags = pa.table({"id": pa.array(range(12_000), pa.int16())})
    dataset = lance.write_dataset(flags, table, max_rows_per_file=10_000)
    for start in (12_000, 12_010):
        dataset.insert(pa.table({"id": pa.array(range(start, start + 10), pa.int16())}))
    dataset.delete("id < 9000 OR id = 10001 OR (id >= 12000 AND id < 12010)")


def cleaned_up(table):
    """Versions 2, 9, 10 and 11 remain, under names that do not sort by number."""
    dataset = lance.write_dataset(plain(0, 2), table)
    for version in range(2, 12):
        dataset.insert(plain(2 * version, 2 * version + 2))
    for version in (2, 9, 10):
        dataset.tags.create(f"v{version}", version)
    dataset.cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)


def stable_row_ids(table):
    """It also has a key of two columns, a setting, and an index that was brought up to date."""
    schema = pa.schema([pa.field("id", pa.int64(), **KEY), pa.field("name", pa.string(), **KEY)])
    options = {"enable_stable_row_ids": True, "enable_v2_manifest_paths": True}
    dataset = lance.write_dataset(plain(0, 10).cast(schema), table, **options)
    dataset.update_config({"owner": "ops"})
    dataset.create_scalar_index("id", "BTREE")
    dataset.insert(plain(10, 20).cast(schema))
    dataset.optimize.optimize_indices()
    dataset.delete("id = 3")
