"""Each request fails in turn, or the power goes at each system call, while we commit.

The table always opens, its merged rows never change, and a second call finishes the work.
"""

import itertools
import sqlite3
from contextlib import closing

import lance
import pyarrow as pa
import pytest
from support.extension import connect, rows
from support.indexing import assert_filters, covered, create_index, drop_index, segments
from support.optimizing import optimize, sizes, with_lineage, with_sizes
from support.oracle import UNSHARDED, to_table
from support.power_cut import Disk, restore
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, store_requests
from support.shard_files import manifest_path, manifest_versions
from support.storage.paths import copy_tree
from support.upkeep import (
    base_rows,
    compact,
    create,
    enable,
    flushed,
    maintain,
    marks,
    merged_rows,
    new_row,
    with_backlog,
    with_fragments,
)
from support.writing import insert, open_lance, refused, simple_row


def has_version(table):
    return any((table / "_versions").glob("*.manifest"))


class Create:
    def prepare(self, table):
        (table.parent / "other").parent.mkdir(parents=True, exist_ok=True)
        (table.parent / "other").write_text("The table's directory is yet to be made.")

    def run(self, table, db=None):
        create(table, db=db)

    def is_finished(self, table):
        return has_version(table)

    def check(self, table, finished):
        if finished:
            assert base_rows(table) == [] and lance.dataset(str(table)).mem_wal_index_details()


class Enable:
    def prepare(self, table):
        schema = pa.schema([pa.field("id", "int64", False), ("name", "utf8"), ("score", "double")])
        lance.write_dataset(to_table(schema, [simple_row(1)]), str(table))

    def run(self, table, db=None):
        enable(table, key="id", db=db)

    def is_finished(self, table):
        return lance.dataset(str(table)).mem_wal_index_details() is not None

    def check(self, table, finished):
        assert base_rows(table) == [simple_row(1)]
        assert not finished or lance.dataset(str(table)).lance_schema.unenforced_primary_key()


class Compact:
    def prepare(self, table):
        self.rows = with_backlog(table, enable_stable_row_ids=True)

    def run(self, table, db=None):
        compact(table, max_bytes=1, db=db)

    def is_finished(self, table):
        return marks(table) == {UNSHARDED: 2}

    def check(self, table, finished):
        assert (base_rows if finished else merged_rows)(table) == self.rows


class CreateIndex:
    def prepare(self, table):
        with_fragments(table, range(5), range(5, 10), enable_stable_row_ids=True)

    def run(self, table, db=None):
        create_index(table, "id", db=db)

    def is_finished(self, table):
        return bool(segments(table, "id_idx"))

    def check(self, table, finished):
        assert base_rows(table) == list(map(simple_row, range(10)))
        assert not finished or assert_filters(table, "id > 2") == [7]


class DropIndex(CreateIndex):
    def prepare(self, table):
        super().prepare(table)
        super().run(table)

    def run(self, table, db=None):
        drop_index(table, "id_idx", db=db)

    def is_finished(self, table):
        return not super().is_finished(table)

    def check(self, table, finished):
        super().check(table, not finished)


class Optimize:
    def prepare(self, table):
        with_sizes(table, 3, 3, 3, enable_stable_row_ids=True)
        lance.dataset(str(table)).delete("id = 4")
        self.rows = with_lineage(table)

    def run(self, table, db=None):
        optimize(table, target_rows=5, db=db)

    def is_finished(self, table):
        return sizes(table) == [5, 3]

    def check(self, table, finished):
        assert with_lineage(table) == self.rows and self.is_finished(table) == finished


class Maintain(CreateIndex):
    def prepare(self, table):
        with_fragments(table, range(3), range(3, 6), range(6, 9))
        create_index(table, "id")
        with closing(open_lance(table)) as db:
            insert(db, simple_row(9))

    def run(self, table, db=None):
        maintain(table, db=db)

    def is_finished(self, table):
        return covered(table, "id_idx") == [[4]]

    def check(self, table, finished):
        with closing(open_lance(table)) as db:
            assert rows(db, "SELECT * FROM t ORDER BY id") == list(map(simple_row, range(10)))
        if finished:
            super().check(table, finished)


@pytest.fixture(params=[Maintain, Create, Enable, Compact, Optimize, CreateIndex, DropIndex])
def work(request, env):
    env["LANCE_SQLITE_THREADS"] = "1"
    return request.param()


def assert_no_file_is_left_over(table):
    if has_version(table):
        query = "SELECT path FROM lance_files(?) WHERE state = 'unreferenced'"
        assert rows(connect(), query, table) == []


def recover(work, table, acknowledged):
    finished = work.is_finished(table)
    assert finished or not acknowledged
    if not finished:
        work.check(table, finished=False)
        work.run(table)
    work.check(table, finished=True)


@pytest.mark.any_storage
@pytest.mark.parametrize("fault", [FAIL, LOSE_REPLY], ids=["fails", "loses_its_reply"])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "for_good"])
def test_a_fault_at_every_request(work, place, scratch, emulator, fault, lasting):
    if emulator and isinstance(work, Maintain | DropIndex):
        pytest.skip("its commits are those of the other walks")
    root = place if emulator else scratch
    work.prepare(root / "template" / "t.lance")
    with store_requests() as plain:
        work.run(copy_tree(root / "template", root / "plain") / "t.lance", connect_probed())
    outcomes = set()
    for target, request in enumerate(plain):
        # A read that loses its reply, or is followed by more faults, is like one that fails.
        # The steps of Maintain have walks of their own, so a sample of its many reads will do.
        # So it will on an emulator, where each step is slow and a read fails as on a disk.
        is_sampled = emulator or isinstance(work, Maintain)
        skips_reads = fault == LOSE_REPLY or lasting or (is_sampled and target % 8)
        if skips_reads and request.operation in ("read", "list", "stat"):
            continue
        table = copy_tree(root / "template", root / str(target)) / "t.lance"
        numbers = itertools.count()

        def decide(_request, target=target, numbers=numbers):
            number = next(numbers)
            return fault if number == target else FAIL if lasting and number > target else None

        try:
            with store_requests(decide) as seen:
                work.run(table, connect_probed())
            message = None
        except sqlite3.OperationalError as error:
            message = str(error)
            assert "injected fault" in message
        # On an object store a run does not always make the same requests as the plain one.
        hit = seen[min(target, len(seen) - 1)]
        if hit.operation == "create" and "_versions" in hit.key and fault == LOSE_REPLY:
            assert "may or may not have been committed" in message if lasting else not message
        if message and not lasting and "may or may not" not in message:
            assert_no_file_is_left_over(table)
        outcomes.add(message is None)
        recover(work, table, acknowledged=message is None)
    assert False in outcomes


@pytest.mark.parametrize("keep_names", [False, True])
def test_a_power_cut_at_every_system_call(work, scratch, keep_names):
    root = scratch / "disk"
    work.prepare(root / "t.lance")
    disk, cuts = Disk(root), {}

    def cut(acknowledged):
        image = disk.image(keep_names)
        visible = frozenset(item for item in image.items() if ".tmp" not in item[0].name)
        cuts[visible, acknowledged] = image

    def cut_then_observe(call, descriptor):
        cut(acknowledged=False)
        disk.observe(call, descriptor)

    with disk_calls(cut_then_observe):
        work.run(root / "t.lance", connect_probed())
    cut(acknowledged=True)
    assert len(cuts) >= 3
    for number, ((_, acknowledged), image) in enumerate(cuts.items()):
        recover(work, restore(image, scratch / str(number)) / "t.lance", acknowledged)


def test_a_mark_does_not_outlive_the_shard_manifest_that_it_follows(scratch, env):
    """Lance does not sync. A generation that was given out twice would be hidden by the mark."""
    env["LANCE_SQLITE_THREADS"] = "1"
    table = create(scratch / "t.lance")
    disk = Disk(table)
    flushed(table, new_row(1))
    listing = manifest_path(table, UNSHARDED, manifest_versions(table, UNSHARDED)[-1])
    with disk_calls(disk.observe):
        compact(table, db=connect_probed())
    assert disk.image(keep_names=False)[listing.relative_to(table)] == listing.read_bytes()


@pytest.mark.parametrize("threads", ["1", "4"])
def test_an_interrupt_leaves_the_finished_passes(table, env, threads):
    env["LANCE_SQLITE_THREADS"] = threads
    for id in range(3):
        flushed(table, new_row(id))
    db = connect_probed()

    def interrupt_in_the_second(request):
        if "_gen_2" in request.key:
            db.interrupt()

    with store_requests(interrupt_in_the_second), refused("interrupted"):
        compact(table, max_bytes=1, db=db)
    assert base_rows(table) == [new_row(0)] and len(merged_rows(table)) == 3
    assert compact(table, db=db)["sstables"] == 2
