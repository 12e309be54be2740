"""What sql/dashboard.sql says of upkeep and of dead writers, and sql/metrics.sql."""

import json
import re
import shutil

import lance
import pyarrow as pa
import pytest
from support.dashboard import create_views, samples, script
from support.doctor import DAY, age
from support.extension import ROOT, connect, records, rows, scalar, shell
from support.oracle import create_table
from support.released import FORMAT_1, FORMAT_2
from support.writing import flush, insert_ids, open_memtable

STATUS = "SELECT status, problem_code FROM overview"


def bloated(path, commits=80):
    for number in range(commits):
        lance.write_dataset(pa.table({"a": [number]}), path, mode="append" if number else "create")
    return path


def metrics(db):
    return samples("\n".join(line for (line,) in rows(db, script("metrics.sql"))))


def test_rows_that_a_writer_left_become_a_warning(db, tmp_path):
    table = create_table(tmp_path / "t.lance")
    insert_ids(open_memtable(table), 1, 2)
    create_views(db, table)
    age(table, 1800)
    assert rows(db, STATUS) == [("ok", None)]

    age(table, 2 * DAY)
    assert rows(db, STATUS) == [("warning", "rows_stranded")]
    [(severity, code, message)] = rows(db, "SELECT severity, code, message FROM problems")
    assert (severity, code) == ("warning", "rows_stranded")
    assert message == scalar(db, "SELECT problem FROM overview")
    assert message.startswith("2 rows are only in the WAL")

    writer = open_memtable(table)
    insert_ids(writer, 3)
    assert rows(db, STATUS) == [("ok", None)]
    flush(writer)
    age(table, 2 * DAY)
    assert rows(db, STATUS) == [("ok", None)]


def test_upkeep_foretells_what_maintenance_frees(db, tmp_path):
    table = bloated(tmp_path / "t.lance")
    create_views(db, table)
    [young] = records(db, "SELECT * FROM upkeep")
    counts = [young[name] for name in ("mem_wal", "row_count", "versions", "fragments")]
    assert counts == [0, 80, 80, 80]
    assert young["data_bytes"] == sum(file.stat().st_size for file in table.glob("data/*"))
    assert (young["freeable_bytes"], young["actions"]) == (0, "optimize, cleanup")
    freed = json.loads(scalar(db, "SELECT lance_cleanup(?, 'older_than=0s')", table))["bytes"]
    assert young["waiting_bytes"] == freed > 0
    for (statement,) in rows(db, "SELECT statement FROM advice"):
        rows(db, statement)
    assert rows(db, "SELECT row_count, fragments FROM upkeep") == [(80, 1)]


def test_space_that_could_not_be_planned_is_unknown(db, tmp_path):
    table = bloated(tmp_path / "t.lance", 3)
    max(table.glob("_versions/*.manifest")).write_bytes(b"the oldest is torn")
    create_views(db, table)
    found = rows(db, "SELECT row_count, freeable_bytes, waiting_bytes FROM upkeep")
    assert found == [(3, None, None)]


def test_metrics_have_the_views_figures_and_no_sample_for_the_unknown(db, tmp_path):
    table = create_table(tmp_path / "t.lance", base=[(1, "a", 1.0)])
    table = table.rename(tmp_path / "it's \"a\\b\n.lance")
    writer = open_memtable(table)
    insert_ids(writer, 2)
    flush(writer)
    insert_ids(writer, 3, 4, 5)
    missing = str(tmp_path / "missing.lance")
    create_views(db, table, missing)
    assert metrics(db) == {
        missing: {"lance_status": 2},
        str(table): {
            "lance_status": 0,
            "lance_pending_sstables": 1,
            "lance_pending_unmeasured": 0,
            "lance_unflushed_rows": 3,
            "lance_base_rows": 1,
            "lance_versions": 2,
            "lance_fragments": 1,
            "lance_disk_bytes": sum(p.stat().st_size for p in table.rglob("*") if p.is_file()),
            "lance_freeable_bytes": 0,
            "lance_waiting_bytes": 0,
        },
    }


@pytest.mark.parametrize(("stored", "name"), [(FORMAT_1, "ops.db"), (FORMAT_2, "app.db")])
def test_the_script_upgrades_the_views_of_a_release(tmp_path, monkeypatch, stored, name):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    age(tmp_path / "copy", 2 * DAY)
    stranded = "SELECT count(*) FROM problems WHERE code = 'rows_stranded'"
    db = connect(name)
    watched = rows(db, "SELECT uri FROM watched ORDER BY uri")
    assert scalar(db, stranded) == 0
    create_views(db)
    assert scalar(db, stranded) > 0
    assert ("warning", "rows_stranded") in rows(db, STATUS)
    assert [(uri,) for uri in sorted(metrics(db))] == watched


def test_the_released_views_take_todays_snapshot(tmp_path):
    copy = shutil.copytree(FORMAT_2, tmp_path / "copy")
    setup = "PRAGMA trusted_schema = ON; ATTACH 'history.db' AS history;\n"
    sql = f"{setup}.read {ROOT}/sql/snapshot.sql\nSELECT count(*) FROM overview_history;"
    assert shell(sql, "-bail", "app.db", cwd=copy).stdout == "2\n"


def test_temporary_views_leave_the_stored_ones(tmp_path):
    db = create_views(connect(tmp_path / "ops.db"))
    before = rows(db, "SELECT name, sql FROM main.sqlite_schema")
    db.executescript(re.sub("(?m)^CREATE VIEW", "CREATE TEMP VIEW", script("dashboard.sql")))
    assert rows(db, "SELECT name, sql FROM main.sqlite_schema") == before
    assert rows(db, "SELECT status FROM temp.overview") == []
