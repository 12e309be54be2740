"""Storage fails, the power goes or the process is killed, and no acknowledged row is lost."""

import errno
import itertools
import random
import shutil
import sqlite3
import subprocess
import sys
import time

import pytest
from support.extension import ROOT, connect, rows
from support.oracle import UNSHARDED, create_table, lance_flush, lance_ids
from support.power_cut import Disk, restore
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, store_requests
from support.shard_files import read_manifest, wal_path
from support.shard_ids import bucket_shard_id
from support.writing import flush, insert_ids, open_lance, refused, simple_row, unflushed_ids

SHARDS = [bucket_shard_id(0), bucket_shard_id(1)]


class Workload:
    """Claims one shard from an earlier writer and one afresh, commits, rolls back and flushes."""

    def __init__(self, directory):
        self.template = create_table(
            directory / "template.lance", bucket_column="id", num_buckets=2
        )
        db = open_lance(self.template)
        db.execute("BEGIN")
        insert_ids(db, *range(100))
        self.ids = [
            [id for (id,) in rows(db, "SELECT id FROM t WHERE _shard_id = ?", shard)]
            for shard in SHARDS
        ]
        db.execute("ROLLBACK")
        insert_ids(db, self.ids[0][0])
        self.copies = (directory / f"{n}.lance" for n in itertools.count())

    def start(self):
        self.table = shutil.copytree(self.template, next(self.copies))
        self.db = open_lance(self.table, connect_probed())
        self.acknowledged, self.in_doubt = {self.ids[0][0]}, []
        self.disk = Disk(self.table)

    def commit(self, step):
        groups = [set(ids[2 * step : 2 * step + 2]) for ids in self.ids]
        self.in_doubt += groups
        try:
            insert_ids(self.db, *groups[0], *groups[1])
            self.acknowledged |= groups[0] | groups[1]
        except sqlite3.OperationalError as error:
            if "may have been written" not in str(error):
                del self.in_doubt[-2:]
            raise

    def roll_back(self):
        self.db.execute("BEGIN")
        try:
            insert_ids(self.db, self.ids[0][-1], self.ids[1][-1])
        finally:
            self.db.rollback()

    def steps(self):
        yield lambda: self.commit(1)
        yield self.roll_back
        yield lambda: self.commit(2)
        yield lambda: flush(self.db)
        yield lambda: self.commit(3)

    def expectation(self):
        return frozenset(self.acknowledged), tuple(map(frozenset, self.in_doubt))

    def check(self, table, expectation, lance_first=False):
        """Either writer can take the shards over, and then Lance finds the right rows."""
        acknowledged, in_doubt = expectation
        if not lance_first:
            flush(open_lance(table), "all")
        last = {ids[-2] for ids in self.ids}
        for shard, ids in zip(SHARDS, self.ids, strict=True):
            lance_flush(table, [simple_row(ids[-2])], shard=shard)
        found = set(lance_ids(table))
        whole = [group for group in in_doubt if group <= found]
        assert found == acknowledged.union(last, *whole)

    def check_image(self, image, expectation, lance_first=False):
        table = restore(image, next(self.copies))
        self.check(table, expectation, lance_first)
        shutil.rmtree(table)


@pytest.fixture
def workload(scratch):
    return Workload(scratch)


@pytest.mark.parametrize("keep_names", [False, True])
def test_a_power_cut_at_every_system_call(workload, keep_names):
    workload.start()
    cuts = {}

    def cut_then_observe(call=None, descriptor=None):
        image = workload.disk.image(keep_names)
        visible = frozenset(item for item in image.items() if ".tmp" not in item[0].name)
        cuts[visible, workload.expectation()] = image
        workload.disk.observe(call, descriptor)

    with disk_calls(cut_then_observe):
        for step in workload.steps():
            step()
            cut_then_observe()
    assert len(cuts) > 10
    for number, ((_, expectation), image) in enumerate(cuts.items()):
        workload.check_image(image, expectation, lance_first=number % 2)


@pytest.mark.parametrize("verdict", [FAIL, LOSE_REPLY], ids=["fail", "lose reply"])
def test_a_failure_at_every_store_request_and_then_a_power_cut(workload, verdict):
    def run(fault):
        workload.start()
        outcomes = []
        with (
            disk_calls(workload.disk.observe),
            store_requests(lambda request: len(seen) == fault and verdict) as seen,
        ):
            for step in workload.steps():
                try:
                    step()
                except sqlite3.OperationalError as error:
                    assert "injected fault" in str(error)
                    outcomes.append((workload.disk.image(False), workload.expectation()))
        return seen, outcomes

    requests, _ = run(None)
    assert {"list", "read", "stat", "create", "write", "replace", "sync"} == {
        request.operation for request in requests
    }
    failures = 0
    for fault, request in enumerate(requests, 1):
        if verdict == LOSE_REPLY and request.operation in ("list", "read", "stat"):
            continue  # the same as failing
        _, outcomes = run(fault)
        for image, expectation in outcomes:
            workload.check_image(image, expectation, lance_first=fault % 2)
        failures += len(outcomes)
        # The same connection goes on, and its next flush skips nothing.
        flush(workload.db, "all")
        assert unflushed_ids(workload.db) == []
        found = set(lance_ids(workload.table))
        assert found == workload.acknowledged.union(*(g for g in workload.in_doubt if g <= found))
    assert failures > 15


def test_a_full_disk_at_every_system_call(table):
    db = open_lance(table, connect_probed())
    acknowledged, failures = [], 0
    for room in itertools.count():
        calls = itertools.count()
        with disk_calls(lambda *_: next(calls) >= room and errno.ENOSPC):  # noqa: B023
            try:
                insert_ids(db, room)
                acknowledged.append(room)
                flush(db)
                break
            except sqlite3.OperationalError as error:
                assert "No space left on device" in str(error) and str(table) in str(error)
                failures += 1
        assert not list(table.rglob(".tmp*"))
    assert failures > 20 and len(acknowledged) > 10
    assert set(acknowledged) <= set(lance_ids(table))
    assert [entry.generation for entry in read_manifest(table, UNSHARDED).sstables][0] == 1


def test_entries_that_another_did_not_sync_are_synced_before_ours(tmp_path, table):
    insert_ids(open_lance(table, sync="off"), 1)
    disk = Disk(table)
    del disk.contents[wal_path(table, UNSHARDED, 1).stat().st_ino]
    with disk_calls(disk.observe):
        insert_ids(open_lance(table, connect_probed()), 2)
    after = restore(disk.image(keep_names=False), tmp_path / "after.lance")
    lance_flush(after)
    assert lance_ids(after) == [1, 2]


def test_a_failed_automatic_flush_is_reported_before_more_rows_are_accepted(table):
    db = open_lance(table, connect_probed(), max_memtable_rows=2)
    with store_requests(lambda request: request.operation == "write" and FAIL):
        insert_ids(db, 1, 2)
        with refused("automatic flush.*injected fault"):
            insert_ids(db, 3)
    assert unflushed_ids(db) == [1, 2]
    insert_ids(db, 4)
    assert (lance_ids(table), unflushed_ids(db)) == ([1, 2], [4])


def test_sigkill_at_random_moments(table):
    choose = random.Random(1)
    acknowledged = set()
    for round in range(12):
        writer = subprocess.Popen(
            [sys.executable, "-m", "support.busy_writer", table, str(round * 10_000), "10000"],
            cwd=ROOT / "tests",
            stdout=subprocess.PIPE,
            text=True,
        )
        first = writer.stdout.readline()
        time.sleep(choose.uniform(0, 0.04))
        writer.kill()
        acknowledged |= set(map(int, (first + writer.stdout.read()).split()))
        assert writer.wait() == -9
        if round % 4 == 1:
            lance_flush(table)
    flush(open_lance(table), "all")
    found = set(lance_ids(table))
    assert acknowledged <= found and len(found - acknowledged) <= 12
    errors = "SELECT code, path FROM lance_check(?) WHERE severity = 'error'"
    assert rows(connect(), errors, table) == []
