"""`make demo` and the examples of docs/operations.md do what they say."""

from support.clients import copy_sample
from support.dashboard import script
from support.extension import shell
from support.pages import page_text, sections, sql_blocks
from support.shard_files import copy_fixture
from support.upkeep import base_rows, problems

PAGE = page_text("operations.md")
ROWS = [(1, "edited", [1, 0, 0]), (2, "second", [0, 1, 0])]


def run(sql, directory):
    done = shell(sql, "-bail", cwd=directory)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_examples_leave_the_rows_of_the_guide_s_table(tmp_path):
    life, *_ = sql_blocks(sections(page_text("guide.md"), 2)["Streaming writes"])
    copy_fixture("events.lance", tmp_path)
    run(life + "".join(sql_blocks(PAGE)), tmp_path)
    assert base_rows(tmp_path / "docs.lance") == ROWS and problems(tmp_path / "docs.lance") == []


def test_the_demo_fits_a_screen_and_lance_reads_its_rows(tmp_path):
    copy_sample(tmp_path)
    lines = run(script("demo.sql"), tmp_path)
    assert len(lines) <= 50 and base_rows(tmp_path / "docs.lance") == ROWS
    sources = [words[-1] for words in map(str.split, lines) if words[:2] == ["1", "edited"]]
    assert sources == ["wal", "base"]
    assert any(line.startswith('{"files":') for line in lines)
    assert ["9", "FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS", "0", "0", "0"] in map(str.split, lines)
