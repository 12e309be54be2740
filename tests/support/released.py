"""The questions that release 0.1.0 answered for tests/released, so that we can ask them again."""

from support.extension import ROOT, connect, records, rows

RELEASE = ROOT / "build" / "release-0.1.0"
TABLES = ["lance13.lance", "lance15.lance", "generation_key.lance"]
READ_TABLES = ["branches", "check", "config", "feature_flags", "files", "fragments", "indexes"]
READ_TABLES += ["schema", "shards", "sstables", "tables", "tags", "versions", "wal"]
# The newest row of each key in each of the tables, and those that are still in the WAL.
ROWS = [(1, "n1", 0.5), (2, "flushed", 2.0), (6, "unflushed", None), (7, "unflushed", 7.0)]
UNFLUSHED = ROWS[2:]
# These come from the times of files, which a checkout does not keep.
FILE_TIMES = {"modified_at", "updated_at", "written_at"}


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
    for name in READ_TABLES:
        columns = rows(db, "SELECT name, type, hidden FROM pragma_table_xinfo(?)", f"lance_{name}")
        found[f"lance_{name}"] = list(map(list, columns))
    return found


def answers(db):
    """The rows of every virtual table and view in ops.db."""
    names = """SELECT name FROM main.sqlite_schema
               WHERE type = 'view' OR sql LIKE 'CREATE VIRTUAL%' ORDER BY name"""
    return {
        name: [
            {column: value for column, value in row.items() if column not in FILE_TIMES}
            for row in records(db, f"SELECT * FROM {name}")
        ]
        for (name,) in rows(db, names)
    }
