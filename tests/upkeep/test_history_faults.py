"""Each request fails in turn, for good, or the power goes, in the calls that undo and back up.

The rows are always those from before or from after, and a second call finishes the work.
"""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import lance
import pytest
from support.history import all_rows, backup, damage_found, disable, restore, tag, tags
from support.power_cut import Disk
from support.power_cut import restore as bring_back
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, store_requests
from support.repairing import repair
from support.trading import keys_by_bucket, removes_record, stop_before, trade, with_two_shards
from support.upkeep import (
    SIMPLE_COLUMNS,
    alter,
    base_rows,
    compact,
    create,
    flushed,
    maintain,
    new_row,
)
from support.writing import insert, open_lance

STRIDE = int(os.environ.get("WALK_STRIDE", "25"))  # 1 fails every request in every way
DECISIVE = {
    "fails_once": ["delete"],
    "loses_its_reply": ["create"],
    "is_the_last": ["create", "replace"],
}


def write(table, *rows):
    with closing(open_lance(table)) as db:
        insert(db, *rows)


class Tag:
    def prepare(self, table):
        alter(create(table), "ADD COLUMN a TEXT")
        tag(table, "a", at=1)

    def run(self, table, db=None):
        tag(table, "a", move="true", db=db)

    def check(self, table, finished):
        assert tags(table)["a"] in ([2] if finished else [1, 2])


class Restore:
    def prepare(self, table):
        flushed(create(table), new_row(1))
        compact(table)

    def run(self, table, db=None):
        assert restore(table, 1, db=db)["version"] == 3

    def check(self, table, finished):
        assert all_rows(table) == [new_row(1)]
        assert not finished or (base_rows(table), tags(table)) == ([], {})


class Disable:
    def prepare(self, table):
        flushed(create(table), new_row(1))
        write(table, new_row(2))

    def run(self, table, db=None):
        disable(table, db=db)

    def check(self, table, finished):
        assert all_rows(table) == [new_row(1), new_row(2)]
        if finished:
            assert base_rows(table) == all_rows(table)
            assert not lance.dataset(str(table)).mem_wal_index_details()


class FirstBackup:
    """Without a key, a row that is in two places shows twice."""

    def prepare(self, table):
        table.parent.mkdir()
        self.source = create(table.parents[1] / "source", SIMPLE_COLUMNS.replace("PRIMARY KEY", ""))
        flushed(self.source, new_row(1))
        write(self.source, new_row(2))
        self.least = 2

    def run(self, table, db=None):
        backup(self.source, table, db=db)

    def check(self, table, finished):
        if finished or any(table.glob("_versions/*.manifest")):
            found, wanted = all_rows(table), all_rows(self.source)
            assert found == wanted[: len(found)] and len(found) >= self.least
            assert not finished or (found == wanted and damage_found(table) == [])


class LaterBackup(FirstBackup):
    def prepare(self, table):
        super().prepare(table)
        self.run(table)
        flushed(self.source, new_row(3))
        flushed(self.source, new_row(4))
        maintain(self.source)
        flushed(self.source, new_row(5))
        write(self.source, new_row(6))
        write(self.source, new_row(7))


class BackupOfRestore(FirstBackup):
    def prepare(self, table):
        super().prepare(table)
        compact(self.source)
        self.run(table)
        restore(self.source, 1)


class BackupOfTrade:
    """Its rows have traded keys between shards."""

    def prepare(self, table):
        table.parent.mkdir()
        keys = keys_by_bucket(table.parents[1] / "keys", 3)
        self.source = with_two_shards(table.parents[1] / "source", keys)
        backup(self.source, table)
        self.before = all_rows(table)
        trade(self.source, keys)
        compact(self.source)

    def run(self, table, db=None):
        backup(self.source, table, db=db)

    def check(self, table, finished):
        assert all_rows(table) in [all_rows(self.source), *([] if finished else [self.before])]
        assert not finished or damage_found(table) == []


class RepairOfStoppedBackup(BackupOfTrade):
    def prepare(self, table):
        super().prepare(table)
        stop_before(self.source, table, removes_record)

    def run(self, table, db=None):
        repair(table, accept_loss="true", db=db)

    def check(self, table, finished):
        assert all_rows(table) == self.before
        assert not finished or damage_found(table) == []


BACKUPS = [FirstBackup, LaterBackup, BackupOfRestore, BackupOfTrade, RepairOfStoppedBackup]


@pytest.fixture(params=[Tag, Restore, Disable, *BACKUPS])
def work(request, env):
    env["LANCE_SQLITE_THREADS"] = "1"
    return request.param()


def recover(work, table, acknowledged):
    work.check(table, acknowledged)
    work.run(table)
    work.check(table, finished=True)


def copied(root, name):
    return shutil.copytree(root / "template", root / name) / "t.lance"


def is_first_of_its_kind(request, earlier):
    """Within one SSTable's directory, which nothing lists yet, all files are alike."""
    directory, is_inside, _ = request.key.partition("_gen_")
    return not is_inside or not any(
        each.operation == request.operation and each.key.startswith(directory) for each in earlier
    )


@pytest.mark.parametrize("fault", ["fails_once", "loses_its_reply", "is_the_last"])
def test_a_fault_at_every_request(work, scratch, fault):
    work.prepare(scratch / "template" / "t.lance")
    with store_requests() as plain:
        work.run(copied(scratch, "plain"), connect_probed())
    outcomes = set()
    for target, request in enumerate(plain):
        if STRIDE > 1 and not is_first_of_its_kind(request, plain[:target]):
            continue
        if target % STRIDE and request.operation not in DECISIVE[fault]:
            continue
        table, numbers, acknowledged = copied(scratch, str(target)), itertools.count(), False

        def decide(_request, target=target, numbers=numbers):
            if (number := next(numbers)) == target:
                return LOSE_REPLY if fault == "loses_its_reply" else FAIL
            return FAIL if number > target and fault == "is_the_last" else None

        with store_requests(decide), suppress(sqlite3.OperationalError):
            work.run(table, connect_probed())
            acknowledged = True
        outcomes.add(acknowledged)
        recover(work, table, acknowledged)
    assert False in outcomes


@pytest.mark.parametrize("keep_names", [False, True] if STRIDE == 1 else [False])
def test_a_power_cut_at_every_system_call(work, scratch, keep_names):
    root = scratch / "disk"
    work.prepare(root / "t.lance")
    disk, cuts = Disk(root), {}

    def cut(acknowledged):
        image = disk.image(keep_names)
        cuts[frozenset(i for i in image.items() if ".tmp" not in i[0].name), acknowledged] = image

    with disk_calls(lambda call, file: cut(False) or disk.observe(call, file)):
        work.run(root / "t.lance", connect_probed())
    cut(acknowledged=True)
    assert len(cuts) >= 2
    for number, ((_, acknowledged), image) in enumerate(cuts.items()):
        recover(work, bring_back(image, scratch / str(number)) / "t.lance", acknowledged)
