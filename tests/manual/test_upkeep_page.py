"""`make demo` and the examples and tables of docs/upkeep.md do what they say."""

import json
import re

from support.clients import copy_sample
from support.dashboard import script
from support.extension import connect, rows, shell
from support.pages import page_text, sections, sql_blocks
from support.upkeep import base_rows, create, problems

PAGE = page_text("upkeep.md")
ROWS = [(1, "edited", [1, 0, 0]), (2, "second", [0, 1, 0])]


def run(sql, directory):
    done = shell(sql, "-bail", cwd=directory)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_the_whole_life_of_a_table(tmp_path):
    *_, compacted, vacuumed = map(json.loads, run(sql_blocks(PAGE)[0], tmp_path))
    table = tmp_path / "docs.lance"
    assert base_rows(table) == ROWS and problems(table) == []
    assert vacuumed["sstables"] == 2 and not list(table.glob("_mem_wal/*/*_gen_*"))
    first_table = sections(PAGE, 2)["Compacting"].split("\n\n")[1]
    assert set(re.findall(r"`(\w+)`", first_table)) == set(compacted)


def test_the_other_examples(tmp_path):
    run("".join(sql_blocks(PAGE)), tmp_path)
    assert base_rows(tmp_path / "orders.lance") == []


def test_the_table_of_types(tmp_path):
    lines = re.findall(r"^\| (`[A-Z].*?) \| `(.*?)`", sections(PAGE, 2)["Creating a table"], re.M)
    types = [(name, type) for names, type in lines for name in re.findall("`(.*?)`", names)]
    table = create(tmp_path / "t.lance", ",".join(f"c{n} {t[0]}" for n, t in enumerate(types)))
    found = rows(connect(), "SELECT logical_type FROM lance_schema(?) WHERE name GLOB 'c*'", table)
    assert found == [(type,) for _, type in types] and len(found) > 20


def test_the_demo_fits_a_screen_and_lance_reads_its_rows(tmp_path):
    copy_sample(tmp_path)
    lines = run(script("demo.sql"), tmp_path)
    assert len(lines) <= 50 and base_rows(tmp_path / "docs.lance") == ROWS
    sources = [words[-1] for words in map(str.split, lines) if words[:2] == ["1", "edited"]]
    assert sources == ["wal", "base"]
    assert any(line.startswith('{"files":') for line in lines)
    assert ["9", "FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS", "0", "0", "0"] in map(str.split, lines)
