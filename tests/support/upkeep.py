"""Short ways to call the functions that commit, and to see what a plain Lance reader then gets."""

import json
from contextlib import closing

import lance

from support.extension import connect, scalar

SIMPLE_COLUMNS = "id INTEGER PRIMARY KEY, name TEXT, score REAL"


def call(function, *arguments, db=None, **options):
    """The function's JSON result, from a new connection unless one is given."""
    if db is None:
        with closing(connect()) as new:
            return call(function, *arguments, db=new, **options)
    values = [*arguments, *(f"{name}={value}" for name, value in options.items())]
    return json.loads(scalar(db, f"SELECT {function}({','.join('?' * len(values))})", *values))


def create(uri, columns=SIMPLE_COLUMNS, **options):
    call("lance_create", uri, columns, **options)
    return uri


def enable(uri, **options):
    return call("lance_enable_mem_wal", uri, **options)


def compact(uri, **options):
    return call("lance_compact", uri, **options)


def base_rows(uri, version=None, **scan):
    """The base table alone, validated, as tuples in the order of their text."""
    dataset = lance.dataset(str(uri), version=version)
    dataset.validate()
    return in_order(tuple(row.values()) for row in dataset.to_table(**scan).to_pylist())


def in_order(tuples):
    return sorted(tuples, key=lambda row: (row[0], repr(row)))
