"""The examples of the README and of docs/writing.md run, and the manual's links lead somewhere."""

import re

import lance
import pytest
from support.extension import ROOT, shell
from support.oracle import lance_ids
from support.pages import page_text, sql_blocks
from support.shard_files import copy_fixture

README = (ROOT / "README.md").read_text()


@pytest.fixture
def events(tmp_path):
    return copy_fixture("events.lance", tmp_path)


def run(events, script, *options):
    done = shell(script, "-bail", *options, cwd=events.parent)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_readme_shows_real_output_and_lance_reads_its_table(events):
    blocks = re.findall(r"^```sql\n(.*?)^```\n(?:```text\n(.*?)^```)?", README, re.M | re.S)
    assert [bool(shown) for _, shown in blocks] == [True, True, False, True, False]
    for script, shown in blocks:
        found = run(events, script, "readme.db", "-list", "-header", "-nullvalue", "NULL")
        if shown:
            header, _, *lines = shown.splitlines()
            assert [line.split("|") for line in found.splitlines()] == [
                line.split() for line in [header, *lines]
            ]
    compacted = lance.dataset(events.with_name("docs.lance")).to_table().sort_by("id")
    assert compacted["body"].to_pylist() == ["edited", "second"]


def test_the_writing_page(events):
    assert 7 in lance_ids(events)
    run(events, "".join(sql_blocks(page_text("writing.md"))))
    found = lance_ids(events)
    assert 900001 in found and 7 not in found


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
