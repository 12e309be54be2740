"""Joins, beside the same statement on native SQLite tables."""

import random
import sqlite3

import lance
import numpy as np
import pyarrow as pa
from bench.cases_rows import ROWS, make_base, make_indexed, make_merged, make_native
from bench.harness import case
from support.extension import connect, quote, rows
from support.oracle import key_field
from support.views import open_lance

KEYS, PEOPLE = 100_000, 10_000


def make_people(table, scale):
    """With MemWAL, and a name that is not the key."""
    users = np.random.default_rng(1).integers(0, 10**7, PEOPLE)
    schema = pa.schema([key_field("id", pa.int64()), ("name", pa.string())])
    people = pa.table([np.arange(PEOPLE), [f"user-{user}" for user in users]], schema)
    lance.write_dataset(people, table).initialize_mem_wal(unsharded=True)


def make_native_people(path, scale):
    make_people(path.with_name("source"), scale)
    db = open_lance(path.with_name("source"), connect(path), "temp.source")
    db.execute("CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT)")
    db.execute("INSERT INTO people SELECT * FROM source")
    db.close()


def beside_native(work, table, sql, *parameters, is_copy=True):
    """Opening the tables is part of the time. A merged table has other values than the native."""
    events, people = work.data("rows-native", make_native), work.data("people", make_people)
    native_people = work.data("people-native", make_native_people)
    answers = set()

    def check(found):
        answers.add(found[0] if is_copy else found[0][0])
        assert len(answers) == 1 and found[0][0] > 0

    def ours(timer):
        db = connect()
        with timer:
            found = rows(open_lance(people, open_lance(table, db), "people"), sql, *parameters)
        db.close()
        check(found)

    def native(timer):
        db = sqlite3.connect(events)
        db.execute(f"ATTACH {quote(native_people)} AS other")
        with timer:
            found = rows(db, sql, *parameters)
        db.close()
        check(found)

    return {"ours": ours, "floor": native}


LEVEL = {"floor": 1, "scale": None, "rounds": 3}
BY_KEY = "SELECT count(*), max({}) FROM json_each(?) CROSS JOIN t ON t.id = value"


def random_keys():
    return str(random.Random(1).sample(range(ROWS), KEYS))


@case("join-column", "Join 10,000 rows to 2,000,000 on a string that is no key", **LEVEL)
def on_column(work):
    sql = "SELECT count(*), max(score) FROM people JOIN t ON t.name = people.name"
    return beside_native(work, work.data("rows-base", make_base), sql)


@case("join-keys", "Join 100,000 keys in random order to 2,000,000 rows", **LEVEL)
def on_key(work):
    table = work.data("rows-indexed", make_indexed)
    return beside_native(work, table, BY_KEY.format("name || score"), random_keys())


@case("join-keys-merged", "The same for one column, with 20 SSTables pending", **LEVEL)
def on_key_merged(work):
    table = work.data("rows-merged", make_merged)
    return beside_native(work, table, BY_KEY.format("score"), random_keys(), is_copy=False)
