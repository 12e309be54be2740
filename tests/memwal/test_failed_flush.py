"""A flush that fails takes its files away again, unless a manifest may list them."""

import errno
import itertools
import os
import shutil
import sqlite3
import stat
from contextlib import nullcontext

import pytest
from support.oracle import UNSHARDED, lance_flush, lance_ids
from support.probe import (
    FAIL,
    LOSE_REPLY,
    connect_probed,
    creates,
    disk_calls,
    once_before,
    store_requests,
)
from support.shard_files import commit_change, mem_wal_dir, read_manifest
from support.writing import flush, insert_ids, open_lance, refused


def directories(table):
    return sorted(path.name for path in (mem_wal_dir(table) / UNSHARDED).glob("*_gen_*"))


def listed(table):
    return sorted(entry.path for entry in read_manifest(table, UNSHARDED).sstables)


def test_a_full_disk_leaves_no_unlisted_directory(table):
    insert_ids(db := open_lance(table, connect_probed()), 1, 1, 2)
    for room in itertools.count():
        calls = itertools.count()
        with disk_calls(lambda *_: next(calls) >= room and errno.ENOSPC):  # noqa: B023
            try:
                flush(db)
                break
            except sqlite3.OperationalError as error:
                assert "No space left on device" in str(error)
        assert directories(table) == listed(table)
    assert room > 15 and lance_ids(table) == [1, 2]


@pytest.mark.parametrize("verdict", [FAIL, LOSE_REPLY], ids=["fail", "lose reply"])
def test_retries_of_the_automatic_flush_pile_nothing_up(table, verdict):
    db = open_lance(table, connect_probed(), max_memtable_rows=1)
    with store_requests(lambda request: request.operation == "write" and verdict):
        insert_ids(db, 1)
        for _ in range(3):
            with refused("automatic flush"):
                insert_ids(db, 2)
    assert directories(table) == []


def test_a_fenced_flush_removes_its_files(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)
    with (
        store_requests(
            once_before(
                creates("manifest"), lambda: commit_change(table, UNSHARDED, writer_epoch=2)
            )
        ),
        refused("fenced"),
    ):
        flush(db)
    assert directories(table) == []


def test_the_files_stay_if_the_manifest_may_have_been_written(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)
    with (
        store_requests(lambda request: request.operation == "create" and LOSE_REPLY),
        refused("injected fault"),
    ):
        flush(db)
    assert lance_ids(table) == [1]


def test_a_file_system_that_cannot_sync_directories(table):
    def decide(call, descriptor):
        return call == "fsync" and stat.S_ISDIR(os.fstat(descriptor).st_mode) and errno.EINVAL

    insert_ids(open_lance(table), 1)
    with disk_calls(decide):
        insert_ids(db := open_lance(table, connect_probed()), 2)
        flush(db)
    assert lance_ids(table) == [1, 2]


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_flush_whose_first_files_vanish_after_another_has_flushed(table, is_ours):
    insert_ids(db := open_lance(table, connect_probed()), 1)

    def take_over(request):
        if request.operation == "write" and request.starts_batch:
            [started] = directories(table)
            shutil.rmtree(mem_wal_dir(table) / UNSHARDED / started)
            flush(open_lance(table)) if is_ours else lance_flush(table)

    with store_requests(take_over), nullcontext() if is_ours else refused("fenced"):
        assert flush(db) == []
    assert directories(table) == listed(table) and lance_ids(table) == [1]
