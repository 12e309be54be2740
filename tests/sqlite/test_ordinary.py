"""INSERT, UPDATE and DELETE on tables without MemWAL, with one writer at a time."""

import json
import random
import sqlite3
import subprocess
import sys

import lance
import lancedb
import pyarrow as pa
import pytest
from support.extension import LIBRARY, connect, rows, scalar
from support.oracle import SIMPLE, key_field, to_table
from support.ordinary import KEYLESS, make_table, stored, unnamed_files, version
from support.writing import open_lance, refused, simple_row


def random_statement(draw):
    key, other = draw.randrange(40), draw.randrange(40)
    mode = draw.choice(["", "", "OR REPLACE", "OR IGNORE", "OR FAIL"])
    values = ",".join(
        f"({draw.randrange(40)}, 'v{draw.randrange(6)}', {draw.random()})"
        for _ in range(draw.choice([1, 1, 5]))
    )
    return draw.choice(
        [f"INSERT {mode} INTO t VALUES {values}"] * 4
        + [
            f"INSERT INTO t SELECT id + 1000, name, score FROM t WHERE id < 40 AND id % 7 = {key}",
            f"UPDATE t SET score = score + 1 WHERE id = {key}",
            f"UPDATE t SET name = 'v{other % 6}' WHERE id % 5 = {key % 5}",
            f"UPDATE {mode} t SET id = {other} WHERE id = {key}",
            f"UPDATE t SET score = 0 WHERE name IN ('v{key % 6}', 'n{other}')",
            f"DELETE FROM t WHERE id IN ({key}, {other}, {key + 1000})",
            f"DELETE FROM t WHERE name = 'v{key % 12}'",
            "SAVEPOINT a",
            "SAVEPOINT b",
            "ROLLBACK TO a",
            "ROLLBACK TO b",
            "RELEASE a",
            "BEGIN",
            draw.choice(["COMMIT", "COMMIT", "ROLLBACK"]),
        ]
    )


def outcome(db, sql):
    try:
        return db.execute(sql).rowcount
    except sqlite3.Error as error:
        return str(error)


@pytest.mark.parametrize("keyed", [True, False], ids=["keyed", "keyless"])
@pytest.mark.parametrize("file_rows", [3, 1000])
def test_random_statements_do_what_they_do_on_a_plain_table(scratch, keyed, file_rows):
    stable = keyed == (file_rows == 3)
    table = make_table(scratch, SIMPLE if keyed else KEYLESS, enable_stable_row_ids=stable)
    db, plain = open_lance(table, max_memtable_rows=file_rows), connect()
    plain.execute(f"CREATE TABLE t(id INT {'PRIMARY KEY' * keyed}, name TEXT, score REAL)")
    plain.executemany("INSERT INTO t VALUES (?, ?, ?)", stored(table))
    draw = random.Random(f"{keyed}{stable}{file_rows}")
    queries = [
        "SELECT * FROM t ORDER BY 1, 2, 3",
        "SELECT count(*) FROM t AS a JOIN t AS b ON a.id = b.id",
        "SELECT count(*) FROM t AS a JOIN t AS b ON a.name = b.name",
    ]
    for step in range(300):
        sql, before = random_statement(draw), version(table)
        assert outcome(db, sql) == outcome(plain, sql), (step, sql)
        for query in queries:
            assert rows(db, query) == rows(plain, query), (step, sql, query)
        assert version(table) - before <= (not db.in_transaction)
    for each in (db, plain):
        each.commit()
    assert stored(table) == rows(plain, queries[0])
    assert version(table) > 10 and not unnamed_files(table)


def test_each_commit_is_one_version_of_the_fitting_kind(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table)
    for script, kind in [
        ("INSERT INTO t VALUES (20, 'a', 1); INSERT INTO t VALUES (21, 'b', 2)", "Append"),
        ("DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id >= 20", "Delete"),
        ("UPDATE t SET name = 'x' WHERE id = 2; INSERT INTO t(id) VALUES (22)", "Update"),
        ("INSERT INTO t(id, _tombstone) VALUES (3, 1)", "Delete"),
    ]:
        before = version(table)
        db.executescript(f"BEGIN; {script}; COMMIT")
        [transaction] = lance.dataset(table).get_transactions(1)
        assert (version(table), type(transaction.operation).__name__) == (before + 1, kind)
    assert [id for id, _, _ in stored(table)] == [0, 2, 4, 5, 6, 7, 8, 9, 22]
    db.executescript("BEGIN; INSERT INTO t(id) VALUES (30); DELETE FROM t WHERE id = 30; COMMIT")
    db.execute("DELETE FROM t WHERE id = 99")
    assert version(table) == before + 1 and not unnamed_files(table)
    db.execute("DELETE FROM t")
    assert lance.dataset(table).get_fragments() == []


@pytest.mark.parametrize("storage", ["2.0", "2.1", "2.2"])
def test_the_owner_notices_nothing_but_the_rows(tmp_path, storage):
    schema = pa.schema(
        [
            ("gone", pa.int8()),
            pa.field("text", pa.string(), metadata={"role": "source"}),
            ("vector", pa.list_(pa.float32(), 2)),
            ("meta", pa.struct([("page", pa.int32()), ("tags", pa.list_(pa.string()))])),
            ("_tombstone", pa.string()),
        ],
        metadata={"embedding_functions": "[]"},
    )
    table = tmp_path / "t.lance"
    first = (1, "a", [1, 2], {"page": 1, "tags": ["x"]}, "own")
    dataset = lance.write_dataset(to_table(schema, [first]), table, data_storage_version=storage)
    dataset.drop_columns(["gone"])
    dataset.update_config({"owner": "me"})

    def facts():
        now = lance.dataset(table)
        files = [file for each in now.get_fragments() for file in each.metadata.files]
        return (
            now.schema.to_string(),
            [(field.name(), field.id()) for field in now.lance_schema.fields()],
            (now.data_storage_version, now.config(), now.describe_indices()),
            {(file.file_major_version, file.file_minor_version) for file in files},
            [row[1:] for row in rows(connect(), "SELECT * FROM lance_feature_flags(?)", table)],
        )

    before = facts()
    db = open_lance(table)
    db.execute("""INSERT INTO t VALUES ('b', '[3,4]', '{"page":2,"tags":[]}', 'new')""")
    db.execute("UPDATE t SET text = 'A' WHERE text = 'a'")
    assert facts() == before
    assert stored(table) == [("A", *first[2:]), ("b", [3, 4], {"page": 2, "tags": []}, "new")]


@pytest.mark.parametrize("stable", [False, True], ids=["addresses", "row ids"])
def test_indexes_give_the_rows_that_a_scan_does(tmp_path, stable):
    table = tmp_path / "t.lance"
    count = 300
    columns = {
        "id": range(count),
        "word": [f"w{id % 10}" for id in range(count)],
        "vector": pa.array([[id, 0] for id in range(count)], pa.list_(pa.float32(), 2)),
    }
    dataset = lance.write_dataset(pa.table(columns), table, enable_stable_row_ids=stable)
    dataset.create_scalar_index("id", "BTREE")
    dataset.create_scalar_index("word", "INVERTED")
    dataset.create_index("vector", "IVF_FLAT", num_partitions=1)
    open_lance(table).executescript("""
        BEGIN;
        UPDATE t SET id = 1000, word = 'moved', vector = '[900,0]' WHERE id = 5;
        DELETE FROM t WHERE id = 15;
        INSERT INTO t VALUES (1001, 'w5', '[5.1,0]');
        COMMIT""")
    for optimizes in (False, True):
        dataset = lance.dataset(table)
        if optimizes:
            dataset.optimize.optimize_indices()

        def ids(dataset=dataset, **query):
            return sorted(dataset.to_table(**query)["id"].to_pylist())

        assert ids(filter="id IN (4, 5, 15, 1000, 1001)") == [4, 1000, 1001]
        assert ids(full_text_query="w5") == [*range(25, count, 10), 1001]
        assert ids(full_text_query="moved") == [1000]
        assert ids(nearest={"column": "vector", "q": [5, 0], "k": 1}) == [1001]
        assert ids(nearest={"column": "vector", "q": [899, 0], "k": 1}) == [1000]


def test_lancedb_goes_on_with_its_table(tmp_path):
    owner = lancedb.connect(tmp_path).create_table(
        "t", [{"text": f"chunk {n}", "vector": [n, 0.0]} for n in range(4)]
    )
    open_lance(tmp_path / "t.lance").executescript("""
        DELETE FROM t WHERE text = 'chunk 0';
        UPDATE t SET vector = '[9,0]' WHERE text = 'chunk 1';
        INSERT INTO t VALUES ('ours', '[8,0]')""")
    owner.add([{"text": "theirs", "vector": [7.0, 0.0]}])
    owner.optimize()
    found = [row["text"] for row in owner.search([10, 0]).to_list()]
    assert found == ["chunk 1", "ours", "theirs", "chunk 3", "chunk 2"]


@pytest.mark.parametrize("file_rows", [2, 1000])
def test_a_changed_row_keeps_its_id_and_the_version_that_made_it(tmp_path, file_rows):
    table = make_table(tmp_path, enable_stable_row_ids=True)
    open_lance(table, max_memtable_rows=file_rows).executescript("""
        BEGIN;
        INSERT INTO t(id) VALUES (20), (21);
        UPDATE t SET name = 'once' WHERE id IN (7, 3, 20);
        UPDATE t SET id = 33 WHERE id = 3;
        INSERT OR REPLACE INTO t(id) VALUES (1);
        DELETE FROM t WHERE id IN (2, 21);
        INSERT INTO t(id) VALUES (2);
        COMMIT""")
    names = ["id", "_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
    dataset = lance.dataset(table)
    dataset.validate()
    found = {row["id"]: [row[n] for n in names[1:]] for row in dataset.to_table(names).to_pylist()}
    assert [found[id] for id in (0, 1, 33, 7)] == [[0, 1, 1], [1, 1, 2], [3, 1, 2], [7, 1, 2]]
    assert [found[id][1:] for id in (2, 20)] == [[2, 2], [2, 2]]
    lance.write_dataset(to_table(SIMPLE, [simple_row(40)]), table, mode="append")
    ids = lance.dataset(table).to_table(["_rowid"])["_rowid"].to_pylist()
    assert len(set(ids)) == len(ids) == 12 and min(found[2][0], found[20][0]) >= 10


@pytest.mark.parametrize("storage", ["2.0", "2.2"])
@pytest.mark.parametrize("file_rows", [300, 1000])
def test_rows_that_outgrow_a_dictionary_take_several_files(tmp_path, storage, file_rows):
    schema = SIMPLE.set(1, pa.field("name", pa.dictionary(pa.int8(), pa.string())))
    table = make_table(tmp_path, schema, data_storage_version=storage, enable_stable_row_ids=True)
    db, plain = open_lance(table, max_memtable_rows=file_rows), connect()
    plain.execute("CREATE TABLE t(id, name, score)")
    plain.executemany("INSERT INTO t VALUES (?, ?, ?)", stored(table))
    for each in (db, plain):
        each.execute("BEGIN")
        each.executemany("INSERT INTO t VALUES (?, ?, ?)", map(simple_row, range(500, 10, -1)))
        each.execute("UPDATE t SET score = -1 WHERE id % 3 = 0")
        each.execute("DELETE FROM t WHERE id % 7 = 0")
    expected = sorted(rows(plain, "SELECT * FROM t"))
    assert sorted(rows(db, "SELECT * FROM t")) == expected
    db.execute("COMMIT")
    assert stored(table) == expected and not unnamed_files(table)


@pytest.mark.parametrize("test", ["NOT IN", "IN"])
def test_rowids_from_before_a_compaction_choose_no_row(tmp_path, test):
    table = make_table(tmp_path, KEYLESS)
    db = open_lance(table)
    script = f"""BEGIN; CREATE TEMP TABLE chosen AS SELECT rowid FROM t WHERE id < 5;
                 DELETE FROM t WHERE rowid {test} chosen; COMMIT""".split(";")
    db.execute(script[0]).execute(script[1])
    lance.dataset(table).optimize.compact_files()
    with refused("since the transaction read a rowid"):
        db.execute(script[2])
    db.execute("ROLLBACK")
    assert len(stored(table)) == 10
    db.executescript(";".join(script))
    assert len(stored(table)) == 5


def test_the_repeats_of_a_key_are_rows_like_others(tmp_path):
    table = make_table(tmp_path)
    again = [(1, "twin", 0), (2, "twin", 0), (3, "twin", 0)]
    lance.write_dataset(to_table(SIMPLE, again), table, mode="append")
    open_lance(table).executescript("""
        DELETE FROM t WHERE id = 1 AND name = 'twin';
        UPDATE t SET score = 9 WHERE id = 2 AND name = 'twin';
        INSERT OR REPLACE INTO t VALUES (3, 'alone', 0)""")
    assert stored(table)[1:5] == [simple_row(1), simple_row(2), (2, "twin", 9), (3, "alone", 0)]


def test_a_key_of_text_and_number_is_enforced_across_files(tmp_path):
    schema = pa.schema([key_field("a", pa.string(), 1), key_field("b", pa.int32(), 2)])
    table = tmp_path / "t.lance"
    lance.write_dataset(to_table(schema, [("", 0)]), table)
    db = open_lance(table, max_memtable_rows=10)
    keys = [(f"k{n * 7 % 13}", n % 11) for n in range(143)]
    db.execute("BEGIN")
    db.executemany("INSERT INTO t VALUES (?, ?)", keys)
    for key in [("", 0), *keys]:
        with refused(r"UNIQUE constraint failed: t\.a, t\.b"):
            db.execute("INSERT INTO t VALUES (?, ?)", key)
    db.execute("COMMIT")
    assert stored(table) == sorted([("", 0), *keys])


def test_a_key_that_cannot_be_enforced_takes_only_deletes(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(to_table(pa.schema([key_field("x", pa.float64())]), [(1,), (2,)]), table)
    db = open_lance(table)
    with refused("primary key cannot be enforced", table):
        db.execute("INSERT INTO t VALUES (1)")
    db.execute("DELETE FROM t WHERE x = 1")
    assert stored(table) == [(2,)]


def test_rows_with_blobs_can_be_deleted(tmp_path):
    blob = pa.field("data", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    table = tmp_path / "t.lance"
    content = to_table(pa.schema([("id", pa.int64()), blob]), [(1, b"one"), (2, b"two")])
    lance.write_dataset(content, table, data_storage_version="2.1")
    db = open_lance(table)
    for sql in ("INSERT INTO t(id) VALUES (3)", "UPDATE t SET id = 4"):
        with refused("column 'data' has an unsupported type", table):
            db.execute(sql)
    db.execute("DELETE FROM t WHERE id = 1")
    [file] = lance.dataset(table).take_blobs("data", indices=[0])
    assert (file.read(), lance.dataset(table).count_rows()) == (b"two", 1)


def test_a_table_declared_before_a_column_was_added_goes_on_writing(tmp_path):
    table = make_table(tmp_path, count=2)
    db = open_lance(table)
    lance.dataset(table).add_columns({"double": "id * 2"})
    lance.dataset(table).alter_columns({"path": "double", "nullable": True})
    db.executescript("INSERT INTO t(id) VALUES (5); UPDATE t SET name = 'x' WHERE id = 1")
    assert stored(table) == [(0, "n0", 0, 0), (1, "x", 0.5, 2), (5, None, None, None)]
    lance.dataset(table).alter_columns({"path": "name", "name": "title"})
    with refused("schema changed", table):
        db.execute("INSERT INTO t(id) VALUES (6)")


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_query_keeps_its_rows_while_each_is_changed(scratch, in_transaction):
    table = make_table(scratch, count=30)
    db = open_lance(table, max_memtable_rows=4)
    if in_transaction:
        db.execute("BEGIN")
    db.execute("INSERT INTO t(id, score) SELECT id + 30, 0 FROM t WHERE id < 10")
    seen = []
    for (id,) in db.execute("SELECT id FROM t"):
        seen.append(id)
        db.execute("UPDATE t SET score = -1 WHERE id = ?", [39 - id])
        assert scalar(db, "SELECT count(*) FROM t WHERE score = -1") == len(seen)
    db.commit()
    assert sorted(seen) == [id for id, _, score in stored(table) if score == -1] == [*range(40)]


def test_a_query_behind_rows_that_are_rolled_back_ends(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table, max_memtable_rows=2)
    db.executescript("SAVEPOINT a; INSERT INTO t(id) VALUES (20), (21), (22); SAVEPOINT b")
    early = db.execute("SELECT id FROM t")
    db.execute("DELETE FROM t WHERE id = 21")
    late = db.execute("SELECT id FROM t")
    db.execute("ROLLBACK TO b")
    assert len(early.fetchall()) == 13
    with refused("rolled back"):
        late.fetchall()
    db.execute("ROLLBACK")
    assert not unnamed_files(table)


def test_the_base_view_shows_no_uncommitted_row(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table, open_lance(table), "base", view="base")
    db.execute("BEGIN")
    db.execute("DELETE FROM t WHERE id < 4")
    assert rows(db, "SELECT (SELECT count(*) FROM t), count(*) FROM base") == [(6, 10)]
    with refused("only the merged view"):
        db.execute("DELETE FROM base")


LOAD = """
import sqlite3, sys
db = sqlite3.connect(":memory:", isolation_level=None)
db.enable_load_extension(True)
db.load_extension(sys.argv[1])
db.execute(f"CREATE VIRTUAL TABLE t USING lance('{sys.argv[2]}', max_memtable_size = '1MiB')")
for first, last in (10, 100_000), (100_001, 800_000):
    db.execute(f'''WITH n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})
                   INSERT INTO t SELECT i, 'name ' || i, i FROM n''')
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@pytest.mark.parametrize("schema", [SIMPLE, KEYLESS], ids=["keyed", "keyless"])
def test_a_long_load_takes_no_more_memory_than_a_short_one(scratch, schema):
    table = make_table(scratch, schema)
    command = [sys.executable, "-c", LOAD, LIBRARY, table]
    short, long = map(int, subprocess.check_output(command).split())
    assert lance.dataset(table).count_rows() == 800_001
    assert long - short < 8000 or "asan" in str(LIBRARY), "KiB"


def test_it_needs_the_powers_rows_and_commit(tmp_path, env):
    table = make_table(tmp_path)
    db = open_lance(table)
    for granted, missing in [("rows", "commit"), ("commit", "rows")]:
        env["LANCE_SQLITE_ALLOW"] = granted
        for sql in ("INSERT INTO t(id) VALUES (20)", "DELETE FROM t", "UPDATE t SET name = ''"):
            with refused(f"needs the power '{missing}'", table):
                db.execute(sql)
    env["LANCE_SQLITE_ALLOW"] = "rows"
    db.execute("BEGIN")
    assert scalar(db, "SELECT count(*) FROM t") == 10
    env["LANCE_SQLITE_ALLOW"] = "rows, commit"
    db.executescript("DELETE FROM t WHERE id > 0")
    assert stored(table) == [simple_row(0)]


@pytest.mark.buckets
def test_an_object_store_needs_a_word_on_catalogs(place):
    table = make_table(place)
    with refused("catalog=none"):
        open_lance(table).execute("DELETE FROM t")
    db = open_lance(table, catalog="none", max_memtable_rows=2)
    db.executescript("BEGIN; UPDATE t SET score = 0; DELETE FROM t WHERE id > 0; COMMIT")
    assert stored(table) == [simple_row(0)]


def test_there_is_nothing_to_flush_compact_or_vacuum(tmp_path):
    table = make_table(tmp_path)
    db = open_lance(table)
    db.execute("UPDATE t SET name = 'x'")
    assert scalar(db, "SELECT lance_flush('t')") == "[]"
    assert json.loads(scalar(db, "SELECT lance_compact(?)", table))["passes"] == 0
    assert json.loads(scalar(db, "SELECT lance_vacuum(?)", table))["files"] == 0
    assert version(table) == 2
