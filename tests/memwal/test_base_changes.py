"""A writer notices at once that its table has a new version, whatever has been cleaned up."""

from datetime import timedelta

import lance
import pytest
from support.oracle import SIMPLE, lance_ids
from support.probe import connect_probed, store_requests
from support.writing import flush, insert_ids, open_lance, open_memtable, refused


def hide_behind_cleanup(table, change):
    """The version that writers know stays, and its successor goes."""
    known = lance.dataset(str(table))
    known.tags.create("kept", known.version)
    change()
    lance.dataset(str(table)).update_config({"one": "more"})
    lance.dataset(str(table)).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)
    assert known.version + 1 not in [v["version"] for v in lance.dataset(str(table)).versions()]


def overwrite(table):
    return lance.write_dataset(SIMPLE.empty_table(), str(table), mode="overwrite")


@pytest.mark.newest_lance
def test_rows_go_to_the_new_mem_wal_after_an_overwrite(table):
    insert_ids(db := open_lance(table), 1)
    hide_behind_cleanup(table, lambda: overwrite(table).initialize_mem_wal(unsharded=True))
    insert_ids(db, 2)
    flush(db)
    assert lance_ids(table) == [2]


@pytest.mark.any_storage
def test_no_row_is_acknowledged_once_mem_wal_is_off(table):
    insert_ids(db := open_memtable(table), 1)
    hide_behind_cleanup(table, lambda: overwrite(table))
    with refused("MemWAL is not on"):
        insert_ids(db, 2)


@pytest.mark.newest_lance
def test_an_overwrite_during_the_append_fails_the_commit(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)

    def decide(request):
        if request.operation == "create":
            hide_behind_cleanup(table, lambda: overwrite(table).initialize_mem_wal(unsharded=True))

    with store_requests(decide), refused("may have been written.*changed during the transaction"):
        insert_ids(db, 2)


def test_a_commit_to_an_unchanged_table_lists_and_reads_nothing(table):
    insert_ids(db := open_lance(table, connect_probed()), 1)
    insert_ids(db, 3)  # which finds that the new shard is its own
    with store_requests() as seen:
        insert_ids(db, 2)
    assert {request.operation for request in seen} == {"stat", "create"}
