"""Shard manifests read and written with Google's protobuf, for states that Lance cannot make."""

import json
import uuid

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support import manifests
from support.extension import FIXTURES
from support.storage.paths import as_path, copy_tree

_Field = descriptor_pb2.FieldDescriptorProto
# Numbers and names are Lance's, given apart from proto/ so that a mistake there shows.
_MESSAGES = {
    "Uuid": [(1, "uuid", "bytes")],
    "Value": [(1, "field_id", "string"), (2, "value", "bytes")],
    "SsTable": [
        (1, "generation", "uint64"),
        (2, "path", "string"),
        (3, "in_memory_bytes", "uint64"),
        (4, "physical_rows", "uint64"),
        (5, "primary_key_bytes", "uint64"),
    ],
    "ShardManifest": [
        (1, "version", "uint64"),
        (2, "writer_epoch", "uint64"),
        (3, "replay_after_wal_entry_position", "uint64"),
        (4, "wal_entry_position_last_seen", "uint64"),
        (6, "current_generation", "uint64"),
        (8, "sstables", ["SsTable"]),
        (10, "shard_spec_id", "uint32"),
        (11, "shard_id", "Uuid"),
        (14, "shard_field_entries", ["Value"]),
        (15, "status", "int32"),
        (100000, "shared_epoch", "uint64"),
        (100001, "is_joined", "bool"),
    ],
}


def _manifest_class():
    file = descriptor_pb2.FileDescriptorProto(name="shard_files.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in fields:
            field = message.field.add(number=number, name=field_name, label=_Field.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, [kind] = _Field.LABEL_REPEATED, kind
            if kind in _MESSAGES:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ShardManifest"))


ShardManifest = _manifest_class()


def numbered_name(number, suffix):
    return f"{number:064b}"[::-1] + suffix


def number_of(name):
    return int(name[:64][::-1], 2)


def mem_wal_dir(table):
    """Where the latest version keeps its shards, whether or not that directory exists yet."""
    for index in manifests.read_manifest(manifests.manifest_path(table)).indices:
        fields = dict(manifests.decode(index))
        if fields[3] == b"__lance_mem_wal":
            details = dict(manifests.decode(dict(manifests.decode(fields[6])).get(2, b"")))
            if dir_id := details.get(13):
                return as_path(table) / f"_{dir_id.decode()}_mem_wal"
    return as_path(table) / "_mem_wal"


def has_dir_id(table):
    return mem_wal_dir(table).name != "_mem_wal"


def drop_dir_id(table):
    """Makes a MemWAL that has no shards yet look as if Lance 13 had turned it on."""
    with manifests.edit_manifest(table) as manifest:
        for number, index in enumerate(map(manifests.decode, manifest.indices)):
            if dict(index)[3] == b"__lance_mem_wal":
                wrapper = manifests.decode(dict(index)[6])
                details = manifests.replaced(manifests.decode(dict(wrapper).get(2, b"")), 13)
                wrapper = manifests.replaced(wrapper, 2, details)
                manifest.indices[number] = manifests.replaced(index, 6, wrapper)
    return table


def manifest_path(table, shard, version):
    return mem_wal_dir(table) / shard / "manifest" / numbered_name(version, ".binpb")


def hint_path(table, shard):
    return mem_wal_dir(table) / shard / "manifest" / "version_hint.json"


def wal_path(table, shard, position):
    return mem_wal_dir(table) / shard / "wal" / numbered_name(position, ".arrow")


def manifest_versions(table, shard):
    return sorted(number_of(path.name) for path in hint_path(table, shard).parent.glob("*.binpb"))


def read_manifest(table, shard, version=None):
    version = version or manifest_versions(table, shard)[-1]
    return ShardManifest.FromString(manifest_path(table, shard, version).read_bytes())


def write_manifest(table, shard, manifest):
    path = manifest_path(table, shard, manifest.version)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(manifest.SerializeToString())
    hint_path(table, shard).write_text(json.dumps({"version": manifest.version}))


def commit_change(table, shard, **fields):
    """Writes the next version: the latest with these fields replaced."""
    manifest = read_manifest(table, shard)
    for name in fields:
        manifest.ClearField(name)
    manifest.MergeFrom(ShardManifest(version=manifest.version + 1, **fields))
    write_manifest(table, shard, manifest)


def stop_sharing(table):
    """Makes the shards look as an earlier release leaves them, so that the next writer claims."""
    for shard in (path.parent.name for path in mem_wal_dir(table).glob("*/manifest")):
        manifest = read_manifest(table, shard)
        if manifest.shared_epoch:
            manifest.ClearField("shared_epoch")
            manifest_path(table, shard, manifest.version).write_bytes(manifest.SerializeToString())


def measured_entry(generation):
    return {
        "generation": generation,
        "path": f"{generation:08x}_gen_{generation}",
        "in_memory_bytes": 1_000_000 + generation,
        "physical_rows": 1000 + generation,
        "primary_key_bytes": 8 * (1000 + generation),
    }


def invent_shard(table, shard, entries):
    """A shard that lists this many SSTables, none of which has files."""
    manifest = ShardManifest(
        version=1,
        writer_epoch=1,
        current_generation=entries + 1,
        shard_id={"uuid": uuid.UUID(shard).bytes},
        sstables=[measured_entry(generation) for generation in range(1, entries + 1)],
    )
    write_manifest(table, shard, manifest)


def copy_fixture(name, directory):
    return copy_tree(FIXTURES / name, directory / name)
