"""Upkeep leaves dead versions unread and unsynced, and still guards all that the live ones need."""

from collections import Counter

import lance
import pytest
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls, store_requests
from support.upkeep import base_rows, call, compact, create, flushed, new_row
from support.vacuuming import listed_generations, vacuum
from support.writing import flush, insert


def probed_vacuum(table):
    return call("lance_vacuum", table, db=connect_probed(), older_than="0s")


def test_the_requests_of_a_round_do_not_grow_with_history(scratch):
    table = create(scratch / "t.lance")
    flushed(table, *map(new_row, range(20)))
    db, rounds = connect_probed(), []
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable('{table}')")
    for number in range(30):
        with store_requests() as requests:
            insert(db, new_row(number % 20, f"round {number}"))
            flush(db)
            compact(table, db=db)
            assert call("lance_vacuum", table, db=db, older_than="0s")["sstables"]
        # A writer lists the shards again by the clock, so those listings vary.
        timeless = [each for each in requests if (each.operation, each.key) != ("list", "_mem_wal")]
        rounds.append(Counter(request.operation for request in timeless))
        lance.dataset(table).optimize.compact_files()
    assert rounds[-1] == rounds[4]


@pytest.fixture
def updated(scratch):
    """Two compactions, of which the second leaves a deletion file."""
    table = create(scratch / "t.lance")
    for ids in [range(4), [1]]:
        flushed(table, *(new_row(id, f"one of {len(ids)}") for id in ids))
        compact(table)
    return table


@pytest.mark.parametrize(
    ("directory", "content", "code"),
    [
        ("data", b"short", "file_size_wrong"),
        ("_deletions", None, "deletion_file_missing"),
        ("_deletions", b"damaged", "deletion_file_unreadable"),
    ],
)
def test_damage_to_the_latest_version_stops_the_vacuum(updated, directory, content, code):
    for file in (updated / directory).iterdir():
        file.write_bytes(content) if content else file.unlink()
    [shard] = vacuum(updated)["passed_over"]
    assert code in shard["reason"] and listed_generations(updated) == [1, 2]


@pytest.mark.parametrize("needed", ["latest", "tagged", "newer"])
def test_a_version_that_is_needed_survives_a_power_cut(updated, scratch, needed):
    rows, version = base_rows(updated), None
    if needed == "tagged":
        version = lance.dataset(updated).version
        lance.dataset(updated).tags.create("kept", version)
        lance.dataset(updated).optimize.compact_files()
    disk = Disk(updated)
    for directory in ["data", "_deletions", "_versions"]:
        for file in (updated / directory).iterdir():
            del disk.contents[file.stat().st_ino]
    rivals = [lance.dataset(updated).optimize.compact_files] if needed == "newer" else []

    def commit_during_the_planning(request):
        if rivals and request.key.endswith(".arrow"):
            rivals.pop()()

    with store_requests(commit_during_the_planning), disk_calls(disk.observe):
        assert probed_vacuum(updated)["sstables"] == 2
    after = restore(disk.image(keep_names=True), scratch / "after.lance")
    assert not rivals and base_rows(after, version) == rows
