"""Clones, branches and deferred index remaps, as Lance makes them, are read whole and found sound.

A clone names its source by an absolute path, so these are made here and not kept as fixtures.
"""

import json

import lance
import pytest
from support.doctor import numbers, paths_in_state, problems
from support.extension import rows


def clone(source):
    cloned = source.shallow_clone(source.uri + "-clone", source.version)
    cloned.delete("id = 12")
    cloned.insert(numbers(100, 103))
    return cloned.uri, "latest", cloned


def branch(source):
    side = source.create_branch("side")
    side.delete("id = 12")
    side.insert(numbers(100, 103))
    source.delete("id = 20")
    return source.uri, "branch:side", side


def fragment_reuse(source):
    source.optimize.compact_files(defer_index_remap=True)
    return source.uri, "latest", source


@pytest.mark.parametrize("derive", [clone, branch, fragment_reuse])
def test_rows_counts_and_files_are_those_of_lance(db, tmp_path, derive):
    source = lance.write_dataset(numbers(0, 30), tmp_path / "t.lance", max_rows_per_file=10)
    source.create_scalar_index("id", "BTREE")
    source.delete("id = 3")
    uri, at, dataset = derive(source)
    found = rows(db, "SELECT row FROM lance_rows WHERE uri = ? AND at = ?", uri, at)
    assert [json.loads(row) for (row,) in found] == dataset.to_table().to_pylist()
    counts = "SELECT fragment_id, physical_rows - deleted_rows FROM lance_fragments(?, ?)"
    assert rows(db, counts, uri, at) == [
        (fragment.fragment_id, fragment.count_rows()) for fragment in dataset.get_fragments()
    ]
    assert problems(db, uri) == rows(db, "SELECT * FROM lance_verify(?)", uri) == []
    assert paths_in_state(db, uri, "missing") == paths_in_state(db, uri, "unknown") == set()
