"""Random histories, written by us and by Lance. AGREEMENT_SEEDS=500 runs more of them."""

import os
import random
import shutil
from contextlib import closing
from typing import NamedTuple

import lance
import pyarrow as pa
import pytest
from support import samples
from support.extension import connect, rows
from support.oracle import key_field, lance_scanner, lance_writer
from support.samples import Sample
from support.shard_files import mem_wal_dir
from support.storage.paths import copy_tree
from support.writing import flush, open_lance, open_memtable

SEEDS = range(int(os.environ.get("AGREEMENT_SEEDS", 25)))
KEY_TYPES = [
    *(f"{sign}int{bits}" for sign in ["", "u"] for bits in [8, 16, 32, 64]),
    *["bool", "string", "large_string", "binary", "large_binary"],
]


class Batch(NamedTuple):
    """One COMMIT of ours, and one put or delete of Lance's. A delete's rows hold only the key."""

    rows: list[list[Sample]]
    deletes: bool = False


class History(NamedTuple):
    schema: pa.Schema
    key: list[int]
    base: list[list[Sample]]
    generations: list[list[Batch]]
    storage: str = "2.1"

    def key_schema(self):
        return pa.schema([self.schema.field(i) for i in self.key])


def random_schema(chance):
    fields = [pa.field(f"c{i}", samples.random_type(chance)) for i in range(chance.randint(1, 5))]
    key_size = chance.choice([0, 1, 1, 1, 1, 2, 2, 3])
    for position in range(1, key_size + 1):
        fields.append(
            key_field(f"k{position}", pa.type_for_alias(chance.choice(KEY_TYPES)), position)
        )
    chance.shuffle(fields)
    schema = pa.schema(fields)
    return schema, [schema.get_field_index(f"k{i + 1}") for i in range(key_size)]


def random_history(chance):
    schema, key = random_schema(chance)
    drawn = [
        [samples.sample(chance, schema.field(i)) for i in key]
        for _ in range(chance.choice([3, 30, 300]))
    ]
    keys = list({repr(values): values for values in drawn}.values())

    def row(key_values, nulls):
        values = [samples.sample(chance, field, nulls) for field in schema]
        for i, value in zip(key, key_values, strict=True):
            values[i] = value
        return values

    def batch():
        chosen = chance.choices(keys, k=chance.choice([1, 2, 7, 8, 9, 40, 300]))
        if key and chance.random() < 0.25:
            return Batch(chosen[:20], deletes=True)
        nulls = chance.choice([0, 0.05, 0.3, 1])
        return Batch([row(values, nulls) for values in chosen])

    base = [row(values, 0.2) for values in keys[: chance.randrange(10)]]
    generations = [
        [batch() for _ in range(chance.randint(1, 4))] for _ in range(chance.randint(1, 3))
    ]
    # Lance cannot flush a null struct at storage 2.0.
    storages = ["2.1", "2.2"] if "struct" in str(schema.types) else ["2.0", "2.1", "2.2"]
    return History(schema, key, base, generations, chance.choice(storages))


def surviving_rows(history, base, batches):
    """The model: the last row of each key, unless a delete came after it."""
    batches = [Batch(base), *batches]
    if not history.key:
        return [row for batch in batches for row in batch.rows]
    newest = {}
    for batch in batches:
        for row in batch.rows:
            if batch.deletes:
                newest.pop(tuple(value.arrow for value in row), None)
            else:
                newest[tuple(row[i].arrow for i in history.key)] = row
    return list(newest.values())


def create(uri, history):
    table = samples.arrow_table(history.schema, history.base)
    lance.write_dataset(table, uri, data_storage_version=history.storage).initialize_mem_wal(
        unsharded=True
    )
    return uri


def commit(db, history, batch):
    values = [[value.sql for value in row] for row in batch.rows]
    db.execute("BEGIN")
    if batch.deletes:
        samples.insert_into(
            db, [*history.key_schema().names, "_tombstone"], [[*v, 1] for v in values]
        )
    else:
        samples.insert_into(db, history.schema.names, values)
    db.execute("COMMIT")


def put(writer, history, batch):
    if batch.deletes:
        writer.delete(samples.arrow_table(history.key_schema(), batch.rows))
    else:
        writer.put(samples.arrow_table(history.schema, batch.rows))


def sizes(uri):
    columns = "generation, in_memory_bytes, physical_rows, primary_key_bytes"
    with closing(connect()) as db:
        return rows(db, f"SELECT {columns} FROM lance_sstables(?) ORDER BY generation", uri)


def scan(uri, history):
    if history.key:
        return lance_scanner(uri).to_table()
    # Lance merges only by key, so without one it reads each part as a table of its own.
    with closing(connect()) as db:
        listed = rows(db, "SELECT shard_id, path FROM lance_sstables(?)", uri)
    parts = [uri, *(mem_wal_dir(uri) / shard / path for shard, path in listed)]
    return pa.concat_tables(lance.dataset(part).to_table(history.schema.names) for part in parts)


def assert_lance_scans_the_model(uri, history, generations):
    batches = [batch for generation in history.generations[:generations] for batch in generation]
    expected = samples.arrow_table(history.schema, surviving_rows(history, history.base, batches))
    assert samples.comparable(scan(uri, history)) == samples.comparable(expected)


def check_our_wal(history, directory):
    """We write. Then we flush the WAL, and Lance flushes a copy of it."""
    uri = create(directory / "ours", history)
    with closing(connect()) as db:
        open_lance(uri, db)
        for number, batches in enumerate(history.generations, 1):
            for batch in batches:
                commit(db, history, batch)
            copy = copy_tree(uri, directory / f"replayed-by-lance-{number}")
            flush(db)
            lance_writer(copy).close()
            assert len(sizes(uri)) == number
            assert sizes(uri) == sizes(copy)
    assert_lance_scans_the_model(uri, history, number)
    assert_lance_scans_the_model(copy, history, number)


def check_lances_wal(history, directory):
    """Lance writes. Then Lance flushes the WAL, and we flush a copy of it."""
    uri = create(directory / "lances", history)
    for number, batches in enumerate(history.generations, 1):
        with lance_writer(uri) as writer:
            for batch in batches:
                put(writer, history, batch)
            copy = copy_tree(uri, directory / f"replayed-by-us-{number}")
        with closing(connect()) as db:
            open_memtable(copy, db)
            samples.assert_selects(db, history.schema, surviving_rows(history, [], batches))
            flush(db, "all")
        assert len(sizes(copy)) == number
        assert sizes(copy) == sizes(uri)
    assert_lance_scans_the_model(copy, history, number)


@pytest.mark.parametrize("check", [check_our_wal, check_lances_wal])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_history(seed, check, tmp_path):
    check(random_history(random.Random(seed)), tmp_path)
    shutil.rmtree(tmp_path)


@pytest.mark.buckets
@pytest.mark.parametrize("check", [check_our_wal, check_lances_wal])
@pytest.mark.parametrize("seed", range(2))
def test_random_history_in_a_bucket(seed, check, place):
    check(random_history(random.Random(seed)), place)


def plain_row(*values):
    return [Sample(value, value, value) for value in values]


LARGE_KEYS = {
    "integer": ([pa.int64()], lambda n: [(n * 7919) % 100_003 - 50_000]),
    "string": ([pa.string()], lambda n: [f"{n % 7 * 'é'}{n}"]),
    "composite": ([pa.binary(), pa.int32()], lambda n: [b"\0" * (n % 3), 4000 - n // 3]),
}


@pytest.mark.parametrize(
    ("kind", "count", "check"),
    [
        ("integer", 66_000, check_our_wal),
        ("string", 9_000, check_our_wal),
        ("composite", 9_000, check_our_wal),
        ("string", 9_000, check_lances_wal),
    ],
)
def test_large_sstable_hides_every_older_row_of_its_keys(kind, count, check, tmp_path):
    """The key index has a page for each 8,192 rows, and the deletions a group for each 65,536."""
    types, key_of = LARGE_KEYS[kind]
    fields = [key_field(f"k{i}", type, i + 1) for i, type in enumerate(types)]
    schema = pa.schema([*fields, ("age", pa.int8())])
    chance = random.Random(count)

    def some(size, *age):
        return [plain_row(*key_of(n), *age) for n in chance.sample(range(count + 500), size)]

    older = [Batch(some(count // 2, 1))]
    newer = [
        Batch(some(count, 2)),
        Batch(some(5000, 3)),
        Batch(some(900), deletes=True),
        Batch(some(300, 4)),
    ]
    check(History(schema, list(range(len(types))), some(count // 2, 0), [older, newer]), tmp_path)
