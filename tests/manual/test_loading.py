"""The cookbook's recipes for loading data, in the sqlite3 shell."""

import random
import re
import sqlite3
from contextlib import closing

import pytest
from support.extension import quote, rows, shell
from support.oracle import lance_rows
from support.pages import page_text, sections, sql_blocks
from support.probe import connect_probed, store_requests
from support.views import stored_rows

RECIPES = sections(page_text("cookbook.md"), 3)
[CSV] = re.findall(r"```csv\n(.*?)```", RECIPES["Loading a file"], re.DOTALL)
CREATE, IMPORT = sql_blocks(RECIPES["Loading a file"])
OUTBOX, DRAIN = sql_blocks(RECIPES["Following a SQLite table"])
JSON = '{"id": "101", "customer": "Müller, Jo", "total": 19.99, "paid": true}\n'
ERROR = """line 5: column "total" (decimal:128:10:2) cannot hold 'n/a': not a number"""


@pytest.fixture(params=["TEXT", "INTEGER"])
def key_type(request):
    return request.param


@pytest.fixture
def orders(tmp_path, key_type):
    done = shell(CREATE.replace("id TEXT", f"id {key_type}"), cwd=tmp_path)
    assert done.stderr == ""
    return tmp_path / "orders.lance"


def run(orders, text):
    orders.with_suffix(".csv").write_text(text)
    return shell(IMPORT, cwd=orders.parent)


def test_the_csv_file_loads(orders):
    assert ERROR in run(orders, CSV + "104,Bo,n/a,true,2026-03-04\n").stderr
    assert run(orders, CSV).stdout.strip() == IMPORT.partition("-- ")[2].strip()
    assert stored_rows(orders, "customer, total") == [
        ("Ana", None),
        ("Müller, Jo", 19.99),
        (None, 120),
    ]


def test_the_json_line_loads(orders):
    assert run(orders, JSON).stderr == ""
    assert stored_rows(orders, "customer, total, paid") == [("Müller, Jo", 19.99, 1)]


@pytest.fixture
def application(orders, key_type):
    """A connection without the extension, to a database that had a row before the outbox."""
    with closing(sqlite3.connect(orders.with_name("app.db"), isolation_level=None)) as db:
        db.execute(
            f"CREATE TABLE orders(id {key_type} PRIMARY KEY, customer UNIQUE,"
            " total, paid, placed_at)"
        )
        db.execute("INSERT INTO orders(id, customer) VALUES (99, 'early')")
        db.executescript(OUTBOX)
        yield db


def change(application, chance):
    for _ in range(10):
        statement = chance.choice(
            [
                "REPLACE INTO orders(id, customer) VALUES (:a, 'new ' || :b)",
                "UPDATE OR REPLACE orders SET customer = 'new ' || :b WHERE id = :a",
                "UPDATE OR IGNORE orders SET id = :b WHERE id = :a",
                "DELETE FROM orders WHERE id = :a",
            ]
        )
        application.execute(statement, {"a": chance.randrange(8), "b": chance.randrange(8)})


def assert_drains(application, orders):
    done = shell(DRAIN, "app.db", cwd=orders.parent)
    assert (done.returncode, done.stderr) == (0, "")
    assert rows(application, "SELECT * FROM orders_outbox") == []
    assert lance_rows(orders) == rows(application, "SELECT * FROM orders ORDER BY id")


def test_the_outbox_follows_every_change(application, orders):
    chance = random.Random(1)
    for _ in range(4):
        change(application, chance)
        assert_drains(application, orders)


@pytest.mark.parametrize(
    "statement",
    [
        "REPLACE INTO orders(id, customer) VALUES (1, 'early')",
        "UPDATE OR REPLACE orders SET customer = 'early' WHERE id = 5",
    ],
)
def test_a_row_that_replace_removes_without_a_trigger(application, orders, statement):
    application.execute("INSERT INTO orders(id, customer) VALUES (5, 'other')")
    assert_drains(application, orders)
    application.execute(statement)
    assert_drains(application, orders)


def test_the_outbox_is_kept_when_lance_cannot_be_written(application, orders):
    (orders / "_mem_wal").touch()
    assert "_mem_wal" in shell(DRAIN, "app.db", cwd=orders.parent).stderr
    (orders / "_mem_wal").unlink()
    assert_drains(application, orders)


def test_the_outbox_survives_a_kill_between_the_two_commits(application, orders):
    # The database and its journal, as they are once the rows have gone to Lance.
    files, wrote = {}, []

    def copy_after_the_entry(request):
        if wrote and not files:
            files.update({path: path.read_bytes() for path in orders.parent.glob("app.db*")})
        if request.operation == "create" and "/wal/" in request.key:
            wrote.append(request.key)

    script = re.sub(r"(?m)^\..*", "", DRAIN).replace("'orders.lance'", quote(orders))
    with store_requests(copy_after_the_entry):
        connect_probed(orders.with_name("app.db")).executescript(script)
    assert "early" in shell(f"SELECT row FROM lance_rows({quote(orders)});").stdout
    for path, content in files.items():
        path.write_bytes(content)
    assert rows(application, "SELECT count(*) FROM orders_outbox") == [(1,)]
    application.execute("UPDATE orders SET id = 7 WHERE id = 99")
    assert_drains(application, orders)
