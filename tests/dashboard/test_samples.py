"""The dashboard on the sample tables, seen by a visitor in headless Chromium."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from dashboard.visitor import (
    files_under,
    fits_the_screen,
    listed,
    open_query,
    open_settled,
    open_table,
    result_rows,
    run_sql,
    visit,
)
from playwright.sync_api import expect
from support.clients import copy_sample
from support.dashboard import create_views, samples
from support.dashboard_server import COMMAND, serving, started
from support.extension import FIXTURES, LIBRARY, ROOT, connect, quote, records, rows


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("samples")
    for sample in FIXTURES.glob("*.lance"):
        shutil.copytree(sample, home / sample.name, copy_function=shutil.copy)
    return home


@pytest.fixture(scope="module")
def site(home):
    with serving(".", cwd=home) as server:
        yield server.url


@pytest.fixture
def page(browser, site):
    with visit(browser, site) as page:
        yield page


@pytest.mark.parametrize("path", ["/", "/-/dashboards/lance"])
def test_the_first_screen_has_the_overview(page, home, path):
    expected = records(create_views(connect(), *home.iterdir()), "SELECT * FROM overview")
    open_settled(page, path)
    shown = listed(page)
    assert set(shown) == {table["name"] for table in expected}
    for table in expected:
        for figure in ("status", "pending_sstables", "unflushed_rows"):
            assert shown[table["name"]][figure] == str(table[figure])
        assert shown[table["name"]]["disk_bytes"] == f"{table['disk_bytes'] // 100 / 10} kB"


def test_a_table_has_a_page_of_its_own(page):
    db = create_views(connect(), FIXTURES / "events.lance")
    open_settled(page, "/")
    page.get_by_role("link", name="events", exact=True).click()
    expect(page.locator("#shards .row")).to_have_count(4)
    expect(page.locator("#shards .row").first).to_contain_text(
        "4 pending (1 unmeasured), over 26.4 kB"
    )
    expect(page.locator("#versions tbody tr")).to_have_count(8)
    storage = page.locator("#storage .row").evaluate_all(
        "rows => rows.map(({dataset}) => [dataset.state, dataset.kind, +dataset.files])"
    )
    assert sorted(map(tuple, storage)) == sorted(rows(db, "SELECT state, kind, files FROM storage"))
    flags = rows(db, "SELECT name FROM flags WHERE reader OR writer")
    assert page.locator("#flags code").all_inner_texts() == [name for (name,) in flags] != []


def test_a_kind_keeps_its_colour(page, home):
    colours = []
    for uri in ("events.lance", "wal_lance8.lance"):
        open_table(page, home / uri)
        bars = page.locator("#storage .bar").evaluate_all(
            "bars => bars.map(bar => [bar.title, bar.style.background])"
        )
        colours.append(set(map(tuple, bars)))
    assert colours[1] < colours[0]
    assert len(colours[0]) == len(dict(colours[0])) == len({colour for _, colour in colours[0]})


def test_every_canned_query_runs_and_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/lance")
    assert fits_the_screen(page)
    links = page.locator("#queries + ul a")
    assert {"Compaction backlog", "Tables that need attention"} < set(links.all_inner_texts())
    for path in [link.get_attribute("href") for link in links.all()]:
        assert page.goto(path).ok, path
        page.click("summary:text('Its SQL')")
        assert fits_the_screen(page), path
        assert not re.search(r"\s:\w", page.inner_text("#description")), path
    assert page.request.get("/lance/compaction-backlog.json").json()["rows"]


def test_a_query_leads_back_to_its_table_and_shows_sizes(page, home):
    open_table(page, home / "wal_lance8.lance")
    page.click("text=Where the space goes")
    size = page.locator("td.col-bytes span").first
    exact = int(size.get_attribute("title").removesuffix(" bytes").replace(",", ""))
    assert size.inner_text() == f"{exact // 100 / 10} kB"
    page.click("#back")
    expect(page.locator("h1")).to_contain_text("wal_lance8")


def test_a_version_is_the_newest_until_another_is_chosen(page, home):
    open_query(page, "what-did-that-version-do", home / "events.lance")
    expect(page.locator("#description")).to_contain_text("version 8 ")
    expect(result_rows(page).first).to_contain_text("Delete")
    open_query(page, "what-did-that-version-do", home / "events.lance", version=99)
    expect(page.locator(".zero-results")).to_contain_text("events has no version 99")
    page.select_option("select[name=uri]", label="wal_lance8")
    page.click("input[value='Run SQL']")
    expect(page.locator("#back")).to_contain_text("wal_lance8")
    expect(result_rows(page)).not_to_have_count(0)
    open_query(page, "what-did-that-version-do", home / "events.lance", version="8th")
    expect(page.locator(".message-error")).to_contain_text("'8th' is no whole number")


def test_a_csv_export_has_every_row_or_fails(page):
    series = "WITH s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 2500) SELECT {} FROM s"
    run_sql(page, series.format("i"))
    expect(page.locator(".export-links")).to_contain_text("the first 1,000 rows")
    page.click(".export-links >> text=CSV")
    assert page.inner_text("body").split() == ["i", *map(str, range(1, 2501))]
    for sql, refusal in [
        (series.format("json(iif(i < 2000, i, '{'))"), "malformed JSON"),
        (series.format("hex(zeroblob(50000))"), "over 100 MB"),
        ("DELETE FROM watched", "must be a SELECT"),
    ]:
        answer = page.request.get("/lance.csv", params={"sql": sql})
        assert answer.status == 400 and refusal in answer.text()


def test_a_canned_query_offers_the_tables_and_shows_its_values(page, home):
    page.goto("/lance/generations-that-fit-a-memory-budget")
    expect(page.locator("input[name=budget_bytes]")).to_have_value("256MiB")
    expect(page.locator("select[name=uri]")).to_have_value(str(home / "events.lance"))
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
        expect(page.locator("input[name=budget_bytes]")).to_have_value(typed)
        assert f"budget_bytes={understood}" in page.get_attribute("text=Edit it", "href")
        expect(result_rows(page)).to_have_count(1)
    else:
        expect(page.locator("section.content")).to_contain_text(f"{typed!r} is no size")


@pytest.mark.parametrize("name", ["overview", "backlog", "sstables", "storage", "upkeep"])
def test_views_can_be_browsed(page, name):
    page.goto(f"/lance/{name}")
    expect(result_rows(page)).not_to_have_count(0)


@pytest.mark.parametrize(
    ("sql", "refusal"),
    [
        ("SELECT lance_flush('watched', 'all')", "read-only"),
        ("SELECT lance_compact('events.lance')", "read-only|never writes"),
        ("SELECT lance_vacuum('events.lance', 'older_than=0s')", "read-only|never writes"),
        ("CREATE VIRTUAL TABLE temp.t USING lance_memtable('events.lance')", "must be a SELECT"),
        ("WITH t AS (SELECT 1) INSERT INTO watched VALUES ('x')", "readonly"),
        (f"SELECT load_extension({quote(LIBRARY)})", "not authorized"),
        ("SELECT * FROM lance_rows('events.lance')", "--show-rows"),
    ],
)
def test_a_visitor_can_neither_write_nor_see_rows(page, home, sql, refusal):
    before = files_under(home)
    run_sql(page, sql)
    expect(page.locator(".message-error, h1 + div")).to_contain_text(re.compile(refusal))
    assert files_under(home) == before != {}


def test_a_visitor_cannot_read_outside_the_roots(page, home, tmp_path):
    outside = copy_sample(tmp_path)
    run_sql(page, "SELECT count(*) FROM lance_sstables('events.lance')")
    expect(result_rows(page)).to_have_text("9")
    relative = os.path.relpath(outside, home)
    for uri in [outside, relative, f"file://{outside}"]:
        run_sql(page, f"SELECT * FROM lance_sstables({quote(uri)})")
        expect(page.locator(".message-error")).to_contain_text("outside the places")
    assert page.request.get(f"/-/table?uri={outside}").status == 404


def test_make_starts_a_second_dashboard_that_leaves_the_first_alone(page, site, tmp_path):
    same_port = [COMMAND, f"--port={urlsplit(site).port}", tmp_path]
    failed = subprocess.run(same_port, capture_output=True, text=True, timeout=60)
    assert failed.returncode != 0 and "cannot listen on port" in failed.stderr

    one, other = copy_sample(tmp_path / "it's one, path"), copy_sample(tmp_path / "an other")
    for tables, expected in [
        ("", set(FIXTURES.glob("*.lance"))),
        (one.parent, {one}),
        (f'"{one}" "{other}"', {one, other}),
    ]:
        with started(["make", "-s", "dashboard", "PORT=0", f"TABLES={tables}"], cwd=ROOT) as second:
            scraped = samples(page.request.get(f"{second.url}/metrics").text())
        assert {Path(uri) for uri in scraped if "lance_versions" in scraped[uri]} == expected
    open_settled(page, "/")
    assert "wal_lance8" in listed(page)
