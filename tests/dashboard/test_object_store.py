"""The dashboard on S3, where requests can go unanswered."""

import re
import socket
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from dashboard.visitor import listed, open_settled, open_table, result_rows, visit
from playwright.sync_api import expect
from support.dashboard import samples
from support.dashboard_server import serving
from support.extension import FIXTURES
from support.storage.minio import running_minio
from support.storage.paths import copy_tree
from support.storage.proxy import Proxy

PATIENCE = 250


@pytest.fixture(scope="module")
def minio():
    with running_minio() as minio:
        for name in ("healthy.lance", "slow/events.lance"):
            copy_tree(FIXTURES / "events.lance", minio.path(name))
        yield minio


@pytest.fixture
def answering():
    """Requests about the directory `slow` wait until this is set."""
    return threading.Event()


@pytest.fixture
def watch(browser, minio, answering):
    with ExitStack() as stack:
        proxy = stack.enter_context(Proxy(minio))
        stack.callback(answering.set)

        def hold(request):
            if "slow" in request.target:
                answering.wait(PATIENCE)

        def start(*names, seconds=PATIENCE):
            patient = {"LANCE_SQLITE_STORE_TIMEOUT": str(PATIENCE)}
            arguments = [*map(minio.path, names), f"--seconds={seconds}"]
            server = serving(*arguments, env=minio.environment(proxy.endpoint) | patient)
            return stack.enter_context(visit(browser, stack.enter_context(server).url))

        proxy.rule = hold
        yield start


def scrape(page):
    hurried = {"X-Prometheus-Scrape-Timeout-Seconds": "0.1"}
    return samples(page.request.get("/metrics", headers=hurried).text())


def ask_for_a_view(page):
    visitor = socket.create_connection(("127.0.0.1", urlsplit(page.url).port), PATIENCE)
    visitor.sendall(b"GET /lance/backlog HTTP/1.0\r\n\r\n")
    return visitor


def test_a_stalled_table_freezes_nothing(watch, minio, answering):
    page = watch("healthy.lance", "slow/events.lance")
    page.goto("/")
    waiting = [ask_for_a_view(page) for _ in range(4)]
    expect(page.locator("#tally")).to_have_text("Still reading: 1 of 2 done.")
    assert [table["status"] for table in listed(page).values()] == ["reading", "ok"]
    [(uri, scraped)] = scrape(page).items()
    assert (uri, scraped["lance_pending_sstables"]) == (str(minio.path("healthy.lance")), 6)

    open_table(page, uri)
    expect(page.locator("#shards .row")).to_have_count(4)
    expect(page.locator("#advice")).to_contain_text("catalog=none")
    page.click("text=Compaction backlog")
    expect(result_rows(page)).to_have_count(3)
    answering.set()
    for visitor in waiting:
        with visitor:
            assert b" 200 " in visitor.recv(64)


def test_what_never_answers_becomes_an_error(watch):
    page = watch("slow", "slow/events.lance", seconds=1)
    page.goto("/")
    expect(page.locator("#list .error .problem")).to_contain_text(["did not answer in time"] * 2)
    assert listed(page)["events"]["pending_sstables"] == "unknown"
    assert [table["lance_status"] for table in scrape(page).values()] == [2, 2]
    with ask_for_a_view(page) as visitor:
        assert b" 400 " in visitor.recv(64)


def test_an_older_reading_shows_its_age_and_gives_no_all_clear(watch, minio, answering):
    page = watch("slow")
    for path in ["/", f"/-/table?uri={minio.path('slow/events.lance')}"]:
        answering.set()
        open_settled(page, path)
        answering.clear()
        page.reload()
        expect(page.locator(".age")).to_contain_text(re.compile(r"read \d+ s ago"))
        assert "with a problem" not in page.inner_text("#live")
        assert page.inner_text(".pending_sstables") == "6"
        answering.set()
        expect(page.locator(".age")).to_have_count(0)
