"""Short ways to call the functions that commit, and to see what a plain Lance reader then gets."""

import json
from contextlib import closing

import lance
from lance.mem_wal import LsmScanner, ShardSnapshot

from support.extension import connect, rows, scalar
from support.oracle import SIMPLE, to_table
from support.probe import connect_probed, store_requests
from support.storage.paths import ObjectPath
from support.writing import flush, insert, open_memtable, simple_row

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


def _without_catalog(uri, options):
    return {"catalog": "none", **options} if isinstance(uri, ObjectPath) else options


def enable(uri, **options):
    return call("lance_enable_mem_wal", uri, **_without_catalog(uri, options))


def alter(uri, change, **options):
    return call("lance_alter", uri, change, **_without_catalog(uri, options))


def load(uri, path, **options):
    return call("lance_import", uri, path, **_without_catalog(uri, options))


def compact(uri, **options):
    return call("lance_compact", uri, **_without_catalog(uri, options))


def maintain(uri, **options):
    return call("lance_maintain", uri, **_without_catalog(uri, {"older_than": "0s", **options}))


def overtaken(function, uri, rival, at="create", times=1, **options):
    """Calls `function`, and `rival()` just before its first requests of that kind in _versions."""
    turns = iter(range(times))

    def interpose(request):
        due = request.operation == at and request.key.startswith("_versions")
        if due and next(turns, None) is not None:
            rival()

    with closing(connect_probed()) as db, store_requests(interpose):
        return function(uri, db=db, **options)


def flushed(uri, *tuples, deleted=(), **options):
    """One more SSTable in each shard that the rows and the deleted values of `id` go to."""
    with closing(open_memtable(uri, **options)) as db:
        if tuples:
            insert(db, *tuples)
        for id in deleted:
            db.execute("INSERT INTO t(id, _tombstone) VALUES (?, 1)", [id])
        return flush(db)


def new_row(id, name="new"):
    return (id, name, 0.0)


def with_fragments(uri, *ranges, **options):
    """A table of simple rows with MemWAL on, and a fragment for each range of ids."""
    stable = options.pop("enable_stable_row_ids", False)
    storage = options.pop("storage", None)
    for ids in ranges:
        batch = to_table(SIMPLE, map(simple_row, ids))
        dataset = lance.write_dataset(
            batch,
            str(uri),
            mode="create" if ids is ranges[0] else "append",
            enable_stable_row_ids=stable,
            data_storage_version=storage,
        )
    dataset.initialize_mem_wal(**(options or {"unsharded": True}))
    return uri


def with_backlog(uri, **options):
    """Returns its merged rows. Of its three fragments, a compaction changes one and empties one."""
    with_fragments(uri, range(10), range(10, 20), range(20, 22), **options)
    flushed(uri, new_row(1, "first"), new_row(30), new_row(31), deleted=[2])
    flushed(uri, new_row(1), new_row(20), deleted=[21, 31])
    kept = [simple_row(id) for id in range(20) if id not in (1, 2)]
    return in_order([*kept, new_row(1), new_row(20), new_row(30)])


def marks(uri):
    with closing(connect()) as db:
        return dict(rows(db, "SELECT shard_id, compacted_generation FROM lance_shards(?)", uri))


def merged_table(uri):
    """Lance's merge of the base table and the SSTables above their marks."""
    query = "SELECT shard_id, generation, path FROM lance_sstables(?) WHERE NOT compacted"
    shards = {}
    with closing(connect()) as db:
        for shard, generation, path in rows(db, query, uri):
            listed = (shards.get(shard) or ShardSnapshot(shard)).with_sstable(generation, path)
            shards[shard] = listed.with_current_generation(generation + 1)
    return LsmScanner.from_snapshots(lance.dataset(str(uri)), list(shards.values())).to_table()


def merged_rows(uri):
    return in_order(tuple(row.values()) for row in merged_table(uri).to_pylist())


def problems(uri):
    with closing(connect()) as db:
        return rows(db, "SELECT code, message FROM lance_check(?) WHERE severity = 'error'", uri)


def base_rows(uri, version=None, **scan):
    """The base table alone, validated, as tuples in the order of their text."""
    dataset = lance.dataset(str(uri), version=version)
    dataset.validate()
    return in_order(tuple(row.values()) for row in dataset.to_table(**scan).to_pylist())


def in_order(tuples):
    return sorted(tuples, key=lambda row: (row[0], repr(row)))
