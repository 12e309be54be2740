"""The rules, powers and options that the maintenance functions share, and directories of tables."""

import sqlite3

import lance
import pytest
from support.extension import connect, quote, rows, shell
from support.oracle import SIMPLE
from support.storage.paths import remove_tree
from support.upkeep import base_rows, call, compact, create, flushed, new_row
from support.writing import insert, open_memtable, refused


@pytest.fixture(params=["lance_create", "lance_enable_mem_wal", "lance_compact", "lance_optimize"])
def expression(request, tmp_path):
    """A call that would change something below tmp_path."""
    table = tmp_path / "tables" / "t.lance"
    table.parent.mkdir()
    if request.param == "lance_create":
        return f"lance_create({quote(table)}, 'id INTEGER')"
    if request.param == "lance_compact":
        flushed(create(table), new_row(1))
    else:
        lance.write_dataset(SIMPLE.empty_table(), table)
    return f"{request.param}({quote(table)})"


def test_only_a_bare_select_on_a_writable_connection(expression, tmp_path):
    tables, file = tmp_path / "tables", tmp_path / "main.db"
    db = connect(file)
    db.executescript(
        f"""CREATE TABLE one(n); INSERT INTO one VALUES (1); CREATE VIEW v AS SELECT {expression};
        CREATE TRIGGER fired AFTER DELETE ON one BEGIN SELECT {expression}; END"""
    )
    for sql, message in [
        ("SELECT * FROM v", "unsafe use"),
        ("DELETE FROM one", "unsafe use"),
        (f"SELECT {expression} FROM one", "runs only in a bare SELECT"),
        (f"INSERT INTO one VALUES ({expression})", "runs only in a bare SELECT"),
        (f"BEGIN; SELECT {expression}", "runs only in a bare SELECT"),
        (f"PRAGMA query_only = 1; SELECT {expression}", "query_only is on"),
    ]:
        with refused(message, untouched=tables):
            connect(file).executescript(sql)
    with refused("the database is read-only", untouched=tables):
        rows(connect(f"file:{file}?mode=ro", uri=True), f"SELECT {expression}")
    assert rows(db, f"SELECT {expression} ->> 'version' > 0") == [(1,)]


def test_the_commit_power(expression, tmp_path, env):
    for variables in [{"LANCE_SQLITE_ALLOW": "rows,delete"}, {"LANCE_SQLITE_ROOTS": str(tmp_path)}]:
        env.update(variables)
        with refused("LANCE_SQLITE_ALLOW", untouched=tmp_path):
            rows(connect(), f"SELECT {expression}")
        env.pop("LANCE_SQLITE_ALLOW", None)
    env.update(LANCE_SQLITE_ALLOW="commit", LANCE_SQLITE_ROOTS=str(tmp_path / "elsewhere"))
    with refused("LANCE_SQLITE_ROOTS", untouched=tmp_path):
        rows(connect(), f"SELECT {expression}")
    env["LANCE_SQLITE_ROOTS"] = str(tmp_path)
    assert rows(connect(), f"SELECT {expression} ->> 'version' > 0") == [(1,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["size=1"], "unknown argument 'size'; the arguments are max_bytes, shard, .*, recursive"),
        (["64MiB"], "write it as name=value"),
        (["max_bytes="], "has no value"),
        (["max_bytes=0"], "max_bytes is a size above 0"),
        (["max_bytes=1.5GiB"], "max_bytes is a size"),
        (["max_bytes=-1"], "max_bytes is a size"),
        (["max_bytes=99999999999TiB"], "max_bytes is a size"),
        (["max_bytes=1", "MAX_BYTES=2"], "given twice"),
        (["accept_gap=maybe"], "accept_gap is true or false .*, not 'maybe'"),
        (["shard=all"], "shard is a shard id, not 'all'"),
        ([None], "argument 2 is NULL"),
        (["max_bytes=1\0"], "argument 2 has a NUL"),
    ],
)
def test_bad_options(table, arguments, message):
    with refused(message):
        call("lance_compact", table, *arguments)


@pytest.mark.parametrize("size", ["1", "1b", "64KiB", " 2 mb", "1TiB", "18446744073709551615"])
def test_sizes(table, size):
    flushed(table, new_row(1))
    assert compact(table, max_bytes=size)["sstables"] == 1


def test_booleans(place):
    create(place / "t.lance")
    for yes, no in [("true", "FALSE"), ("On", "off"), ("yes", "no"), (1, 0)]:
        assert len(compact(place, recursive=yes)["tables"]) == 1
        with refused("not a Lance table"):
            compact(place, recursive=no)


def test_missing_arguments(db):
    with refused("lance_create: the arguments are a uri, the columns, and then any options"):
        rows(db, "SELECT lance_create('t.lance')")
    with refused("lance_compact: the arguments are a uri, and then"):
        rows(db, "SELECT lance_compact()")
    with refused("unknown argument 'recursive'"):
        rows(db, "SELECT lance_enable_mem_wal('t.lance', 'recursive=true')")


@pytest.mark.any_storage
def test_a_directory_goes_on_past_a_table_that_fails(place):
    names = ["a.lance", 'b/"quoted".lance', "broken.lance", "plain.lance", "z.lance"]
    for name in names:
        if name == "plain.lance":
            lance.write_dataset(SIMPLE.empty_table(), str(place / name))
        else:
            flushed(create(place / name), new_row(1))
    [lost] = (place / "broken.lance").glob("_mem_wal/*/*/data/*")
    lost.unlink()
    with refused("not a Lance table, but it holds tables"):
        compact(place)
    with refused("^lance_compact failed for 1 of 5 tables, and finished the rest:\n[^\n]*$"):
        compact(place, recursive="true")
    assert base_rows(place / "z.lance") == [new_row(1)]
    with refused(f"\n{place / 'broken.lance'}.*{lost.name}"):
        compact(place, recursive="true")
    remove_tree(place / "broken.lance")
    flushed(place / "a.lance", new_row(2))
    report = compact(place, recursive="true")
    a, b, plain, z = report.pop("tables")
    done = {"version": 3, "sstables": 1, "rows_written": 1, "rows_removed": 0, "passes": 1}
    assert report == {"failed": 0} and a == {"uri": str(place / "a.lance"), **done}
    assert z["sstables"] == 0 and compact(b["uri"], catalog="none")["version"] == 2
    assert plain == {"uri": str(place / "plain.lance"), "skipped": "MemWAL is not on"}


@pytest.mark.parametrize("function", ["lance_compact", "lance_vacuum"])
def test_the_shell_fails_and_names_every_table_that_did(tmp_path, function):
    tables = [tmp_path / f"{number:040}.lance" for number in range(30)]
    for table in tables:
        (table / "_versions").mkdir(parents=True)
        (table / "_versions" / "1.manifest").write_bytes(b"torn")
    done = shell(f"SELECT {function}({quote(tmp_path)}, 'recursive=true');")
    assert done.returncode == 1 and all(f"\n{table}" in done.stderr for table in tables)


def test_errors_show_our_own_calls(tmp_path):
    table = tmp_path / "t.lance"
    for use in (lambda: insert(open_memtable(table), new_row(1)), lambda: compact(table)):
        with pytest.raises(sqlite3.OperationalError, match="lance_create"):
            use()
    lance.write_dataset(SIMPLE.empty_table(), table)
    with pytest.raises(sqlite3.OperationalError, match="before you use lance_enable_mem_wal"):
        insert(open_memtable(table), new_row(1))


def test_without_mem_wal_there_is_nothing_to_compact_or_vacuum(tmp_path):
    table = tmp_path / "t.lance"
    lance.write_dataset(SIMPLE.empty_table(), table)
    before = sorted(table.rglob("*"))
    compacted, vacuumed = compact(table), call("lance_vacuum", table, older_than="0s")
    assert compacted.pop("version") == 1 and set(compacted.values()) == {0}
    assert vacuumed["files"] == 0 and not any(vacuumed.values())
    assert sorted(table.rglob("*")) == before
