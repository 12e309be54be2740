"""sync = 'off': what it skips, what it never skips, and what a power cut can leave."""

import itertools
import shutil

import pytest
from support.extension import connect, rows
from support.oracle import UNSHARDED, lance_flush, lance_ids, lance_writer
from support.power_cut import Disk, restore
from support.probe import connect_probed, disk_calls
from support.shard_files import read_manifest, wal_path
from support.upkeep import call
from support.writing import flush, insert_ids, open_lance, refused, unflushed_ids


class Machine:
    def __init__(self, table):
        self.disk = Disk(table)
        self.copies = (table.with_name(f"{n}.lance") for n in itertools.count())

    def running(self):
        return disk_calls(self.disk.observe)

    def cut(self, keep_names=False):
        return restore(self.disk.image(keep_names), next(self.copies))


@pytest.fixture
def machine(table):
    machine = Machine(table)
    with machine.running():
        yield machine


def unsynced(table):
    return open_lance(table, connect_probed(), sync="off")


def syncs_of(action):
    calls = []
    with disk_calls(lambda call, _: calls.append(call)):
        action()
    return calls.count("fsync")


def test_a_commit_syncs_nothing_and_is_there_for_every_process(table):
    insert_ids(db := unsynced(table), 1)
    assert syncs_of(lambda: insert_ids(db, 2)) == 0
    lance_flush(table)
    assert lance_ids(table) == [1, 2]


@pytest.mark.parametrize("options", [{}, {"sync": "ON"}])
def test_no_pragma_turns_syncs_off(table, options):
    db = open_lance(table, connect_probed(), **options)
    db.execute("PRAGMA synchronous = OFF")
    insert_ids(db, 1)
    assert syncs_of(lambda: insert_ids(db, 2)) == 2


def test_another_value_is_refused(table):
    with refused("sync is true or false.*not 'normal'"):
        open_lance(table, sync="normal")


def test_a_claim_and_its_fence_are_synced(table):
    lance_writer(table).close()
    machine = Machine(table)
    with machine.running():
        insert_ids(unsynced(table), 1)
    after = machine.cut()
    assert read_manifest(after, UNSHARDED).writer_epoch == 2
    assert rows(connect(), "SELECT writer_epoch, fence FROM lance_wal(?)", after) == [(2, 1)]


@pytest.mark.parametrize("keep_names", [False, True])
def test_a_flush_syncs_its_sstable_and_the_entry_at_the_cursor(table, machine, keep_names):
    db = unsynced(table)
    for id in (1, 2, 3):
        insert_ids(db, id)
    flush(db)
    after = machine.cut(keep_names)
    assert wal_path(after, UNSHARDED, 3).read_bytes() == wal_path(table, UNSHARDED, 3).read_bytes()
    assert rows(connect(), "SELECT * FROM lance_check(?) WHERE severity = 'error'", after) == []
    insert_ids(open_lance(after), 4)
    lance_flush(after)
    assert lance_ids(after) == [1, 2, 3, 4]


@pytest.mark.parametrize("same_connection", [False, True])
def test_a_synced_commit_syncs_all_earlier_entries(table, machine, same_connection):
    db = unsynced(table)
    for id in range(20):
        insert_ids(db, id)
    db = open_lance(table, db if same_connection else connect_probed(), "safe")
    insert_ids(db, 20, name="safe")
    assert unflushed_ids(open_lance(machine.cut())) == list(range(21))


def test_one_row_from_a_syncing_table_syncs_the_transaction(table, machine):
    db = open_lance(table, unsynced(table), "safe")
    db.execute("BEGIN")
    insert_ids(db, 1, name="safe")
    insert_ids(db, 2)
    db.execute("COMMIT")
    assert unflushed_ids(open_lance(machine.cut())) == [1, 2]


@pytest.mark.parametrize(
    "fates", list(itertools.product(["whole", "torn", "gone"], repeat=2)), ids=str
)
def test_a_cut_leaves_a_prefix_or_an_error_and_a_repair_reopens_the_shard(table, machine, fates):
    insert_ids(db := unsynced(table), 0)
    flush(db)
    for id in (1, 2, 3):
        insert_ids(db, id)
    after = machine.cut(keep_names=True)
    for position, fate in enumerate([*fates, "whole"], 2):
        entry, content = wal_path(after, UNSHARDED, position), wal_path(table, UNSHARDED, position)
        assert entry.read_bytes() == b""
        entry.write_bytes(content.read_bytes()[: None if fate == "whole" else -30])
        if fate == "gone":
            entry.unlink()
    kept = [id for id, fate in enumerate([*fates, "whole"], 1) if fate == "whole"]
    if kept != [1, 2, 3]:
        with refused("cut short|gap in the WAL", after):
            insert_ids(open_lance(after), 9)
    call("lance_repair", after, accept_loss=True)
    insert_ids(db := open_lance(after), 9)
    flush(db)
    assert lance_ids(after) == [0, *kept, 9]


@pytest.mark.parametrize("padding", [b"", bytes(200)], ids=["short", "zeros"])
def test_an_entry_cut_after_its_schema_is_no_fence(table, padding):
    insert_ids(db := unsynced(table), 1)
    insert_ids(db, 2)
    content = (entry := wal_path(table, UNSHARDED, 1)).read_bytes()
    entry.write_bytes(content[: 8 + int.from_bytes(content[4:8], "little")] + padding)
    with refused("cut short", table):
        flush(open_lance(table), "all")


@pytest.mark.parametrize("keep_names", [False, True])
def test_a_cut_at_every_system_call_spares_what_was_flushed(table, keep_names):
    machine, cuts, flushed = Machine(table), {}, []

    def cut_then_observe(call=None, descriptor=None):
        image = machine.disk.image(keep_names)
        cuts[frozenset(i for i in image.items() if ".tmp" not in i[0].name)] = image, list(flushed)
        machine.disk.observe(call, descriptor)

    with disk_calls(cut_then_observe):
        db = unsynced(table)
        insert_ids(db, 0)
        insert_ids(db, 1)
        flush(db)
        flushed += [0, 1]
        insert_ids(db, 2)
        cut_then_observe()
    assert len(cuts) >= 5
    for image, certain in cuts.values():
        after = restore(image, next(machine.copies))
        call("lance_repair", after, accept_loss=True)
        insert_ids(db := open_lance(after), 9)
        flush(db)
        *found, last = lance_ids(after)
        assert last == 9 and set(certain) <= set(found) <= {0, 1, 2}


def test_a_directory_that_had_to_be_made_again_is_synced_again(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)
    flush(db)
    shutil.rmtree(wal_path(table, UNSHARDED, 1).parent)
    machine = Machine(table)
    with machine.running():
        insert_ids(db, 2)
    assert unflushed_ids(open_lance(machine.cut())) == [2]
