"""After a transaction's first row, rows without a hidden column take a quicker way in."""

import itertools
import random
import sqlite3
import uuid

import pyarrow as pa
import pytest
from support.extension import rows
from support.oracle import UNSHARDED, create_table, key_field, lance_flush, lance_rows
from support.writing import flush, insert, insert_ids, open_lance, refused, simple_row

MIXED = pa.schema(
    [
        key_field("id", pa.int64()),
        ("name", pa.string()),
        ("small", pa.int32()),
        pa.field("score", pa.float64(), nullable=False),
        ("raw", pa.binary()),
    ]
)
GOOD = [
    [None, "", "é", "name", "é" * 5, "x" * 40],
    [None, -7, 2**31 - 1],
    [0.5, 3],
    [None, b"\xff"],
]
BAD = [None, b"\xff", 2**31, None]


@pytest.mark.parametrize("seed", range(3))
def test_values_tombstones_and_refusals_in_any_order(tmp_path, seed):
    table, chance, expected = create_table(tmp_path / "t.lance", MIXED), random.Random(seed), {}
    db = open_lance(table)
    for _ in range(4):
        db.execute("BEGIN")
        for _ in range(chance.choice([3, 400])):
            row, kind = [chance.randrange(200), *map(chance.choice, GOOD)], chance.randrange(6)
            if kind == 0:
                db.execute("REPLACE INTO t(id, _tombstone) VALUES (?, 1)", row[:1])
                expected.pop(row[0], None)
            elif kind == 1:
                wrong = chance.randrange(len(BAD))
                row[wrong] = BAD[wrong]
                with refused(MIXED.names[wrong]):
                    insert(db, row)
            else:
                insert(db, row)
                expected[row[0]] = tuple(row)
        db.execute("COMMIT")
    lance_flush(table)
    assert lance_rows(table) == sorted(expected.values())


def test_a_later_row_that_names_a_shard_goes_there(tmp_path):
    table = create_table(tmp_path / "t.lance")
    db = open_lance(table)
    db.execute("BEGIN")
    insert_ids(db, 1, 2)
    db.execute("REPLACE INTO t(id, _shard_id) VALUES (3, ?)", (str(uuid.UUID(int=1)),))
    with refused("no such shard", untouched=table):
        db.execute("COMMIT")


def test_two_tables_keep_their_own_shards(tmp_path):
    table = create_table(tmp_path / "t.lance", maintained_indexes=[])
    shards = {"t": str(uuid.UUID(int=1)), "u": str(uuid.UUID(int=2))}
    db = open_lance(table, open_lance(table, shard=shards["t"]), "u", shard=shards["u"])
    db.execute("BEGIN")
    for id, name in enumerate("ttuutu"):
        insert_ids(db, id, name=name)
    db.execute("COMMIT")
    found = rows(open_lance(table), "SELECT id, _shard_id FROM t ORDER BY id")
    assert found == [(id, shards[name]) for id, name in enumerate("ttuutu")]


def test_both_ways_reach_the_size_limit_at_the_same_row(table):
    def rows_that_fit(shard):
        db = open_lance(table, max_transaction_size=10_000)
        db.execute("BEGIN")
        for id in itertools.count():
            name = None if id % 5 == 4 else "some name"
            try:
                db.execute(
                    "REPLACE INTO t(id, name, _shard_id) VALUES (?, ?, ?)",
                    (id, name, shard),
                )
            except sqlite3.DatabaseError as error:
                assert "size limit" in str(error)
                return id
            assert id < 10_000

    # Each row has three words, two bits of validity and its tombstone's bit; four of five a name.
    fitting = 10_000 / (3 * 8 + 3 / 8 + 9 * 4 / 5)
    assert rows_that_fit(None) == rows_that_fit(UNSHARDED) == pytest.approx(fitting, abs=1.5)


def test_commits_of_very_different_sizes(table):
    db, ids = open_lance(table), itertools.count()
    for size in [1, 5000, 1, 9, 5000, 6000]:
        insert_ids(db, *itertools.islice(ids, size))
    flush(db)
    assert lance_rows(table) == [simple_row(id) for id in range(next(ids))]
