"""lance_repair on damage that nobody chose. REPAIR_SEEDS=n tries every file of so many tables."""

import os
import random
import shutil
from contextlib import closing, suppress

import pytest
from support.damage import halved, removed, written
from support.oracle import to_table
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls
from support.releases import RELEASES, in_release
from support.repairing import (
    KINDS,
    Grower,
    assert_loss_was_announced,
    base_of,
    errors,
    grow,
    opened,
    our_rows,
    repair,
    repair_as_advised,
    use_shard_with_lance,
    use_with_lance,
)
from support.shard_files import number_of
from support.writing import flush, insert, open_rows

SEEDS = int(os.environ.get("REPAIR_SEEDS", "0"))
FIRST_SEED = int(os.environ.get("REPAIR_FIRST_SEED", "0"))
SAMPLE = 4
WAYS = {"removed": removed, "emptied": lambda path: written(path, b""), "cut": halved}
SEED_RANGE = range(FIRST_SEED, FIRST_SEED + max(SEEDS, 1))


def files_of(table):
    """In an order that random names do not change."""
    files = [path for path in table.rglob("*") if path.is_file()]
    return [path.relative_to(table) for path in sorted(files, key=lambda p: p.stat().st_mtime_ns)]


def is_last_wal_entry(table, name):
    if name.parent.name != "wal":
        return False
    return number_of(name.name) == max(map(number_of, os.listdir(table / name.parent)))


def write_through_stale(handle, table):
    """Each write fails, or does exactly what it says."""
    victim = base_of(table)[0][0]
    before = base_of(table)
    with suppress(OSError, RuntimeError, ValueError):
        handle.delete(f"id = {victim}")
    after = base_of(table)
    assert set(after) <= set(before)
    assert {row[0] for row in set(before) - set(after)} <= {victim}
    expected = after
    with suppress(OSError, RuntimeError, ValueError):
        handle.insert(to_table(handle.schema, [(-1, "stale", 0.5)]))
        expected = [(-1, "stale", 0.5), *after]
    assert base_of(table) == expected


@pytest.mark.parametrize("seed", SEED_RANGE)
def test_each_file_removed_emptied_or_cut(scratch, seed):
    repaired = []
    for kind in KINDS:
        original = grow(scratch / kind, kind, seed)
        before = our_rows(original), base_of(original)
        cases = [(name, way) for name in files_of(original) for way in WAYS]
        if not SEEDS:
            needed = [case for case in cases if case[0].parts[0] != "_transactions"]
            cases = random.Random(kind).sample(needed, SAMPLE)
        for name, way in cases:
            # Nothing in storage shows that such an entry ever was.
            if way == "removed" and is_last_wal_entry(original, name):
                continue
            print(kind, way, name)
            table = shutil.copytree(original, scratch / f"{kind}-{len(repaired)}")
            handle = opened(table)
            WAYS[way](table / name)
            losses = repair_as_advised(table)
            assert_loss_was_announced(losses, before, (our_rows(table), base_of(table)))
            if base_of(table):
                write_through_stale(handle, table)
            repaired.append((table, kind))
    use_all(repaired)


def use_all(repaired):
    tables = [table for table, _ in repaired]
    expected = [base_of(table) for table in tables]
    for release in RELEASES:
        assert in_release(release, use_with_lance, tables) == expected
    for table, kind in repaired:
        if kind in ("mem_wal", "vacuumed"):
            print(table)
            use_shard_with_lance(table)


def torn_images(disk, chance, count):
    """What was synced, and all names with each unsynced file whole, empty or cut by chance."""
    yield disk.image(keep_names=False)
    names = disk.image(keep_names=True)
    yield names
    for _ in range(count):
        image = dict(names)
        for path in sorted(names, key=lambda path: (disk.root / path).stat().st_mtime_ns):
            whole = (disk.root / path).read_bytes()
            if names[path] != whole:
                image[path] = chance.choice([whole, whole, b"", whole[: len(whole) // 2]])
        yield image


class Cut(Disk):
    """Lance uses inodes again unseen, so a file counts as synced only with its present bytes."""

    def image(self, keep_names):
        if not keep_names:
            return super().image(keep_names)
        return {
            path: content if content == (self.root / path).read_bytes() else b""
            for path, content in super().image(keep_names).items()
        }


def our_synced_writes(grower):
    with closing(open_rows("lance", grower.table, connect_probed())) as db:
        insert(db, grower.row(), grower.row())
        flush(db)


@pytest.mark.parametrize("seed", SEED_RANGE)
def test_what_a_power_cut_leaves_of_unsynced_commits(scratch, seed):
    repaired = []
    for kind in KINDS if SEEDS else ["keyed", "mem_wal"]:
        grower = Grower(scratch / kind, kind, seed)
        original = grower.grow()
        disk = Cut(original)
        with disk_calls(disk.observe):
            our_synced_writes(grower)
        synced = set(our_rows(original))
        states = [synced]
        steps = [grower.append, grower.upsert, grower.delete]
        if kind in ("mem_wal", "vacuumed"):
            steps = [grower.append, grower.lance_flush, grower.lance_flush]
        for step in grower.chance.sample(steps, len(steps)):
            step()
            states.append(set(our_rows(original)))
        for image in torn_images(disk, grower.chance, 12 if SEEDS else 2):
            table = restore(image, scratch / f"{kind}-{len(repaired)}")
            print(table)
            losses = repair_as_advised(table)
            after = our_rows(table)
            assert errors(table) == []
            assert len(set(after)) == len(after)
            assert set.intersection(*states) <= set(after) <= set.union(*states)
            assert losses or set(after) in states
            assert repair(table)["steps"] == []
            repaired.append((table, kind))
    use_all(repaired)
