"""Reading shard manifests. Lance has no call for it, so the rival is a Python protobuf script."""

import ctypes
import os

from bench.harness import case, compiled
from support.extension import connect, rows
from support.oracle import create_table
from support.shard_files import ShardManifest, invent_shard, measured_entry, mem_wal_dir, number_of
from support.shard_ids import bucket_shard_id

SHARDS, ENTRIES = 1024, 100
TOTALS = """
    SELECT count(*), sum(in_memory_bytes), sum(physical_rows), sum(primary_key_bytes)
    FROM lance_sstables(?)
"""
SIZES = ["in_memory_bytes", "physical_rows", "primary_key_bytes"]


def make_shards(table, scale):
    create_table(table, bucket_column="id", num_buckets=SHARDS)
    for bucket in range(SHARDS * scale):
        invent_shard(table, bucket_shard_id(bucket), ENTRIES)


def manifests_in_python(table):
    for shard in os.scandir(mem_wal_dir(table)):
        directory = f"{shard.path}/manifest"
        latest = max((n for n in os.listdir(directory) if n.endswith(".binpb")), key=number_of)
        with open(f"{directory}/{latest}", "rb") as file:
            yield ShardManifest.FromString(file.read())


def count_in_python(table):
    return (sum(len(manifest.sstables) for manifest in manifests_in_python(table)),)


def totals_in_python(table):
    count = memory = physical_rows = key_bytes = 0
    for manifest in manifests_in_python(table):
        for entry in manifest.sstables:
            count += 1
            memory += entry.in_memory_bytes
            physical_rows += entry.physical_rows
            key_bytes += entry.primary_key_bytes
    return count, memory, physical_rows, key_bytes


def compiled_floor():
    read_shards = ctypes.CDLL(str(compiled("read_shards"))).read_shards
    read_shards.restype = ctypes.c_int64
    return read_shards


def contenders(work, query, script, expected):
    table = work.data("shards", make_shards)
    stored_bytes = sum(path.stat().st_size for path in table.glob("*_mem_wal/*/manifest/*.binpb"))
    read_shards, directory = compiled_floor(), bytes(mem_wal_dir(table))

    def ours(timer):
        db = connect()
        with timer:
            [found] = rows(db, query, table)
        db.close()
        assert found == expected

    def python(timer):
        with timer:
            found = script(table)
        assert found == expected

    def floor(timer):
        with timer:
            found = read_shards(directory)
        assert found == stored_bytes

    return {"ours": ours, "Python protobuf": python, "floor": floor}


TITLE = "`lance_sstables` over 1,024 shards of 100 entries"


@case("sstables-count", f"{TITLE}: count them", rounds=21)
def count_entries(work):
    query = "SELECT count(*) FROM lance_sstables(?)"
    return contenders(work, query, count_in_python, (SHARDS * work.scale * ENTRIES,))


@case("sstables-sums", f"{TITLE}: sum the three sizes", rounds=21)
def sum_sizes(work):
    shards = SHARDS * work.scale
    entries = [measured_entry(generation) for generation in range(1, ENTRIES + 1)]
    expected = (shards * ENTRIES, *(shards * sum(e[size] for e in entries) for size in SIZES))
    return contenders(work, TOTALS, totals_in_python, expected)
