"""Where things are, and connections that have the built library loaded."""

import os
import sqlite3
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LANCE_SQLITE_BUILD", ROOT / "build"))
LIBRARY = BUILD / "lance"
FIXTURES = ROOT / "tests" / "fixtures"
# Tables from many Lance releases, each with a file of expected values: our own, and more that are
# no part of the project and may lie beside it.
REFERENCE_TABLES = [ROOT / "tests" / "reference", ROOT.parent / "shared" / "tables"]


def connect(database=":memory:", library=LIBRARY, **options):
    """A connection in autocommit mode, so that tests say BEGIN themselves."""
    db = sqlite3.connect(database, isolation_level=None, **options)
    db.enable_load_extension(True)
    db.load_extension(str(library))
    return db


def rows(db, sql, *parameters):
    return db.execute(sql, [_bindable(value) for value in parameters]).fetchall()


def records(db, sql, *parameters):
    """The result as one dict for each row."""
    cursor = db.execute(sql, [_bindable(value) for value in parameters])
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def scalar(db, sql, *parameters):
    [(value,)] = rows(db, sql, *parameters)
    return value


def quote(text):
    return "'" + str(text).replace("'", "''") + "'"


def shell(script, *arguments, **options):
    """Runs the sqlite3 shell with the library loaded, and returns the finished process."""
    command = ["sqlite3", "-batch", "-cmd", f".load {quote(LIBRARY)}", *map(str, arguments)]
    return subprocess.run(command, input=script, capture_output=True, text=True, **options)


def reference_table_names():
    return sorted(path.stem for home in REFERENCE_TABLES for path in home.glob("*.json"))


def reference_table(name):
    [expected] = [path for home in REFERENCE_TABLES for path in home.glob(f"{name}.json")]
    return expected.with_suffix(".lance")


def _bindable(value):
    return str(value) if isinstance(value, Path) else value
