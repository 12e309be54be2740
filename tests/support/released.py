"""The questions that our releases answered for tests/released, so that we can ask them again."""

import json

from support.extension import ROOT, connect, records, rows

RELEASE = ROOT / "build" / "release-0.2.0"
FORMAT_1 = ROOT / "tests" / "released" / "format1"
FORMAT_2 = ROOT / "tests" / "released" / "format2"
TABLES = ["lance13.lance", "lance15.lance", "generation_key.lance"]
READ_TABLES = ["branches", "check", "config", "feature_flags", "files", "fragments", "indexes"]
READ_TABLES += ["schema", "shards", "sstables", "tables", "tags", "versions", "wal"]
# The newest row of each key in each table of format 1, and those that are still in the WAL.
ROWS = [(1, "n1", 0.5), (2, "flushed", 2.0), (6, "unflushed", None), (7, "unflushed", 7.0)]
UNFLUSHED = ROWS[2:]
# These come from the times of files, which a checkout does not keep.
FILE_TIMES = {"modified_at", "updated_at", "written_at"}
# The views and virtual tables that show a Lance table's rows, which are compared as values.
ROW_PREFIX = "ledger"


def released_connection(database=":memory:"):
    """With the library that `make released-library` builds from the history."""
    db = connect(database, library=RELEASE / "build" / "lance")
    db.execute("PRAGMA trusted_schema = ON")
    return db


def surface(db):
    """Each function with its numbers of arguments, and each table with its columns."""
    found = {}
    functions = "SELECT name, narg FROM pragma_function_list WHERE name LIKE 'lance%' ORDER BY 1, 2"
    for name, count in rows(db, functions):
        found.setdefault(f"{name}()", []).append(count)
    for name in [*READ_TABLES, "garbage", "help", "rows", "verify"]:
        columns = rows(db, "SELECT name, type, hidden FROM pragma_table_xinfo(?)", f"lance_{name}")
        found[f"lance_{name}"] = list(map(list, columns))
    return found


def answers(db):
    """The rows of every virtual table and view of metadata."""
    names = """SELECT name FROM main.sqlite_schema
               WHERE type = 'view' OR sql LIKE 'CREATE VIRTUAL%' ORDER BY name"""
    return {
        name: [
            {column: value for column, value in row.items() if column not in FILE_TIMES}
            for row in records(db, f"SELECT * FROM {name}")
        ]
        for (name,) in rows(db, names)
        if not name.startswith(ROW_PREFIX)
    }


def recorded(directory, name):
    return json.loads((directory / f"{name}.json").read_text())
