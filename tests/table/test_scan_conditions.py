"""Scans with conditions on a table of many slices: threads, B-trees, and what is read for them."""

import random
from collections import Counter

import lance
import numpy as np
import pyarrow as pa
import pytest
from support.extension import rows, scalar
from support.oracle import key_field
from support.probe import FAIL, connect_probed, pretending_remote, store_requests
from support.storage.proxy import data_bytes_fetched
from support.writing import flush, open_lance, refused

COUNT = 420_000
SCHEMA = pa.schema(
    [key_field("id", pa.int64()), ("n", pa.int32()), ("x", pa.float64()), ("kind", pa.string())]
)


def some_rows(first, count):
    noise = np.random.default_rng(first)
    x = noise.normal(size=count)
    x[::1000], x[1::1000] = np.nan, -np.nan
    kinds = pa.array(["common", "usual", "rare", None])
    return pa.table(
        [
            np.arange(first, first + count),
            noise.integers(0, 50_000, count, np.int32),
            pa.array(x, mask=noise.random(count) < 0.005),
            kinds.take(noise.choice(4, count, p=[0.6, 0.3, 0.001, 0.099])),
        ],
        SCHEMA,
    )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Two indexed fragments of several slices, and then ten small ones without an index."""
    uri = tmp_path_factory.mktemp("large") / "t.lance"
    dataset = lance.write_dataset(some_rows(0, COUNT), uri, max_rows_per_file=280_000)
    for column in ("id", "n", "x"):
        dataset.create_scalar_index(column, "BTREE")
    lance.write_dataset(some_rows(COUNT, 1000), uri, mode="append", max_rows_per_file=100)
    lance.dataset(uri).delete("n % 10 = 3")
    return uri


CONDITIONS = [
    "$kind = 'rare'",
    "$kind = 'rare' AND $x > 0",
    "$kind = 'common' AND $x > 0",
    "$kind IS NULL AND $n < 20000",
    "$kind LIKE 'us%' AND $id > 131000",
    "$id BETWEEN 279900 AND 280100",
    "$id > 419990",
    "$n IN (7, 13, 4242, 49999)",
    "$n < 600",
    "$n IN (SELECT id * 7 FROM t WHERE id < 2000)",
    "$n IN (SELECT id * 2 FROM t WHERE id < 9000)",
    "$x > 3.5",
    "$x < -3.5",
    "$x BETWEEN -0.001 AND 0.001",
]


def assert_as_unaided(db, sql):
    """A unary plus keeps a term from us."""
    found = rows(db, sql.replace("$", ""))
    is_same = found == rows(db, sql.replace("$", "+"))  # pytest would take minutes to show how not
    assert found and is_same, sql


@pytest.mark.parametrize("where", ["threads", "one thread", "object store"])
def test_rows_come_as_in_a_whole_scan(large, monkeypatch, where):
    monkeypatch.setenv("LANCE_SQLITE_THREADS", "1" if where == "one thread" else "4")
    with pretending_remote() if where == "object store" else monkeypatch.context():
        db = open_lance(large, connect_probed())
        for condition in CONDITIONS[:: {"threads": 1, "one thread": 5, "object store": 2}[where]]:
            assert_as_unaided(db, f"SELECT rowid, x, kind FROM t WHERE {condition}")


def assert_order_is_ours(db, sql):
    assert "TEMP B-TREE" not in str(rows(db, "EXPLAIN QUERY PLAN " + sql.replace("$", "")))
    assert_as_unaided(db, sql)


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """`n` has few values where they are sampled, and many after. Pending rows bring new groups."""
    uri, count = tmp_path_factory.mktemp("grouped") / "t.lance", 30_000
    ids = np.arange(count)
    data = some_rows(0, count).set_column(
        1, "n", pa.array(np.where(ids < 5000, 1, ids % 99), "int32")
    )
    data = data.set_column(2, "x", pa.array(np.array([0.0, -0.0, np.nan, -np.nan, 2])[ids % 5]))
    lance.write_dataset(data.cast(SCHEMA), uri)
    lance.dataset(uri).initialize_mem_wal(unsharded=True, maintained_indexes=[])
    db = open_lance(uri)
    db.execute("UPDATE t SET kind = 'new', x = NULL WHERE kind = 'rare' OR id % 100 = 7")
    flush(db)
    db.execute("DELETE FROM t WHERE id % 50 = 7 AND id < 20000")
    db.execute("UPDATE t SET kind = '' WHERE id % 1000 = 1")
    return db


@pytest.mark.parametrize("column", ["kind", "x", "n"])
def test_groups(grouped, column):
    for rest in ["", "WHERE $id > 100 AND id % 3", "WHERE $kind = 'new'"]:
        sql = f"SELECT {column}, count(*), sum(id), id, _source FROM t {rest} GROUP BY ${column}"
        assert_order_is_ours(grouped, sql)
    assert_order_is_ours(grouped, f"SELECT id FROM t ORDER BY ${column} DESC")


def test_a_column_of_many_values_is_grouped_by_sqlite(grouped):
    assert "TEMP B-TREE" in str(rows(grouped, "EXPLAIN QUERY PLAN SELECT 1 FROM t GROUP BY id"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t ORDER BY $id DESC LIMIT 10",
        "SELECT * FROM t ORDER BY $n LIMIT 10 OFFSET 1000",
        "SELECT * FROM t WHERE $n < 600 ORDER BY $x DESC, $id DESC LIMIT 30",
        "SELECT * FROM t ORDER BY $kind DESC LIMIT 10",
        "SELECT * FROM t WHERE $id < 99000 ORDER BY $kind DESC, $n LIMIT 10",
        "SELECT min($id) FROM t WHERE $n < 9",
        "SELECT max($x) FROM t WHERE $x < 3",
    ],
)
def test_the_first_rows_of_an_order(large, sql):
    assert_order_is_ours(open_lance(large), sql)


def test_an_order_that_passes_the_bound_of_memory(large):
    db, sql = open_lance(large), "SELECT id FROM t ORDER BY n, kind"
    assert "TEMP B-TREE" not in str(rows(db, f"EXPLAIN QUERY PLAN {sql} LIMIT 500000"))
    is_same = rows(db, f"{sql} LIMIT 500000") == rows(db, sql)
    assert is_same


def test_offsets(large, grouped):
    both = "SELECT id FROM t UNION ALL SELECT -id FROM t"
    for db, offsets in [(open_lance(large), [5000, 300_000, 378_500]), (grouped, [5000, 40_000])]:
        for sql in ["SELECT rowid, * FROM t", both]:
            for offset in offsets:
                found = rows(db, f"{sql} LIMIT 300 OFFSET {offset}")
                unaided = sql.replace("FROM t", "FROM t WHERE +id NOT NULL")
                assert found == rows(db, f"{unaided} LIMIT 300 OFFSET {offset}")


def test_types_that_no_plain_table_holds_as_we_show_them(tmp_path):
    """A decimal with more digits than its type has is TEXT, and so is a large uint64."""
    units = [10**16, -(10**17), 2 * 10**20, 150, -150, 0, None] * 20
    large = [0, 2**63 - 1, 2**63, 10**19, 2**64 - 1, 5, None] * 20
    halves = [0x3FC0, 0xC000, 0, 0x8000, 0xFFC0, 0x7F80, 0x3F80] * 20
    data = {
        "price": pa.array(units, pa.decimal128(38, 0)).view(pa.decimal128(10, 2)),
        "u": pa.array(large, pa.uint64()),
        "b": pa.array(halves, pa.uint16()).view(pa.binary(2)),
        "d": pa.array(["b", "a", "", None, "c", "a", "é"] * 20).dictionary_encode(),
    }
    table = pa.table(data)
    bfloat16 = table.field("b").with_metadata({"ARROW:extension:name": "lance.bfloat16"})
    lance.write_dataset(table.set_column(2, bfloat16, table["b"]), tmp_path)
    db = open_lance(tmp_path)
    assert scalar(db, "SELECT b FROM t LIMIT 1") == 1.5
    for column, bound in [("price", 1), ("u", 5), ("b", 1), ("d", "'a'")]:
        for relation in ["<", ">", "!="]:
            assert_as_unaided(db, f"SELECT rowid FROM t WHERE $({column} {relation} {bound})")
        for order in ["LIMIT 25", "LIMIT 110", "DESC LIMIT 25"]:
            assert_order_is_ours(db, f"SELECT rowid FROM t ORDER BY ${column} {order}")


def data_reads(db, sql):
    with store_requests() as requests:
        assert rows(db, sql)
    return Counter(request.key for request in requests if request.key.startswith("data/"))


def test_a_btree_spares_the_fragments_that_have_no_row(large):
    db = open_lance(large, connect_probed())
    assert len(data_reads(db, "SELECT * FROM t WHERE id BETWEEN 10 AND 20")) == 1 + 10
    assert len(data_reads(db, "SELECT * FROM t WHERE +id BETWEEN 10 AND 20")) == 2 + 10


def test_a_limit_ends_the_scan(large):
    db = open_lance(large, connect_probed())
    assert len(data_reads(db, "SELECT * FROM t WHERE kind = 'rare' LIMIT 3")) == 1


def test_an_offset_reads_no_fragment_that_it_passes(large):
    db = open_lance(large, connect_probed())
    assert len(data_reads(db, "SELECT * FROM t LIMIT 3 OFFSET 300000")) == 1


def test_a_fragment_that_cannot_be_read_fails_when_its_rows_are_reached(large):
    db = open_lance(large, connect_probed())
    [file] = lance.dataset(large).get_fragments()[1].metadata.files
    sql = "SELECT id FROM t WHERE kind = 'rare'"
    before = scalar(db, f"SELECT count(*) FROM ({sql}) WHERE id < 280000")
    with store_requests(lambda request: FAIL if request.key.endswith(file.path) else None):
        assert len(rows(db, f"{sql} LIMIT {before}")) == before
        with refused(file.path):
            rows(db, sql)


def test_a_btree_serves_under_pending_rows(tmp_path):
    uri = tmp_path / "t.lance"
    data = some_rows(0, 3000).set_column(1, "n", pa.array(range(3000), pa.int32()))
    lance.write_dataset(data, uri, max_rows_per_file=1000).create_scalar_index("n", "BTREE")
    lance.dataset(uri).initialize_mem_wal(unsharded=True, maintained_indexes=[])
    db = open_lance(uri, connect_probed())
    db.execute("UPDATE t SET n = 9999 WHERE n = 11")
    db.execute("UPDATE t SET n = 12 WHERE id = 2500")
    flush(db)
    db.execute("DELETE FROM t WHERE n = 13")
    db.execute("UPDATE t SET n = n + 1 WHERE n IN (9, 14)")
    sql = "SELECT id FROM t WHERE n BETWEEN 10 AND 14"
    assert sorted(rows(db, sql)) == [(9,), (10,), (12,), (2500,)]
    assert len(data_reads(db, sql)) == 1


@pytest.mark.buckets
def test_a_selective_query_fetches_ranges(place, proxy):
    uri, count, noise = place / "t.lance", 40_000, random.Random(1)
    names = [noise.randbytes(100).hex() for _ in range(count)]
    data = pa.table({"score": [noise.random() for _ in range(count)], "name": names})
    lance.write_dataset(data, str(uri))
    db, earlier = open_lance(uri), len(proxy.requests)
    expected = [(row["name"],) for row in data.to_pylist() if row["score"] < 0.0003]
    assert rows(db, "SELECT name FROM t WHERE score < 0.0003") == expected != []
    fetched = data_bytes_fetched(proxy.requests[earlier:])
    [stored] = (len(path.read_bytes()) for path in (uri / "data").iterdir())
    assert 0 < fetched < stored / 4
