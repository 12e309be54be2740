"""What every driver and package must do with the sample table, and how that is judged.

A client prints its SSTables and its flags, inserts event 900001, and prints what the flush
returns. Then it creates a table beside the sample, writes two rows, and prints them and what the
compaction returns. Cells are joined with "|".
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import lance

from support.extension import FIXTURES, ROOT, connect, quote, rows
from support.oracle import lance_rows

SOURCES = ROOT / "tests" / "clients"
BUILT = ROOT / "build" / "clients"
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(BUILT / "python"),
    "NODE_PATH": str(BUILT / "node" / "node_modules"),
    "CLASSPATH": f"{BUILT}/java:{BUILT}/java/*",
}
# Without its site directory, this Python cannot import Lance.
PYTHON_WITHOUT_LANCE = [sys.executable, "-S"]

SSTABLES = "SELECT shard_id, generation, in_memory_bytes FROM lance_sstables({table})"
FLAGS = "SELECT bit, name, supported FROM lance_feature_flags({table})"
CLIENT_SQL = [
    SSTABLES,
    FLAGS,
    "CREATE VIRTUAL TABLE events USING lance_memtable({table})",
    "INSERT INTO events(event_id, kind) VALUES (900001, 'click')",
    "SELECT lance_flush('events')",
]
NEW_TABLE_SQL = [
    "SELECT lance_create({table}, 'id INTEGER PRIMARY KEY, body TEXT')",
    "CREATE VIRTUAL TABLE docs USING lance({table})",
    "INSERT INTO docs VALUES (1, 'first'), (2, 'second')",
    "SELECT lance_flush('docs')",
    "SELECT id, body FROM docs ORDER BY id",
    "SELECT lance_compact({table})",
]


def copy_sample(directory):
    return shutil.copytree(FIXTURES / "events.lance", directory / "events.lance")


def beside(table):
    return table.with_name("docs.lance")


def client_sql(table):
    statements = [statement.format(table=quote(table)) for statement in CLIENT_SQL]
    return statements + [sql.format(table=quote(beside(table))) for sql in NEW_TABLE_SQL]


def run(*command, **options):
    """Returns the output of a command that must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


def printed(db, sql):
    return ["|".join("NULL" if v is None else str(v) for v in row) for row in rows(db, sql)]


def sample_report():
    """The lines that a client prints about the untouched sample."""
    table = quote(FIXTURES / "events.lance")
    with closing(connect()) as db:
        sstables, flags = (printed(db, sql.format(table=table)) for sql in (SSTABLES, FLAGS))
    assert {line.endswith("|NULL") for line in sstables} == {True, False}
    assert "9|FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS|0" in flags
    return sstables + flags


def assert_client_worked(output, table):
    lines, report = output.splitlines(), sample_report()
    assert lines[: len(report)] == report
    assert_flushed(lines[len(report)], table)
    assert lines[-3:-1] == ["1|first", "2|second"]
    assert json.loads(lines[-1])["rows_written"] == 2
    compacted = lance.dataset(beside(table)).to_table().sort_by("id")
    assert compacted.to_pydict() == {"id": [1, 2], "body": ["first", "second"]}


def assert_flushed(flushed, table):
    [entry] = json.loads(flushed)
    assert entry["physical_rows"] == 1
    with closing(connect()) as db:
        listed = printed(db, SSTABLES.format(table=quote(table)))
    assert "{shard_id}|{generation}|{in_memory_bytes}".format(**entry) in listed
    assert lance_rows(table)[-1] == (900001, "click", None, None, None)
