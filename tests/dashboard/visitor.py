"""Runs `make dashboard`, and reads its pages as a visitor sees them."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import expect
from support.extension import BUILD, ROOT

expect.set_options(timeout=30_000)
FIGURES = [
    "pending_sstables",
    "pending_unmeasured",
    "unflushed_rows",
    "disk_bytes",
    "collectable_bytes",
]


def answers(port):
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) != 0:
            return False
        probe.sendall(b"GET /-/versions.json HTTP/1.0\r\n\r\n")
        return b" 200 " in probe.recv(64)


def make_dashboard(port, *settings):
    return ["make", "-s", "dashboard", f"PORT={port}", *settings]


@contextmanager
def serving(*settings, env=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = make_dashboard(port, *settings)
    with subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True) as server:
        try:
            while not answers(port):
                assert server.poll() is None, "the server ended"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
                try:
                    server.wait(60)
                except subprocess.TimeoutExpired:
                    os.killpg(server.pid, signal.SIGKILL)
                    raise


def directory_of(site):
    [directory] = (BUILD / "dashboard").glob(f"{urlsplit(site).port}-*")
    return directory


def files_under(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@contextmanager
def visit(browser, site, width=1100):
    """A page that must need nothing but the site, and must run its scripts without an error."""
    page = browser.new_page(base_url=site, viewport={"width": width, "height": 800})
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.route(
        lambda url: not url.startswith(site + "/"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


def open_settled(page, path):
    page.goto(path)
    expect(page.locator("meta[http-equiv=refresh]")).to_have_count(0)


def open_table(page, uri):
    open_settled(page, f"/-/table?{urlencode({'uri': uri})}")


def listed(page):
    """Each table of the overview as it is shown, by name and in order."""
    cards = page.locator("article.table").evaluate_all(
        """(cards, figures) => cards.map(card => Object.fromEntries(
             ["h2 a", ".status", ".problem", ...figures.map(name => "." + name)].map(
               part => [part.replace(".", ""), card.querySelector(part)?.innerText])))""",
        FIGURES,
    )
    return {card.pop("h2 a"): card for card in cards}


def run_sql(page, sql):
    page.goto("/lance")
    page.click(".CodeMirror")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(sql)
    with page.expect_navigation():
        page.click("input[value='Run SQL']")


def result_rows(page):
    return page.locator("table.rows-and-columns tbody tr")
