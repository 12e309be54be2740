"""What users of release 0.2.0 have stored opens whole, and answers as it did."""

import shutil
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import lance
import pytest
from support.extension import connect, rows, scalar
from support.oracle import lance_flush, lance_rows
from support.released import FORMAT_2, answers, recorded
from support.upkeep import compact
from support.vacuuming import problems, vacuum

TABLE = Path("ledger.lance")
# How to take each column for its value, in whatever form SQL shows it.
VALUE_OF = [int, str, Decimal, Decimal, datetime.fromisoformat, datetime.fromisoformat, int, float]


def values(row):
    padded = [*row, *[None] * (len(VALUE_OF) - len(row))]
    return tuple(v if v is None else of(str(v)) for of, v in zip(VALUE_OF, padded, strict=True))


BASE = values(
    [1, "base", "9.5", "12345678901234567890.1234", "2026-03-04T09:00"]
    + [datetime(2026, 3, 4, 9, 15, tzinfo=UTC), 2**64 - 1, 0.5]
)
COMPACTED = values([2, "compacted", 100, None, None, None, 9])
FLUSHED = values(
    [6, "flushed", "-0.01", -7, "2026-03-04T11:00:00.000001", "1969-12-31T23:59:59Z", 2**63, 0.25]
)
UNFLUSHED = [
    values([7, "unflushed", 20, "0.0001", "2026-03-05", "2026-03-05T00:00Z", 10, -2]),
    values([8]),
]
LEDGER = [BASE, COMPACTED, FLUSHED, *UNFLUSHED]


def doomed(*ids):
    return [values([id, "doomed"]) for id in ids]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_2, tmp_path / "copy"))


@pytest.fixture
def app():
    db = connect("app.db")
    db.execute("PRAGMA trusted_schema = ON")
    yield db
    db.close()


def stored_rows(db, name):
    return [values(row) for row in rows(db, f"SELECT * FROM {name} ORDER BY id")]


def test_stored_tables_and_views_of_metadata_give_the_same_answers(app):
    found = answers(app)
    for name, before in recorded(FORMAT_2, "answers").items():
        assert len(found[name]) == len(before), name
        for new, old in zip(found[name], before, strict=True):
            assert list(new.items())[: len(old)] == list(old.items()), name


def test_stored_tables_of_rows_give_every_value(app):
    assert stored_rows(app, "ledger") == LEDGER
    assert stored_rows(app, "ledger_log") == UNFLUSHED
    assert stored_rows(app, "ledger_at_2") == [BASE, values([2, "first try"]), *doomed(3, 4, 5)]
    flushed = [BASE, COMPACTED, *doomed(5), FLUSHED, values([7, "first try"])]
    assert stored_rows(app, "ledger_flushed") == flushed


def test_a_stored_view_of_rows_answers_in_a_confined_host(monkeypatch):
    monkeypatch.setenv("LANCE_SQLITE_ROOTS", str(Path.cwd()))
    monkeypatch.setenv("LANCE_SQLITE_ALLOW", "rows")
    db = connect("app.db")
    db.execute("PRAGMA trusted_schema = ON")
    priced = rows(db, "SELECT * FROM ledger_priced ORDER BY id")
    assert priced == [(1, "base"), (2, "compacted"), (6, "flushed")]


def test_a_stored_relative_uri_still_follows_the_working_directory():
    Path("elsewhere").mkdir()
    moved = shutil.move("app.db", "elsewhere")
    assert stored_rows(connect(moved), "ledger") == LEDGER


def test_a_stored_memtable_takes_writes_with_its_options(app):
    app.execute("INSERT INTO ledger_log(id) VALUES (9), (10), (11), (12)")
    assert scalar(app, "SELECT count(*) FROM my_sstables") == 4  # with the rows that it took over
    app.execute("INSERT INTO ledger_log(id) VALUES (13)")
    assert scalar(app, "SELECT count(*) FROM my_sstables") == 5  # max_memtable_rows = 5
    assert lance_rows(TABLE) == [*LEDGER, *(values([id]) for id in range(9, 14))]


def test_lance_replays_the_released_entries_and_ours_after_them(app):
    lance_flush(TABLE)
    assert lance_rows(TABLE) == LEDGER
    app.execute("UPDATE ledger SET name = 'today' WHERE id = 8")
    lance_flush(TABLE)
    assert lance_rows(TABLE) == [*LEDGER[:-1], values([8, "today"])]


def test_what_the_release_stored_is_flushed_compacted_and_vacuumed(app):
    rows(app, "SELECT lance_flush('ledger', 'all')")
    assert compact(TABLE)["sstables"] == 2
    assert vacuum(TABLE)["sstables"] == 4
    base = lance.dataset(TABLE).to_table().sort_by("id").to_pylist()
    assert [tuple(row.values()) for row in base] == LEDGER
    assert stored_rows(connect("app.db"), "ledger") == LEDGER
    assert problems(TABLE) == []
