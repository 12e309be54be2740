"""Interleavings and failures in a shard that several of our writers share."""

import errno
import fcntl
import os
import shutil

import lance
import pyarrow as pa
import pytest
from support.extension import rows
from support.oracle import UNSHARDED, lance_flush, lance_ids
from support.probe import (
    FAIL,
    connect_probed,
    creates,
    disk_calls,
    once_before,
    reads_entry,
    store_requests,
)
from support.shard_files import commit_change, hint_path, wal_path
from support.views import stored_rows
from support.writing import (
    flush,
    insert,
    insert_ids,
    open_lance,
    open_unlocked,
    refused,
    simple_row,
    unflushed_ids,
)


def is_locked(table):
    directory = os.open(table, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    except BlockingIOError:
        return True
    finally:
        os.close(directory)


def test_an_idle_writer_goes_on_after_its_last_token_is_forgotten(table):
    idle, busy = open_lance(table), open_lance(table)
    insert_ids(idle, 0)
    for id in range(1, 70):
        insert_ids(busy, id)
    flush(busy)
    insert_ids(idle, 70)
    flush(idle)
    assert lance_ids(table) == list(range(71))


def test_a_commit_that_could_not_be_confirmed_does_not_fail_the_next(table):
    idle, busy = open_lance(table, connect_probed()), open_lance(table)
    insert_ids(idle, 0)
    with (
        store_requests(lambda _: FAIL if any(map(creates("wal"), seen[:-1])) else None) as seen,
        refused("may have been written"),
    ):
        insert_ids(idle, 1)
    for id in range(2, 70):
        insert_ids(busy, id)
    flush(busy)
    insert_ids(idle, 70)
    flush(idle)
    assert lance_ids(table) == list(range(71))


def test_entries_without_a_manifest_are_read_once(table):
    insert_ids(open_lance(table), 1)
    shutil.rmtree(hint_path(table, UNSHARDED).parent)
    db = open_lance(table, connect_probed())
    with store_requests(lambda request: FAIL if len(seen) > 500 else None) as seen:
        insert_ids(db, 2)
    assert unflushed_ids(open_lance(table)) == [1, 2]


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("has_twin", [False, True])
def test_a_dropped_table_leaves_no_lock(table, end, has_twin):
    db = open_lance(table)
    insert_ids(db, 1)
    if has_twin:
        assert unflushed_ids(open_lance(table, db, "twin"), "twin") == [1]
    db.execute("BEGIN")
    db.execute("DELETE FROM t WHERE id = 2")
    assert is_locked(table)
    db.execute("DROP TABLE t")
    db.execute(end)
    assert not is_locked(table)


def test_a_manifest_that_lost_our_fields_does_not_make_a_writer_alone(table):
    first, second = open_unlocked(table), open_lance(table)
    insert_ids(first, 1)
    insert_ids(second, 2)
    commit_change(table, UNSHARDED, shared_epoch=0, is_joined=False)
    flush(first)
    assert lance_ids(table) == [1, 2]


def test_entries_that_are_read_again_are_checked_for_ghosts_again(table):
    flusher, other = open_lance(table, connect_probed()), open_lance(table)
    reader = open_lance(table, connect_probed())
    insert_ids(other, 0)
    insert_ids(flusher, 1)

    def write_behind_the_cut():
        insert_ids(other, 2)
        assert unflushed_ids(reader) == [0, 1, 2]

    def leave_a_ghost():
        flush(other)
        wal_path(table, UNSHARDED, 4).write_bytes(wal_path(table, UNSHARDED, 1).read_bytes())

    with store_requests(once_before(creates("manifest"), write_behind_the_cut)):
        flush(flusher)
    with store_requests(once_before(reads_entry, leave_a_ghost)):
        assert rows(reader, "SELECT id FROM t ORDER BY id") == [(0,), (1,), (2,)]


def test_an_owed_flush_may_meet_new_columns(table):
    stale = open_unlocked(table, max_memtable_rows=1)
    with store_requests(lambda request: FAIL if "_gen_" in request.key else None):
        insert_ids(stale, 1)
    added = [pa.field(f"c{i}", pa.int64()) for i in range(40)]
    lance.dataset(str(table)).add_columns(added)
    insert(open_lance(table), (2, "n2", 1.0, *range(40)))
    insert_ids(stale, 3)
    found = [row[3:] for row in rows(open_lance(table), "SELECT * FROM t ORDER BY id")]
    assert found == [(None,) * 40, tuple(range(40)), (None,) * 40]


def test_a_synced_commit_makes_the_cursor_that_it_rests_on_durable(table):
    hasty = open_lance(table, connect_probed(), sync="off")
    careful = open_lance(table, connect_probed())
    insert_ids(careful, 0)
    insert_ids(hasty, 1)
    manifests, synced = hint_path(table, UNSHARDED).parent, []

    def syncs_manifests(name, file):
        return name == "fsync" and os.path.samestat(os.fstat(file), manifests.stat())

    with disk_calls(lambda *call: errno.EIO * syncs_manifests(*call)), refused("sync"):
        flush(hasty)
    with disk_calls(lambda *call: synced.append(syncs_manifests(*call))):
        insert_ids(careful, 2)
        insert_ids(careful, 3)
    assert synced.count(True) == 1


def test_a_claim_that_is_lost_while_entries_are_read_adds_no_rows_to_the_wal(table):
    lance_flush(table, [simple_row(0)])
    db = open_unlocked(table)
    claim = lambda: commit_change(table, UNSHARDED, writer_epoch=9)  # noqa: E731
    with store_requests(once_before(reads_entry, claim)), refused("wrote no rows.*fenced"):
        insert_ids(db, 1)
    assert stored_rows(table, "id") == [(0,)]
