"""The dashboard on an operator's own tables: healthy, broken, wide and under long paths."""

import os
import re
import shutil

import lance
import pyarrow as pa
import pytest
from dashboard.tables import fill, flush_of
from dashboard.visitor import (
    FIGURES,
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
from support.dashboard import create_views, take_snapshot
from support.dashboard_server import serving
from support.doctor import DAY, age
from support.extension import FIXTURES, connect, quote
from support.pages import page_text

SHARDS = 500


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("own") / ("d" * 100)
    fill(home / "eu" / "orders.lance", *flush_of(1))
    cut = fill(home / "us" / "orders.lance", "INSERT INTO t VALUES (1, 'private')")
    entry = max(cut.glob("*_mem_wal/*/wal/*"), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:100])
    lance.write_dataset(pa.table({"a": [1]}), home / "<b>plain.lance")
    age(fill(home / "left.lance", "INSERT INTO t VALUES (1, 'private')"), 2 * DAY)
    keys = f"WITH s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT {SHARDS}) SELECT i FROM s"
    fill(
        home / "wide.lance",
        f"INSERT INTO t(id) {keys}",
        "SELECT lance_flush('t')",
        options=["shard_by=id"],
    )
    return home


@pytest.fixture(scope="module")
def site(home):
    # As in the manual, the path is relative, and the snapshots are taken beside their file.
    history = home.with_name("history.db")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(history.parent)
        db = create_views(connect(), f"{home.name}/eu/orders.lance")
        for day, key in zip((1, 2, 3, 6), (2, 3, 4, 5), strict=True):
            fill(home / "eu" / "orders.lance", *flush_of(key))
            take_snapshot(db, history)
            for table in ("snapshots", "backlog_history", "overview_history"):
                db.execute(
                    f"UPDATE {table} SET captured_at = '2020-01-0{day}T00:00:00.000Z'"
                    " WHERE captured_at > '2021'"
                )
    # The first snapshot is then as release 0.1 took it.
    db.execute("DELETE FROM overview_history WHERE captured_at < '2020-01-02'")
    db.close()
    # The powers of the owner's own shell must not reach the visitors.
    environment = os.environ | {"LANCE_SQLITE_ALLOW": "rows,commit,delete"}
    arguments = [home, home.with_name("gone.lance"), "--history", history]
    with serving(*arguments, env=environment) as server:
        yield server.url


@pytest.fixture
def page(browser, site):
    with visit(browser, site, width=390) as page:
        yield page


def test_the_worst_come_first_with_their_cause(page):
    open_settled(page, "/")
    shown = listed(page)
    assert list(shown) == ["gone", "us/orders", "left", "wide", "eu/orders", "<b>plain"]
    assert [table["status"] for table in shown.values()] == [
        "error",
        "error",
        "warning",
        *["ok"] * 3,
    ]
    assert shown["us/orders"]["problem"].startswith("wal_entry_unreadable: ")
    assert shown["left"]["problem"].startswith("rows_stranded: 1 row is only in the WAL")
    assert "6 watched, 3 with a problem" in page.inner_text("#tally")
    assert not shown["eu/orders"]["problem"]
    assert fits_the_screen(page)


def test_an_unknown_figure_is_never_zero(page):
    open_settled(page, "/")
    shown = listed(page)
    assert {shown["gone"][figure] for figure in FIGURES} == {"unknown"}
    assert shown["us/orders"]["unflushed_rows"] == "unknown"
    assert shown["eu/orders"]["unflushed_rows"] == "0"


def remedy_of(code):
    """How its remedy in the manual begins."""
    [row] = re.findall(rf"^\| `{code}` \| error .*", page_text("operations.md"), re.M)
    return row.split(" | ")[-1].replace("`", "")[:10]


def test_a_problem_comes_with_its_remedy(page, home):
    open_table(page, home / "us" / "orders.lance")
    expect(page.locator("#problems h3")).to_contain_text("wal_entry_unreadable")
    expect(page.locator("#problems .remedy")).to_contain_text(remedy_of("wal_entry_unreadable"))
    expect(page.locator("#advice [data-action=repair] .loss")).to_contain_text("This gives up")
    expect(page.locator("#shards .row")).to_contain_text("WAL rows: unknown")
    assert fits_the_screen(page)
    open_table(page, home / "left.lance")
    expect(page.locator("#problems .remedy")).to_contain_text("Run lance_maintain")


def test_every_shard_has_a_visible_bar(page, home):
    open_table(page, home / "wide.lance")
    labels = page.locator("#shards .label").all_inner_texts()
    assert len(set(labels)) == SHARDS
    edges = page.locator("#shards .bar").evaluate_all(
        "bars => bars.map(bar => bar.getBoundingClientRect()).map(box => [box.left, box.right])"
    )
    assert len(edges) == SHARDS
    assert all(left >= 0 and left + 300 < right <= 390 for left, right in edges)
    assert fits_the_screen(page)


def test_a_table_without_mem_wal_gets_a_sentence(page, home):
    open_table(page, home / "<b>plain.lance")
    expect(page.locator("#shards")).to_contain_text("MemWAL is off for this table")
    expect(page.locator("#shards .bars")).to_have_count(0)
    expect(page.locator("#history")).to_contain_text("no snapshot of this table")
    page.click("text=Shard health")
    expect(page.locator(".zero-results")).to_contain_text("MemWAL is off for <b>plain")
    open_query(page, "compaction-backlog", home / "left.lance")
    expect(page.locator(".zero-results")).to_have_text("No SSTable of left waits for compaction.")


def test_the_history_is_charted_with_a_scale_and_a_gap(page, home):
    open_table(page, home / "eu" / "orders.lance")
    chart = page.locator("#history .pending_sstables")
    expect(chart).to_contain_text("at most 5, last 5")
    expect(chart).to_contain_text("2020-01-06")
    assert chart.locator(".scale span").all_inner_texts() == ["6", "3", "0"]
    lines = [line.get_attribute("points").split()[1:] for line in chart.locator("polyline").all()]
    assert lines == [["0.00,66.67", "20.00,50.00", "40.00,33.33"], ["100.00,16.67"]]
    assert fits_the_screen(page)


def test_no_sample_appears(page):
    samples = [path.stem for path in FIXTURES.glob("*.lance")]
    for path in ["/", "/lance", "/lance/watched", "/lance/compaction-backlog"]:
        page.goto(path)
        assert not [name for name in samples if name in page.inner_text("body")], path
    page.goto("/lance/tables-that-need-attention")
    names = page.locator("td.col-name").all_inner_texts()
    assert sorted(names) == ["eu/orders", "gone", "left", "us/orders"]


def test_neighbours_stay_out_of_reach(page, home):
    neighbour = shutil.copytree(home / "eu" / "orders.lance", home.with_name("neighbour.lance"))
    run_sql(page, f"SELECT * FROM lance_sstables({quote(neighbour)})")
    expect(page.locator(".message-error")).to_contain_text("outside the places")


def test_rows_show_only_when_the_owner_says_so(browser, page, home):
    orders = home / "eu" / "orders.lance"
    run_sql(page, f"SELECT * FROM lance_rows({quote(orders)})")
    expect(page.locator(".message-error")).to_contain_text("--show-rows")
    with serving(orders, "--show-rows") as server, visit(browser, server.url) as allowed:
        open_table(allowed, orders)
        allowed.click("text=Its first rows")
        expect(result_rows(allowed)).to_contain_text(["private"] * 5)
