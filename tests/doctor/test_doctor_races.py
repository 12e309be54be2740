"""lance_check and lance_files beside a writer or a cleanup, and the work that they do."""

import shutil
import sqlite3
from collections import Counter
from datetime import timedelta

import lance
import pytest
from support import manifests
from support.doctor import (
    age,
    codes,
    files,
    make_plain,
    make_sharded,
    mark_compacted,
    numbers,
    paths_in_state,
    problems,
    sstable_path,
    stray,
)
from support.oracle import UNSHARDED, lance_flush
from support.probe import FAIL, connect_probed, probe, store_requests
from support.shard_files import manifest_path, manifest_versions, wal_path


def rewrite_and_clean_up(table):
    dataset = lance.dataset(table)
    dataset.delete("id = 4")
    dataset.optimize.compact_files(materialize_deletions_threshold=0.01)
    dataset.cleanup_old_versions(timedelta(0))


def commit_and_clean_up(table):
    """The old data file stays in use, though no manifest that was listed survives."""
    lance.write_dataset(numbers(20, 25), table, mode="append").cleanup_old_versions(timedelta(0))


def flush_compact_and_collect(table):
    lance_flush(table, [(20, "more", 0.0)])
    mark_compacted(table, 3)
    for generation in (1, 2, 3):
        shutil.rmtree(sstable_path(table, generation))
    for position in range(1, 10):
        wal_path(table, UNSHARDED, position).unlink()
    for version in manifest_versions(table, UNSHARDED)[:-1]:
        manifest_path(table, UNSHARDED, version).unlink()


@pytest.mark.parametrize("query", [problems, files])
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (make_plain, rewrite_and_clean_up),
        (make_plain, commit_and_clean_up),
        (make_sharded, flush_compact_and_collect),
    ],
)
def test_a_change_before_any_request_raises_no_alarm(tmp_path, query, make, change):
    before = make(tmp_path / "before")
    age(before)
    after = shutil.copytree(before, tmp_path / "after")
    change(after)
    table, db = tmp_path / "table", connect_probed()
    before.rename(table)
    with store_requests() as requests:
        query(db, table)

    for moment in range(len(requests)):

        def swap(_, moment=moment):
            if len(seen) == moment + 1:
                table.rename(before)
                after.rename(table)

        with store_requests(swap) as seen:
            found = query(db, table)
        if query is problems:
            assert found == [], requests[moment]
        else:
            assert not {file["state"] for file in found.values()} & {"missing", "unreferenced"}
            assert any((f["kind"], f["state"]) == ("data", "live") for f in found.values())
        table.rename(after)
        before.rename(table)


def test_a_cleanup_that_is_half_done_raises_no_alarm(db, tmp_path):
    table = make_plain(tmp_path / "table")
    lance.write_dataset(numbers(0, 5), table, mode="overwrite")
    cleaned = shutil.copytree(table, tmp_path / "cleaned")
    lance.dataset(cleaned).cleanup_old_versions(timedelta(0))
    # The order in which Lance deletes.
    for directory in ["_transactions", "data", "_indices", "_deletions", "_versions"]:
        doomed = [
            path
            for path in (table / directory).rglob("*")
            if path.is_file() and not (cleaned / path.relative_to(table)).exists()
        ]
        assert doomed
        for path in doomed:
            path.unlink()
            assert problems(db, table) == []
            assert paths_in_state(db, table, "missing") == set()


def test_real_damage_is_reported_while_a_writer_commits_all_the_time(tmp_path):
    table = make_plain(tmp_path / "table")
    next(table.glob("_indices/*/page_data.lance")).unlink()

    def commit(request):
        if request.operation == "list":
            lance.write_dataset(numbers(0, 1), table, mode="append")

    with store_requests(commit):
        assert codes(connect_probed(), table) == ["index_file_missing"]


def test_a_failed_request_never_makes_a_needed_file_unreferenced(tmp_path):
    table = make_sharded(tmp_path / "table")
    name = stray(table)
    age(table)
    db = connect_probed()
    with store_requests() as requests:
        assert paths_in_state(db, table, "unreferenced") == {name}
    for failing in set(requests):
        with store_requests(lambda request, failing=failing: request == failing and FAIL):
            try:
                assert paths_in_state(db, table, "unreferenced") <= {name}
            except sqlite3.OperationalError:
                assert failing.operation == "list"


def test_each_manifest_is_read_once_and_listed_files_cost_nothing(tmp_path):
    table = make_plain(tmp_path / "table")
    manifest = manifests.read_manifest(manifests.manifest_path(table))
    for version in range(5, 301):
        manifests.write_version(table, version, manifest)
    with store_requests() as requests:
        files(connect_probed(), table)
    # The manifests and the hint.
    assert Counter(request.operation for request in requests) == {"read": 300 + 1, "list": 5}


def test_an_interrupt_ends_the_survey(tmp_path):
    table, db = make_plain(tmp_path / "table"), connect_probed()
    with (
        store_requests(lambda request: db.interrupt() if request.operation == "read" else None),
        pytest.raises(sqlite3.OperationalError, match="interrupted"),
    ):
        problems(db, table)


def test_requests_to_a_remote_store_go_in_batches(db, tmp_path):
    table = make_sharded(tmp_path / "table")
    manifest = manifests.read_manifest(manifests.manifest_path(table))
    for version in range(3, 201):
        manifests.write_version(table, version, manifest)
    (table / "_versions" / "latest_version_hint.json").unlink()
    probe().probe_pretend_remote(True)
    try:
        with store_requests() as requests:
            assert problems(connect_probed(), table) == []
        assert files(connect_probed(), table) == files(db, table)
    finally:
        probe().probe_pretend_remote(False)
    assert len(requests) > 200
    assert sum(request.starts_batch for request in requests) < 20
