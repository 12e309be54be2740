"""lance_repair when requests fail, when it is killed, and when the power goes."""

import itertools
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from support.damage import halved, removed, written
from support.doctor import sstable_path
from support.history import tags
from support.hosts import walk
from support.manifests import manifest_path
from support.oracle import UNSHARDED, to_table
from support.ordinary import make_table
from support.power_cut import Disk, restore
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, once_before, store_requests
from support.repairing import errors, opened, our_rows, repair
from support.shard_files import manifest_path as shard_manifest_path
from support.shard_files import manifest_versions, wal_path
from support.upkeep import call, compact, flushed, new_row, overtaken, with_backlog, with_fragments
from support.vacuuming import vacuum, wal_positions
from support.writing import insert, open_memtable, refused, snapshot

READS = ("read", "stat", "list")


@pytest.fixture
def healthy(scratch):
    table = with_fragments(scratch / "healthy", range(3), range(3, 6))
    call("lance_optimize", table)
    call("lance_create_index", table, "score")
    flushed(table, new_row(1), deleted=[2])
    flushed(table, new_row(10))
    with closing(open_memtable(table)) as db:
        for id in (20, 21, 22):
            insert(db, new_row(id))
    opened(table).insert(to_table(opened(table).schema, [new_row(30)]))
    return table


@pytest.fixture
def damaged(healthy):
    """Gives the table, and the rows that a repair leaves."""
    expected = [row for row in our_rows(healthy) if row[0] not in (21, 30)]
    removed(healthy / "data" / opened(healthy).get_fragments()[0].data_files()[0].path)
    removed(next(healthy.glob("_indices/*/page_data.lance")))
    removed(sstable_path(healthy, 1))
    halved(wal_path(healthy, UNSHARDED, max(wal_positions(healthy)) - 1))
    halved(shard_manifest_path(healthy, UNSHARDED, max(manifest_versions(healthy, UNSHARDED))))
    halved(manifest_path(healthy))
    return healthy, expected


def probed_repair(table, decide):
    with (
        closing(connect_probed()) as db,
        store_requests(decide) as seen,
        suppress(sqlite3.OperationalError),
    ):
        repair(table, db=db, accept_loss=True)
    return seen


def test_no_failing_read_passes_for_damage(healthy):
    before = snapshot(healthy)
    count = len(probed_repair(healthy, lambda request: None))
    assert count > 40
    for failing in range(count):
        turns = itertools.count()
        seen = probed_repair(healthy, lambda _, t=turns, n=failing: FAIL if next(t) == n else None)
        assert all(request.operation in READS for request in seen), seen[failing]
    assert snapshot(healthy) == before


def test_a_file_that_never_can_be_read_is_not_given_up(healthy):
    newest = manifest_path(healthy).name
    with (
        closing(connect_probed()) as db,
        refused("no proof of damage", healthy),
        store_requests(lambda request: FAIL if request.key.endswith(newest) else None),
    ):
        repair(healthy, db=db, accept_loss=True)


@pytest.mark.parametrize("outcome", [FAIL, LOSE_REPLY])
def test_a_repair_that_dies_at_any_write_is_finished_by_the_next(damaged, outcome):
    original, expected = damaged
    for last in itertools.count():
        table = shutil.copytree(original, original.with_name(f"copy-{last}"))
        writes = []

        def die(request, writes=writes, last=last):
            if len(writes) > last:
                return FAIL
            if request.operation not in READS:
                writes.append(request)
            return outcome if len(writes) > last else None

        probed_repair(table, die)
        repair(table, accept_loss=True)
        assert (our_rows(table), errors(table)) == (expected, []), writes[-1]
        assert tags(table) == {}
        if len(writes) <= last:
            break
    assert last > 20


def test_a_power_cut_during_a_repair_loses_nothing_more(damaged):
    original, expected = damaged
    disk, images = Disk(original), []

    def observe(call, descriptor):
        disk.observe(call, descriptor)
        if call == "fsync" and disk.image(False) not in images[-1:]:
            images.append(disk.image(False))

    with closing(connect_probed()) as db, disk_calls(observe):
        repair(original, db=db, accept_loss=True)
    assert len(images) > 10
    for number, image in enumerate([*images[::2], disk.image(True), disk.image(False)]):
        table = restore(image, original.with_name(f"cut-{number}"))
        done = repair(table, accept_loss=True)
        assert (our_rows(table), errors(table)) == (expected, [])
    assert done["lost_rows"] == 0


def test_a_plan_is_not_applied_to_another_writers_version(healthy):
    removed(healthy / "data" / opened(healthy).get_fragments()[-1].data_files()[0].path)

    def rival():
        opened(healthy).insert(to_table(opened(healthy).schema, [new_row(40)]))

    with refused("another writer came between"):
        overtaken(repair, healthy, rival, accept_loss=True)
    assert repair(healthy, accept_loss=True)["lost_rows"] == 1
    assert our_rows(healthy)[-1] == new_row(40)


@pytest.mark.parametrize("outer", ["cleanup", "repair"])
@pytest.mark.parametrize("maker", ["lance_compact", "lance_optimize"])
def test_a_cleanup_takes_no_file_that_a_repair_brings_back(scratch, maker, outer):
    """Only decoding shows the damage, so the cleanup does not pass over the table."""
    template, outcomes = with_fragments(scratch / "template", range(2), range(2, 4)), set()
    if maker == "lance_compact":
        flushed(template, new_row(0), new_row(1))
    call(maker, template)
    expected = our_rows(template)
    file = template / "data" / opened(template).get_fragments()[-1].data_files()[0].path
    written(file, bytes(file.stat().st_size))
    for target in itertools.count():
        table, counter = shutil.copytree(template, scratch / str(target)), itertools.count()
        before, done = opened(table).version, []

        def mend(db=None, table=table, done=done):
            with suppress(sqlite3.OperationalError):
                done.append(repair(table, db=db))

        def tidy(db=None, table=table):
            call("lance_cleanup", table, older_than="0s", db=db)

        def is_due(request, counter=counter, target=target):
            changes = request.operation not in READS or request.key.startswith("_refs")
            return changes and next(counter) == target

        first, second = (tidy, mend) if outer == "cleanup" else (mend, tidy)
        with store_requests(once_before(is_due, second)), closing(connect_probed()) as db:
            first(db)
        if next(counter) <= target:
            break
        assert tags(table) == {}
        assert our_rows(table) == expected if done else opened(table).version == before, target
        outcomes.add(bool(done))
    assert outcomes == {True, False}


def test_no_step_back_counts_on_sstables_that_a_vacuum_has_just_taken(scratch):
    table = scratch / "t"
    with_backlog(table)
    compact(table)
    version = opened(table).version
    file = table / "data" / opened(table).get_fragments()[-1].data_files()[0].path
    written(file, bytes(file.stat().st_size))
    decoded, vacuums = [], []

    def interpose(request):
        if request.operation == "read" and "_gen_2/data/" in request.key:
            decoded.append(request)
        if decoded and not vacuums and request.operation == "list" and "_versions" in request.key:
            vacuums.append(vacuum(table))

    with (
        closing(connect_probed()) as db,
        store_requests(interpose),
        refused("nothing was changed.*gives up 3 rows"),
    ):
        repair(table, db=db)
    assert opened(table).version == version


def test_no_failing_allocation_passes_for_damage(scratch):
    table = make_table(scratch, name="template")
    opened(table).delete("id = 1")
    opened(table).insert(to_table(opened(table).schema, [new_row(30)]))
    removed(next(table.glob("_deletions/*")))
    halved(manifest_path(table))
    mend = "SELECT lance_repair('t.lance', 'accept_loss=true') IS NULL"
    afterwards = f"{mend}; SELECT count(*) FROM lance_rows('t.lance')"
    expected, after_failure = walk(scratch, "", mend, afterwards, table)
    assert {tuple(expected)} == after_failure == {("0", "10")}
