"""The planner and cursor that every read-only table shares."""

import shutil
import sqlite3
from datetime import timedelta

import pytest
from support.base_tables import OVER_ONE_TABLE, invent_table, lance_table, numbers, plain_manifest
from support.extension import FIXTURES, LIBRARY, connect, quote, rows, scalar, shell
from support.manifests import manifest_path, write_version
from support.probe import connect_probed, probe, store_requests
from support.storage.paths import copy_tree


@pytest.fixture
def table(tmp_path):
    return invent_table(tmp_path / "t.lance", versions=3)


@pytest.fixture(scope="module")
def long_history(tmp_path_factory):
    return invent_table(tmp_path_factory.mktemp("long"), versions=40)


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Three tables of different lengths, and their rows in ordinary tables."""
    home, db = tmp_path_factory.mktemp("joins"), connect()
    uris = {name: quote(invent_table(home / name, n)) for name, n in [("A", 2), ("B", 4), ("C", 3)]}
    db.executescript(
        """
        CREATE TABLE p(x TEXT, n);
        INSERT INTO p VALUES ({A}, 1), ({B}, '2'), (NULL, 1), ({B}, 3.0), ({B}, 2.5), ({C}, 9);
        CREATE TABLE known AS SELECT DISTINCT x FROM p WHERE x NOT NULL;
        CREATE TABLE plain_versions AS SELECT v.*, uri FROM known, lance_versions(x) v;
        CREATE TABLE plain_fragments AS SELECT f.*, uri FROM known, lance_fragments(x) f;
        """.format(**uris)
    )
    assert scalar(db, "SELECT count(*) FROM plain_versions") == 9
    return db, uris


@pytest.mark.parametrize("name", ["versions", "fragments"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT n, {row} FROM p, {t} t WHERE t.uri = p.x",
        "SELECT n, {row} FROM {t} t, p WHERE t.uri = p.x",
        "SELECT n, {row} FROM p LEFT JOIN {t} t ON t.uri = p.x",
        "SELECT n, {row} FROM p LEFT JOIN {t} t ON t.uri = p.x AND {key} = p.n",
        "SELECT n, {row} FROM p CROSS JOIN {t} t WHERE t.uri = {B} AND {key} = p.n",
        "SELECT n, {row} FROM p CROSS JOIN {t} t WHERE t.uri IS {B}",
        "SELECT {row} FROM {t} WHERE uri IN ({A}, {B}, NULL)",
        "SELECT {row} FROM {t} WHERE uri IN (SELECT x FROM p)",
        "SELECT {row} FROM {t} WHERE uri = {A} AND uri = {B}",
        "SELECT {row} FROM {t} WHERE (uri = {A} AND {key} > 0) OR (uri = {B} AND {key} < 3)",
        "SELECT {row} FROM {t} WHERE (uri = {B} AND {key} = 2) OR (uri = {B} AND data_bytes > 0)",
        "SELECT {row} FROM {t} WHERE (uri = {B} AND {key} = 2) OR (uri = {B} AND {key} = 3)",
        "SELECT {row} FROM {t} WHERE uri = {B} AND ({key} = 1 OR data_bytes = 2100)",
        "SELECT {row} FROM {t} WHERE uri = {B} AND {key} IN (1, '3', 2.0, 2.5, -1, 1e30, NULL)",
        "WITH c AS (SELECT x FROM p WHERE n < 3) SELECT {row} FROM c JOIN {t} t ON uri = x",
        "WITH c AS (SELECT {row}, uri AS u FROM {t}) SELECT * FROM c WHERE u = {C}",
        "SELECT n, (SELECT count(*) FROM {t} WHERE uri = x) FROM p",
        "SELECT {key}, a.data_bytes, b.uri FROM {t} a JOIN {t} b USING ({key})"
        " WHERE a.uri = {A} AND b.uri = {B}",
        "SELECT * FROM p RIGHT JOIN (SELECT {row} FROM {t} WHERE uri = {B}) ON {key} = n",
        "SELECT {key} FROM {t} WHERE uri = {B} ORDER BY {key} DESC LIMIT 2 OFFSET 1",
        "SELECT {key} FROM {t} WHERE uri IN ({A}, {B}) ORDER BY {key} DESC LIMIT 4",
        "SELECT {key} FROM {t} WHERE uri = {B} AND {key} IN (1, 2, 3) ORDER BY {key} DESC LIMIT 2",
        "SELECT {key}, count(*) FROM p, {t} WHERE uri = x GROUP BY {key}",
    ],
)
def test_queries_give_what_plain_copies_give(copies, name, query):
    db, uris = copies
    key = {"versions": "version", "fragments": "fragment_id"}[name]
    names = {"key": key, "row": f"uri, {key}, data_bytes", **uris}
    ours = rows(db, query.format(t=f"lance_{name}", **names))
    plain = rows(db, query.format(t=f"plain_{name}", **names))
    if "ORDER BY" in query:
        assert ours == plain
    assert sorted(ours, key=repr) == sorted(plain, key=repr)


@pytest.mark.any_storage
def test_at_from_a_join(db, table, place):
    table = copy_tree(table, place / "copy.lance")
    each = """SELECT version, f.at, count(*) FROM lance_fragments(?1, v.version) f,
              lance_versions(?1) v GROUP BY 1"""
    assert rows(db, each, table) == [(1, 1, 1), (2, 2, 2), (3, 3, 3)]
    both = (
        "SELECT count(*) FROM lance_fragments WHERE (uri = ?1 AND at = 1) OR (uri = ?1 AND at = 3)"
    )
    assert scalar(db, both, table) == 4


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("at = 1 OR (at = 3 AND fragment_id = 2)", [(1, 0), (3, 2)]),
        ("(at = 2 AND fragment_id > 0) OR (at = 2 AND physical_rows = 10)", [(2, 0), (2, 1)]),
        ("on_error = 'skip' AND (at = 1 OR (at = 9 AND fragment_id = 2))", [(1, 0)]),
        ("at IN (1, 2) AND fragment_id = 0", [(1, 0), (2, 0)]),
        ("at IS NULL AND fragment_id = 2", [(None, 2)]),
    ],
)
def test_at_in_a_condition(db, table, condition, expected):
    query = f"SELECT at, fragment_id FROM lance_fragments(?) WHERE {condition} ORDER BY 1, 2"
    assert rows(db, query, table) == expected


def test_manifest_in_an_or(db):
    query = "SELECT manifest_version, generation FROM lance_sstables(?1{}) WHERE {} ORDER BY 1, 2"
    condition = "{0} = 3 OR ({0} = 4 AND generation = 1)"
    events = FIXTURES / "events.lance"
    expected = rows(db, query.format(", 'all'", condition.format("manifest_version")), events)
    assert {version for version, _ in expected} == {3, 4}
    assert rows(db, query.format("", condition.format("manifest")), events) == expected


@pytest.mark.parametrize("latest_fragments", [0, 4])
@pytest.mark.parametrize(
    ("query", "argument"),
    [
        ("lance_fragments(?1, w.v) CROSS JOIN w", "at"),
        ("lance_fragments(?1, w.v) LEFT JOIN w", "at"),
        ("lance_fragments(?1) WHERE at NOT IN (1)", "at"),
        ("lance_fragments(?1) WHERE at + 0 = 1", "at"),
        ("lance_fragments(?1) WHERE at + 0 = 1 AND on_error = 'skip'", "at"),
        ("lance_fragments(?1) WHERE at = 1 OR fragment_id = 1", "at"),
        ("(SELECT at, fragment_id FROM lance_fragments(?1) LIMIT 9) WHERE at = 1", "at"),
        ("w LEFT JOIN lance_fragments(?1, w.v) f WHERE f.on_error = 'skip'", "on_error"),
    ],
)
def test_an_argument_that_never_arrives_is_an_error(db, table, latest_fragments, query, argument):
    write_version(table, 4, plain_manifest(latest_fragments))
    db.executescript("CREATE TABLE w(v); INSERT INTO w VALUES (1), (2);")
    with pytest.raises(sqlite3.OperationalError, match=f"{argument} is an argument, so give it"):
        rows(db, f"SELECT * FROM {query}", table)


def test_a_right_join_gives_its_rows_or_says_what_to_do(db, table):
    query = "SELECT fragment_id FROM (SELECT 1 AS v) RIGHT JOIN {} ON fragment_id = v ORDER BY 1"
    assert rows(db, query.format("(SELECT * FROM lance_fragments(?, 2))"), table) == [(0,), (1,)]
    try:
        assert rows(db, query.format("lance_fragments(?, 2)"), table) == [(0,), (1,)]
    except sqlite3.OperationalError as error:
        assert "in a RIGHT JOIN, wrap it in a subquery" in str(error)


def test_a_declared_argument_cannot_be_changed(db, table):
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_fragments({quote(table)}, 2, 'skip')")
    for rest in ["", "WHERE at = 2", "WHERE at = '2' AND on_error = 'skip'"]:
        assert rows(db, f"SELECT at, rowid FROM t {rest}") == [(2, 1), (2, 2)]
    assert scalar(db, "SELECT count(*) FROM t a JOIN t b ON a.at = b.at") == 4
    for condition, message in [
        ("at = 1", "at = '2'; for '1'"),
        ("at IN (2, 3)", "at = '2'; for '3'"),
        ("on_error = 'fail'", "on_error = 'skip'; for 'fail'"),
    ]:
        with pytest.raises(sqlite3.OperationalError, match=f"was created with {message}"):
            rows(db, f"SELECT * FROM t WHERE {condition}")


def test_a_declared_table_is_not_called_with_another_uri(db, table, tmp_path):
    other = invent_table(tmp_path / "other.lance", versions=1)
    for name, uri in [("t", table), ("u", other)]:
        db.execute(f"CREATE VIRTUAL TABLE {name} USING lance_fragments({quote(uri)})")
    assert scalar(db, "SELECT count(*) FROM t(?, 2)", table) == 2
    for source in ["t(?)", "json_each(json_array(?)) AS each, t(each.value)"]:
        with pytest.raises(sqlite3.OperationalError, match="was created with uri = .*other.lance"):
            rows(db, f"SELECT * FROM {source}", other)
    union = "SELECT uri FROM t UNION ALL SELECT uri FROM u"
    assert rows(db, f"SELECT * FROM ({union}) WHERE uri = ?", other) == [(str(other),)]


def test_a_stored_relative_uri_never_leads_to_a_namesake(tmp_path, monkeypatch):
    def count(directory, database="home/saved.db"):
        (tmp_path / directory).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / directory)
        db = connect(tmp_path / database)
        db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS t USING lance_versions('t.lance')")
        return scalar(db, "SELECT count(*) FROM t")

    invent_table(tmp_path / "home" / "t.lance", versions=2)
    invent_table(tmp_path / "namesake" / "t.lance", versions=3)
    assert (count("home"), count("empty"), count("namesake", "apart.db")) == (2, 2, 3)
    with pytest.raises(sqlite3.OperationalError, match="may mean .*namesake.*, or .*home"):
        count("namesake")
    with pytest.raises(sqlite3.OperationalError, match="t.lance: no such table"):
        count("empty", "apart.db")


def test_arguments_that_are_missing_or_wrong(db, table):
    assert rows(db, "SELECT * FROM lance_versions(NULL)") == []
    for query, message in [
        ("lance_versions", r"lance_versions needs a uri, as in lance_versions\('"),
        ("lance_versions WHERE uri LIKE '%'", "needs a uri"),
        ("lance_schema('a') WHERE at > 3", "at is an argument, so give it with = or IN"),
        ("lance_tags('a' || char(0) || 'b')", "NUL character"),
        ("lance_tags('a') WHERE on_error = 'ignore'", "'fail' or 'skip', not 'ignore'"),
    ]:
        with pytest.raises(sqlite3.OperationalError, match=message):
            rows(db, f"SELECT * FROM {query}")


@pytest.mark.parametrize("function", [*OVER_ONE_TABLE, "lance_tables"])
def test_both_forms_and_a_repeated_scan_agree(db, function):
    events = quote(FIXTURES / "events.lance")
    db.execute(f"CREATE VIRTUAL TABLE t USING {function}({events})")
    expected = rows(db, f"SELECT * FROM {function}({events})")
    assert expected or function == "lance_branches"
    assert rows(db, "SELECT * FROM t") == expected
    assert rows(db, "SELECT t.* FROM (VALUES (1), (2)) CROSS JOIN t") == expected * 2
    with pytest.raises(sqlite3.OperationalError, match="may not be modified"):
        db.execute("DELETE FROM t")


def test_declared_arguments(db, tmp_path):
    table = invent_table(tmp_path / "it's, a=b.lance", versions=3)
    for arguments, count in [
        (f"{quote(table)}, 2", 2),
        (f'"{table}", NULL, skip', 3),
        (f"AT = '1', uri={quote(table)}", 1),
        ("'gone', on_error='skip'", 0),
    ]:
        db.execute(f"CREATE VIRTUAL TABLE t USING lance_fragments({arguments})")
        assert scalar(db, "SELECT count(*) FROM t") == count
        db.execute("DROP TABLE t")
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_fragments({quote(table)})")
    assert rows(db, "SELECT uri, at FROM t WHERE at = 1") == [(str(table), 1)]
    assert rows(db, "SELECT rowid FROM t") == [(1,), (2,), (3,)]
    assert scalar(db, "SELECT count(*) FROM t WHERE at = 2") == 2
    assert scalar(db, "SELECT count(*) FROM t WHERE uri = ?", table) == 3
    assert scalar(db, "SELECT count(*) FROM t WHERE uri = 'elsewhere'") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'a', 1, 'skip', 4", "unexpected argument 4"),
        ("at=1, 'a'", "unexpected argument 'a'"),
        ("'a', version=1", "unknown argument 'version'; the arguments are uri, at, on_error"),
        ("'a', uri='b'", "'uri' is given twice"),
        ("'a' || 'b'", "not one quoted string"),
        ("'a', at=", "has no value"),
        ("'a', 'v1'", "at is a version number"),
    ],
)
def test_bad_declarations(db, arguments, message):
    with pytest.raises(sqlite3.OperationalError, match=f"lance_schema: .*{message}"):
        db.execute(f"CREATE VIRTUAL TABLE t USING lance_schema({arguments})")


def test_a_stored_table_touches_nothing_until_it_is_read(table, tmp_path):
    with store_requests() as requests:
        connect_probed(tmp_path / "db").executescript(f"""
            CREATE VIRTUAL TABLE t USING lance_versions({quote(table)});
            CREATE VIEW v AS SELECT count(*) FROM t;""")
        db = connect_probed(tmp_path / "db")
        db.execute("PRAGMA trusted_schema = OFF")
        assert rows(db, "PRAGMA table_info(t)")
        with pytest.raises(sqlite3.OperationalError, match="unsafe use"):
            rows(db, "SELECT * FROM v")
    assert requests == []
    db.execute("PRAGMA trusted_schema = ON")
    assert scalar(db, "SELECT * FROM v") == 3
    shutil.rmtree(table)
    db.execute("DROP TABLE t")


def test_a_failed_read_leaves_the_transaction_alone(db):
    db.executescript("CREATE TABLE mine(x); BEGIN; INSERT INTO mine VALUES (1);")
    with pytest.raises(sqlite3.OperationalError):
        db.execute("INSERT INTO mine SELECT version FROM lance_versions('gone')")
    db.execute("COMMIT")
    assert rows(db, "SELECT x FROM mine") == [(1,)]


def test_loading_again_under_a_running_scan(db, table):
    running = db.execute("SELECT version FROM lance_versions(?)", [str(table)])
    assert running.fetchone() == (1,)
    db.load_extension(str(LIBRARY))
    connect().close()
    assert running.fetchall() == [(2,), (3,)]
    script = (
        f".open :memory:\n.load {quote(LIBRARY)}\nSELECT count(*) FROM lance_versions('{table}');"
    )
    assert shell(script, "-list").stdout == "3\n"


@pytest.mark.parametrize(
    ("query", "manifests"),
    [
        ("SELECT count(*), max(version) FROM lance_versions(?1)", 0),
        ("SELECT * FROM lance_versions(?1) ORDER BY version DESC LIMIT 10", 10),
        ("SELECT * FROM lance_versions(?1) WHERE version = 7", 1),
        ("SELECT timestamp FROM lance_versions(?1) WHERE version > 35", 5),
        ("SELECT * FROM lance_feature_flags(?1)", 1),
        ("SELECT * FROM (VALUES (1), (2), (3)) CROSS JOIN lance_fragments(?1)", 1),
        ("SELECT * FROM (VALUES (1), (9)) CROSS JOIN lance_versions(?1) ON version = column1", 2),
    ],
)
def test_work_is_lazy(long_history, query, manifests):
    with store_requests() as requests:
        assert rows(connect_probed(), query, long_history)
    history = [request.operation for request in requests if request.key.startswith("_versions")]
    assert history == ["list"] + ["read"] * manifests
    assert len(requests) - len(history) <= ("SELECT *" in query)  # the tags


def test_a_known_version_and_a_table_name_need_no_listing(long_history, table):
    with store_requests() as requests:
        rows(connect_probed(), "SELECT * FROM lance_fragments(?, 5)", long_history)
        rows(connect_probed(), "SELECT name, table_uri FROM lance_tables(?)", table.parent)
    assert [request.operation for request in requests] == ["read", "list"]


@pytest.mark.parametrize(
    ("rest", "reads", "round_trips"),
    [("", 40, 18), ("ORDER BY version DESC", 40, 18), ("ORDER BY version DESC LIMIT 10", 10, 10)],
)
def test_a_long_history_is_read_in_batches_from_afar(db, long_history, rest, reads, round_trips):
    query = f"SELECT version, row_count, error FROM lance_versions(?) {rest}"
    probe().probe_pretend_remote(True)
    try:
        with store_requests() as requests:
            assert rows(connect_probed(), query, long_history) == rows(db, query, long_history)
    finally:
        probe().probe_pretend_remote(False)
    starts = [request.starts_batch for request in requests if request.operation == "read"]
    assert (len(starts), sum(starts)) == (reads, round_trips)


@pytest.mark.parametrize("mode", ["fail", "skip"])
def test_an_interrupt_stops_one_long_step(tmp_path, mode):
    write_version(tmp_path, 1, plain_manifest(15_000))
    db, query = connect_probed(), "SELECT count(*) FROM lance_feature_flags(?, 1, ?)"
    with store_requests() as undisturbed:
        rows(db, query, tmp_path, mode)
    with (
        store_requests(lambda request: db.interrupt() if len(requests) == 2 else None) as requests,
        pytest.raises(sqlite3.OperationalError, match="interrupted"),
    ):
        rows(db, query, tmp_path, mode)
    assert len(requests) == 2 < len(undisturbed)
    assert scalar(db, query, tmp_path, mode) == 22


def test_a_scan_sees_one_version_and_the_next_statement_the_newest(db, tmp_path):
    dataset = lance_table(tmp_path, versions=4)
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_fragments({quote(tmp_path)})")
    fragments = db.execute("SELECT fragment_id FROM t")
    versions = db.execute("SELECT version, error FROM lance_versions(?)", [str(tmp_path)])
    assert (fragments.fetchone(), versions.fetchone()) == ((0,), (1, None))
    dataset.insert(numbers(100, 1))
    dataset.cleanup_old_versions(timedelta(0))
    assert fragments.fetchall() == [(1,), (2,), (3,)]
    assert versions.fetchall()[-1] == (4, None)
    assert scalar(db, "SELECT count(*) FROM t") == 5
    assert rows(db, "SELECT version FROM lance_versions(?)", tmp_path) == [(5,)]


def test_a_cleanup_between_the_listing_and_the_read(table):
    doomed = manifest_path(table)

    def commit_and_clean(request):
        if request.operation == "read" and doomed.exists():
            write_version(table, 4, plain_manifest(4))
            doomed.unlink()

    with store_requests(commit_and_clean):
        assert scalar(connect_probed(), "SELECT count(*) FROM lance_fragments(?)", table) == 4


def test_a_large_manifest_that_is_replaced_is_not_mixed_with_the_new_one(db, tmp_path):
    write_version(tmp_path, 1, plain_manifest(8000))
    running = db.execute("SELECT fragment_id FROM lance_fragments(?)", [str(tmp_path)])
    write_version(tmp_path, 1, plain_manifest(8001))
    with pytest.raises(sqlite3.OperationalError, match="replaced while it was read"):
        running.fetchall()
