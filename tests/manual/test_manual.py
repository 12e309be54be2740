"""The README shows real output, and every link and mention of a page leads somewhere."""

import re
from contextlib import closing

import lance
import pytest
from support.extension import ROOT, connect, quote, shell
from support.pages import page_text
from support.shard_files import copy_fixture

README = (ROOT / "README.md").read_text()


@pytest.fixture
def events(tmp_path):
    return copy_fixture("events.lance", tmp_path)


def run(events, script, *options):
    done = shell(script, "-bail", *options, cwd=events.parent)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def bloat(table):
    """Commits one row at a time, as the README says of chunks.lance."""
    with closing(connect()) as db:
        db.execute(
            f"SELECT lance_create({quote(table)}, 'source TEXT, body TEXT', 'mem_wal=false')"
        )
        db.execute(f"CREATE VIRTUAL TABLE t USING lance({quote(table)})")
        for number in range(1, 201):
            db.execute("INSERT INTO t VALUES (?, 'text')", [f"{number}.pdf"])
    return table


def test_the_readme_shows_real_output_and_lance_reads_its_tables(events):
    chunks = bloat(events.with_name("chunks.lance"))
    blocks = re.findall(r"^```sql\n(.*?)^```\n(?:```text\n(.*?)^```)?", README, re.M | re.S)
    assert [bool(shown) for _, shown in blocks] == [True, True, True, True, False, True]
    for script, shown in blocks:
        found = run(events, script, "readme.db", "-list", "-header", "-nullvalue", "NULL")
        if shown:
            header, _, *lines = shown.splitlines()
            assert [line.split("|") for line in found.splitlines()] == [
                re.split("  +", line) for line in [header, *lines]
            ]
    assert sum(path.is_file() for path in chunks.rglob("*")) == 4
    assert lance.dataset(chunks).to_table().num_rows == 200
    compacted = lance.dataset(events.with_name("docs.lance")).to_table().sort_by("id")
    assert compacted["body"].to_pylist() == ["first", "second"]


def test_the_sources_name_pages_and_headings_that_exist():
    sources = "".join(path.read_text() for path in ROOT.glob("ext/**/*.[ch]"))
    pages = set(re.findall(r"docs/[\w-]+\.md", sources))
    assert pages and [page for page in pages if not (ROOT / page).exists()] == []
    for heading in ["Turning MemWAL on", "Clones"]:
        assert heading in sources and f"# {heading}\n" in page_text("operations.md")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\| \[.*?\]\(docs/(.*?)\)", README)) == {
        page.name for page in ROOT.glob("docs/*.md")
    }
