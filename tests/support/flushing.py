"""SSTables that we write from Arrow batches, which reach us as WAL entries to replay."""

import lance
import pyarrow as pa
from lance.file import LanceFileReader

from support.arrow_data import encode
from support.oracle import UNSHARDED, lance_writer
from support.shard_files import mem_wal_dir, read_manifest, wal_path
from support.writing import flush, open_memtable


def create_for(uri, schema, storage=None):
    dataset = lance.write_dataset(schema.empty_table(), uri, data_storage_version=storage)
    dataset.initialize_mem_wal(unsharded=True)
    return uri


def newest_sstable(table):
    return mem_wal_dir(table) / UNSHARDED / read_manifest(table, UNSHARDED).sstables[-1].path


def our_sstable(table, batches):
    """The batches keep their layout, so nulls may cover bytes and items."""
    lance_writer(table).close()
    manifest = read_manifest(table, UNSHARDED)
    position = manifest.replay_after_wal_entry_position + 1
    while wal_path(table, UNSHARDED, position).exists():
        position += 1
    metadata = {"writer_epoch": str(manifest.writer_epoch)}
    entry = wal_path(table, UNSHARDED, position)
    entry.parent.mkdir(exist_ok=True)
    entry.write_bytes(encode(*(batch.replace_schema_metadata(metadata) for batch in batches)))
    db = open_memtable(table)
    flush(db, "all")
    db.close()
    return newest_sstable(table)


def lance_sstable(table, batches):
    with lance_writer(table) as writer:
        writer.put(pa.Table.from_batches(batches))
    return newest_sstable(table)


def data_file(sstable):
    [path] = (sstable / "data").iterdir()
    return LanceFileReader(str(path))


def page_layouts(sstable):
    """For each leaf column, Lance's description of each of its pages."""
    columns = data_file(sstable).metadata().columns
    return [[page.encoding for page in column.pages] for column in columns]


def size_on_disk(sstable):
    return sum(path.stat().st_size for path in sstable.rglob("*") if path.is_file())
