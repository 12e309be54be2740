"""Applications that write through a pool of connections, to both kinds of table."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from http.client import HTTPConnection

import pytest
from support.clients import BUILT, ENVIRONMENT, PYTHON_WITHOUT_LANCE, SOURCES, run
from support.extension import LIBRARY, connect, rows
from support.ordinary import stored
from support.writing import open_lance

REQUESTS = 200
WORKERS = 4
COLUMNS = "id INTEGER PRIMARY KEY, batch INTEGER, placed TIMESTAMP, price DECIMAL(10,2), state TEXT"


@pytest.fixture(params=["mem_wal=true", "mem_wal=false"])
def database(request, scratch):
    """Order 0 counts the requests in its price."""
    path, table = scratch / "shop.db", scratch / "orders.lance"
    with closing(connect(path)) as db:
        rows(db, "SELECT lance_create(?, ?, ?)", table, COLUMNS, request.param)
        open_lance(table, db, "orders").execute("INSERT INTO orders(id, price) VALUES (0, 0)")
    return path


def assert_all_settled(database):
    table = database.with_name("orders.lance")
    with closing(connect(database)) as db:
        rows(db, "SELECT lance_flush('orders', 'all')")
        rows(db, "SELECT lance_compact(?)", table)
    opening = datetime(2026, 3, 4, 10)
    assert stored(table) == [(0, None, None, REQUESTS, None)] + [
        (
            3 * n + 1 + place,
            n,
            opening + timedelta(minutes=n, seconds=place),
            Decimal(price),
            "paid",
        )
        for n in range(REQUESTS)
        for place, price in [(1, "9.75"), (2, "100.25")]
    ]


@contextmanager
def gunicorn(database):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = [f"--workers={WORKERS}", f"--bind=fd://{listener.fileno()}", "--timeout=120"]
        server = subprocess.Popen(
            [*PYTHON_WITHOUT_LANCE, "-B", "-m", "gunicorn", *options, "orders_app"],
            cwd=SOURCES / "python",
            env=ENVIRONMENT
            | {"LIBRARY": str(LIBRARY), "DATABASE": str(database), "HOME": str(database.parent)},
            pass_fds=[listener.fileno()],
        )
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        server.terminate()
        server.wait()


def test_sqlalchemy_under_gunicorn(database):
    def request(batch):
        with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request("POST", f"/{batch}")
            response = connection.getresponse()
            assert response.status == 200
            return json.load(response)

    with gunicorn(database) as port, ThreadPoolExecutor(2 * WORKERS) as clients:
        answers = list(clients.map(request, range(REQUESTS)))
    assert [each.get("late") for each in answers] == [
        [[3 * batch + 3, 100.25, 2]] for batch in range(REQUESTS)
    ]
    assert len({each["worker"] for each in answers}) == WORKERS
    assert_all_settled(database)


@pytest.mark.parametrize("program", [[BUILT / "go" / "pool"], ["java", "Pool"]], ids=["go", "jdbc"])
def test_threads_that_share_a_pool(database, program):
    output = run(*program, LIBRARY, database, REQUESTS, env=ENVIRONMENT)
    assert sorted(map(int, output.split())) == [3 * batch + 3 for batch in range(REQUESTS)]
    assert_all_settled(database)
