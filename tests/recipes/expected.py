"""Writes what a reader must find in a table, from Lance's answers and from the bytes.

Nothing here uses our library. The bytes are decoded by the tests' own protobuf code.
"""

import json
from pathlib import Path

import lance
from support import manifests, shard_files
from support.manifests import decode

SIZES = ["in_memory_bytes", "physical_rows", "primary_key_bytes"]


def values_of(manifest, number):
    return [dict(decode(value)) for field, value in manifest.message if field == number]


def describe_fragment(fragment):
    deleted = dict(decode(fragment[3])).get(4) if 3 in fragment else 0
    return {"id": fragment.get(1, 0), "physical_rows": fragment.get(4), "deleted_rows": deleted}


def describe_field(field):
    parent = field.get(4, 0)
    return {
        "id": field.get(3, 0),
        "parent_id": parent - (parent >> 63 << 64),
        "name": field[2].decode(),
        "logical_type": field[5].decode(),
        "nullable": bool(field.get(6)),
        "primary_key": bool(field.get(12)),
    }


def describe_shard(table, shard):
    manifest = shard_files.read_manifest(table, shard.name)
    return {
        "shard_id": shard.name,
        "manifest_version": manifest.version,
        "writer_epoch": manifest.writer_epoch,
        "current_generation": manifest.current_generation,
        "replay_after": manifest.replay_after_wal_entry_position,
        "wal_entries": len(list(shard.glob("wal/*.arrow"))),
        "sstables": [
            {"generation": entry.generation, "path": entry.path}
            | {size: getattr(entry, size) if entry.HasField(size) else None for size in SIZES}
            for entry in manifest.sstables
        ],
    }


def write_expected(name):
    table, dataset = Path(name), lance.dataset(name)
    manifest = manifests.read_manifest(manifests.manifest_path(table))
    shards = sorted(shard_files.mem_wal_dir(table).glob("*"))
    expected = {
        "version": dataset.version,
        "versions": [version["version"] for version in dataset.versions()],
        "reader_flags": manifest.get(manifests.READER_FLAGS, 0),
        "writer_flags": manifest.get(manifests.WRITER_FLAGS, 0),
        "rows": dataset.count_rows(),
        "fragments": list(map(describe_fragment, values_of(manifest, manifests.FRAGMENTS))),
        "fields": list(map(describe_field, values_of(manifest, manifests.FIELDS))),
        "indices": sorted(dict(decode(index))[3].decode() for index in manifest.indices),
        "tags": {tag: found["version"] for tag, found in sorted(dataset.tags.list().items())},
        "shards": [describe_shard(table, shard) for shard in shards],
    }
    table.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
