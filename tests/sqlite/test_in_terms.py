"""An IN with a subquery compares as on a plain table, though SQLite does not tell us how."""

import sqlite3

import lance
import pyarrow as pa
import pytest
from support.extension import quote, rows, scalar
from support.oracle import key_field, to_table
from support.writing import open_lance, refused

TEXTS = ["a", "A", "a ", "b", "é", "É", "1", "01", "2026-03-01"]
TERMS = [
    "(v, n) IN (SELECT x COLLATE NOCASE, m FROM o)",
    "(n, v) IN (SELECT m, x COLLATE RTRIM FROM o)",
    "(n + 0, v) IN (SELECT m, x COLLATE own FROM o)",
    "((v, abs(n))) /* ) */ in -- (\n (SELECT trim((x) collate nocase), m FROM o WHERE (m, m) IN p)",
    "(v, n) IN (VALUES ('A' COLLATE NOCASE, 1))",
    "v IN (SELECT x COLLATE own FROM o) AND n IN (0, 1)",
    "v IN (SELECT x COLLATE 'own' FROM o) AND n = 1",
    "v IN (SELECT '2026-03' COLLATE lance_date)",
    "(v = '2026-03' COLLATE lance_date OR v = '2026-04' COLLATE lance_date) AND n IN (0, 1)",
    "(v = 'é' COLLATE own OR v = 'b' COLLATE own) AND n = 1",
    "(v, n + 0) IN (SELECT m, m FROM o)",
    "(v, n) IN (SELECT x COLLATE NOCASE, m FROM o) OR (v = 'b' AND n = 0)",
]


def compare_folded(left, right):
    return (left.casefold() > right.casefold()) - (left.casefold() < right.casefold())


@pytest.fixture(params=["key", "beside the key", "no key", "indexed"])
def db(request, tmp_path):
    uri = tmp_path / "t.lance"
    fields = [("id", pa.int64()), ("v", pa.string()), ("n", pa.int64())]
    if request.param == "key":
        fields[1:] = [key_field("v", pa.string(), 1), key_field("n", pa.int64(), 2)]
    if request.param == "beside the key":
        fields[0] = key_field("id", pa.int64())
    values = [(id, TEXTS[id // 2], id % 2) for id in range(2 * len(TEXTS))]
    dataset = lance.write_dataset(to_table(pa.schema(fields), values), uri)
    if request.param == "indexed":
        dataset.create_scalar_index("v", "BTREE")
    db = open_lance(uri, sync="off")
    db.executescript(
        """CREATE TABLE plain(id INTEGER, v TEXT, n INTEGER);
        INSERT INTO plain SELECT * FROM t;
        CREATE TABLE o(x TEXT, m INTEGER);
        INSERT INTO o VALUES ('a', 1), ('é', 1);
        CREATE TABLE p AS SELECT 1, 1;"""
    )
    return db


def ids(db, source):
    return sorted(rows(db, f"SELECT id FROM {source}"))


def test_the_subquery_decides_the_collation_and_the_affinity(db):
    for term in sorted(TERMS, key=lambda term: "own" in term):
        if "own" in term:  # Once the host has a collation, no list of text is a condition.
            db.create_collation("own", compare_folded)
        expected = ids(db, f"plain WHERE {term}")
        assert len(expected) > 1
        assert ids(db, f"t WHERE {term}") == expected, term
    for name in ("t", "plain"):
        db.execute(f"DELETE FROM {name} WHERE {TERMS[0]}")
    assert ids(db, "t") == ids(db, "plain")


def test_a_host_may_redefine_nocase(db):
    db.create_collation("NOCASE", compare_folded)
    term = "v IN (SELECT x COLLATE NOCASE FROM o) AND n = 1"
    assert ids(db, f"t WHERE {term}") == ids(db, f"plain WHERE {term}") == [(1,), (3,), (9,), (11,)]


def test_in_a_view_or_a_trigger(db):
    expected = ids(db, f"plain WHERE {TERMS[0]}")
    db.executescript(
        f"""CREATE TEMP VIEW "the inner" AS SELECT id FROM t WHERE {TERMS[0]};
        CREATE TEMP VIEW around AS SELECT * FROM [The Inner];
        CREATE TABLE found(id);
        CREATE TEMP TRIGGER finds AFTER INSERT ON p
        BEGIN INSERT INTO found SELECT id FROM t WHERE {TERMS[0]}; END;
        INSERT INTO p VALUES (2, 2);"""
    )
    # The collation of a view's column gives way to ours, and so needs no care.
    db.execute("CREATE TEMP VIEW folded AS SELECT x COLLATE NOCASE AS x, m FROM o")
    for term in ("(v, n) IN folded", "n = 1 AND v IN (SELECT x FROM folded)"):
        assert ids(db, f"t WHERE {term}") == ids(db, f"plain WHERE {term}") == [(1,), (9,)]
    assert ids(db, "around") == ids(db, "found") == expected


def test_it_is_refused_once_rows_have_been_given(db):
    with refused(r'column "v" may be matched under a COLLATE.*write \+ before the column'):
        rows(db, f"SELECT 1 UNION ALL SELECT id FROM t WHERE {TERMS[0]}")
    term = TERMS[0].replace("(v", "(+v")
    assert rows(db, f"SELECT 1 UNION ALL SELECT count(*) FROM t WHERE {term}") == [(1,), (3,)]


def test_other_statements_keep_their_plans(db):
    db.execute(f"CREATE TEMP VIEW unused AS SELECT id FROM t WHERE {TERMS[0]}")
    for source in [
        "{} WHERE (v, n) IN (SELECT x, m FROM o) AND 'a' = 'A' COLLATE NOCASE",
        "o CROSS JOIN {} ON v = m AND n = m",
        "o CROSS JOIN {} ON v = x AND n = m WHERE substr(x, 1, 1) IN ('A' COLLATE NOCASE)",
    ]:
        # A plan that was given up would be an error here, since a row has been given.
        sql = "SELECT -1 UNION ALL SELECT id FROM " + source
        assert sorted(rows(db, sql.format("t"))) == sorted(rows(db, sql.format("plain")))


def test_a_host_may_hide_its_schema(db):
    def authorize(action, table, *_):
        hides = action == sqlite3.SQLITE_READ and table.startswith("sqlite_")
        return sqlite3.SQLITE_DENY if hides else sqlite3.SQLITE_OK

    db.set_authorizer(authorize)
    assert scalar(db, "SELECT count(*) FROM o CROSS JOIN t ON v = x AND n = m") == 2
    assert ids(db, f"t WHERE {TERMS[0]}") == ids(db, f"plain WHERE {TERMS[0]}")


def test_beside_a_join_with_a_second_table(db, tmp_path):
    db.execute(f"CREATE VIRTUAL TABLE u USING lance({quote(tmp_path / 't.lance')})")
    sql = "SELECT a.id, b.id FROM (SELECT * FROM {} WHERE {}) a LEFT JOIN {} b USING (v, n)"
    ours, plain = (rows(db, sql.format(a, TERMS[0], b)) for a, b in ["tu", ["plain"] * 2])
    assert sorted(ours) == sorted(plain) == [(1, 1), (3, 3), (9, 9)]
