"""pylance leaves shard ids to its caller. A key in such a shard never gets a second one from us."""

import uuid

import pytest
from support.extension import connect, rows
from support.keyless import KEYLESS, sstable_ids
from support.oracle import UNSHARDED, create_table, lance_flush, lance_rows
from support.shard_files import mem_wal_dir
from support.views import open_lance
from support.writing import flush, insert, insert_ids, open_memtable, refused, simple_row

FIRST, SECOND = (f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2))
HASHED = str(uuid.uuid5(uuid.NAMESPACE_DNS, "n1"))
CHOOSE = "shard='UUID'.*_shard_id.*lance_shards"
BUCKETS = {"bucket_column": "id", "num_buckets": 4}
IDENTITY = {"identity_column": "name"}


def shards(table):
    return sorted(id for (id,) in rows(connect(), "SELECT shard_id FROM lance_shards(?)", table))


@pytest.mark.any_storage
def test_the_one_shard_of_an_unsharded_table_is_used_whatever_its_id(table):
    db = open_memtable(table)
    lance_flush(table, [simple_row(1), simple_row(2)], shard=FIRST)
    insert(db, (1, "new", None))
    db.execute("INSERT INTO t(id, _tombstone) VALUES (2, 1)")
    flush(db)
    assert (shards(table), lance_rows(table)) == ([FIRST], [(1, "new", None)])


def test_a_shard_that_appears_after_a_rollback_is_seen(table):
    db = open_memtable(table)
    db.execute("BEGIN")
    insert_ids(db, 1)
    db.execute("ROLLBACK")
    lance_flush(table, [simple_row(1)], shard=FIRST)
    insert_ids(db, 1)
    assert shards(table) == [FIRST]


def test_a_directory_without_a_manifest_is_no_shard(table):
    (mem_wal_dir(table) / FIRST / "manifest").mkdir(parents=True)
    insert_ids(open_memtable(table), 1)
    assert shards(table) == [UNSHARDED]


def test_naming_lancedbs_id_makes_no_second_shard(table):
    lance_flush(table, [simple_row(1)], shard=FIRST)
    with refused("no such shard.*split its keys", table):
        insert_ids(open_memtable(table, shard=UNSHARDED), 2)


@pytest.mark.parametrize("other", [SECOND, UNSHARDED])
def test_several_shards_of_an_unsharded_table_need_a_choice(table, other):
    lance_flush(table, [simple_row(1)], shard=FIRST)
    lance_flush(table, [simple_row(2)], shard=other)
    db = open_memtable(table)
    with refused(f"unsharded but has several shards.*{CHOOSE}", table):
        insert_ids(db, 1)
    insert(open_memtable(table, db, "chosen", shard=FIRST), (1, "new", None), name="chosen")
    with refused("several shards", table):
        insert_ids(db, 2)
    db.execute("INSERT INTO t(id, _shard_id, _tombstone) VALUES (2, ?, 1)", [other])
    flush(db)
    assert lance_rows(table) == [(1, "new", None)]


@pytest.mark.parametrize(
    ("sharding", "shard"), [(BUCKETS, FIRST), (IDENTITY, FIRST), (IDENTITY, HASHED)], ids=str
)
def test_a_shard_whose_id_matches_no_value_needs_a_choice(tmp_path, sharding, shard):
    table = create_table(tmp_path / "t.lance", **sharding)
    insert_ids(earlier := open_memtable(table), 7)
    flush(earlier)
    lance_flush(table, [simple_row(1), (2, "n1", None)], shard=shard)
    db = open_memtable(table)
    # Where the key does not decide the shard, a key that has one is found there.
    for id in (1, 7) if sharding is BUCKETS else (8,):
        with refused(f"shard {shard} matches no sharding value.*{CHOOSE}", table):
            insert_ids(db, id)
    db.execute("INSERT INTO t(id, _shard_id, _tombstone) VALUES (2, ?, 1)", [shard])
    insert(open_memtable(table, db, "chosen", shard=shard), (1, "n1", 9), name="chosen")
    flush(db)
    assert lance_rows(table) == [(1, "n1", 9), simple_row(7)]


@pytest.mark.parametrize("sharding", [BUCKETS, IDENTITY], ids=str)
def test_a_foreign_shard_that_comes_later_is_seen_before_the_next_claim(tmp_path, sharding):
    table = create_table(tmp_path / "t.lance", **sharding)
    insert_ids(db := open_memtable(table), 3)
    lance_flush(table, [simple_row(1)], shard=FIRST)
    with refused("matches no sharding value", table):
        insert_ids(db, 1 if sharding is BUCKETS else 2)


@pytest.mark.parametrize("verb", ["INSERT", "REPLACE"])
@pytest.mark.parametrize("sharding", [{}, {"bucket_column": "id", "num_buckets": 1}], ids=str)
def test_one_that_comes_beside_a_claimed_shard_gets_no_twin_of_its_key(tmp_path, sharding, verb):
    table = create_table(tmp_path / "t.lance", **sharding)
    db = open_lance(table)
    for id in (3, 4):
        insert_ids(db, id)
    lance_flush(table, [simple_row(1)], shard=FIRST)
    with refused("UNIQUE" if verb == "INSERT" else CHOOSE, table):
        db.execute(f"{verb} INTO t(id) VALUES (1)")


@pytest.mark.parametrize("sharding", [{}, BUCKETS, IDENTITY], ids=str)
def test_a_table_without_a_key_gets_a_shard_beside_the_foreign_one(tmp_path, sharding):
    table = create_table(tmp_path / "t.lance", KEYLESS, **sharding)
    lance_flush(table, [simple_row(1)], shard=FIRST)
    insert_ids(db := open_memtable(table), 1)
    flush(db)
    assert (len(shards(table)), sstable_ids(table)) == (2, [1, 1])


def test_a_foreign_shard_is_found_behind_many_identity_shards(tmp_path):
    table = create_table(tmp_path / "t.lance", identity_column="id")
    insert_ids(open_memtable(table), *range(40))
    last = "ffffffff" + HASHED[8:]
    lance_flush(table, [simple_row(50)], shard=last)
    with refused(f"shard {last} matches no sharding value", table):
        insert_ids(open_memtable(table), 50)
