"""Reads the dashboard's pages as a visitor sees them."""

from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect

expect.set_options(timeout=60_000)
FIGURES = [
    "row_count",
    "disk_bytes",
    "freeable_bytes",
    "waiting_bytes",
    "pending_sstables",
    "unflushed_rows",
]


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
    expect(page.locator("#live:not([data-busy])")).to_have_count(1)


def open_table(page, uri):
    open_settled(page, f"/-/table?{urlencode({'uri': uri})}")


def open_query(page, slug, uri, **values):
    page.goto(f"/lance/{slug}?{urlencode({'uri': uri, **values})}")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def listed(page):
    """Each table of the overview as it is shown, by name and in order."""
    cards = page.locator("#list tbody tr").evaluate_all(
        """(cards, figures) => cards.map(card => Object.fromEntries(
             ["a", ".status", ".problem", ".actions", ...figures.map(name => "." + name)].map(
               part => [part.replace(".", ""), card.querySelector(part)?.innerText])))""",
        FIGURES,
    )
    return {card.pop("a"): card for card in cards}


def run_sql(page, sql):
    page.goto("/lance")
    page.click(".CodeMirror")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(sql)
    with page.expect_navigation():
        page.click("input[value='Run SQL']")


def result_rows(page):
    return page.locator("table.rows-and-columns tbody tr")
