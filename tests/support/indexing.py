"""Builds and drops indexes, and compares Lance's indexed filters with scans."""

import lance
from lance.file import LanceFileReader

from support.storage.paths import ObjectPath
from support.upkeep import call


def _call(function, uri, operand, options):
    catalog = {"catalog": "none"} if isinstance(uri, ObjectPath) else {}
    return call(function, uri, operand, **catalog, **options)


def create_index(uri, column, **options):
    return _call("lance_create_index", uri, column, options)


def drop_index(uri, name, **options):
    return _call("lance_drop_index", uri, name, options)


def segments(uri, name=None):
    indexes = lance.dataset(str(uri)).describe_indices()
    wanted = [i for i in indexes if i.name == name or not (name or i.name.startswith("__"))]
    return [segment for index in wanted for segment in index.segments]


def covered(uri, name):
    """The fragments of each segment."""
    return sorted(sorted(segment.fragment_ids) for segment in segments(uri, name))


def index_file(uri, segment, name="page_data"):
    path = uri / "_indices" / segment.uuid / f"{name}.lance"
    return LanceFileReader(str(path)).read_all().to_table()


def assert_filters(uri, *filters):
    """Lance answers each through an index, and as its scan does. Gives how many rows each has."""
    dataset, counts = lance.dataset(str(uri)), []
    dataset.validate()
    for filter in filters:
        indexed, scanned = (
            dataset.scanner(["id"], filter=filter, use_scalar_index=use) for use in (True, False)
        )
        assert "ScalarIndexQuery" in indexed.explain_plan(), filter
        found = sorted(indexed.to_table()["id"].to_pylist())
        assert found == sorted(scanned.to_table()["id"].to_pylist()), filter
        assert dataset.count_rows(filter) == len(found), filter
        counts.append(len(found))
    return counts
