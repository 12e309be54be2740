"""`make test-newest-sqlite` must not quietly test the system's SQLite a second time."""

import os

import pytest
from support.extension import scalar, shell


@pytest.mark.skipif("EXPECTED_SQLITE" not in os.environ, reason="any SQLite will do")
def test_python_and_the_shell_run_the_expected_sqlite(db):
    expected = os.environ["EXPECTED_SQLITE"]
    assert scalar(db, "SELECT sqlite_version()") == expected
    assert shell("SELECT sqlite_version();").stdout.strip() == expected
