"""Our writers share a shard. Each test stands for a rule that keeps their rows whole."""

import lance
import pyarrow as pa
import pytest
from support.extension import scalar
from support.keyless import KEYLESS, sstable_ids
from support.oracle import UNSHARDED, create_table, lance_flush, lance_writer, to_table
from support.probe import (
    FAIL,
    connect_probed,
    creates,
    disk_calls,
    once_before,
    reads_entry,
    store_requests,
)
from support.releases import OLDEST, RELEASES, in_release
from support.shard_files import (
    commit_change,
    drop_dir_id,
    manifest_versions,
    read_manifest,
    wal_path,
)
from support.upkeep import call, compact
from support.vacuuming import DAY, let_time_pass, vacuum, wal_positions
from support.views import stored_rows
from support.wal_files import entries, metadata_of, tags
from support.writing import (
    flush,
    insert,
    insert_ids,
    open_lance,
    open_unlocked,
    refused,
    simple_row,
)


@pytest.fixture
def keyless(tmp_path):
    """Without a key, a row that is replayed twice shows."""
    return create_table(tmp_path / "t.lance", KEYLESS)


def ids(table):
    return sorted(id for (id,) in stored_rows(table, "id"))


def sharing(table, **options):
    """A probed writer and one that ignores its lock, which have written the ids 1 and 2."""
    insert_ids(db := open_lance(table, connect_probed(), **options), 1)
    insert_ids(other := open_unlocked(table, **options), 2)
    return db, other


def clear_away(table, writer):
    flush(writer)
    compact(table)
    vacuum(table)


def replayed_by_lance(uri):
    lance_flush(uri)
    return sstable_ids(uri)


@pytest.mark.any_storage
def test_a_connection_for_each_write_leaves_no_fence(table):
    for id in range(6):
        insert_ids(open_lance(table), id)
    assert len(entries(table)) == 6 and manifest_versions(table, UNSHARDED) == [1, 2]
    assert read_manifest(table, UNSHARDED).writer_epoch == 1


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lance_replays_rows_and_cuts_whole(keyless, release):
    db, other = sharing(drop_dir_id(keyless))
    flush(open_lance(keyless))
    insert_ids(db, 3)
    with store_requests(lambda request: creates("manifest")(request) and FAIL), refused("fault"):
        flush(db)
    insert_ids(other, 4)
    assert tags(keyless) == [1, 1, 2, 3]
    assert in_release(release, replayed_by_lance, str(keyless)) == [1, 2, 3, 4]


@pytest.mark.parametrize("has_joined", [False, True])
def test_a_row_that_comes_during_a_flush_is_not_skipped_by_lance(keyless, has_joined):
    insert_ids(db := open_lance(keyless, connect_probed()), 1)
    other = open_lance(keyless)
    insert_ids(other if has_joined else db, 2)
    with store_requests(once_before(creates("manifest"), lambda: insert_ids(other, 3))):
        flush(db)
    assert replayed_by_lance(keyless) == [1, 2, 3]


def test_of_two_flushes_at_once_one_publishes(keyless):
    db, other = sharing(keyless)
    with store_requests(once_before(creates("manifest"), lambda: flush(other))):
        assert flush(db) == []
    assert sstable_ids(keyless) == [1, 2] and len(list(keyless.rglob("*_gen_*"))) == 1


def test_each_sstable_takes_one_generation(tmp_path):
    table = create_table(tmp_path / "t.lance", KEYLESS, unsharded=True, max_memtable_rows=2)
    db, other = sharing(table, max_memtable_rows=100)
    for id in (3, 4, 5):
        insert_ids([db, other][id % 2], id)
    assert tags(table) == [1, 1, 2, 2, 3]
    assert [(each["generation"], each["physical_rows"]) for each in flush(db)] == [
        (1, 2),
        (2, 2),
        (3, 1),
    ]


@pytest.mark.any_storage
def test_limits_and_sizes_count_every_writers_rows(table):
    writers = [open_lance(table, max_memtable_rows=5) for _ in range(3)]
    for id in range(5):
        insert_ids(writers[id % 3], id)
    alone = create_table(table.parent / "alone.lance")
    db = open_lance(alone, max_memtable_rows=5)
    for id in range(5):
        insert_ids(db, id)
    [shared], [single] = (read_manifest(each, UNSHARDED).sstables for each in (table, alone))
    single.path = shared.path
    assert shared == single and shared.physical_rows == 5


def test_a_flush_keeps_what_another_wrote_to_a_new_column(table):
    db, _ = sharing(table)

    def fill_new_column():
        call("lance_alter", table, "ADD COLUMN extra TEXT")
        insert(open_unlocked(table), (3, "n", 0.0, "kept"))

    with store_requests(once_before(creates("wal"), fill_new_column)):
        flush(db)
    assert scalar(open_lance(table), "SELECT extra FROM t WHERE id = 3") == "kept"


def test_an_entry_that_is_flushed_before_its_check_is_acknowledged(keyless):
    db, other = sharing(keyless)
    created = []

    def after_the_create(request):
        created.append(creates("wal")(request))
        return any(created[:-1])

    with store_requests(once_before(after_the_create, lambda: clear_away(keyless, other))):
        insert_ids(db, 3)
    assert ids(keyless) == [1, 2, 3]


@pytest.mark.parametrize(
    ("count", "outcome"), [(3, "wrote no rows"), (70, "may have been written")]
)
def test_an_entry_in_a_freed_position_is_not_acknowledged(keyless, count, outcome):
    db, other = sharing(keyless, sync="off")

    def overtake():
        for id in range(10, 10 + count):
            insert_ids(other, id)
        clear_away(keyless, other)

    with store_requests(once_before(creates("wal"), overtake)), refused(outcome):
        insert_ids(db, 3)
    insert_ids(db, 4)
    assert ids(keyless) == [1, 2, 4, *range(10, 10 + count)]


def test_a_reader_does_not_see_such_an_entry(keyless):
    _, other = sharing(keyless)
    reader, third = open_lance(keyless, connect_probed()), entries(keyless)[1]
    insert_ids(open_lance(elsewhere := create_table(keyless.parent / "e.lance", KEYLESS)), 99)

    def replace_by_a_ghost():
        insert_ids(other, 3)
        clear_away(keyless, other)
        assert not third.exists()
        for path in (third, first):
            path.write_bytes(entries(elsewhere)[0].read_bytes())

    first = entries(keyless)[0]
    with store_requests(once_before(reads_entry, replace_by_a_ghost)):
        assert sorted(reader.execute("SELECT id FROM t")) == [(1,), (2,), (3,)]


def test_a_writer_that_reads_such_an_entry_goes_on_from_the_cursor(keyless):
    db, other = sharing(keyless)
    insert_ids(db, 0)
    insert_ids(other, 3)
    freed = entries(keyless)[-1]
    ghost = freed.read_bytes()

    def replace_by_a_ghost():
        for id in (4, 5):
            insert_ids(other, id)
        clear_away(keyless, other)
        freed.write_bytes(ghost)

    with store_requests(once_before(reads_entry, replace_by_a_ghost)):
        insert_ids(db, 6)
    assert ids(keyless) == list(range(7))


def test_an_entry_behind_an_untagged_one_has_no_tag(keyless):
    db, _ = sharing(keyless)

    def come_between():
        rows = pa.ipc.open_stream(entries(keyless)[1].read_bytes()).read_all()
        rows = rows.replace_schema_metadata({"writer_epoch": "1"})
        with pa.ipc.new_stream(str(wal_path(keyless, UNSHARDED, 3)), rows.schema) as stream:
            stream.write(rows)

    with store_requests(once_before(creates("wal"), come_between)):
        insert_ids(db, 3)
    assert tags(keyless) == [1, 1, 0, 0]


@pytest.mark.newest_lance
def test_a_cut_of_an_earlier_epoch_ends_no_sstable(keyless):
    db, _ = sharing(keyless)
    with store_requests(lambda request: creates("manifest")(request) and FAIL), refused("fault"):
        flush(db)
    theirs = lance_writer(keyless)
    theirs.put(to_table(KEYLESS, [simple_row(3)]))
    for id in (4, 5):
        insert_ids(db := open_lance(keyless), id)
    assert tags(keyless) == [1] * 5
    assert [each["physical_rows"] for each in flush(db)] == [5]


def test_a_shard_below_its_mark_is_raised_by_one_writer_alone(table):
    sharing(table)
    clear_away(table, open_lance(table))
    commit_change(table, UNSHARDED, current_generation=1)
    insert_ids(db := open_lance(table), 3)
    assert read_manifest(table, UNSHARDED).writer_epoch == 2
    assert [each["generation"] for each in flush(db)] == [2] and ids(table) == [1, 2, 3]


def test_every_shard_is_checked_before_the_first_is_written(tmp_path):
    """A key that moves is written to its new shard a round before it leaves the old one."""

    def begin_move(table):
        db, other = sharing(create_table(table, identity_column="id"))
        insert_ids(other, 1)
        for statement in ("DELETE FROM t WHERE id = 2", "BEGIN", "UPDATE t SET id = 2"):
            db.execute(statement)
        return db, other

    db, _ = begin_move(tmp_path / "undisturbed.lance")
    with store_requests() as requests:
        db.execute("COMMIT")
    listings = [request for request in requests if request.operation == "list"]

    def is_last_listing(request):
        return request.operation == "list" and listings.pop() and not listings

    db, other = begin_move(table := tmp_path / "t.lance")
    rival = once_before(is_last_listing, lambda: insert(other, (1, "theirs", 7.0)))
    with store_requests(rival), refused("wrote no rows"):
        db.execute("COMMIT")
    assert stored_rows(table) == [(1, "theirs", 7.0)]


def test_who_joins_puts_the_fence_that_a_dead_claimer_left_out(keyless):
    theirs = lance_writer(keyless)
    theirs.put(to_table(KEYLESS, [simple_row(1)]))
    commit_change(keyless, UNSHARDED, writer_epoch=2, shared_epoch=2)
    insert_ids(open_lance(keyless), 2)
    fences = [each for each in map(metadata_of, entries(keyless)) if b"fence_sentinel" in each]
    assert fences == [{b"writer_epoch": b"2", b"fence_sentinel": b"true"}]
    with pytest.raises(OSError, match="fenced"):
        theirs.put(to_table(KEYLESS, [simple_row(3)]))


def test_a_marker_that_an_earlier_release_carried_along_shares_nothing(table):
    insert_ids(open_lance(table), 1)
    commit_change(table, UNSHARDED, writer_epoch=2)
    insert_ids(open_lance(table), 2)
    latest = read_manifest(table, UNSHARDED)
    assert (latest.writer_epoch, latest.shared_epoch) == (3, 3)


def test_two_claims_at_the_same_moment_end_in_one_epoch(table):
    db, rival = open_lance(table, connect_probed()), open_unlocked(table)
    with store_requests(once_before(creates("manifest"), lambda: insert_ids(rival, 1))):
        insert_ids(db, 2)
    insert_ids(rival, 3)
    assert read_manifest(table, UNSHARDED).writer_epoch == 1 and ids(table) == [1, 2, 3]


@pytest.mark.parametrize("then", ["nothing", "flush", "clear away"])
@pytest.mark.parametrize("key", [1, 2])
def test_a_row_that_takes_our_position_conflicts_only_by_its_key(table, key, then):
    db, other = sharing(table)

    def come_between():
        insert(other, (key, "theirs", 10.0))
        if then != "nothing":
            flush(other) if then == "flush" else clear_away(table, other)

    statement = "UPDATE t SET score = score + 1 WHERE id = 1"
    with store_requests(once_before(creates("wal"), come_between)):
        if key == 1 or then == "clear away":  # which frees our position
            with refused("wrote no rows.*Run the transaction again"):
                db.execute(statement)
        db.execute(statement)
    assert scalar(open_lance(table), "SELECT score FROM t WHERE id = 1") == (
        11 if key == 1 else 1.5
    )


def test_a_flush_does_not_tear_a_commit_to_several_shards(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="id")
    db, other = sharing(table)
    insert_ids(db, 2)
    insert_ids(other, 1)
    with store_requests(once_before(creates("wal"), lambda: flush(other))):
        db.execute("UPDATE t SET score = score + 1")
    assert sorted(stored_rows(table, "score")) == [(1.5,), (2.0,)]


def test_a_vacuum_deletes_cuts(table):
    db, other = sharing(table)
    for id in range(3, 9):
        insert_ids(db, id)
        clear_away(table, other)
    assert len(wal_positions(table)) == 1 and ids(table) == list(range(1, 9))


@pytest.mark.parametrize("sync", ["on", "off"])
def test_a_first_commit_does_not_sync_each_earlier_entry(table, sync):
    def syncs_behind(count):
        db = open_lance(table, sync=sync)
        for id in range(count):
            insert_ids(db, id)
        calls = []
        with disk_calls(lambda name, file: calls.append(name)):
            insert_ids(open_lance(table, connect_probed()), 0)
        return calls.count("fsync")

    assert syncs_behind(120) < 40


def flush_one_row(uri):
    lance_flush(uri, [simple_row(1)])


@pytest.mark.newest_lance
@pytest.mark.parametrize("we_flushed", [False, True])
def test_a_vacuum_keeps_the_sign_of_lance_13(keyless, we_flushed):
    in_release(OLDEST, flush_one_row, str(drop_dir_id(keyless)))
    if we_flushed:
        insert_ids(db := open_lance(keyless), 2)
        flush(db)
    compact(keyless)
    let_time_pass(keyless, 2 * DAY)
    vacuum(keyless)
    assert not read_manifest(keyless, UNSHARDED).sstables
    insert_ids(open_lance(keyless), 3)
    assert tags(keyless)[-1] == 0 and lance.dataset(keyless).count_rows() == 1 + we_flushed
