"""Compaction across shards, and the gaps and overlaps that it refuses."""

from contextlib import nullcontext

import lance
import pytest
from support.oracle import UNSHARDED, create_table, lance_flush
from support.probe import connect_probed, store_requests
from support.shard_files import commit_change, read_manifest
from support.shard_ids import bucket_shard_id
from support.upkeep import (
    base_rows,
    compact,
    create,
    flushed,
    in_order,
    marks,
    merged_rows,
    new_row,
    problems,
)
from support.writing import flush, insert, open_memtable, refused, simple_row, unaware_of_others

A, B, C = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "abc")


@pytest.fixture
def manual(tmp_path):
    return create_table(tmp_path / "t.lance", base=[simple_row(1)], maintained_indexes=[])


def flushed_alone(table, *tuples, shard, **options):
    with unaware_of_others(table, shard):
        flushed(table, *tuples, shard=shard, **options)


@pytest.mark.any_storage
@pytest.mark.parametrize("sharding", [{"buckets": 4}, {"shard_by": "id"}], ids=str)
def test_one_commit_raises_the_marks_of_all_shards(place, sharding):
    table = create(place / "t.lance", **sharding)
    flushed(table, *map(simple_row, range(8)))
    flushed(table, new_row(0), new_row(1), deleted=[2])
    expected = merged_rows(table)
    assert compact(table)["passes"] == 1
    assert base_rows(table) == expected and len(expected) == 7
    assert len(marks(table)) > 2 and None not in marks(table).values()


def test_shard_picks_one_and_other_marks_stay(manual):
    for id, shard in enumerate([A, B, C]):
        flushed_alone(manual, new_row(id), shard=shard)
    compact(manual, shard=B.upper())
    compact(manual, shard=A)
    assert marks(manual) == {A: 1, B: 1, C: None}
    assert base_rows(manual) == [new_row(0), new_row(1)]
    for option in ("shard", "prefer"):
        with refused(f"there is no shard {UNSHARDED}"):
            compact(manual, **{option: UNSHARDED})


@pytest.mark.parametrize("options", [{}, {"max_bytes": 1}, {"shard": A}, {"shard": B}], ids=str)
@pytest.mark.parametrize("tombstone", [False, True])
def test_a_key_in_two_shards_is_refused(manual, options, tombstone):
    flushed_alone(manual, new_row(1, "a"), new_row(2), shard=A)
    flushed_alone(manual, *[] if tombstone else [new_row(1, "b")], deleted=[1] * tombstone, shard=B)
    with refused(r'the key \{"id":1\} lies in two shards.*prefer=UUID', untouched=manual):
        compact(manual, **options)


@pytest.mark.parametrize("tombstone", [0, 1])
@pytest.mark.parametrize("flushed_meanwhile", [False, True])
def test_a_key_that_is_unflushed_in_another_shard_is_refused(manual, tombstone, flushed_meanwhile):
    flushed_alone(manual, new_row(1, "a"), shard=A)
    other = open_memtable(manual, shard=B)
    with unaware_of_others(manual, B):
        other.execute("INSERT INTO t(id, name, _tombstone) VALUES (1, 'b', ?)", [tombstone])

    def flush_the_other(request):
        if flushed_meanwhile and "_gen_" in request.key:
            flush(other)

    with store_requests(flush_the_other), refused("lies in two shards"):
        compact(manual, db=connect_probed())
    with refused("compacted last") if not flushed_meanwhile else nullcontext():
        compact(manual, prefer=A)
    flush(other)
    compact(manual, prefer=A)
    assert base_rows(manual) == [new_row(1, "a")]


def test_unflushed_rows_of_the_same_shard_or_of_other_keys_do_no_harm(manual):
    for id, shard in enumerate([A, B], 1):
        flushed_alone(manual, new_row(id), shard=shard)
        insert(open_memtable(manual, shard=shard), new_row(id, "later"), new_row(id + 10))
    assert compact(manual)["sstables"] == 2


def test_the_key_is_not_shown_without_the_power(manual, env):
    for shard in (A, B):
        flushed_alone(manual, new_row(1), shard=shard)
    env["LANCE_SQLITE_ALLOW"] = "commit"
    with refused(f"lance: a key lies in two shards, {A} and {B}"):
        compact(manual)


@pytest.mark.parametrize("max_bytes", [1, "1MiB"])
@pytest.mark.parametrize("winner", [A, B, C])
def test_the_preferred_shard_wins_in_any_number_of_passes(manual, winner, max_bytes):
    for id, shard in enumerate([A, B, C], 10):
        flushed_alone(manual, new_row(1, "older"), new_row(2, shard), new_row(id), shard=shard)
        flushed_alone(manual, new_row(1, shard), deleted=[2] * (shard == B), shard=shard)
    compact(manual, prefer=winner, max_bytes=max_bytes)
    won = [new_row(1, winner)] + [new_row(2, winner)] * (winner != B)
    assert base_rows(manual) == won + [new_row(id) for id in (10, 11, 12)]


def test_a_preference_settles_only_keys_that_its_shard_has(manual):
    for shard, id in [(A, 1), (B, 1), (C, 2)]:
        flushed_alone(manual, new_row(id, shard), shard=shard)
    with refused(f"lies in two shards, {A} and {B}", untouched=manual):
        compact(manual, prefer=C)
    with refused("The preferred shard has to be compacted last", untouched=manual):
        compact(manual, prefer=A, shard=A)
    compact(manual, prefer=A, shard=B)
    compact(manual)
    assert base_rows(manual) == [new_row(1, A), new_row(2, C)]


@pytest.mark.parametrize(
    ("sharding", "shards", "max_bytes"),
    [
        ({"unsharded": True}, [UNSHARDED, A], 1),
        ({"bucket_column": "id", "num_buckets": 2}, [bucket_shard_id(0), A], 1),
        ({"bucket_column": "name", "num_buckets": 2}, map(bucket_shard_id, [0, 1]), 1),
        ({"bucket_column": "id", "num_buckets": 2}, map(bucket_shard_id, [0, 1]), "1MiB"),
        ({"identity_column": "id"}, [A, B], 1),
    ],
)
def test_a_sharding_that_was_not_followed_proves_nothing(tmp_path, sharding, shards, max_bytes):
    table = create_table(tmp_path / "t.lance", **sharding)
    for shard in shards:
        lance_flush(table, [new_row(1, shard)], shard=shard)
    with refused("lies in two shards", untouched=table):
        compact(table, max_bytes=max_bytes)


def test_where_the_sharding_proves_keys_disjoint_each_sstable_is_opened_once(tmp_path):
    table = create(tmp_path / "t.lance", buckets=4)
    flushed(table, *map(simple_row, range(40)))
    with store_requests() as seen:
        assert compact(table, db=connect_probed(), max_bytes=1)["passes"] == 4
    assert sum("_gen_1/_versions/" in request.key for request in seen) == 4


def unlist(table, *generations):
    entries = read_manifest(table, UNSHARDED).sstables
    commit_change(
        table, UNSHARDED, sstables=[e for e in entries if e.generation not in generations]
    )


@pytest.mark.parametrize("missing", [[1], [2], [3], [1, 2, 3]], ids=str)
def test_a_gap_is_refused_unless_it_is_accepted(table, missing):
    for generation in (1, 2, 3):
        flushed(table, new_row(generation))
    unlist(table, *missing)
    gap = f"generations {missing[0]} to {missing[-1]} are neither.*accept_gap=true"
    with refused(gap, untouched=table):
        compact(table)
    compact(table, accept_gap="true", max_bytes=1)
    assert base_rows(table) == [new_row(id) for id in (1, 2, 3) if id not in missing]
    assert marks(table) == {UNSHARDED: 3} and problems(table) == []


def test_a_restore_loses_nothing_until_the_sstables_are_trimmed(table):
    flushed(table, new_row(1))
    compact(table)
    lance.dataset(table, version=2).restore()
    assert base_rows(table) == [] and compact(table)["sstables"] == 1
    assert base_rows(table) == [new_row(1)]
    unlist(table, 1)
    flushed(table, new_row(2))
    lance.dataset(table, version=2).restore()
    with refused("has a gap: generations 1 to 1"):
        compact(table)
    lance.dataset(table, version=3).restore()
    compact(table)
    assert base_rows(table) == in_order([new_row(1), new_row(2)])


def test_a_mark_above_the_shards_generations_is_damage(table):
    flushed(table, new_row(1))
    compact(table)
    commit_change(table, UNSHARDED, current_generation=1, sstables=[])
    with refused("marks generation 1 as compacted, but the shard has flushed only 0"):
        compact(table)


def test_a_generation_that_is_listed_twice_is_damage(table):
    flushed(table, new_row(1))
    commit_change(table, UNSHARDED, sstables=list(read_manifest(table, UNSHARDED).sstables) * 2)
    with refused("generation 1", untouched=table):
        compact(table)
