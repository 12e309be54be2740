"""A vacuum of the tables that other releases, ours and Lance's, have written."""

import shutil

import pytest
from support.extension import connect, reference_table, reference_table_names, rows
from support.released import FORMAT_1, TABLES
from support.upkeep import compact
from support.vacuuming import DAY, garbage, let_time_pass, problems, vacuum


def merged_rows(table):
    return sorted(rows(connect(), "SELECT row FROM lance_rows(?)", table))


def assert_vacuum_changes_no_row(table):
    before = merged_rows(table), problems(table)
    let_time_pass(table, 2 * DAY)
    result = vacuum(table)
    assert merged_rows(table) == before[0]
    assert set(problems(table)) <= set(before[1])
    return result


@pytest.mark.parametrize(
    "name",
    [name for name in reference_table_names() if any(reference_table(name).glob("*_mem_wal"))],
)
def test_a_table_that_lance_wrote(reference_copy, name):
    assert_vacuum_changes_no_row(reference_copy(name))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_our_first_release(tmp_path, name):
    table = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    assert assert_vacuum_changes_no_row(table)["shard_manifests"] > 0
    assert compact(table)["sstables"] > 0
    assert_vacuum_changes_no_row(table)
    assert all("tag" in row["reason"] for row in garbage(table, kind="sstable"))
    assert problems(table) == []
