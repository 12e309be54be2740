"""Directories outlive their files on a disk, and on Azure with a hierarchical namespace."""

import pytest
from support.extension import rows
from support.storage.contracts import HierarchicalNamespace
from support.storage.paths import file_names
from support.storage.requests import done
from support.upkeep import call, compact, create, flushed, new_row
from support.vacuuming import problems
from support.writing import flush, open_memtable

pytestmark = pytest.mark.any_storage


@pytest.fixture
def directories(request, emulator, place):
    """A function that gives the names of the directories that storage keeps."""
    if not emulator:
        return lambda: [str(path) for path in place.rglob("*") if path.is_dir()]
    if emulator.scheme != "az":
        return lambda: [name.rpartition("/")[0] for name in file_names(place)]
    namespace = request.getfixturevalue("proxy").rule = HierarchicalNamespace()
    return lambda: sorted(namespace.directories)


def delete_files(table, part=""):
    for name in file_names(table):
        if part in name:
            done(table, "delete", name)


def vacuum(uri, **options):
    return call("lance_vacuum", uri, older_than="0s", **options)


@pytest.mark.parametrize("files_are_gone", [False, True])
def test_a_vacuum_leaves_no_directory_of_an_sstable(directories, place, files_are_gone):
    table = create(place / "t.lance")
    for id in range(2):
        flushed(table, new_row(id))
    compact(table)
    assert any("_gen_2/data" in name for name in directories())
    if files_are_gone:
        delete_files(table, "_gen_1/")
    assert vacuum(table)["sstables"] == 2 - files_are_gone
    assert not [name for name in directories() if "_gen_" in name]
    assert vacuum(table)["sstables"] == 0 and problems(table) == []


def test_what_is_left_of_a_dropped_table_is_in_nobodys_way(db, directories, place):
    table = create(place / "t.lance", buckets=4, shard_by="id")
    flushed(table, *map(new_row, range(9)))
    create(place / "kept.lance")
    delete_files(table)
    _, *others = vacuum(place, recursive="true")["tables"]
    lingers = any("/t.lance/" in f"/{name}" for name in directories())
    assert others == [{"uri": str(table), "skipped": "the directory holds no files"}] * lingers
    for function in ("lance_cleanup", "lance_optimize", "lance_maintain"):
        assert call(function, place, "catalog=none", recursive="true")["tables"][1:] == others
    create(table)
    assert rows(db, "SELECT * FROM lance_shards(?)", table) == []
    assert flush(open_memtable(table), "all") == []
    flushed(table, new_row(20))
    assert rows(db, "SELECT count(*) FROM lance_sstables(?)", table) == [(1,)]
    assert rows(db, "SELECT row ->> 'id' FROM lance_rows(?)", table) == [(20,)]
    assert problems(table) == []


def test_an_emptied_table_does_not_keep_a_new_one_from_the_directory_above(directories, place):
    delete_files(create(place / "t.lance"))
    assert problems(create(place)) == []
