"""The dashboard on a directory whose tables come, change and go while it runs."""

import os
import re
import shutil
import subprocess

import lancedb
import pytest
from dashboard.tables import fill, flush_of
from dashboard.visitor import listed, open_settled, open_table, visit
from playwright.sync_api import expect
from support.dashboard_server import COMMAND, serving
from support.extension import connect, rows


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("changing") / "my tables, all"
    home.mkdir()
    (home / "linked.lance").symlink_to(fill(home.with_name("far.lance"), *flush_of(1)))
    return home


@pytest.fixture(scope="module")
def site(home):
    with serving(home) as server:
        yield server.url


@pytest.fixture
def page(browser, site):
    with visit(browser, site) as page:
        yield page


def test_a_bloated_table_says_what_to_do_and_the_copied_statements_do_it(page, home):
    table = lancedb.connect(home).create_table("chunks", [{"id": 0}])
    for number in range(1, 100):
        table.add([{"id": number}])
    open_settled(page, "/")
    shown = listed(page)["chunks"]
    assert (shown["actions"], shown["pending_sstables"]) == ("to do: optimize, cleanup", "")

    page.get_by_role("link", name="chunks").click()
    expect(page.locator(".figures dt")).to_contain_text(["Rows", "Versions", "Fragments"])
    assert page.locator(".figures dd").all_inner_texts()[:3] == ["100"] * 3
    later = page.inner_text(".figures .waiting_bytes")
    assert later == shown["waiting_bytes"] != "0 B"
    cleanup = page.locator("#advice [data-action=cleanup]")
    expect(cleanup).to_contain_text(f"99 old versions and {later} can go after the grace period")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for button in page.locator("#advice button").all():
        button.click()
        expect(button).to_have_text("Copied")
        rows(connect(), page.evaluate("navigator.clipboard.readText()").replace("=7d", "=0s"))
    open_table(page, home / "chunks.lance")
    assert page.locator(".figures dd").all_inner_texts()[:3] == ["100", "1", "1"]
    expect(page.locator("#advice")).to_contain_text("It needs no upkeep")


def test_a_new_table_appears_a_reload_reads_afresh_and_a_dropped_one_goes(page, home):
    new = home / "deep" / "new.lance"
    assert page.request.get("/-/table", params={"uri": str(new)}).status == 404
    open_table(page, fill(new))
    expect(page.locator("#shards")).to_contain_text("nobody has written to a shard yet")
    for key in (1, 2):
        fill(new, *flush_of(key))
        page.reload()
        expect(page.locator("#shards .row")).to_contain_text(f"{key} pending")
        assert re.search(r"Read at \S+ \S+ UTC", page.inner_text("#live"))
    assert str(new) in page.request.get("/lance/backlog.csv").text()
    shutil.rmtree(new)
    open_settled(page, "/")
    assert "new" not in listed(page)


def test_a_link_is_followed_if_it_was_there_at_the_start(page, home):
    (home / "late.lance").symlink_to(fill(home.with_name("secret.lance")))
    open_settled(page, "/")
    shown = listed(page)
    assert (shown["linked"]["status"], shown["linked"]["pending_sstables"]) == ("ok", "1")
    assert "start it again and name that place" in shown["late"]["problem"]
    open_table(page, home / "late.lance")
    assert "LANCE_SQLITE" not in page.inner_text("body")


def test_a_name_that_is_not_utf8_is_watched(page, home):
    shutil.copytree(home / "linked.lance", home / os.fsdecode(b"caf\xe9.lance"))
    open_settled(page, "/")
    assert listed(page)["caf%E9"]["pending_sstables"] == "1"


def test_a_place_that_cannot_be_watched_stops_the_start(home):
    command = [COMMAND, "--port=0", home, "hdfs://cluster/tables"]
    failed = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert failed.returncode == 1 and "hdfs" in failed.stderr
    assert "LANCE_SQLITE" not in failed.stderr
