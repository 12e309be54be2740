"""Lance and our writers take a shard from each other, and no acknowledged row is lost."""

import shutil
import subprocess
import sys
import time

import lance
import pyarrow as pa
import pytest
from support.extension import ROOT
from support.oracle import (
    SIMPLE,
    UNSHARDED,
    create_table,
    lance_flush,
    lance_ids,
    lance_writer,
    to_table,
    with_compaction_mark,
)
from support.probe import connect_probed, creates, once_before, store_requests
from support.shard_files import (
    commit_change,
    hint_path,
    manifest_path,
    manifest_versions,
    number_of,
    read_manifest,
    wal_path,
)
from support.writing import flush, insert_ids, open_lance, refused, simple_row, unflushed_ids

FENCED = rf"fenced.*lance_flush\('t', '{UNSHARDED}'\)"


def put(writer, *ids):
    writer.put(to_table(SIMPLE, map(simple_row, ids)))


def delete_covered_entries(table):
    covered = read_manifest(table, UNSHARDED).replay_after_wal_entry_position
    for path in wal_path(table, UNSHARDED, 1).parent.iterdir():
        if number_of(path.name) <= covered:
            path.unlink()


@pytest.mark.any_storage
def test_the_loser_is_told_how_to_go_on(table):
    first, second = open_lance(table), open_lance(table)
    insert_ids(first, 1)
    insert_ids(second, 1)
    put(theirs := lance_writer(table), 2)
    for db in (first, first, second):
        with refused(FENCED, table):
            insert_ids(db, 3)
    open_lance(table, first, "sibling").execute("DROP TABLE sibling")
    with refused(FENCED, table):
        flush(first)
    assert unflushed_ids(first) == [1, 2]
    assert len(flush(first, UNSHARDED)) == 1
    insert_ids(first, 4)
    with pytest.raises(OSError, match="fenced"):
        put(theirs, 6)
    insert_ids(second, 5)  # it joins by itself, now that the shard is ours again
    flush(first)
    assert lance_ids(table) == [1, 2, 4, 5]


@pytest.mark.any_storage
def test_taking_over_is_never_implied(table):
    owner, visitor = lance_writer(table), open_lance(table)
    put(owner, 1)
    assert unflushed_ids(visitor) == [1]
    with refused(rf"lance_flush\('t', '{UNSHARDED}'\).*lance_flush\('t', 'all'\)", table):
        flush(visitor)
    put(owner, 2)
    assert len(flush(visitor, "all")) == 1
    assert lance_ids(table) == [1, 2]


def test_only_the_named_shard_is_taken_over(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="name")
    insert_ids(open_lance(table), 1, 2, 3)
    db = open_lance(table)
    shards = dict(db.execute("SELECT id, _shard_id FROM t"))
    for shard in shards.values():
        commit_change(table, shard, writer_epoch=2)
    assert [entry["shard_id"] for entry in flush(db, shards[2])] == [shards[2]]
    assert flush(db) == []
    assert lance_ids(table) == [2]
    assert len(flush(db, "all")) == 2


@pytest.mark.any_storage
def test_we_fence_lance(table):
    theirs = lance_writer(table)
    put(theirs, 1)
    db = open_lance(table)
    flush(db, "all")
    sentinel = pa.ipc.open_stream(wal_path(table, UNSHARDED, 2).read_bytes())
    assert sentinel.schema.metadata == {b"writer_epoch": b"2", b"fence_sentinel": b"true"}
    assert (sentinel.schema.names, list(sentinel)) == ([], [])
    with pytest.raises(OSError, match="fenced"):
        put(theirs, 2)
    assert lance_ids(table) == [1]


@pytest.mark.parametrize("collect_garbage", [False, True])
def test_lance_fences_us_without_writing_a_row(table, collect_garbage):
    db = open_lance(table)
    insert_ids(db, 1)
    if collect_garbage:  # which sends Lance's sentinel to a position that we have long passed
        flush(db)
        delete_covered_entries(table)
    theirs = lance_writer(table)
    with refused(FENCED, table):
        insert_ids(db, 2)
    put(theirs, 3)
    theirs.close()
    assert lance_ids(table) == [1, 3]


@pytest.mark.any_storage
def test_our_sentinel_fences_lance_after_covered_entries_were_deleted(table):
    lance_flush(table, [simple_row(1)])
    theirs = lance_writer(table)
    put(theirs, 2)
    delete_covered_entries(table)
    insert_ids(open_lance(table), 3)
    with pytest.raises(OSError, match="fenced"):
        put(theirs, 4)
    lance_flush(table)
    assert lance_ids(table) == [1, 2, 3]


def test_a_writer_that_claimed_and_got_no_further_still_fences(table):
    first = open_lance(table)
    insert_ids(first, 1)
    commit_change(table, UNSHARDED, writer_epoch=2)
    with refused(FENCED, table):
        insert_ids(first, 3)


@pytest.mark.any_storage
def test_a_fence_stops_a_writer_that_cannot_see_the_new_manifest(table):
    insert_ids(first := open_lance(table), 1)
    put(theirs := lance_writer(table), 2)
    manifest_path(table, UNSHARDED, 2).unlink()  # as NFS's cache of missing names makes it look
    for _ in range(2):
        with refused("wrote no rows.*fenced"):
            insert_ids(first, 3)
    assert unflushed_ids(first) == [1, 2]
    del theirs


@pytest.mark.any_storage
def test_a_stalled_writer_is_not_acknowledged_in_a_deleted_position(table):
    stalled = open_lance(table, connect_probed())
    insert_ids(stalled, 1)

    def take_over_and_clean_up():
        lance_flush(table, [simple_row(2)])
        delete_covered_entries(table)
        for version in manifest_versions(table, UNSHARDED)[:-1]:
            manifest_path(table, UNSHARDED, version).unlink()

    with (
        store_requests(once_before(creates("wal"), take_over_and_clean_up)),
        refused("may have been written.*" + FENCED),
    ):
        insert_ids(stalled, 3)
    assert lance_ids(table) == [1, 2]


@pytest.mark.parametrize("stalls_in", ["first claim", "claim", "flush"])
@pytest.mark.any_storage
def test_a_stalled_writer_is_not_fooled_by_a_deleted_manifest_version(table, stalls_in):
    stalled = open_lance(table, connect_probed())
    if stalls_in != "first claim":
        insert_ids(stalled if stalls_in == "flush" else open_lance(table), 1)

    def move_far_ahead_and_clean_up():
        for id in (1, 2, 3):
            lance_flush(table, [simple_row(id)])
        delete_covered_entries(table)
        for version in manifest_versions(table, UNSHARDED)[:-1]:
            manifest_path(table, UNSHARDED, version).unlink()

    with (
        store_requests(once_before(creates("manifest"), move_far_ahead_and_clean_up)),
        refused("fenced"),
    ):
        flush(stalled) if stalls_in == "flush" else insert_ids(stalled, 9)
    latest = manifest_versions(table, UNSHARDED)[-1]
    assert hint_path(table, UNSHARDED).read_text() == f'{{"version":{latest}}}'
    flush(stalled, "all")
    insert_ids(stalled, 4)
    flush(stalled)
    assert lance_ids(table) == [1, 2, 3, 4]


@pytest.mark.any_storage
def test_a_successor_takes_the_position_that_we_are_about_to_write(table):
    db = open_lance(table, connect_probed())
    insert_ids(db, 1)
    with (
        store_requests(once_before(creates("wal"), lambda: lance_flush(table))),
        refused("wrote no rows.*" + FENCED),
    ):
        insert_ids(db, 2)
    lance_flush(table)
    assert lance_ids(table) == [1]


@pytest.mark.any_storage
def test_what_lance_appends_before_our_sentinel_lands_is_kept(table):
    theirs = lance_writer(table)
    put(theirs, 1)
    db = open_lance(table, connect_probed())
    with store_requests(once_before(creates("wal"), lambda: put(theirs, 2))):
        insert_ids(db, 3)
    flush(db)
    assert lance_ids(table) == [1, 2, 3]


@pytest.mark.any_storage
def test_a_flush_by_the_old_owner_during_our_claim_is_not_repeated(table):
    theirs = lance_writer(table)
    put(theirs, 1)
    db = open_lance(table, connect_probed())
    with store_requests(once_before(creates("manifest"), theirs.close)):
        insert_ids(db, 2)
    assert [(entry["generation"], entry["physical_rows"]) for entry in flush(db)] == [(2, 1)]


@pytest.mark.any_storage
def test_two_claims_at_the_same_moment(table):
    db, rivals = open_lance(table, connect_probed()), []
    with (
        store_requests(
            once_before(creates("manifest"), lambda: rivals.append(lance_writer(table)))
        ),
        refused("wrote no rows.*fenced.*try again"),
    ):
        insert_ids(db, 2)
    put(rivals[0], 1, 3)
    insert_ids(db, 4)
    flush(db)
    assert lance_ids(table) == [1, 3, 4]


@pytest.mark.any_storage
def test_a_flush_that_is_fenced_halfway_publishes_nothing(table):
    db, rivals = open_lance(table, connect_probed()), []
    insert_ids(db, 1)
    with (
        store_requests(
            once_before(creates("manifest"), lambda: rivals.append(lance_writer(table)))
        ),
        refused(FENCED),
    ):
        flush(db)
    assert not read_manifest(table, UNSHARDED).sstables
    put(rivals[0], 2)
    assert [entry["generation"] for entry in flush(db, "all")] == [1]
    assert lance_ids(table) == [1, 2]


def test_a_stray_entry_in_our_next_position_is_stepped_over_and_flushed(tmp_path, table):
    elsewhere = create_table(tmp_path / "elsewhere.lance")
    insert_ids(open_lance(elsewhere), 7)
    db = open_lance(table)
    insert_ids(db, 1)
    shutil.copy(wal_path(elsewhere, UNSHARDED, 1), wal_path(table, UNSHARDED, 2))
    insert_ids(db, 2)
    flush(db)
    assert lance_ids(table) == [1, 2, 7]


@pytest.mark.parametrize("damage", ["gap", "garbage"])
@pytest.mark.any_storage
def test_a_damaged_wal_is_an_error_that_evicts_nobody(table, damage):
    owner = open_lance(table)
    for id in (1, 2, 3):
        insert_ids(owner, id)
    entry = wal_path(table, UNSHARDED, 2)
    entry.unlink() if damage == "gap" else entry.write_bytes(b"garbage")
    db = open_lance(table)
    cause = entry.name + (".*gap in the WAL" if damage == "gap" else "")
    for attempt in (unflushed_ids, lambda db: insert_ids(db, 4), lambda db: flush(db, "all")):
        with refused(cause, table):
            attempt(db)
    flush(owner)
    assert lance_ids(table) == [1, 2, 3]


def test_leftovers_and_a_wrong_hint_mislead_nobody(table):
    db = open_lance(table)
    for id in (1, 2, 3):
        insert_ids(db, id)
        flush(db)
    for version in (1, 2, 3):
        manifest_path(table, UNSHARDED, version).unlink()
    hint_path(table, UNSHARDED).write_text("garbage")
    wal_path(table, UNSHARDED, 9).with_suffix(".arrow.tmp.0123").touch()
    insert_ids(db := open_lance(table), 4)
    assert [entry["generation"] for entry in flush(db)] == [4]
    assert wal_path(table, UNSHARDED, 5).exists()
    assert lance_ids(table) == [1, 2, 3, 4]


@pytest.mark.parametrize("moment", ["between flushes", "during a flush", "before a claim"])
@pytest.mark.any_storage
def test_a_compactor_causes_no_replay_and_no_reused_generation(table, moment):
    db = open_lance(table, connect_probed())
    insert_ids(db, 1, 2)
    flush(db)

    def compact():
        commit_change(table, UNSHARDED, sstables=[])

    if moment != "during a flush":
        compact()
    if moment == "before a claim":
        db = open_lance(table)
    insert_ids(db, 3)
    with store_requests(
        once_before(lambda r: moment == "during a flush" and creates("manifest")(r), compact)
    ):
        flush(db)
    entries = read_manifest(table, UNSHARDED).sstables
    assert [(entry.generation, entry.physical_rows) for entry in entries] == [(2, 1)]


def test_a_shard_that_starts_again_stays_above_the_compaction_mark(table):
    merge = lance.dataset(table).merge_insert("id").when_not_matched_insert_all()
    with_compaction_mark(merge, table, 5)
    merge.execute(to_table(SIMPLE, [simple_row(1)]))
    insert_ids(db := open_lance(table), 2)
    assert [entry["generation"] for entry in flush(db)] == [6]
    assert lance_ids(table) == [1, 2]


def test_eight_processes_and_lance_contend_for_one_shard(table):
    command = [sys.executable, "-m", "support.busy_writer", table]
    writers = [
        subprocess.Popen(
            [*command, str(n * 100_000), "25"],
            cwd=ROOT / "tests",
            stdout=subprocess.PIPE,
            text=True,
        )
        for n in range(1, 9)
    ]
    acknowledged, attempted = set(), 0
    while attempted < (20 if acknowledged else 400):
        if acknowledged and all(writer.poll() is not None for writer in writers):
            break
        attempted += 1
        time.sleep(0.05)
        try:
            theirs = lance_writer(table)
            put(theirs, attempted)
            acknowledged.add(attempted)
            theirs.close()
        except (OSError, RuntimeError):
            pass  # Lance lost the shard, which it says in several ways
    assert acknowledged, "Lance never got a row in"
    for writer in writers:
        outcomes = writer.communicate()[0].split()
        assert writer.returncode == 0
        acknowledged |= {int(word) for word in outcomes if word.isdigit()}
    assert len(acknowledged) > 8 * 25
    flush(open_lance(table), "all")
    assert acknowledged <= set(lance_ids(table))
    generations = [entry.generation for entry in read_manifest(table, UNSHARDED).sstables]
    assert generations == list(range(1, len(generations) + 1))
