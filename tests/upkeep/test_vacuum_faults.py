"""A vacuum is stopped at every point. The rows stay as they were, and the next one finishes."""

import itertools
import shutil
import sqlite3

import pytest
from support.extension import rows
from support.oracle import UNSHARDED, lance_flush, lance_ids
from support.power_cut import Disk, restore
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, store_requests
from support.shard_files import hint_path, mem_wal_dir, read_manifest, stop_sharing
from support.upkeep import call, create
from support.vacuuming import (
    DAY,
    compact_with_lance,
    flush_generations,
    let_time_pass,
    listed_generations,
    problems,
    sstable_directories,
    vacuum,
)
from support.writing import flush, insert_ids, open_memtable, simple_row

IDS = list(range(10))


class Workload:
    """A table with garbage of every kind, a pending SSTable and an unflushed row."""

    def __init__(self, directory):
        self.template = table = create(directory / "template.lance")
        flush_generations(table, 2)
        compact_with_lance(table)
        (mem_wal_dir(table) / UNSHARDED / "wal" / ".tmp1").write_bytes(b"x")
        flush_generations(table, 1, first_id=6)
        insert_ids(open_memtable(table), 9)
        stop_sharing(table)
        hint_path(table, UNSHARDED).write_text('{"version":2}')
        self.copies = (directory / f"{n}.lance" for n in itertools.count())
        finished = self.copy()
        result = vacuum(finished)
        assert all(
            result[kind] for kind in ["sstables", "wal_entries", "shard_manifests", "leftovers"]
        )
        self.finished = self.names(finished)

    def copy(self):
        table = shutil.copytree(self.template, next(self.copies))
        let_time_pass(table, 2 * DAY)
        return table

    @staticmethod
    def names(table):
        """Empty directories too, but not the manifests, of which a late trim keeps one more."""
        found = mem_wal_dir(table).rglob("*")
        return {path.relative_to(table) for path in found if path.parent.name != "manifest"}

    def check(self, table, with_lance):
        db = open_memtable(table)
        assert sorted(lance_ids(table) + [id for (id,) in rows(db, "SELECT id FROM t")]) == IDS
        assert {code for code, _ in problems(table)} <= {"shard_hint_wrong"}
        vacuum(table)
        assert self.names(table) == self.finished and listed_generations(table) == [3]
        assert problems(table) == []
        if with_lance:
            lance_flush(table, [simple_row(10)])
            assert lance_ids(table) == [*IDS, 10]
        shutil.rmtree(table)


@pytest.fixture
def workload(scratch):
    return Workload(scratch)


def probed_vacuum(table):
    return call("lance_vacuum", table, db=connect_probed(), older_than="0s")


@pytest.mark.parametrize("verdict", [FAIL, LOSE_REPLY], ids=["fail", "lose reply"])
def test_a_failure_at_every_store_request(workload, verdict):
    table = workload.copy()
    with store_requests() as requests:
        probed_vacuum(table)
    assert {"create", "replace", "sync", "delete", "rmdir"} < {r.operation for r in requests}
    failures = 0
    for fault, request in enumerate(requests, 1):
        if verdict == LOSE_REPLY and request.operation in ("list", "read", "stat"):
            continue  # the same as failing
        table = workload.copy()
        with store_requests(lambda _: len(seen) == fault and verdict) as seen:  # noqa: B023
            try:
                probed_vacuum(table)
            except sqlite3.OperationalError as error:
                assert "injected fault" in str(error)
                failures += 1
        workload.check(table, with_lance=fault % 8 == 0)
    assert failures > 30


def forget_contents(disk, paths):
    for path in paths:
        if path.is_file():
            del disk.contents[path.stat().st_ino]


def test_a_power_cut_at_every_point(workload):
    table = workload.copy()
    disk, cuts = Disk(table), {}

    def cut(_request=None):
        """The disk may keep every deletion so far, while it loses whatever was not synced."""
        deleted = {request.key for request in seen if request.operation == "delete"}
        synced = disk.image(False)
        swept = {path: content for path, content in synced.items() if str(path) not in deleted}
        for image in [disk.image(True), synced, swept]:
            cuts[frozenset(item for item in image.items() if ".tmp" not in item[0].name)] = image

    with store_requests(cut) as seen, disk_calls(lambda *call: cut() or disk.observe(*call)):
        probed_vacuum(table)
    cut()
    assert len(cuts) > 20
    for number, image in enumerate(cuts.values()):
        after = restore(image, next(workload.copies))
        let_time_pass(after, 2 * DAY)
        workload.check(after, with_lance=number % 4 == 0)


def test_what_lance_did_not_sync_is_synced_before_its_other_copy_goes(scratch):
    table = create(scratch / "t.lance")
    older = set(table.rglob("*"))
    lance_flush(table, [simple_row(0)], [simple_row(1)])
    compact_with_lance(table)
    lance_flush(table, [simple_row(2)], [simple_row(3)])
    disk = Disk(table)
    forget_contents(disk, [path for path in table.rglob("*") if path not in older])
    with disk_calls(disk.observe):
        result = probed_vacuum(table)
    assert (result["sstables"], result["wal_entries"]) == (1, 3)
    assert lance_ids(restore(disk.image(keep_names=True), scratch / "after.lance")) == [0, 1, 2, 3]


@pytest.mark.parametrize("rival", ["vacuum", "flush"])
def test_a_rival_between_any_two_requests(workload, rival):
    def run(moment):
        table = workload.copy()

        def interfere(_):
            if len(seen) == moment and rival == "vacuum":
                call("lance_vacuum", table, older_than="0s")
            elif len(seen) == moment:
                flush(open_memtable(table), "all")

        with store_requests(interfere) as seen:
            probed_vacuum(table)
        return table, seen

    pending, epoch = {"vacuum": ([3], 3), "flush": ([3, 4], 4)}[rival]
    for moment in [n for n, request in enumerate(run(None)[1], 1) if request.starts_batch]:
        table, _ = run(moment)
        vacuum(table)
        assert listed_generations(table) == sorted(sstable_directories(table)) == pending
        assert read_manifest(table, UNSHARDED).writer_epoch == epoch
        assert problems(table) == []
        shutil.rmtree(table)
