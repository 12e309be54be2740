"""What users of release 0.1.0 have stored opens whole, and answers as it did."""

import shutil
from pathlib import Path

import lance
import pytest
from support.extension import connect, quote, records, rows, scalar
from support.oracle import lance_flush, lance_rows
from support.released import FORMAT_1, ROWS, TABLES, UNFLUSHED, answers, recorded
from support.releases import OLDEST, RUNNING
from support.writing import flush, insert, open_memtable, refused

# Lance 13 cannot find the shards of the others.
READABLE = TABLES[:1] if RUNNING == OLDEST else TABLES


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))


@pytest.fixture
def ops():
    db = connect("ops.db")
    db.execute("PRAGMA trusted_schema = ON")
    yield db
    db.close()


def test_stored_tables_and_views_give_the_same_answers(ops):
    found = answers(ops)
    for name, before in recorded(FORMAT_1, "answers").items():
        now = found[name]
        if name in ("flags", "my_feature_flags"):  # more bits are named and supported today
            now = [row for row in now if row["bit"] < 19]
            before = [
                row | {"supported": True} if row["bit"] in (11, 13, 14, 15, 16, 17) else row
                for row in before
            ]
            before = [
                row | {"name": "FLAG_SPILLED_ROW_LINEAGE"} if row["bit"] == 11 else row
                for row in before
            ]
        assert len(now) == len(before), name
        for new, old in zip(now, before, strict=True):
            assert list(new.items())[: len(old)] == list(old.items()), name


def test_a_stored_memtable_takes_writes_with_its_options(ops):
    insert(ops, *((id, "new", 0) for id in range(100, 149)), name="events")
    assert scalar(ops, "SELECT count(*) FROM my_sstables") == 2  # with the rows that it took over
    insert(ops, (149, "new", 0), name="events")
    assert scalar(ops, "SELECT count(*) FROM my_sstables") == 3  # max_memtable_rows = 50
    with refused("max_transaction_size"):
        insert(ops, (200, "x" * 2_000_000, 0), name="events")
    assert lance_rows("lance13.lance") == [*ROWS, *((id, "new", 0) for id in range(100, 150))]


@pytest.mark.parametrize("table", READABLE)
def test_unflushed_entries_replay_whole(table):
    db = open_memtable(table)
    assert rows(db, "SELECT * FROM t ORDER BY id") == UNFLUSHED
    flushed = flush(db, "all")
    assert sum(entry["physical_rows"] for entry in flushed) == 5
    assert list(flushed[0]) == [
        *["shard_id", "generation", "path"],
        *["in_memory_bytes", "physical_rows", "primary_key_bytes"],
    ]
    assert lance_rows(table) == ROWS


@pytest.mark.parametrize("table", READABLE[:2])
def test_lance_replays_the_released_entries_and_ours_after_them(table):
    db = open_memtable(table)
    insert(db, (8, "today", 8), (9, "today", 9))
    for shard in records(db, "SELECT shard_id FROM lance_shards(?)", table):
        lance_flush(table, shard=shard["shard_id"])
    assert lance_rows(table) == [*ROWS, (8, "today", 8), (9, "today", 9)]


@pytest.mark.parametrize("table", READABLE)
def test_what_the_release_stored_is_read_compacted_and_vacuumed(db, table):
    db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
    assert rows(db, "SELECT * FROM t ORDER BY id") == ROWS
    flush(db, "all")
    rows(db, "SELECT lance_compact(?)", table)
    rows(db, "SELECT lance_vacuum(?, 'older_than=0s')", table)
    base = lance.dataset(table).to_table().sort_by("id").to_pylist()
    assert [tuple(row.values()) for row in base] == ROWS


def test_a_confined_host_has_no_power_until_it_grants_one(monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(Path.cwd()))
    db = connect("ops.db")
    with refused("outside LANCE_SQLITE_ROOTS"):
        rows(db, "SELECT * FROM lance_versions(?)", FORMAT_1 / TABLES[0])
    for statement in [
        "SELECT * FROM events",
        "SELECT lance_create('new.lance', 'id INTEGER')",
        "SELECT lance_compact('lance13.lance')",
        "SELECT lance_vacuum('lance13.lance', 'older_than=0s')",
        "SELECT * FROM lance_rows('lance13.lance')",
        "CREATE VIRTUAL TABLE temp.t USING lance('lance13.lance')",
    ]:
        with refused("LANCE_SQLITE_ALLOW", Path.cwd()):
            rows(db, statement)
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows")
    assert rows(db, "SELECT * FROM events ORDER BY id") == UNFLUSHED
