"""Among several writers, an entry's file is written and synced before the table's lock is taken."""

import errno
import fcntl
import os
import sqlite3
import stat
from contextlib import contextmanager

import pytest
from support.extension import connect
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls
from support.upkeep import call
from support.views import stored_rows
from support.writing import flush, insert_ids, open_lance


@pytest.fixture
def pair(table):
    """A probed writer that has met another, which has met it. They have written the ids 0 to 3."""
    writers = open_lance(table, connect_probed(timeout=0)), open_lance(table, connect(timeout=0))
    for id in range(4):
        insert_ids(writers[id % 2], id)
    return writers


@contextmanager
def locked(table):
    directory = os.open(table, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(directory)


def at_file_syncs(action):
    """Gives a list with the outcomes of `action`, and the observer that fills it."""
    outcomes = []

    def observe(name, file):
        if name == "fsync" and stat.S_ISREG(os.fstat(file).st_mode):
            outcomes.append(action(len(outcomes)))
            return outcomes[-1]
        return None

    return outcomes, disk_calls(observe)


def assert_whole(table, count):
    assert sorted(id for (id,) in stored_rows(table, "id")) == list(range(count))
    assert not list(table.rglob(".tmp*"))


def test_another_writer_commits_during_the_only_sync_of_the_file(table, pair):
    db, other = pair
    syncs, watching = at_file_syncs(lambda _: insert_ids(other, 4))
    with watching:
        insert_ids(db, 5)
    assert len(syncs) == 1
    assert_whole(table, 6)


def test_the_entry_outlasts_a_power_cut(table, pair, tmp_path):
    disk = Disk(table)
    with disk_calls(disk.observe):
        insert_ids(pair[0], 4)
    assert_whole(restore(disk.image(keep_names=False), tmp_path / "cut.lance"), 5)


@pytest.mark.parametrize("change", ["flush", "version", "removal", "failure"])
def test_a_file_that_no_longer_serves_is_written_again(table, pair, change):
    db, other = pair

    def meanwhile(number):
        if number == 0 and change == "flush":
            flush(other)
        elif number == 0 and change == "version":
            call("lance_create_index", table, "id")
        elif number == 0 and change == "removal":
            next(table.rglob(".tmp*")).unlink()
        return errno.EIO if number == 0 and change == "failure" else None

    syncs, watching = at_file_syncs(meanwhile)
    with watching:
        insert_ids(db, 4)
    assert len(syncs) > 1
    assert_whole(table, 5)


def test_a_commit_that_is_busy_leaves_no_file_and_its_rows_are_not_those_of_the_next(table, pair):
    db, _ = pair
    with locked(table), pytest.raises(sqlite3.OperationalError, match="locked"):
        insert_ids(db, 9)
    assert_whole(table, 4)
    insert_ids(db, 4)
    assert_whole(table, 5)
