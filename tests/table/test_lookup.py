"""`=` and IN on the key: the same rows as a plain SQLite table gives, from few reads."""

import random
import shutil
import uuid

import lance
import pyarrow as pa
import pytest
from support.extension import rows, scalar
from support.oracle import SIMPLE, create_table, key_field, lance_flush, to_table
from support.probe import connect_probed, store_requests
from support.shard_ids import bucket_shard_id
from support.storage.proxy import data_bytes_fetched
from support.views import open_lance, ordered
from support.writing import flush, insert, insert_ids, refused, simple_row

KEYS = {
    "int64": (pa.int64(), [-(2**63), -1, 0, 1, 2, 10, 2**53 + 1, 2**63 - 1]),
    "int8": (pa.int8(), [-128, -1, 0, 1, 2, 10, 127]),
    "uint64": (pa.uint64(), [0, 1, 2, 10, 2**53, 2**63 - 1]),
    "bool": (pa.bool_(), [False, True]),
    "string": (pa.string(), ["", "1", "01", "1.0", " 1", "a", "A", "a ", "é", "a\0b", "1e1"]),
    "binary": (pa.large_binary(), [b"", b"1", b"a", b"A", b"\0", b"a\0b"]),
}
VALUES = [None, 0, 1, -1, 10, 300, 1.0, 1.5, -0.0, 2.0**53, 2**53 + 1, 2**63 - 1, 2.0**63, 9e999]
VALUES += [-(2.0**63), "", "1", "01", " 1", "1.0", "1e1", "1x", "true", "a", "A", "a ", "é", "a\0b"]
VALUES += [b"", b"1", b"a", b"a\0b"]
AFFINITIES = ["i", "r", "x", "n", "b", "nocase", "rtrim"]


def spread(uri, schema, tuples, index=None):
    """The rows over the base table, an SSTable and the WAL, and in the plain table `plain`."""
    create_table(uri, schema, base=tuples[0::3])
    if index:
        lance.dataset(uri).create_scalar_index(index, "BTREE")
    db = open_lance(uri)
    insert(db, *tuples[1::3])
    flush(db)
    if tuples[2::3]:
        insert(db, *tuples[2::3])
    return with_plain_copy(db, tuples)


def with_plain_copy(db, tuples):
    """Adds the plain table, and the table `o` with every value under every affinity."""
    declared = rows(
        db, "SELECT name || ' ' || iif(type = '', 'INT', type) FROM pragma_table_info('t')"
    )
    columns = ", ".join(column for (column,) in declared)
    db.execute(f"CREATE TABLE plain({columns})")
    insert(db, *tuples, name="plain")
    db.execute(
        "CREATE TABLE o(i INTEGER, r REAL, x TEXT, n NUMERIC, b BLOB,"
        " nocase TEXT COLLATE NOCASE, rtrim TEXT COLLATE RTRIM)"
    )
    insert(db, *((value,) * len(AFFINITIES) for value in VALUES), name="o")
    db.execute("PRAGMA automatic_index = off")
    return db


def assert_same(db, sql, *parameters):
    ours, plain = (ordered(rows(db, sql.format(name), *parameters)) for name in ("t", "plain"))
    assert ours == plain, (sql, parameters)
    return len(ours)


def looks_up(db, sql):
    return not any("INDEX 0:" in row[-1] for row in rows(db, "EXPLAIN QUERY PLAN " + sql))


@pytest.mark.parametrize("role", ["key", "column", "indexed column"])
@pytest.mark.parametrize("kind", KEYS)
def test_affinity_and_collation(tmp_path, kind, role):
    type, keys = KEYS[kind]
    if role == "key":
        schema = pa.schema([key_field("k", type), ("v", pa.int64())])
        db = spread(tmp_path / "t.lance", schema, [(key, n) for n, key in enumerate(keys)])
    else:
        tuples = [(key, n) for n, key in enumerate([*keys, None, keys[1]])]
        schema = pa.schema([("k", type), ("v", pa.int64())])
        dataset = lance.write_dataset(to_table(schema, tuples), tmp_path / "t.lance")
        if role == "indexed column":
            dataset.create_scalar_index("k", "BTREE")
        db = with_plain_copy(open_lance(tmp_path / "t.lance"), tuples)
    assert looks_up(db, "SELECT * FROM o CROSS JOIN t ON k = o.x")
    found = 0
    for value in VALUES:
        for condition in [
            "k = ?1",
            "k IS ?1",
            "k IN (?1, ?1, 2)",
            "k IN (?1, 'a')",
            "k = ?1 COLLATE NOCASE",
            "k COLLATE NOCASE IN (?1, 'é')",
            "k = CAST(?1 AS NUMERIC)",
            "k = CAST(?1 AS TEXT)",
            "k = ?1 OR k = 10 OR (k = 'A' AND v > 0)",
        ]:
            # Inside an OR it is SQLite that compares, and a uint64 gives text no affinity.
            if kind != "uint64" or not (" OR " in condition and isinstance(value, str)):
                found += assert_same(db, "SELECT v FROM {} WHERE " + condition, value)
    for column in AFFINITIES:
        for sql in [
            "SELECT o.rowid, v FROM o CROSS JOIN {} ON k = o.COLUMN",
            "SELECT o.rowid, v FROM o LEFT JOIN {} ON o.COLUMN = k",
            "SELECT o.rowid, v FROM o RIGHT JOIN {} ON k = o.COLUMN",
            "SELECT v FROM {} WHERE k IN (SELECT COLUMN FROM o)",
            "SELECT v FROM {} WHERE k IN (SELECT COLUMN FROM o WHERE x = 'a')",
            "SELECT v FROM {} WHERE k IN (SELECT x COLLATE NOCASE FROM o WHERE x = 'a')",
            "SELECT rowid, (SELECT sum(v) FROM {} WHERE k = o.COLUMN) FROM o",
        ]:
            found += assert_same(db, sql.replace("COLUMN", column))
    assert found > 300


@pytest.mark.parametrize("index", [None, "a", "b"])
def test_composite_keys(tmp_path, index):
    schema = pa.schema(
        [("v", pa.int64()), key_field("b", pa.int32(), 2), key_field("a", pa.string(), 1)]
    )
    pairs = [(b, a) for a in ("", "1", "01", "a", "A", "a\0b") for b in (-1, 0, 1, 10, 300)]
    db = spread(tmp_path / "t.lance", schema, [(v, *pair) for v, pair in enumerate(pairs)], index)
    assert looks_up(db, "SELECT * FROM t WHERE a = 'a' AND b IN (1, 2)")
    assert not looks_up(db, "SELECT * FROM t WHERE a = 'a'")
    for condition in [
        "a = 'a' AND b = '10'",
        "a = 1 AND b = 1.0",
        "a IN ('a', 'A', 1) AND b IN (0, '0', 300, NULL)",
        "a IN ('1', 1) AND b = 0",
        "a IN (SELECT i FROM o) AND b IN (0, 1)",
        "b IN (SELECT x FROM o) AND a IN (SELECT x COLLATE NOCASE FROM o WHERE x = 'a')",
        "(a, b) = ('01', -1)",
        "(a, b) IN (VALUES ('a', 1), ('a', 10), ('', 1), ('a', 1), ('zz', 0))",
        "(b, a) IN (SELECT i, x FROM o)",
        "(a, b) IN (SELECT nocase, 1 FROM o WHERE x = 'a')",
        "(a = 'a' AND b = 1) OR (a = '' AND b = 0) OR (a = 'a' AND b IN (1, 10))",
    ]:
        assert assert_same(db, "SELECT * FROM {} WHERE " + condition)
    assert assert_same(db, "SELECT v FROM o, o AS p CROSS JOIN {} AS q ON a = o.x AND q.b = p.r")


def test_a_number_for_a_text_key_in_a_row_value_is_scanned_for(tmp_path):
    """SQLite would test the key '01' against '1', whatever a look-up gave it."""
    schema = pa.schema([key_field("a", pa.string(), 1), key_field("b", pa.string(), 2)])
    db = spread(tmp_path / "t.lance", schema, [("01", "x"), ("1", "x"), ("a", "x")])
    with refused(r'column "a" is text.*write CAST.*or \+ before the column'):
        rows(db, "SELECT 1 UNION ALL SELECT a FROM t WHERE (a, b) IN (SELECT i, 'x' FROM o)")
    assert assert_same(
        db, "SELECT a FROM (SELECT i, 'x' AS y FROM o) CROSS JOIN {} ON a = i AND b = y"
    )
    for condition, count in [
        ("(a, b) IN (SELECT i, 'x' FROM o WHERE i = ?1)", 2),
        ("(+a, b) IN (SELECT i, 'x' FROM o WHERE i = ?1)", 2),
        ("(a, b) IN (SELECT CAST(i AS TEXT), 'x' FROM o WHERE i = ?1)", 1),
        ("a IN (SELECT i FROM o WHERE i = ?1) AND b IN ('x', 'y')", 2),
        ("a = ?1 AND b = char(120)", 1),
    ]:
        assert assert_same(db, "SELECT * FROM {} WHERE " + condition, 1) == count


@pytest.mark.parametrize("index", [None, "k", "n"])
@pytest.mark.parametrize("composite", [False, True])
def test_a_collation_that_sqlite_does_not_tell_of(tmp_path, composite, index):
    """It applies to the newest row of each key, in whichever part and page that lies."""
    chance = random.Random(1)
    keys = sorted({"".join(chance.choices("aAbB_ ", k=chance.randrange(5))) for _ in range(900)})
    second = key_field("n", pa.int8(), 2) if composite else ("n", pa.int8())
    schema = pa.schema([key_field("k", pa.string(), 1), second, ("v", pa.int64())])
    table = create_table(tmp_path / "t.lance", schema, [(key, 1, 0) for key in keys])
    if index:
        small_pages = lance.indices.IndexConfig("btree", {"zone_size": 8})
        lance.dataset(table).create_scalar_index(index, small_pages)
    db = open_lance(table)
    for version in (1, 2):
        flush(db)
        db.execute("UPDATE t SET v = ? WHERE rowid % 3 = 0", [version])
        db.execute("DELETE FROM t WHERE rowid % 9 = ?", [version])
    found, everything = 0, rows(db, "SELECT * FROM t")
    for key in chance.sample(keys, 12):
        db = open_lance(table)
        db.execute("CREATE TABLE plain(k TEXT, n INTEGER, v INTEGER)")
        insert(db, *everything, name="plain")
        db.execute("CREATE TABLE o AS SELECT ? AS x", [key])
        # The later ones come after enough look-ups for a map of the keys.
        for number, collation in enumerate(["NOCASE", "RTRIM", "BINARY"] * 2):
            for name in ("t", "plain"):
                db.execute(
                    f"CREATE TEMP VIEW {name}{number} AS SELECT * FROM {name}"
                    f" WHERE n = 1 AND k IN (SELECT x COLLATE {collation} FROM o)"
                )
            found += assert_same(db, f"SELECT * FROM {{}}{number}")
    assert found > 100


def test_digits_name_one_key_above_the_integers_of_sqlite(tmp_path):
    schema = pa.schema([key_field("k", pa.uint64())])
    db = open_lance(create_table(tmp_path / "t.lance", schema, [(2**64 - 2,), (2**64 - 1,)]))
    assert db.execute("DELETE FROM t WHERE k = ?", [str(2**64 - 1)]).rowcount == 1
    assert rows(db, "SELECT k FROM t") == [(str(2**64 - 2),)]


def shuffled_table(uri, count, **options):
    ids = random.Random(1).sample(range(0, 2 * count, 2), count)
    data = pa.table([ids, [f"n{id}" for id in ids], [id / 2 for id in ids]], SIMPLE)
    return lance.write_dataset(data, str(uri), max_rows_per_file=count // 4, **options)


def data_files(requests):
    return {request.key for request in requests if request.key.startswith("data/")}


def find_each(uri, ids):
    """Each from a new connection, so that none is answered from a map in memory."""
    found = {}
    for id in ids:
        db = open_lance(uri, connect_probed())
        with store_requests() as seen:
            found[id] = rows(db, "SELECT * FROM t WHERE id = ?", id), len(data_files(seen))
        db.close()
    return found


@pytest.mark.any_storage
@pytest.mark.parametrize("storage", ["2.0", "2.2"])
def test_a_btree_leads_to_one_fragment_and_newer_ones_are_searched(place, storage):
    uri = place / "t.lance"
    dataset = shuffled_table(uri, 10_000, data_storage_version=storage)
    dataset.create_scalar_index("id", "BTREE")
    edges = [0, 8190, 8192, 19_998]
    assert find_each(uri, [*edges, 7, -2]) == {
        **{id: ([simple_row(id)], 1) for id in edges},
        **{id: ([], 0) for id in (7, -2)},
    }
    dataset.delete("id = 0")
    dataset.update({"name": "'moved'"}, "id = 8190")
    dataset.insert(to_table(SIMPLE, [simple_row(7), simple_row(8192)]))
    assert {id: found for id, (found, _) in find_each(uri, [0, 7, 8190, 8192]).items()} == {
        0: [],
        7: [simple_row(7)],
        8190: [(8190, "moved", 4095.0)],
        8192: [simple_row(8192)] * 2,
    }


def test_equal_keys_may_straddle_the_pages_of_a_btree(tmp_path):
    uri = tmp_path / "t.lance"
    data = to_table(SIMPLE, [simple_row(n // 3000) for n in range(12_000)])
    lance.write_dataset(data, uri).create_scalar_index("id", "BTREE")
    db = open_lance(uri)
    assert [scalar(db, "SELECT count(*) FROM t WHERE id = ?", n % 4) for n in range(9)] == [
        3000
    ] * 9


@pytest.mark.parametrize("change", ["stable ids", "remapped", "remap deferred", "index lost"])
def test_rows_that_moved_under_an_index_are_found(tmp_path, change):
    uri = tmp_path / "t.lance"
    dataset = shuffled_table(uri, 400, enable_stable_row_ids=change == "stable ids")
    dataset.create_scalar_index("id", "BTREE")
    dataset.delete("id % 10 = 0")
    dataset.update({"score": "id / 2"}, "id = 4")
    if change == "index lost":
        shutil.rmtree(uri / "_indices")
    else:
        dataset.optimize.compact_files(defer_index_remap=change == "remap deferred")
    ids = range(0, 40, 2)
    assert {id: found for id, (found, _) in find_each(uri, ids).items()} == {
        id: [simple_row(id)] if id % 10 else [] for id in ids
    }


def test_an_sstable_is_searched_by_its_index_or_else_by_its_keys(table):
    lance_flush(table, [simple_row(id) for id in range(0, 20_000, 2)], [(16_382, "last", 0.0)])
    db = open_lance(table, connect_probed())
    with store_requests() as seen:
        assert rows(db, "SELECT * FROM t WHERE id = 7") == []
    assert not [request for request in seen if "/data/" in request.key]
    expected = [(16_382, "last"), (16_384, "n16384")]
    sql = "SELECT id, name FROM t WHERE id IN (7, 16382, 16384) ORDER BY id"
    assert rows(db, sql) == expected
    shutil.rmtree(*table.glob("*/*/*/_pk_index"))
    assert rows(open_lance(table), sql) == expected


def test_a_look_up_asks_its_own_shard_and_those_that_pylance_named(tmp_path):
    table = create_table(tmp_path / "t.lance", bucket_column="id", num_buckets=8)
    writer = open_lance(table)
    insert_ids(writer, *range(100))
    flush(writer)
    stray = str(uuid.uuid4())
    lance_flush(table, [simple_row(1000)], shard=stray)
    db = open_lance(table, connect_probed())
    with store_requests() as seen:
        assert rows(db, "SELECT * FROM t WHERE id = 42") == [simple_row(42)]
    asked = {request.key.split("/")[1] for request in seen if "_mem_wal/" in request.key}
    assert asked == {bucket_shard_id(6), stray}
    assert rows(db, "SELECT * FROM t WHERE id = 1000") == [simple_row(1000)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(name) FROM o JOIN t ON id = n",
        "SELECT count((SELECT name FROM t WHERE id = n)) FROM o",
        "SELECT count(name) FROM t WHERE id IN (SELECT n FROM o)",
    ],
)
def test_a_join_does_not_start_over_for_each_outer_row(tmp_path, sql):
    uri = tmp_path / "t.lance"
    shuffled_table(uri, 4000).initialize_mem_wal(unsharded=True)
    lance_flush(uri, [simple_row(1)])
    db = open_lance(uri, connect_probed())
    db.execute("CREATE TABLE o(n)")
    insert(db, *((n,) for n in range(2000)), name="o")
    with store_requests() as seen:
        assert scalar(db, sql) == 1001
    assert len(seen) < 150


def test_tables_without_a_key_join_and_use_their_btrees(tmp_path):
    uri, count = tmp_path / "t.lance", 12_000
    numbers = [n if n % 3 else None for n in random.Random(1).sample(range(count), count)]
    data = pa.table({"n": numbers, "text": pa.array(map(str, numbers)).dictionary_encode()})
    lance.write_dataset(data, uri, max_rows_per_file=3000).create_scalar_index("n", "BTREE")
    for n in (1, 143, 6145, count - 1):
        db = open_lance(uri, connect_probed())
        with store_requests() as seen:
            assert rows(db, "SELECT text FROM t WHERE n = ?", n) == [(str(n),)]
        assert len(data_files(seen)) == 1
    join = "SELECT count(*) FROM t AS a JOIN t AS b ON a.text = b.text WHERE a.n > 0"
    with store_requests() as seen:
        assert scalar(db, join) == count * 2 // 3
    assert len(seen) < 200


def test_a_column_is_looked_up_in_pending_rows_too(tmp_path):
    table = create_table(tmp_path / "t.lance", pa.schema([("n", pa.int64())]), [(1,), (2,)])
    lance.dataset(table).create_scalar_index("n", "BTREE")
    db = open_lance(table)
    db.execute("BEGIN")
    insert(db, (1,))
    assert scalar(db, "SELECT count(*) FROM t AS a JOIN t AS b USING (n)") == 5


@pytest.mark.buckets
def test_the_sstables_of_a_shard_are_opened_together(table):
    writer = open_lance(table)
    for id in range(12):
        insert_ids(writer, id)
        flush(writer)
    db = open_lance(table, connect_probed())
    with store_requests() as seen:
        assert rows(db, "SELECT * FROM t WHERE id = 0") == [simple_row(0)]
    assert sum(request.starts_batch for request in seen if "_gen_" in request.key) <= 4


@pytest.mark.buckets
@pytest.mark.parametrize("indexed", [True, False])
def test_a_look_up_fetches_ranges(place, proxy, indexed):
    uri, count = place / "t.lance", 40_000
    noise = random.Random(1)
    data = pa.table(
        [range(count), [noise.randbytes(100).hex() for _ in range(count)], [0.0] * count], SIMPLE
    )
    dataset = lance.write_dataset(data, str(uri))
    if indexed:
        dataset.create_scalar_index("id", "BTREE")
    db, earlier = open_lance(uri), len(proxy.requests)
    assert scalar(db, "SELECT name FROM t WHERE id = 31000") == data["name"][31000].as_py()
    fetched = data_bytes_fetched(proxy.requests[earlier:])
    [stored] = (len(path.read_bytes()) for path in (uri / "data").iterdir())
    assert 0 < fetched < stored / 4


def test_a_list_of_text_uses_the_btree(tmp_path):
    uri, schema = tmp_path / "t.lance", pa.schema([key_field("k", pa.string())])
    data = pa.table([[f"Key{n:05}" for n in range(400)]], schema)
    lance.write_dataset(data, uri, max_rows_per_file=100).create_scalar_index("k", "BTREE")
    db = open_lance(uri, connect_probed())
    with store_requests() as seen:
        assert rows(db, "SELECT k FROM t WHERE k IN ('Key00007', 'none')") == [("Key00007",)]
    assert len(data_files(seen)) == 1
