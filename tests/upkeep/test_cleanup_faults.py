"""A cleanup is stopped at every point, and meets rivals. Every listed version stays readable."""

import errno
import itertools
import json
import shutil
import sqlite3
from contextlib import suppress

import lance
import pytest
from support.cleaning import PAST_IDS, cleanup, ids, ids_by_version, names, opened, with_past
from support.doctor import append, numbers
from support.extension import connect, rows
from support.power_cut import Disk, restore
from support.probe import FAIL, LOSE_REPLY, connect_probed, disk_calls, once_before, store_requests
from support.upkeep import problems

HINT = "_versions/latest_version_hint.json"
LIST = "_transactions/cleanup.unfinished"


class Workload:
    """Versions to remove around a tagged one, and a hint that is behind."""

    def __init__(self, directory):
        self.template = table = with_past(directory / "template.lance")
        opened(table).tags.create("kept", 3)
        (table / HINT).write_text('{"version":1}')
        self.rows = ids_by_version(table)
        self.copies = (directory / f"{n}.lance" for n in itertools.count())
        finished = self.copy()
        assert cleanup(finished)["versions"] == len(self.rows) - 2
        self.finished = self.lasting(finished)

    def copy(self):
        return shutil.copytree(self.template, next(self.copies))

    @staticmethod
    def lasting(table):
        found = {str(path.relative_to(table)) for path in table.glob("*/*")} | names(table)
        return {name for name in found if ".tmp" not in name} - {HINT}

    def check(self, table, with_lance):
        db = connect()
        listed = [
            version for (version,) in rows(db, "SELECT version FROM lance_versions(?)", table)
        ]
        assert {3, max(self.rows)} <= set(listed)
        for version in listed:
            query = "SELECT row ->> 'id' FROM lance_rows(?, ?) ORDER BY 1"
            assert [id for (id,) in rows(db, query, table, version)] == self.rows[version]
        if with_lance:
            assert ids_by_version(table).items() <= self.rows.items()
        found = {code for (code,) in rows(db, "SELECT code FROM lance_check(?)", table)}
        assert found <= ({"version_hint_wrong"} if len(listed) == len(self.rows) else set())
        cleanup(table)
        assert self.lasting(table) == self.finished
        shutil.rmtree(table)


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    return Workload(tmp_path_factory.mktemp("faults"))


def probed_cleanup(table):
    return cleanup(table, db=connect_probed())


@pytest.mark.parametrize("verdict", [FAIL, LOSE_REPLY], ids=["fail", "lose reply"])
def test_a_failure_at_every_store_request(workload, verdict):
    with store_requests() as requests:
        probed_cleanup(workload.copy())
    assert {"replace", "sync", "delete", "rmdir"} < {request.operation for request in requests}
    failures = 0
    for fault, request in enumerate(requests, 1):
        if verdict == LOSE_REPLY and request.operation in ("list", "read", "stat"):
            continue  # the same as failing
        table = workload.copy()
        with store_requests(lambda _: len(seen) == fault and verdict) as seen:  # noqa: B023
            try:
                probed_cleanup(table)
            except sqlite3.OperationalError as error:
                assert "injected fault" in str(error)
                failures += 1
        workload.check(table, with_lance=fault % 8 == 0)
    assert failures > 25


def test_a_power_cut_at_every_point(workload):
    table = workload.copy()
    disk, cuts = Disk(table), {}

    def cut(_request=None):
        """Of the deletions that are not synced, the disk may keep any."""
        deleted = {request.key for request in seen if request.operation == "delete"}
        files = {key for key in deleted if not key.startswith("_versions")}
        synced = disk.image(False)
        swept = {path: content for path, content in synced.items() if str(path) not in files}
        unlisted = {
            path: content for path, content in synced.items() if str(path) not in deleted & {LIST}
        }
        for image in [disk.image(True), synced, swept, unlisted]:
            cuts[frozenset(item for item in image.items() if ".tmp" not in item[0].name)] = image

    with store_requests(cut) as seen, disk_calls(lambda *call: cut() or disk.observe(*call)):
        probed_cleanup(table)
    cut()
    assert len(cuts) > 10
    for number, image in enumerate(cuts.values()):
        workload.check(restore(image, next(workload.copies)), with_lance=number % 4 == 0)


def test_what_lance_did_not_sync_is_synced_before_the_old_versions_go(workload):
    table = workload.copy()
    disk = Disk(table)
    for path in table.rglob("*"):
        if path.is_file() and "_refs" not in path.parts:
            del disk.contents[path.stat().st_ino]
    with disk_calls(disk.observe):
        probed_cleanup(table)
    after = restore(disk.image(keep_names=True), next(workload.copies))
    assert ids_by_version(after) == {3: workload.rows[3], max(workload.rows): PAST_IDS}
    assert opened(after).to_table(filter="id = 7").num_rows == 1


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_a_writer_that_was_left_behind_does_not_make_a_removed_version_again(
    workload, disk_is_full
):
    table = workload.copy()
    stale = opened(table, 3)
    with disk_calls(lambda call, _: errno.ENOSPC if disk_is_full and call == "write" else 0):
        assert probed_cleanup(table)["versions"]
    assert workload.lasting(table) == workload.finished
    if disk_is_full:
        assert not (table / HINT).exists()
    else:
        assert json.loads((table / HINT).read_text()) == {"version": max(workload.rows)}
    fragment = lance.fragment.LanceFragment.create(table, numbers(50, 51))
    lance.LanceDataset.commit(stale, lance.LanceOperation.Append([fragment]), read_version=3)
    assert ids(table) == [*PAST_IDS, 50]


RIVALS = {
    "cleanup": cleanup,
    "append": lambda table: append(table, 50, 51),
    "restore": lambda table: opened(table, 5).restore(),
    "tag": lambda table: opened(table).tags.create("late", 5),
    "branch": lambda table: opened(table).create_branch("late", 5),
}


@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_between_any_two_requests(workload, rival):
    def run(moment):
        table = workload.copy()

        def interfere(_):
            if len(seen) == moment:
                with suppress(OSError, ValueError):  # its version is gone
                    RIVALS[rival](table)

        with store_requests(interfere) as seen:
            result = probed_cleanup(table)
        return table, seen, result

    requests = run(None)[1]
    first_deletion = next(
        n for n, request in enumerate(requests, 1) if request.operation == "delete"
    )
    moments = [n for n, request in enumerate(requests, 1) if request.starts_batch]
    for moment in [*moments[::3], first_deletion]:
        table, _, result = run(moment)
        found = problems(table)
        if found:  # the tag came after the last look, and the files of its version are still there
            assert rival == "tag" and moment >= first_deletion - 1
            assert "tagged version" in result["passed_over"]
            assert names(table / "data") == names(workload.template / "data")
        else:
            assert all(ids_by_version(table).values())
        shutil.rmtree(table)


def test_a_commit_may_be_between_its_old_hint_and_its_new_one(workload):
    table = workload.copy()

    def syncs_hint(request):
        return request[:2] == ("sync", HINT) and (table / HINT).read_text() != '{"version":1}'

    with store_requests(once_before(syncs_hint, (table / HINT).unlink)):
        probed_cleanup(table)
    assert not (table / HINT).exists() and workload.lasting(table) == workload.finished
