"""A table for each feature flag that Lance 15 opens and Lance 13 does not.

Where Python has no call for a feature, we edit a manifest and let Lance commit on top of it.
"""

from pathlib import Path

import lance
import pyarrow as pa
from lance.fragment import LanceFragment
from support import manifests
from support.manifests import FRAGMENTS, decode, edit_manifest, replaced, set_flags

from recipes.common import SIMPLE, numbers


def inline_deletions(table):
    """The first fragment's deletions fit in the manifest, and the second's do not."""
    dataset = lance.write_dataset(numbers(0, 120), table, max_rows_per_file=40)
    dataset.update_config({"lance.deletions.inline_max_bytes": "30"})
    dataset.delete("id IN (0, 1, 9) OR (id >= 40 AND id < 80 AND id % 2 = 0)")


def deletion_path(table):
    lance.write_dataset(numbers(0, 20), table).delete("id IN (3, 4)")
    [file] = Path(table).glob("_deletions/*")
    path = "_deletions/chosen" + file.suffix
    file.rename(Path(table, path))
    with edit_manifest(table) as manifest:
        fragment = decode(manifest.get(FRAGMENTS))
        manifest.set(FRAGMENTS, replaced(fragment, 3, replaced(decode(dict(fragment)[3]), 5, path)))
    set_flags(table, reader=1 << 21, writer=1 << 21)
    lance.dataset(table).insert(numbers(20, 23))


def spilled_lineage(table):
    options = {"enable_stable_row_ids": True, "max_rows_per_file": 15}
    dataset = lance.write_dataset(numbers(0, 45), table, **options)
    dataset.update_config(
        {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "1"}
    )
    dataset.delete("id % 15 = 7")
    dataset.optimize.compact_files()


def managed_blobs(table):
    schema = pa.schema([SIMPLE[0], lance.blob_field("content")], {"lance.blob.managed": "true"})
    blobs = lance.blob_array([b"small", bytes(70_000), None])
    lance.write_dataset(pa.table([[1, 2, 3], blobs], schema=schema), table)


def field_ids(table):
    lance.write_dataset(numbers(0, 6), table)
    with edit_manifest(table) as manifest:
        manifest.set(24, len(SIMPLE) - 1)
        manifest.set(manifests.WRITER_FLAGS, 1 << 15)
    dataset = lance.dataset(table)
    dataset.add_columns({"twice": "id * 2"})
    dataset.drop_columns(["twice"])


def zone_seeds(table):
    dataset = lance.write_dataset(numbers(0, 30), table)
    dataset.update_config({"lance.zone_write_seeds.version": "1"})
    dataset.create_scalar_index("score", "ZONEMAP", use_seeds=True)
    dataset.insert(numbers(30, 45))


def fragment_metadata(table):
    dataset = lance.write_dataset(numbers(0, 6), table)
    fragment = LanceFragment.create(table, numbers(6, 9), mode="append")
    fragment.metadata = {"source": "import"}
    dataset.commit(table, lance.LanceOperation.Append([fragment]), read_version=dataset.version)
