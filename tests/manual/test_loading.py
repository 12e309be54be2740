"""The recipes of docs/loading.md, in the sqlite3 shell."""

import random
import re
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pytest
from support.extension import quote, rows, shell
from support.oracle import lance_rows
from support.pages import page_text, sql_blocks
from support.probe import connect_probed, store_requests

PAGE = page_text("loading.md")
[CSV] = re.findall(r"```csv\n(.*?)```", PAGE, re.DOTALL)
CREATE, IMPORT, FIND_LINE, OUTBOX, DRAIN = sql_blocks(PAGE)
HEADER, *LINES = CSV.splitlines(keepends=True)


@pytest.fixture(params=["TEXT", "INTEGER"])
def key_type(request):
    return request.param


@pytest.fixture
def orders(tmp_path, key_type):
    done = shell(CREATE.replace("id TEXT", f"id {key_type}"), cwd=tmp_path)
    assert done.stderr == ""
    return tmp_path / "orders.lance"


def run(orders, csv, script=IMPORT, encoding="utf-8"):
    orders.with_suffix(".csv").write_bytes(csv.encode(encoding))
    return shell(script, cwd=orders.parent)


def assert_loaded(orders, done):
    assert done.returncode == 0, done.stderr
    found = [(int(row[0]), *row[1:4], row[4].replace(tzinfo=None)) for row in lance_rows(orders)]
    assert found == [
        (101, "Müller, Jo", Decimal("19.99"), True, datetime(2026, 3, 4, 10, 15)),
        (102, None, Decimal(120), False, datetime(2026, 3, 4, 9, 15)),
        (103, "Ana", None, None, datetime(2026, 3, 5)),
    ]


SAME_ROWS = {
    "plain": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "blank rows": "".join([HEADER, "\n", LINES[0], ",,,,\n", *LINES[1:], " \n"]),
    "another order": re.sub(r"^(\w+),(.*)$", r"\2,\1", CSV, flags=re.M),
    "capitals": HEADER.upper() + "".join(LINES),
}


@pytest.mark.parametrize("form", SAME_ROWS)
def test_a_file_as_people_save_it(orders, form):
    assert_loaded(orders, run(orders, SAME_ROWS[form]))


def test_the_advice_for_titles_and_separators(orders):
    script = IMPORT.replace(".import --csv", ".mode csv\n.separator ';'\n.import --skip 1")
    script = script.replace("','", "';'")
    assert_loaded(orders, run(orders, "Orders\n" + re.sub(",(?! )", ";", CSV), script))


REFUSED = {
    "Orders\n" + CSV: "line 1 must be the five column names",
    CSV + HEADER: "line 5|id|",
    CSV + "Total,,139.99,,\n": "line 5|Total|",
    CSV + ",Bo,1,true,2026-03-04\n": "line 5||Bo",
    CSV + "104,Bo,1,true,2026-03-04": "may be cut short",
    CSV + "\n\n104,Bo,1,true,2026-03-04,10:15\n": "too many fields",
    CSV + "104,Bo\n": "line 5|104|Bo",
    CSV + '104,Bo,"1,5",true,2026-03-04\n': "(decimal:128:10:2) cannot hold '1,5'",
    CSV + "104,Bo,1,true,03/04/2026\n": "cannot hold '03/04/2026'",
    CSV + "104,Bo,1,maybe,2026-03-04\n": "column \"paid\" (bool) cannot hold 'maybe'",
}


@pytest.mark.parametrize(("csv", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_a_bad_line_is_named_and_nothing_is_loaded(orders, csv, cause):
    done = run(orders, csv)
    assert done.returncode != 0 and cause in done.stdout + done.stderr
    assert not list(orders.glob("*_mem_wal/*/wal/*"))


def test_a_second_load_replaces_the_rows(orders):
    assert run(orders, CSV.replace("Ana", "Bo")).returncode == 0
    assert_loaded(orders, run(orders, CSV))


def test_another_encoding_is_named(orders):
    assert "'M\\xFCller, Jo': not valid UTF-8" in run(orders, CSV, encoding="cp1252").stderr


def test_the_line_of_a_bad_value(orders):
    csv = CSV + "\n104,Bo,n/a,true,2026-03-04\n"
    assert re.search(r"`(column .*?)`", PAGE)[1] in run(orders, csv).stderr
    assert run(orders, csv, FIND_LINE).stdout.startswith("6|104|")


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
