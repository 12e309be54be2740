"""The scripts in sql/, and the examples of docs/dashboards.md."""

import json
import os
import re
import shutil
import sqlite3
import subprocess

import pytest
from support.clients import copy_sample, run
from support.dashboard import VIEWS, create_views, examples, samples, script, take_snapshot
from support.extension import BUILD, FIXTURES, ROOT, quote, records, rows, scalar, shell
from support.oracle import create_table, lance_flush
from support.shard_files import mem_wal_dir

EVENTS = FIXTURES / "events.lance"
BACKLOG = "pending_sstables, pending_unmeasured, unflushed_rows, collectable_bytes"
HISTORY_TABLES = ["snapshots", *(f"{view}_history" for view in VIEWS)]


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.db"


def counts(path):
    plain = sqlite3.connect(path)
    return {table: scalar(plain, f"SELECT count(*) FROM {table}") for table in HISTORY_TABLES}


def test_a_uri_that_would_break_every_view_cannot_be_watched(db):
    create_views(db)
    with pytest.raises(sqlite3.IntegrityError):
        db.execute("INSERT INTO watched VALUES (?)", ["events\0.lance"])


@pytest.mark.parametrize(
    ("view", "function"),
    [("backlog", "lance_shards"), ("sstables", "lance_sstables"), ("flags", "lance_feature_flags")],
)
def test_a_view_has_the_rows_of_every_watched_table(db, view, function):
    tables = sorted(FIXTURES.glob("*.lance"))
    create_views(db, *tables)
    create_views(db)
    for table in tables:
        direct = records(db, f"SELECT uri, * FROM {function}(?)", table)
        assert records(db, f"SELECT * FROM {view} WHERE uri = ?", table) == direct != []


def test_storage_adds_up_to_what_is_on_disk(db):
    create_views(db, EVENTS)
    sizes = [path.stat().st_size for path in EVENTS.rglob("*") if path.is_file()]
    totals = rows(db, "SELECT sum(files), sum(size_bytes), sum(unsized_files) FROM storage")
    assert totals == [(len(sizes), sum(sizes), 0)]


def test_unreadable_tables_appear_in_problems_and_break_no_view(db, tmp_path):
    damaged = copy_sample(tmp_path)
    for manifest in damaged.glob("_versions/*.manifest"):
        manifest.write_bytes(b"not a manifest")
    unreadable = {str(damaged), str(tmp_path / "missing.lance"), str(tmp_path), "ftp://x/y", ""}
    create_views(db, EVENTS)
    healthy = {view: rows(db, f"SELECT * FROM {view}") for view in VIEWS}
    create_views(db, *unreadable)
    errors = rows(db, "SELECT uri FROM problems WHERE severity = 'error'")
    assert {uri for (uri,) in errors} == unreadable
    for view in ("backlog", "sstables", "flags"):
        assert rows(db, f"SELECT * FROM {view}") == healthy[view]
    assert rows(db, "SELECT * FROM storage WHERE uri = ?", EVENTS) == healthy["storage"]
    assert (
        rows(db, "SELECT * FROM overview WHERE uri = ?", EVENTS)[0][2:]
        == healthy["overview"][0][2:]
    )
    unknown = f"SELECT uri FROM overview WHERE status = 'error' AND coalesce({BACKLOG}) IS NULL"
    assert {uri for (uri,) in rows(db, unknown + " AND problem <> ''")} == unreadable


def test_the_overview_sums_up_a_table(db):
    create_views(db, EVENTS)
    size = sum(path.stat().st_size for path in EVENTS.rglob("*") if path.is_file())
    unflushed = scalar(db, "SELECT sum(row_count) FROM lance_wal(?) WHERE NOT flushed", EVENTS)
    [found] = rows(db, "SELECT * FROM overview")
    # Its status depends on the age of the checkout, since the sample has unflushed rows.
    assert found[:2] + found[4:8] == (str(EVENTS), "events", 6, 2, unflushed, size)


def test_the_overview_foretells_what_a_vacuum_frees(db, tmp_path):
    table = create_table(tmp_path / "t.lance")
    lance_flush(table, [(1, "a", 1.0)], [(2, "b", 1.0)])
    create_views(db, table)
    assert scalar(db, "SELECT collectable_bytes FROM overview") == 0
    for path in table.rglob("*"):
        os.utime(path, (1e9, 1e9))
    foretold = scalar(db, "SELECT collectable_bytes FROM overview")
    assert foretold == json.loads(scalar(db, "SELECT lance_vacuum(?)", table))["bytes"] > 0


@pytest.mark.parametrize(
    ("damaged", "figures"),
    [
        ("wal/*.arrow", (1, 0, None, 0)),
        ("manifest/*.binpb", (None, None, None, None)),
    ],
)
def test_the_overview_has_no_figure_that_it_could_not_read(db, tmp_path, damaged, figures):
    table = create_table(tmp_path / "t.lance")
    lance_flush(table, [(1, "a", 1.0)])
    db.execute(f"CREATE VIRTUAL TABLE t USING lance_memtable({quote(table)})")
    db.execute("INSERT INTO t(id) VALUES (2)")
    (table / "_versions" / "latest_version_hint.json").write_text("only worth a warning")
    for path in table.glob(f"*_mem_wal/*/{damaged}"):
        path.write_bytes(path.read_bytes()[:5])
    create_views(db, table)
    [(status, problem, *found)] = rows(db, f"SELECT status, problem, {BACKLOG} FROM overview")
    assert (status, tuple(found)) == ("error", figures)
    assert (problem,) in rows(db, "SELECT message FROM problems WHERE severity = 'error'")


def test_names_are_short_and_distinct(db):
    long = "/" + "d" * 100
    names = {
        f"{long}/eu/orders.lance": "eu/orders",
        f"{long}/us/orders.lance/": "us/orders",
        f"{long}/users.lance": "users",
        f"s3://test{long}/events.lance": "test/…/events",
        f"s3://live{long}/events.lance": "live/…/events",
        "/a/t": "/a/t",
        "/a/t.lance": "/a/t.lance",
        "": "",
    }
    assert dict(rows(create_views(db, *names), "SELECT * FROM watched_names")) == names


def test_a_snapshot_copies_every_column_and_needs_no_extension(db, history, tmp_path):
    create_views(db, *FIXTURES.glob("*.lance"), tmp_path / "missing.lance")
    take_snapshot(db, history)
    plain = sqlite3.connect(history)
    [(captured_at, watched)] = rows(plain, "SELECT * FROM snapshots")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", captured_at)
    assert watched == scalar(db, "SELECT count(*) FROM watched")
    for view in VIEWS:
        expected = records(db, f"SELECT ? AS captured_at, * FROM {view}", captured_at)
        for row in expected:
            for derived in ("sstable_uri", "stored_rows"):
                row.pop(derived, None)
            if row.get("shard_value") is not None:
                row["shard_value"] = str(row["shard_value"])
        assert records(plain, f"SELECT * FROM {view}_history") == expected != []
    assert rows(plain, "SELECT DISTINCT type FROM sqlite_schema") == [("table",), ("index",)]
    assert rows(plain, "PRAGMA integrity_check") == [("ok",)]


def test_snapshots_chart_a_growing_backlog(db, history, tmp_path):
    table = create_table(tmp_path / "t.lance")
    create_views(db, table)
    for key in (1, 2):
        lance_flush(table, [(key, "a", 1.0)])
        take_snapshot(db, history)
    plain = sqlite3.connect(history)
    panels = examples("dashboards.md", "Backlog over time", "sql")
    by_table, by_shard, errors = (records(plain, panel) for panel in panels)
    assert [point["pending_sstables"] for point in by_table] == [1, 2]
    assert by_table[1]["pending_bytes"] == scalar(db, "SELECT sum(in_memory_bytes) FROM sstables")
    assert [point["pending_sstables"] for point in by_shard] == [1, 2]
    assert [point["errors"] for point in errors] == [0, 0]
    damaged = mem_wal_dir(table) / "00000000-0000-4000-8000-000000000000" / "manifest"
    damaged.mkdir(parents=True)
    (damaged / f"{'1':0<64}.binpb").write_bytes(b"")
    take_snapshot(db, history)
    assert [len(records(plain, panel)) for panel in panels] == [2, 3, 3]


def test_a_failed_snapshot_adds_nothing_though_the_shell_goes_on(history):
    setup = f"""{script("dashboard.sql")}
        INSERT INTO watched VALUES ({quote(EVENTS)});
        DROP VIEW problems;
        CREATE VIEW problems(uri, severity, code, path, message) AS SELECT '', json('{{'), 0, 0, 0;
        PRAGMA trusted_schema = ON;
        ATTACH {quote(history)} AS history;\n"""
    assert "malformed JSON" in shell(setup + script("snapshot.sql")).stderr
    assert set(counts(history).values()) == {0}


def test_pruning_removes_only_old_snapshots(db, history, tmp_path):
    create_views(db, EVENTS, tmp_path / "missing.lance")
    take_snapshot(db, history)
    one_snapshot = counts(history)
    for table in HISTORY_TABLES:
        db.execute(f"UPDATE {table} SET captured_at = strftime('%Y-%m-%dT%H:%M:%fZ', 2451545)")
    take_snapshot(db, history)
    assert counts(history) == {table: 2 * count for table, count in one_snapshot.items()}
    sqlite3.connect(history).executescript(examples("dashboards.md", "Pruning", "sql")[0])
    assert counts(history) == one_snapshot


def test_stored_views_need_a_trusted_schema(tmp_path):
    database = tmp_path / "ops.db"
    setup = f"{script('dashboard.sql')} INSERT INTO watched VALUES ({quote(EVENTS)});"
    assert shell(setup, database).returncode == 0
    query = "SELECT count(*) FROM backlog;"
    assert "unsafe use" in shell(f"PRAGMA trusted_schema = OFF; {query}", database).stderr
    assert shell(f"PRAGMA trusted_schema = ON; {query}", database).stdout == "4\n"
    trusted_by_default = shell("PRAGMA trusted_schema;").stdout == "1\n"
    assert (shell(query, database).returncode == 0) == trusted_by_default


def test_the_documented_commands(tmp_path, history):
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "sql").symlink_to(ROOT / "sql")
    shutil.copytree(EVENTS, tmp_path / EVENTS.relative_to(ROOT))
    for heading in ("Views", "With trusted_schema off"):
        [commands], [output] = (examples("dashboards.md", heading, k) for k in ("sh", "text"))
        assert run("sh", "-ec", commands, cwd=tmp_path) == output

    [alert] = examples("dashboards.md", "Alerts", "sh")

    def alarm():
        result = subprocess.run(["sh", "-c", alert], cwd=tmp_path, capture_output=True, timeout=60)
        return result.returncode, result.stdout.partition(b"|")[0]

    assert alarm() == (0, b"")
    assert len(samples((tmp_path / "lance.prom").read_text())) == 1
    run("sqlite3", "ops.db", "INSERT INTO watched VALUES ('it''s gone.lance')", cwd=tmp_path)
    assert alarm() == (1, b"it's gone.lance")
    (tmp_path / "build").unlink()
    assert alarm() == (1, b"")
    (tmp_path / "build").symlink_to(BUILD)

    [snapshot], [cron] = (examples("dashboards.md", "Snapshots", k) for k in ("sh", "crontab"))
    (tmp_path / "snapshot.sh").write_text(snapshot)
    job = cron.split(maxsplit=5)[5].replace("/srv/sqlite-lance", str(tmp_path))
    assert [run("sh", "-c", job) for _ in range(2)] == ["", ""]
    assert counts(history)["backlog_history"] == 8
