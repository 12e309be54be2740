"""lance_disable_mem_wal loses no acknowledged row, and leaves a table like any other."""

import itertools
import os
import sqlite3
import uuid
from contextlib import closing, suppress

import lance
import lancedb
import pyarrow as pa
import pytest
from support.cleaning import cleanup
from support.extension import scalar
from support.history import all_rows, damage_found, disable, tag, untag
from support.oracle import SIMPLE, create_table, lance_writer, to_table
from support.probe import connect_probed, once_before, store_requests
from support.releases import RELEASES, in_release
from support.storage.paths import copy_tree
from support.upkeep import base_rows, create, flushed, new_row, with_backlog, with_fragments
from support.writing import insert, open_lance, refused


def is_on(table):
    return lance.dataset(str(table)).mem_wal_index_details() is not None


@pytest.mark.any_storage
def test_flushed_and_unflushed_rows_reach_the_base_table(place):
    table = place / "t.lance"
    expected = [*with_backlog(table), new_row(40)]
    writer = open_lance(table, catalog="none")
    insert(writer, new_row(40))
    result = disable(table)
    assert result["sstables"] == 3 and base_rows(table) == expected and not is_on(table)
    assert disable(table)["version"] == result["version"] and damage_found(table) == []
    with suppress(sqlite3.OperationalError):  # on an object store it learns of it only now
        insert(writer, new_row(41))
    insert(writer, new_row(41))
    assert base_rows(table) == [*expected, new_row(41)]


def search(directory):
    table = lancedb.connect(directory).open_table("t")
    table.merge_insert("id").when_not_matched_insert_all().execute(
        to_table(table.schema, [(3, [9.0, 9.0])])
    )
    return [row["id"] for row in table.search([1.0, 1.0]).limit(5).to_list()], table.count_rows()


@pytest.mark.newest_lance
@pytest.mark.parametrize("release", RELEASES)
def test_lancedb_searches_again(place, release):
    table = create(place / "t.lance", "id INTEGER PRIMARY KEY, vector FLOAT[2]", buckets=4)
    insert(open_lance(table), (1, "[0,0]"), (2, "[1,1]"))
    disable(table)
    assert in_release(release, search, str(place)) == ([2, 1, 3], 3)


def test_writers_of_lance_are_fenced_and_kept_out(place):
    table = create_table(place / "t.lance")
    writer, stale = lance_writer(table), lance.dataset(str(table))
    writer.put(to_table(SIMPLE, [new_row(1)]))
    acknowledged = [new_row(1)]

    def write_until_the_fence(request):
        if request.operation == "create" and "/wal/" in request.key and len(acknowledged) < 4:
            writer.put(to_table(SIMPLE, [row := new_row(len(acknowledged) + 1)]))
            acknowledged.append(row)

    with store_requests(write_until_the_fence):
        disable(table, db=connect_probed())
    with pytest.raises(OSError, match="[Ff]enced"):
        writer.put(to_table(SIMPLE, [new_row(9)]))
    with pytest.raises((OSError, ValueError), match="sealed"):
        stale.mem_wal_writer(next(table.glob("*_mem_wal/*")).name)
    assert base_rows(table) == acknowledged and len(acknowledged) == 4


def test_every_bucket_is_sealed_though_it_has_no_shard_yet(place, db):
    table = create(place / "t.lance", buckets=3)
    stale = lance.dataset(str(table))
    disable(table)
    shards = list(table.glob("_mem_wal/*"))
    assert len(shards) == 3
    for shard in shards:
        with pytest.raises((OSError, ValueError), match="sealed"):
            stale.mem_wal_writer(shard.name)


@pytest.mark.parametrize("sharding", [{}, {"shard_by": "id"}], ids=["one_shard", "new_shards"])
def test_a_row_that_comes_before_any_request_is_kept_or_refused(scratch, env, sharding):
    env["LANCE_SQLITE_THREADS"] = "1"
    template, outcomes = create(scratch / "template", **sharding), set()
    insert(open_lance(template), new_row(1))
    # Between two writes, the last moment is the one that the fewest looks can see.
    operations = ("create", "list") if "WALK_STRIDE" in os.environ else ("create",)
    for target in itertools.count():
        table, counter, done = copy_tree(template, scratch / str(target)), itertools.count(), []

        def write(table=table, done=done):
            with suppress(sqlite3.OperationalError), closing(open_lance(table)) as db:
                insert(db, new_row(2))
                done.append(new_row(2))

        def is_due(request, counter=counter, target=target):
            return request.operation in operations and next(counter) == target

        with store_requests(once_before(is_due, write)), closing(connect_probed()) as db:
            disable(table, db=db)
        if next(counter) <= target:
            break
        assert base_rows(table) == [new_row(1), *done] and not is_on(table)
        outcomes.add(bool(done))
    assert outcomes == ({True} if sharding else {True, False})


def test_another_call_takes_in_a_shard_that_a_stale_handle_made(place, db):
    def is_reported():
        return "has made a shard" in scalar(db, "SELECT message FROM lance_check(?)", table)

    table = create(place / "t.lance", shard_by="id")
    flushed(table, new_row(1))
    stale = lance.dataset(str(table))
    disable(table)
    open_lance(table).execute("DELETE FROM t")
    with stale.mem_wal_writer(str(uuid.uuid4())) as writer:
        writer.put(to_table(stale.schema, [new_row(2)]))
    assert is_reported() and cleanup(table)["kept"]
    disable(table)
    assert base_rows(table) == [new_row(2)] and not is_on(table)
    assert not is_reported() and not cleanup(table)["kept"]


def test_a_failure_opens_the_shards_again(place):
    table = with_fragments(place / "t.lance", range(1))
    flushed(table, new_row(1))
    insert(open_lance(table), new_row(2))

    def fail_late(request):
        return request.operation == "write" and "_gen_2" in request.key

    with store_requests(fail_late), refused("injected fault"):
        disable(table, db=connect_probed())
    insert(open_lance(table), new_row(3))
    assert is_on(table) and len(all_rows(table)) == 4


def test_rows_that_only_lance_can_flush_evict_nobody(place):
    schema = SIMPLE.append(pa.field("_shard_id", pa.int64()))
    table = create_table(place / "t.lance", schema)
    with lance_writer(table) as writer:
        writer.put(to_table(schema, [(*new_row(1), 1)]))
        with refused("_shard_id", untouched=table):
            disable(table)


def test_a_cleanup_frees_the_rows_once_no_version_has_mem_wal(place):
    def stored():
        return len(list(table.glob("*_mem_wal/*/*_gen_*"))), len(list(table.rglob("wal/*.arrow")))

    table = create_table(place / "t.lance")
    writer = lance_writer(table)
    writer.put(to_table(SIMPLE, [new_row(1)]))
    tag(table, "on")
    disable(table)
    cleanup(table)
    untag(table, "on")
    cleanup(table, "1h")
    assert stored() == (1, 3)
    cleanup(table)
    assert stored() == (0, 2) and disable(table)["sstables"] == 0
    with pytest.raises(OSError, match="[Ff]enced"):
        writer.put(to_table(SIMPLE, [new_row(2)]))
    assert base_rows(table) == [new_row(1)] and damage_found(table) == []
