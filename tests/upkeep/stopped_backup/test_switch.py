"""All shards of a copy change at once, wherever a backup is stopped."""

import itertools
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import lance
import pyarrow as pa
import pytest
from support.extension import rows
from support.history import all_rows, backup, damage_found, disable, restore
from support.oracle import lance_writer
from support.probe import (
    FAIL,
    connect_probed,
    creates,
    once_before,
    pretending_remote,
    store_requests,
)
from support.repairing import advice, repair, repair_as_advised
from support.storage.paths import copy_tree
from support.trading import (
    COLUMNS,
    RECORD,
    WALKS_ALL,
    keys_by_bucket,
    look_up,
    midway,
    move,
    named_rows,
    removes_record,
    stop_before,
    stopped_backup,
    trade,
    trade_and_compact,
    without_shards,
)
from support.upkeep import alter, call, compact, create, enable, maintain, merged_rows
from support.writing import flush, insert, open_lance, open_memtable, refused, snapshot


def trade_and_alter(source, keys):
    trade_and_compact(source, keys)
    alter(source, "ADD COLUMN more TEXT")


CHANGES = [trade, trade_and_compact, trade_and_alter]


def go_on_with_a_backup(source, copy, found):
    backup(source, copy)
    assert all_rows(copy) == all_rows(source)


def go_on_with_a_repair(source, copy, found):
    repair_as_advised(copy)
    assert all_rows(copy) == found
    with closing(open_lance(copy)) as db:
        flush(db, "all")
    maintain(copy)
    assert merged_rows(copy) == found


def go_on_elsewhere(source, copy, found):
    backup(copy, second := copy.with_name("second"))
    assert all_rows(second) == found and damage_found(second) == []
    backup(source, copy)
    backup(copy, second)
    assert all_rows(second) == all_rows(source)
    shutil.rmtree(second)


@pytest.mark.parametrize("change", CHANGES)
def test_wherever_it_stops_the_copy_is_the_earlier_one_or_the_new(
    scratch, source, template, keys, change
):
    before = all_rows(template)
    change(source, keys)
    after, outcomes = all_rows(source), []
    ways = [go_on_with_a_backup, go_on_with_a_repair, go_on_elsewhere]
    for writes in itertools.count():
        for way in ways if WALKS_ALL else [ways[(writes + CHANGES.index(change)) % 3]]:
            copy = copy_tree(template, scratch / f"{writes}-{way.__name__}")
            reader = open_lance(copy)
            assert sorted(rows(reader, "SELECT * FROM t")) == before
            was_stopped = stopped_backup(source, copy, writes)
            assert (found := all_rows(copy)) in (before, after), writes
            pairs = [row[:2] for row in found]
            assert sorted(rows(reader, "SELECT id, name FROM t")) == named_rows(copy) == pairs
            assert look_up(reader, {row[0] for row in before + after}) == pairs
            way(source, copy, found)
            assert damage_found(copy) == []
            assert sorted(rows(reader, "SELECT id, name FROM t")) == named_rows(copy)
        outcomes.append(found == after)
        if not was_stopped:
            break
    assert outcomes == sorted(outcomes) and not outcomes[0] and outcomes[-1]


def assert_always_whole(source, template, before):
    after = all_rows(source)
    for writes in itertools.count():
        copy = copy_tree(template, template.with_name(str(writes)))
        if not stopped_backup(source, copy, writes):
            break
        assert all_rows(copy) in (before, after), writes
    assert all_rows(copy) == after != before


def test_so_too_where_the_shards_are_copied_side_by_side(scratch, source, template, keys, env):
    env["LANCE_SQLITE_THREADS"] = "4"
    before = all_rows(template)
    trade_and_compact(source, keys)
    with pretending_remote():
        assert_always_whole(source, template, before)


@pytest.mark.any_storage
def test_calls_that_are_stopped_one_after_another_keep_the_last_whole_one(place, source, keys):
    backup(source, copy := place / "copy")
    before = all_rows(copy)
    trade(source, keys)
    compact(source)
    stop_before(source, copy, midway())
    assert all_rows(copy) == before
    maintain(source)
    stop_before(source, copy, removes_record)
    assert all_rows(copy) == before
    backup(copy, second := place / "second")
    repair(copy, accept_loss="true", catalog="none")
    assert all_rows(copy) == all_rows(second) == before and damage_found(copy) == []


def test_a_copy_that_had_no_shard_yet(scratch, source, keys):
    without_shards(source)
    backup(source, template := scratch / "template")
    before = all_rows(template)
    with closing(open_lance(source)) as db:
        move(db, "a", keys[1][2])
        flush(db)
        move(db, "b", keys[0][2])
    compact(source, shard=min(path.name for path in source.glob("_mem_wal/*")))
    assert_always_whole(source, template, before)


def test_after_a_restore_of_the_source(scratch, source, keys):
    trade(source, keys)
    compact(source)
    backup(source, template := scratch / "template")
    before = all_rows(template)
    restore(source, 1)
    with closing(open_lance(source)) as db:
        move(db, "a", keys[2][2])
    assert_always_whole(source, template, before)


def test_nothing_of_ours_writes_there_meanwhile(stopped, source, keys, tmp_path):
    copy, before = stopped
    files = snapshot(copy)
    (tmp_path / "rows.csv").write_text("id,name\n1,x\n")
    calls = [
        *([f"lance_{name}"] for name in ["compact", "optimize", "vacuum", "cleanup", "maintain"]),
        ["lance_disable_mem_wal"],
        ["lance_tag", "x"],
        ["lance_restore", "1"],
        ["lance_alter", "ADD COLUMN more TEXT"],
        ["lance_create_index", "name"],
        ["lance_import", tmp_path / "rows.csv"],
    ]
    for function, *operands in calls:
        with refused("stopped or is running.*lance_repair"):
            call(function, copy, *operands)
    with refused("stopped or is running"):
        flush(open_lance(copy), "all")
    for bucket in keys:
        for db in [open_lance(copy), open_memtable(copy)]:
            with refused("stopped or is running"):
                insert(db, (bucket[9], "x"))
    with refused("accept_loss"):
        repair(copy)
    assert [code for code, _ in damage_found(copy)] == ["backup_unfinished"]
    assert snapshot(copy) == files and all_rows(copy) == before


def lance_commits(copy):
    lance.dataset(str(copy)).update_config({"a": "b"})


def lance_claims(copy):
    shard = min(path.parents[1].name for path in copy.glob("_mem_wal/*/manifest/*.binpb"))
    with lance_writer(copy, shard):
        pass


def lance_cleans_up(copy):
    lance.dataset(str(copy)).cleanup_old_versions(timedelta(0))


def last_entries_go(copy):
    for entry in copy.glob("_mem_wal/*/wal/*.arrow"):
        entry.unlink()


@pytest.mark.parametrize("act", [lance_commits, lance_claims, lance_cleans_up, last_entries_go])
def test_the_earlier_one_is_refused_once_it_would_hide_a_write_or_lacks_a_part(stopped, act):
    copy, _ = stopped
    act(copy)
    with refused(f"cannot take its place.*delete {RECORD}"):
        all_rows(copy)
    assert [step["statement"] for step in advice(copy)] == [None]
    with refused("no repair"):
        repair(copy, accept_loss="true")


def test_a_cut_record_is_refused_until_a_backup_finishes(stopped, source):
    copy, _ = stopped
    whole = (copy / RECORD).read_bytes()
    for size in range(len(whole)):
        (copy / RECORD).write_bytes(whole[:size])
        with refused(RECORD):
            named_rows(copy)
    backup(source, copy)
    assert all_rows(copy) == all_rows(source)


def test_a_record_ends_with_its_mem_wal(stopped, source, keys):
    copy, _ = stopped
    disable(source)
    stop_before(source, copy, removes_record)
    assert all_rows(copy) == (plain := all_rows(source))
    repair_as_advised(repaired := copy_tree(copy, copy.with_name("repaired")))
    assert all_rows(repaired) == plain
    shutil.rmtree(source / "_mem_wal")
    enable(source, buckets=3)
    with closing(open_lance(source)) as db:
        move(db, "a", keys[0][9])
    assert_always_whole(source, copy, plain)


def second_backup(copy, db):
    backup(copy, second := copy.with_name(f"second-{copy.name}"), db=db)
    return all_rows(second)


@pytest.mark.parametrize("read", [named_rows, second_backup])
@pytest.mark.parametrize("change", [trade, trade_and_compact])
def test_a_reader_of_the_copy_meets_a_running_backup(scratch, source, template, keys, change, read):
    """One request of the reader finds the backup halfway, and a later one finds it finished."""
    before = all_rows(template)
    change(source, keys)
    stop_before(source, halfway := copy_tree(template, scratch / "halfway"), midway())
    backup(source, finished := copy_tree(halfway, scratch / "finished"))
    after, outcomes = all_rows(source), set()

    def become(copy, state):
        for path in state.rglob("*"):
            target = copy / path.relative_to(state)
            if path.is_file() and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
        for path in [*copy.rglob("*")]:
            if path.is_file() and not (state / path.relative_to(copy)).exists():
                path.unlink()

    def is_look(request):
        is_of_state = request.key.startswith(("_mem_wal", "_versions", "_backup/v"))
        return request.starts_batch and is_of_state and "_gen_" not in request.key

    with store_requests() as plain:
        read(halfway, connect_probed())
    looks = sum(map(is_look, plain))
    pairs = [(first, first + later) for first in range(looks) for later in range(1, looks - first)]
    for turn, moments in enumerate(pairs[:: 3 if WALKS_ALL else len(pairs) // 23]):
        copy, numbers = copy_tree(template, scratch / str(turn)), itertools.count()
        states = dict(zip(moments, [halfway, finished], strict=True))

        def advance(request, copy=copy, numbers=numbers, states=states):
            if is_look(request) and (state := states.get(next(numbers))):
                become(copy, state)

        with store_requests(advance), closing(connect_probed()) as db:
            found = read(copy, db)
        assert found in (before, after), moments
        outcomes.add(found == after)
        shutil.rmtree(copy)
    assert outcomes == {True, False}


def test_a_backup_that_ends_just_before_a_query_asks_for_its_record(scratch):
    keys = keys_by_bucket(scratch / "keys", 2)
    with closing(open_lance(source := create(scratch / "source", COLUMNS, buckets=2))) as db:
        insert(db, *((each[0], str(i)) for i, each in enumerate(keys)))
        backup(source, template := scratch / "template")
        move(db, "0", keys[-1][1])
    for writes in itertools.count():
        copy = copy_tree(template, scratch / str(writes))
        if not stopped_backup(source, copy, writes):
            break
        finish = once_before(lambda request: request.key == RECORD, partial(backup, source, copy))
        with store_requests(finish):
            assert named_rows(copy, connect_probed()) == all_rows(source)


def test_a_request_that_fails_is_no_reason_to_give_up_the_earlier_backup(stopped):
    copy, before = stopped
    for target in itertools.count():
        numbers = itertools.count()
        with store_requests(lambda _, n=numbers, t=target: FAIL if next(n) == t else None):
            try:
                assert named_rows(copy, connect_probed()) == before
            except sqlite3.OperationalError as error:
                assert "injected fault" in str(error) and "delete" not in str(error)
        if next(numbers) <= target:
            break


def creates_shard_manifest(request):
    return creates("manifest")(request) and "_gen_" not in request.key


def test_a_look_up_in_a_shard_that_a_second_stopped_call_began(source, template, keys):
    base = lance.dataset(str(source))
    base.insert(pa.Table.from_pylist([{"id": keys[2][5], "name": "new"}], base.schema))
    stop_before(source, template, removes_record)
    trade(source, keys)
    stop_before(source, template, creates_shard_manifest)
    assert look_up(open_lance(template), [keys[2][5]]) == []
