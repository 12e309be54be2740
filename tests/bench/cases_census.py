"""Examining a long history. Lance has no such call, so the rival is our last release."""

import os
import subprocess
from pathlib import Path

import lance
import pyarrow as pa
from bench.harness import DATA, case
from support.extension import LIBRARY, ROOT, connect, rows

VERSIONS = 3000
TITLE = "3,000 versions of up to 3,000 fragments"


def make_appends(path, scale):
    target = path
    for number in range(VERSIONS * scale):
        row = pa.table({"id": [number], "name": [str(number)]})
        target = lance.write_dataset(row, target, mode="append" if number else "create")


def released_library():
    """LANCE_SQLITE_RELEASED, or an optimized build from the history."""
    if given := os.environ.get("LANCE_SQLITE_RELEASED"):
        return Path(given)
    tree = DATA / "release"
    options = [f"RELEASED_TREE={tree}", "RELEASED_CFLAGS=-O2"]
    subprocess.run(["make", "-s", "-C", ROOT, "released-library", *options], check=True)
    return tree / "build" / "lance"


def contenders(work, query, expected):
    table = work.data("appends", make_appends)

    def with_library(library):
        def run(timer):
            db = connect(library=library)
            with timer:
                found = rows(db, query, table)
            db.close()
            assert found == expected

        return run

    return {"ours": with_library(LIBRARY), "release 0.2.0": with_library(released_library())}


@case("check-history", f"`lance_check` on {TITLE}", faster=5, scale=None, rounds=3, lance_13=False)
def check(work):
    return contenders(work, "SELECT count(*) FROM lance_check(?) WHERE severity = 'error'", [(0,)])


@case("files-history", f"`lance_files` on {TITLE}", faster=5, scale=None, rounds=3, lance_13=False)
def files(work):
    query = "SELECT count(*) FROM lance_files(?) WHERE kind = 'data' AND state = 'live'"
    return contenders(work, query, [(VERSIONS,)])
