"""Tables with a past, and what must hold after a cleanup."""

from datetime import timedelta

import lance

from support.doctor import append, numbers
from support.storage.paths import ObjectPath, file_names
from support.upkeep import call


def cleanup(table, older_than="0s", **options):
    if isinstance(table, ObjectPath):
        options["catalog"] = "none"
    return call("lance_cleanup", table, older_than=older_than, **options)


def clean_with_lance(table):
    lance.dataset(str(table)).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)


def opened(table, version=None):
    """With nothing cached."""
    return lance.dataset(str(table), version=version, session=lance.Session())


def ids(table, version=None):
    return sorted(opened(table, version).to_table()["id"].to_pylist())


def versions(table):
    return [version["version"] for version in opened(table).versions()]


def ids_by_version(table):
    return {version: ids(table, version) for version in versions(table)}


def names(table):
    return {name for name in file_names(table) if not name.endswith(".if-none-match")}


def with_past(table, **options):
    """Eight versions or so, with replaced data files, deletion files and indexes."""
    lance.write_dataset(numbers(0, 10), str(table), **options)
    append(str(table), 10, 20)
    opened(table).delete("id = 1")
    opened(table).create_scalar_index("id", "BTREE")
    opened(table).delete("id = 2")
    opened(table).optimize.compact_files()
    opened(table).delete("id = 3")
    return table


PAST_IDS = [0, *range(4, 20)]
