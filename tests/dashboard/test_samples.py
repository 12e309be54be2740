"""What `make dashboard` serves with no settings, seen by a visitor in headless Chromium."""

import os
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from dashboard.visitor import (
    directory_of,
    files_under,
    listed,
    make_dashboard,
    open_settled,
    open_table,
    result_rows,
    run_sql,
    serving,
    visit,
)
from playwright.sync_api import expect
from support.clients import copy_sample
from support.dashboard import create_views
from support.extension import FIXTURES, LIBRARY, ROOT, connect, quote, records, rows


@pytest.fixture(scope="module")
def site():
    with serving() as url:
        yield url


@pytest.fixture
def page(browser, site):
    with visit(browser, site) as page:
        yield page


@pytest.mark.parametrize("path", ["/", "/-/dashboards/lance"])
def test_the_first_screen_has_the_overview(page, path):
    expected = records(create_views(connect(), *FIXTURES.glob("*.lance")), "SELECT * FROM overview")
    open_settled(page, path)
    shown = listed(page)
    assert set(shown) == {table["name"] for table in expected}
    for table in expected:
        for figure in ("status", "pending_sstables", "pending_unmeasured", "unflushed_rows"):
            assert shown[table["name"]][figure] == str(table[figure])
        assert shown[table["name"]]["disk_bytes"] == f"{table['disk_bytes'] / 1024:.1f} KiB"


def test_a_table_has_a_page_of_its_own(page):
    db = create_views(connect(), FIXTURES / "events.lance")
    open_settled(page, "/")
    page.get_by_role("link", name="events", exact=True).click()
    expect(page.locator("#shards .row")).to_have_count(4)
    expect(page.locator("#shards .row").first).to_contain_text("4 pending, over 25.8 KiB")
    expect(page.locator("#versions tbody tr")).to_have_count(8)
    storage = page.locator("#storage .row").evaluate_all(
        "rows => rows.map(({dataset}) => [dataset.state, dataset.kind, +dataset.files])"
    )
    assert sorted(map(tuple, storage)) == sorted(rows(db, "SELECT state, kind, files FROM storage"))
    flags = rows(db, "SELECT name FROM flags WHERE reader OR writer")
    assert page.locator("#flags code").all_inner_texts() == [name for (name,) in flags] != []


def test_a_kind_keeps_its_colour(page):
    colours = []
    for uri in ("events.lance", "wal_lance8.lance"):
        open_table(page, uri)
        bars = page.locator("#storage .bar").evaluate_all(
            "bars => bars.map(bar => [bar.title, bar.style.background])"
        )
        colours.append(set(map(tuple, bars)))
    assert colours[1] < colours[0]
    assert len(colours[0]) == len(dict(colours[0])) == len({colour for _, colour in colours[0]})


def test_every_canned_query_runs(page):
    page.goto("/lance")
    links = page.locator("#queries + ul a")
    assert {"Compaction backlog", "Tables that need attention"} < set(links.all_inner_texts())
    for path in [link.get_attribute("href") for link in links.all()]:
        assert page.request.get(f"{path}.json").json()["ok"], path


def test_a_canned_query_offers_the_tables_and_shows_its_values(page):
    page.goto("/lance/generations-that-fit-a-memory-budget")
    expect(page.locator("input[name=budget_bytes]")).to_have_value(str(256 << 20))
    expect(page.locator("select[name=uri]")).to_have_value("events.lance")
    offered = page.locator("select[name=uri] option").all_inner_texts()
    assert offered == sorted(path.stem for path in FIXTURES.glob("*.lance"))
    page.goto("/lance/compaction-backlog")
    expect(result_rows(page)).to_have_count(3)
    page.select_option("select[name=uri]", label="wal_lance8")
    page.click("input[value='Run SQL']")
    expect(result_rows(page)).to_have_count(1)


@pytest.mark.parametrize(
    ("typed", "understood"),
    [
        ("256MB", 256_000_000),
        ("1,000,000", 1_000_000),
        ("1.5 GiB", 3 << 29),
        *((typed, None) for typed in ("1,5GB", "1.000", "256M", "-1", "<b>plenty")),
    ],
)
def test_a_budget_is_understood_or_refused(page, typed, understood):
    page.goto("/lance/generations-that-fit-a-memory-budget")
    page.fill("input[name=budget_bytes]", typed)
    with page.expect_navigation():
        page.click("input[value='Run SQL']")
    if understood:
        expect(page.locator("input[name=budget_bytes]")).to_have_value(str(understood))
        expect(result_rows(page)).to_have_count(1)
    else:
        expect(page.locator("section.content")).to_contain_text(f"{typed!r} is no size")


@pytest.mark.parametrize("name", ["overview", "backlog", "sstables", "storage"])
def test_views_can_be_browsed(page, name):
    page.goto(f"/lance/{name}")
    expect(result_rows(page)).not_to_have_count(0)


@pytest.mark.parametrize(
    ("sql", "refusal"),
    [
        ("SELECT lance_flush('watched', 'all')", "read-only"),
        ("SELECT lance_compact('events.lance')", "read-only|LANCE_SQLITE_ALLOW"),
        ("SELECT lance_vacuum('events.lance', 'older_than=0s')", "read-only|LANCE_SQLITE_ALLOW"),
        ("CREATE VIRTUAL TABLE temp.t USING lance_memtable('events.lance')", "must be a SELECT"),
        ("WITH t AS (SELECT 1) INSERT INTO watched VALUES ('x')", "readonly"),
        (f"SELECT load_extension({quote(LIBRARY)})", "not authorized"),
        ("SELECT * FROM lance_rows('events.lance')", "LANCE_SQLITE_ALLOW"),
    ],
)
def test_a_visitor_can_neither_write_nor_see_rows(page, site, sql, refusal):
    before = files_under(directory_of(site))
    run_sql(page, sql)
    expect(page.locator(".message-error, h1 + div")).to_contain_text(re.compile(refusal))
    assert files_under(directory_of(site)) == before != {}


def test_a_visitor_cannot_read_outside_the_roots(page, site, tmp_path):
    outside = copy_sample(tmp_path)
    run_sql(page, "SELECT count(*) FROM lance_sstables('events.lance')")
    expect(result_rows(page)).to_have_text("9")
    relative = os.path.relpath(outside, directory_of(site) / "samples")
    for uri in [outside, relative, f"file://{outside}"]:
        run_sql(page, f"SELECT * FROM lance_sstables({quote(uri)})")
        expect(page.locator(".message-error")).to_contain_text("LANCE_SQLITE_ROOTS")
    assert page.request.get(f"/-/table?uri={outside}").status == 404


def test_a_second_dashboard_leaves_the_first_alone(page, site, tmp_path):
    before = files_under(directory_of(site))
    command = make_dashboard(urlsplit(site).port)
    failed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert failed.returncode != 0 and "cannot listen on port" in failed.stderr
    with serving(f"TABLES={copy_sample(tmp_path)}"):
        assert files_under(directory_of(site)) == before
    assert files_under(directory_of(site)) == before
    open_settled(page, "/")
    assert "wal_lance8" in listed(page)
