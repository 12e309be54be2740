"""What `make dashboard` serves, seen by a visitor in headless Chromium."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support.clients import copy_sample
from support.dashboard import create_views
from support.extension import BUILD, FIXTURES, LIBRARY, ROOT, connect, quote, rows, scalar

SAMPLES = BUILD / "dashboard" / "samples"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=30_000)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(*settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["make", "-s", "dashboard", f"PORT={port}", *settings]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None, "the server ended"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            if server.poll() is None:
                os.killpg(server.pid, 15)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "Chromium is not on PATH; run 'make deps test-dashboard' or set CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@contextmanager
def visit(browser, site):
    """A page that must need nothing but the site, and must run its scripts without an error."""
    page = browser.new_page(base_url=site)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.route(
        lambda url: not url.startswith(site + "/"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


def run_sql(page, sql):
    page.goto("/lance")
    page.click(".CodeMirror")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(sql)
    with page.expect_navigation():
        page.click("input[value='Run SQL']")


def bars(page, chart):
    """What each bar shows, from its label for screen readers."""
    found = page.locator(f"#chart-{chart} [aria-roledescription=bar]")
    expect(found).not_to_have_count(0)
    labels = [bar.get_attribute("aria-label") for bar in found.all()]
    return [dict(part.split(": ") for part in label.split("; ")) for label in labels]


def files_under(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="class")
def site():
    with serving() as url:
        yield url


class TestSamples:
    @pytest.fixture
    def page(self, browser, site):
        with visit(browser, site) as page:
            yield page

    def test_charts_show_backlog_and_storage(self, page):
        db = create_views(connect(), *FIXTURES.glob("*.lance"))
        page.goto("/")
        page.click("text=Charts of backlog and storage")
        pending = scalar(db, "SELECT sum(pending_sstables) FROM backlog")
        expect(page.locator("#chart-pending")).to_have_text(str(pending))
        backlog = bars(page, "backlog")
        assert len({bar["shard"] for bar in backlog}) == scalar(db, "SELECT count(*) FROM backlog")
        assert sum(int(bar["sstables"]) for bar in backlog) == pending > 0
        storage = {(bar["state"], bar["kind"], int(bar["files"])) for bar in bars(page, "storage")}
        assert storage == set(rows(db, "SELECT state, kind, sum(files) FROM storage GROUP BY 1, 2"))

    def test_the_cookbook_is_served_and_every_query_runs(self, page):
        page.goto("/lance")
        links = page.locator("#queries + ul a")
        titles = links.all_inner_texts()
        cookbook = (ROOT / "docs" / "cookbook.md").read_text().replace("`", "")
        assert titles == re.findall(r"^## (.+)", cookbook, flags=re.M) != []
        for path in [link.get_attribute("href") for link in links.all()]:
            assert page.request.get(f"{path}.json").json()["ok"], path
        page.click("text=Compaction backlog")
        expect(page.locator("table.rows-and-columns tbody tr")).to_have_count(3)
        page.fill("input[name=uri]", "wal_lance8.lance")
        page.click("input[value='Run SQL']")
        expect(page.locator("table.rows-and-columns tbody tr")).to_have_count(1)

    @pytest.mark.parametrize("name", ["backlog", "sstables", "storage", "unflushed_events"])
    def test_views_can_be_browsed(self, page, name):
        page.goto(f"/lance/{name}")
        expect(page.locator("table.rows-and-columns tbody tr")).not_to_have_count(0)

    @pytest.mark.parametrize(
        ("sql", "refusal"),
        [
            ("SELECT lance_flush('unflushed_events', 'all')", "read-only"),
            ("INSERT INTO unflushed_events(event_id) VALUES (1)", "must be a SELECT"),
            ("WITH t AS (SELECT 1) INSERT INTO unflushed_events(event_id) VALUES (1)", "readonly"),
            (f"SELECT load_extension({quote(LIBRARY)})", "not authorized"),
        ],
    )
    def test_a_visitor_cannot_write(self, page, sql, refusal):
        before = files_under(SAMPLES)
        run_sql(page, sql)
        expect(page.locator("section.content")).to_contain_text(refusal)
        assert files_under(SAMPLES) == before != {}

    def test_a_visitor_cannot_read_outside_the_roots(self, page, tmp_path):
        outside = copy_sample(tmp_path)
        run_sql(page, "SELECT count(*) FROM lance_sstables('events.lance')")
        expect(page.locator("table.rows-and-columns td")).to_have_text("9")
        for uri in [outside, os.path.relpath(outside, SAMPLES), f"file://{outside}"]:
            run_sql(page, f"SELECT * FROM lance_sstables({quote(uri)})")
            expect(page.locator(".message-error")).to_contain_text("LANCE_SQLITE_ROOTS")


def test_own_tables_are_charted_and_their_neighbours_stay_out_of_reach(browser, tmp_path):
    own = copy_sample(tmp_path)
    neighbour = shutil.copytree(own, tmp_path / "neighbour.lance")
    with serving(f"TABLES={own}") as site, visit(browser, site) as page:
        page.goto("/-/dashboards/lance")
        assert {bar["shard"].split()[0] for bar in bars(page, "backlog")} == {str(own)}
        run_sql(page, f"SELECT * FROM lance_sstables({quote(neighbour)})")
        expect(page.locator(".message-error")).to_contain_text("LANCE_SQLITE_ROOTS")
