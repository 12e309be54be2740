"""The dashboard on a thousand small tables, of which the last is broken."""

import os
import shutil
import threading

import lance
import pyarrow as pa
import pytest
from dashboard.tables import fill, flush_of
from dashboard.visitor import listed, open_settled, visit
from playwright.sync_api import expect
from support.dashboard_server import serving

SMALL = 1000
MOST_THREADS = 100


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("many")
    small = fill(home / "t0.lance")
    for number in range(1, SMALL):
        shutil.copytree(small, home / f"t{number}.lance", copy_function=os.link)
    lance.write_dataset(pa.table({"a": [os.urandom(3_000_000)]}), home / "x_large.lance")
    for size in (500_000, 1):
        lance.write_dataset(
            pa.table({"a": [os.urandom(size)]}), home / "x_wasteful.lance", mode="overwrite"
        )
    fill(home / "x_behind.lance", *flush_of(1))
    for manifest in fill(home / "z_broken.lance").glob("_versions/*.manifest"):
        manifest.write_bytes(b"")
    with serving(home) as server:
        yield server


@pytest.fixture
def page(browser, server):
    with visit(browser, server.url) as page:
        yield page


def test_it_settles_on_few_threads_and_gives_no_early_all_clear(page, server):
    settled, counts = threading.Event(), []

    def count_threads():
        while not settled.wait(0.01):
            counts.append(len(os.listdir(f"/proc/{server.pid}/task")))

    threading.Thread(target=count_threads, daemon=True).start()
    try:
        early = page.request.get("/?at_once=1").text()
        open_settled(page, "/")
    finally:
        settled.set()
    assert "Still reading" in early and " 0 with a problem" not in early
    assert 1 < max(counts) < MOST_THREADS
    assert page.inner_text("#tally").startswith("1,004 watched, 1 with a problem")
    assert list(listed(page))[0] == "z_broken"
    assert len(page.request.get("/lance/watched.csv").text().splitlines()) == 1 + 1004


def test_the_list_is_sorted_and_filtered(page):
    open_settled(page, "/")
    names = page.locator("#list tbody a")
    for order, first in [("size", "x_large"), ("waste", "x_wasteful"), ("backlog", "x_behind")]:
        page.select_option("[name=sort]", order)
        expect(names.first).to_have_text(first)
    page.fill("[name=filter]", "error")
    expect(names).to_have_text(["z_broken"])
    page.fill("[name=filter]", "X_")
    expect(names).to_have_text(["x_behind", "x_large", "x_wasteful"])
    page.reload()
    expect(page.locator("#tally")).to_contain_text("1 with a problem, ")
    expect(names).to_have_text(["x_behind", "x_large", "x_wasteful"])
