"""The examples of docs/guide.md do what they say."""

import json
import re

import pytest
from support.extension import rows, shell
from support.oracle import lance_ids
from support.ordinary import stored
from support.pages import page_text, sections, sql_blocks
from support.shard_files import copy_fixture
from support.upkeep import base_rows, problems
from support.views import open_lance, stored_rows
from support.writing import refused

EXAMPLES = {title: sql_blocks(body) for title, body in sections(page_text("guide.md"), 2).items()}
LIFE, VIEWS, RAW_LOG = EXAMPLES["Streaming writes"]


@pytest.fixture
def events(tmp_path):
    return copy_fixture("events.lance", tmp_path)


def run(sql, directory):
    done = shell(sql, "-bail", "-list", cwd=directory)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_looking_at_a_table(events):
    found = run("".join(EXAMPLES["Looking at a table"]), events.parent)
    assert found[0].startswith("1|Overwrite|")
    assert all("event_id" in json.loads(row) for row in found[-3:])


def test_a_table_without_mem_wal(tmp_path):
    assert run("".join(EXAMPLES["Reading and changing rows"]), tmp_path)[-1] == "new.pdf|SECOND"
    assert stored(tmp_path / "chunks.lance") == [("new.pdf", "SECOND")]


def test_what_sqlite_refuses(table):
    db = open_lance(table)
    for sql in [
        "INSERT INTO t(id) VALUES (1) ON CONFLICT DO NOTHING",
        "INSERT INTO t(id) VALUES (1) ON CONFLICT DO UPDATE SET name = 'x'",
        "UPDATE t SET name = 'x' RETURNING id",
        "DELETE FROM t RETURNING id",
        "CREATE INDEX i ON t(name)",
        "ALTER TABLE t ADD COLUMN more",
        "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END",
    ]:
        with refused("virtual table"):
            db.execute(sql)
    assert rows(db, "INSERT INTO t(id) VALUES (1) RETURNING id, rowid") == [(1, -1)]


def test_the_whole_life_of_a_table(tmp_path):
    *_, compacted, vacuumed = map(json.loads, run(LIFE, tmp_path))
    table = tmp_path / "docs.lance"
    assert base_rows(table) == [(1, "edited", [1, 0, 0]), (2, "second", [0, 1, 0])]
    assert problems(table) == []
    assert vacuumed["sstables"] == 2 and not list(table.glob("_mem_wal/*/*_gen_*"))
    documented = re.search(r"\| `lance_compact\(.*\|(.*)\|", page_text("reference.md"))[1]
    assert set(re.findall(r"`(\w+)`", documented)) == set(compacted)


def test_an_earlier_version(events):
    growth, *sources = run(VIEWS, events.parent)
    now = sum(int(line.split("|")[2]) for line in sources)
    assert int(growth) == now - len(stored_rows(events, at=3)) > 0


def test_the_raw_log(events):
    assert 7 in lance_ids(events)
    run(RAW_LOG, events.parent)
    found = lance_ids(events)
    assert 900001 in found and 7 not in found
