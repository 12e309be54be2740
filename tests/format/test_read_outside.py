"""Tables that are no part of the project, and may lie beside it, give Lance's rows."""

import shutil
import sqlite3

import lance
import pyarrow as pa
import pytest
from support.extension import ROOT, rows
from support.sql_values import assert_rows, assert_table
from support.views import open_lance

pytestmark = pytest.mark.newest_lance
OUTSIDE = ROOT.parent / "shared"
WITH_ROWS = sorted(path.parent for path in OUTSIDE.glob("rows/*/expected.arrow"))
OF_OTHERS = sorted(path.parent for path in OUTSIDE.glob("outside/**/_versions"))


def assert_refused(table, version):
    for selected in ["*", "count(*)"]:
        with pytest.raises(
            sqlite3.OperationalError, match=f"version {version} .* rewrite the table"
        ):
            rows(open_lance(table), f"SELECT {selected} FROM t")


@pytest.mark.parametrize("home", WITH_ROWS, ids=lambda home: home.name)
def test_tables_with_their_rows(home, monkeypatch):
    monkeypatch.chdir(home.parent)  # A clone names its source from there.
    table, expected = home / "table.lance", pa.ipc.open_file(home / "expected.arrow").read_all()
    if home.name.startswith("storage_"):
        assert_refused(table, home.name.removeprefix("storage_").replace("_", "."))
    elif home.name.startswith("lsm_"):
        found = rows(open_lance(table), "SELECT * FROM t ORDER BY serial")
        assert_rows(found, expected.sort_by("serial"))
    else:
        assert_table(table, expected)


@pytest.mark.parametrize("table", OF_OTHERS, ids=lambda table: str(table.relative_to(OUTSIDE)))
def test_tables_that_others_wrote(table, tmp_path):
    dataset = lance.dataset(
        shutil.copytree(table, tmp_path / "copy", copy_function=shutil.copyfile)
    )
    files = [file for fragment in dataset.get_fragments() for file in fragment.data_files()]
    if any((file.file_major_version, file.file_minor_version) < (0, 3) for file in files):
        assert_refused(table, "0.1")
    else:
        assert_table(table, dataset.to_table())
