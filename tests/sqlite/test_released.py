"""Programs that were written for one of our releases go on working."""

import shutil

import pytest
from support.extension import ROOT, connect, rows, shell
from support.released import FORMAT_1, FORMAT_2, recorded, surface

of_each_release = pytest.mark.parametrize("stored", [FORMAT_1, FORMAT_2], ids=["0.1.0", "0.2.0"])


@of_each_release
def test_functions_tables_and_columns_are_where_they_were(db, stored):
    found = surface(db)
    for name, before in recorded(stored, "surface").items():
        if name.endswith("()"):
            assert set(before) <= set(found[name]), name
            continue
        for hidden in (0, 1):
            old, new = ([c for c in columns if c[2] == hidden] for columns in (before, found[name]))
            assert (new if hidden else new[: len(old)]) == old, name


@of_each_release
def test_no_new_column_makes_a_released_join_ambiguous(db, stored):
    before = {
        name: {c[0] for c in columns}
        for name, columns in recorded(stored, "surface").items()
        if "(" not in name
    }
    for name, columns in surface(db).items():
        if name in before:
            assert not ({c[0] for c in columns} - before[name]) & set().union(*before.values()), (
                name
            )


@pytest.mark.parametrize(
    ("stored", "database", "watched"), [(FORMAT_1, "ops.db", 3), (FORMAT_2, "app.db", 1)]
)
def test_the_scripts_go_on_with_a_stored_history(tmp_path, stored, database, watched):
    copy = shutil.copytree(stored, tmp_path / "copy")
    script = "".join(
        (ROOT / "sql" / name).read_text() for name in ["dashboard.sql", "snapshot.sql"]
    )
    setup = "PRAGMA trusted_schema = ON; ATTACH 'history.db' AS history;\n"
    result = shell(setup + script, "-bail", database, cwd=copy)
    assert (result.returncode, result.stderr) == (0, "")
    history = connect(copy / "history.db")
    assert rows(history, "SELECT watched_tables FROM snapshots") == [(watched,), (watched,)]
    for table, column in [("backlog", "unflushed_rows"), ("sstables", "physical_rows")]:
        sums = f"SELECT count(*), sum({column}) FROM {table}_history GROUP BY captured_at"
        first, second = rows(history, sums)
        assert first == second and all(first)
