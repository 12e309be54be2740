"""Each allocation fails in turn, in the calls that a stopped copy allows."""

import sys

import pytest
from support.hosts import walk

ROWS = "SELECT group_concat(row) FROM (SELECT row FROM lance_rows('t.lance') ORDER BY 1)"


@pytest.mark.skipif(sys.platform != "linux", reason="the host replaces glibc's malloc")
@pytest.mark.parametrize(
    "work",
    [ROWS, "SELECT lance_repair('t.lance', 'accept_loss=true') -> 'version'"],
    ids=["query", "repair"],
)
def test_the_rows_stay_those_of_the_earlier_backup(scratch, stopped, work):
    copy, before = stopped
    expected, after_failure = walk(scratch, "", work, ROWS, copy)
    assert {tuple(expected)} == after_failure and expected[0].count("name") == len(before)
