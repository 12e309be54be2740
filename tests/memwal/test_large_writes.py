"""Large commits are written in steps, and large flushes write while they still encode."""

import contextlib
import errno
import itertools
import os
import random
import shutil
import sqlite3

import pytest
from support.oracle import UNSHARDED, create_table, lance_flush, lance_rows
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls, short_writes
from support.shard_files import mem_wal_dir, read_manifest, wal_path
from support.writing import flush, insert, open_lance

BLOCK = 4096


def text_rows(*sizes):
    chance = random.Random(1)
    return [(id, chance.randbytes(size // 2).hex(), 0.5) for id, size in enumerate(sizes)]


@pytest.mark.parametrize("blocks", [64, 256, 700])
@pytest.mark.parametrize("rest", [0, 8, BLOCK - 8])
def test_a_large_entry_of_any_size_survives_a_power_cut(tmp_path, table, blocks, rest):
    insert(open_lance(trial := create_table(tmp_path / "trial.lance")), *text_rows(8))
    size = blocks * BLOCK + rest
    expected = text_rows(size - wal_path(trial, UNSHARDED, 1).stat().st_size + 8)
    disk = Disk(table)
    with disk_calls(disk.observe):
        insert(open_lance(table, connect_probed()), *expected)
    after = restore(disk.image(keep_names=False), tmp_path / "after.lance")
    assert wal_path(after, UNSHARDED, 1).stat().st_size == size
    lance_flush(after)
    assert lance_rows(after) == expected


@pytest.mark.parametrize("most_bytes", [1001, 50_001])
def test_a_disk_that_takes_a_part_of_each_write(tmp_path, table, most_bytes):
    db, expected = open_lance(table, connect_probed(), sync="off"), text_rows(*[200] * 5000)
    calls = []
    with short_writes(most_bytes), disk_calls(lambda call, _: calls.append(call)):
        insert(db, *expected)
        replayed = shutil.copytree(table, tmp_path / "replayed.lance")
        flush(db)
    assert calls.count("write") > 1_000_000 / most_bytes
    lance_flush(replayed)
    assert lance_rows(table) == lance_rows(replayed) == expected


def files_open_in(table):
    """Other threads of the process open files of their own, so a count would not do."""
    paths = []
    for descriptor in os.listdir("/dev/fd"):
        with contextlib.suppress(OSError):
            paths.append(os.readlink(f"/dev/fd/{descriptor}"))
    return [path for path in paths if path.startswith(str(table.resolve()))]


def until_there_is_room(table, action, check_failure):
    """Fills the disk at each system call in turn, and gives how many there were."""
    for room in itertools.count():
        calls = itertools.count()
        with disk_calls(lambda *_: next(calls) >= room and errno.ENOSPC):  # noqa: B023
            try:
                action()
                return room
            except sqlite3.OperationalError as error:
                assert "No space left on device" in str(error)
        assert files_open_in(table) == []
        check_failure()


def test_a_disk_that_fills_during_a_large_entry(table):
    db, expected = open_lance(table, connect_probed()), text_rows(2_500_000)
    insert(db, (0, "replaced", 0.5))

    def check_failure():
        assert not list(wal_path(table, UNSHARDED, 1).parent.glob(".tmp*"))

    assert until_there_is_room(table, lambda: insert(db, *expected), check_failure) >= 6
    lance_flush(table)
    assert lance_rows(table) == expected


@pytest.mark.parametrize("threads", ["1", "4"])
def test_a_disk_that_fills_during_a_large_flush(table, monkeypatch, threads):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", threads)
    db, expected = open_lance(table, connect_probed(), sync="off"), text_rows(*[200] * 5000)
    insert(db, *expected)

    def check_failure():
        found = {path.name for path in (mem_wal_dir(table) / UNSHARDED).glob("*_gen_*")}
        assert found == {entry.path for entry in read_manifest(table, UNSHARDED).sstables}

    assert until_there_is_room(table, lambda: flush(db), check_failure) > 15
    assert lance_rows(table) == expected


def test_files_that_were_started_early_survive_a_power_cut(tmp_path, table):
    disk, expected = Disk(table), text_rows(*[200] * 5000)
    with disk_calls(disk.observe):
        insert(db := open_lance(table, connect_probed(), sync="off"), *expected)
        flush(db)
    after = restore(disk.image(keep_names=False), tmp_path / "after.lance")
    assert wal_path(after, UNSHARDED, 1).read_bytes() == wal_path(table, UNSHARDED, 1).read_bytes()
    assert lance_rows(after) == expected
